"""Remove what a terminal would not have shown. Every line keeps its place."""

from __future__ import annotations

import re

from .verdicts import tells_of_failure

# Colours and cursor moves; then titles, links and other strings addressed to the terminal.
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)"
)
_PROGRESS = re.compile(
    r"\d%(?:\||\s{1,9}[(\[|\d]|\]|\s{0,80}$)|\[ {0,4}\d{1,9}/\d|[Bt]/s\b|[⠀-⣿█━]"
)
_BAR = re.compile(r"([█━─░▒▓])\1{11,}")
_BANNER = re.compile(r"^([=_!-])\1{11,300} (.{1,200}) \1{12,300}(?=\r?$)", re.M)
_DASHED_RULE = re.compile(r"^(?:_ ){12,200}_?(?=\r?$)", re.M)


def clean(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(map(_last_frame, text.split("\n")))
    return text


def shorten_rules(text: str) -> str:
    """Only for logs: elsewhere the length of a rule can be content."""
    if "==== " in text or "____ " in text:
        text = _BANNER.sub(r"\1\1\1 \2 \1\1\1", text)
    if "_ _ _ _" in text:
        text = _DASHED_RULE.sub("_ _ _", text)
    return text if text.isascii() else _BAR.sub(r"\1\1\1", text)


def _last_frame(line: str) -> str:
    """Drop the frames of a progress bar that were drawn over. Other overwritten text stays."""
    body = line.rstrip("\r")
    *frames, last = body.split("\r")
    kept = [frame for frame in frames if frame.strip() and not _is_progress(frame)]
    return "\r".join([*kept, last]) + line[len(body) :]


def _is_progress(frame: str) -> bool:
    return bool(_PROGRESS.search(frame)) and not tells_of_failure(frame)
