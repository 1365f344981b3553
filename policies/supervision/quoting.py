"""How untrusted text goes into a question, and a model's words into a note."""

import re

from ..history.messages import clip


def data(*lines: str) -> str:
    inside = re.sub(r"(?i)<(\s*/?\s*data\b)", r"&lt;\1", "\n".join(lines))
    return f"<data>\n{inside}\n</data>"


def ends(text: str, limit: int) -> str:
    """More of the end than of the start, since a task or an error comes to its point last."""
    return text if len(text) <= limit else f"{text[: limit // 3]}\n…\n{text[-2 * limit // 3 :]}"


def plain_note(text: str, limit: int) -> str:
    """A model's words, without the tags that make an agent suspect an injection."""
    return clip(re.sub(r"(?i)</?(system|important|instruction|admin)[\w-]*>", "", text), limit)
