"""The one check on a rewrite: each word that it lacks lies under a marker with a way back.

It cannot see a word that moved, or a lost copy of a word that is still in view.
"""

import re
from string import punctuation

from .base import ESCAPE, SIGNATURE, Context, Purified, sendable

_SPACED = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_WORD = re.compile(r"[^\W_]+")
_LINES = re.compile(r": lines (\d+)-(\d+) ")
_ESCAPED = r"\\(?:[bfnrt]|x(?ai:[\da-f]{2})|(?:u|U000[\da-f])(?ai:[\da-f]{4}))"
_SPELLED = re.compile(f"{_ESCAPED}(?:{_ESCAPED})*+")
# A format's own words, which say nothing once it is written in another way.
_SYNTAX = {
    "wrapped": r"\b(?:[A-Z]\w++\(|(?:type|(?:(?:in|out)put_)?text|resource|annotations|_?meta"
    r"|mime_?[tT]ype|None|null)\b)",
    "search_results": r"\n(?:Date published|Published|Date): ",
    "snapshot": r"StaticText|InlineTextBox|LabelText|MenuListPopup|cursor=pointer|description="
    r"|level=\d+|(?:- |uid=\w{1,21} )(?:generic|none|paragraph|list|listitem)\b",
}


class Untrue(Exception):
    """A rewrite leaves something out, and does not say so."""


def check(original: str, clean: Purified, context: Context) -> Purified:
    """Words that the call gave are in view too."""
    if clean.lossy and not context.oversized:
        raise Untrue(f"a rewrite of {clean.kind} cut a result that is not oversized")
    if not (owed := _uncut(original, clean, context)):
        return clean
    in_view = f"{clean.text}\n{context.call.arguments if context.call else ''}"
    if set(_rough_words(in_view)).issuperset(_rough_words(owed)):
        return clean
    owed, in_view = _spelled_out(owed), _spelled_out(in_view).lower()
    if syntax := _SYNTAX.get("wrapped" if clean.kind == "file" else clean.kind):
        owed = re.sub(syntax, " ", owed)
    doubtful = set(_rough_words(owed.lower())).difference(_rough_words(in_view))
    lost = set(_WORD.findall(b" ".join(doubtful).decode()))
    if lost and (lost := lost.difference(_WORD.findall(in_view))):
        raise Untrue(f"a rewrite of {clean.kind} lost {len(lost)} words")
    return clean


def _uncut(original: str, clean: Purified, context: Context) -> str:
    """A marker covers the lines that it names, or everything if it names none."""
    if not clean.lossy or context.way_back not in clean.text:
        return original
    lines, first = original.split("\n"), context.first_line or 1
    for marker in clean.text.split(SIGNATURE)[1:]:
        if f"ref={context.ref}]" in marker.partition("\n")[0]:
            if not (named := _LINES.match(marker)):
                return ""
            cut = slice(int(named[1]) - first, int(named[2]) - first + 1)
            lines[cut] = [""] * len(lines[cut])
    return "\n".join(lines)


def _rough_words(text: str) -> list[bytes]:
    """Several times as fast as `_WORD`, and enough to pass most rewrites."""
    return text.replace("→", " ").encode(errors="replace").translate(_SPACED).split()


def _spelled_out(text: str) -> str:
    """Neither escapes nor colours make another word."""
    text = re.sub(r"\\\\+", r"\\", text)
    text = _SPELLED.sub(lambda run: run[0].encode().decode("unicode_escape"), text)
    return ESCAPE.sub("", sendable(text))
