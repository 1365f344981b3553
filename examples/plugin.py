"""A plugin with one purifier and one policy: `leadrope serve --plugins examples/plugin.py`."""

from leadrope.policies.case import Case, Finding
from leadrope.policies.purify import Context, Purified


def drop_legal_notice(text: str, context: Context) -> Purified | None:
    body, notice, _ = text.partition("\n-- Legal notice --\n")
    if not notice:
        return None
    marker = context.cut("legal notice omitted")  # also says how to get the original
    return Purified(f"{body}\n{marker}", kind="mail", lossy=True)


def explain_rate_limit(case: Case) -> Finding | None:
    if case.step.observation.text.startswith("HTTP 429"):
        return Finding("error", "This service allows ten requests a minute.")
    return None


PURIFIERS = [drop_legal_notice]
POLICIES = [explain_rate_limit]
