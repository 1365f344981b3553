"""How a reference tells the model which earlier text it means."""

from __future__ import annotations

from collections.abc import Sequence

from propcache import cached_property

from ...history.messages import Call, clip
from ..base import SIGNATURE, Earlier

_SUBJECTS = ("file_path", "command", "cmd", "pattern", "query", "url", "path")
_EASY_TO_COUNT = 3
_MOST_SCANS = 2  # of the whole history, for one result


class Names:
    def __init__(self, earlier: Sequence[Earlier]) -> None:
        self._earlier = earlier
        self._described: dict[str, str] = {}
        self._scans = 0

    def of(self, target: Earlier) -> str:
        if target.key not in self._described:
            self._described[target.key] = self._describe(target)
        return self._described[target.key]

    def is_known(self, opening: str, line: str) -> bool:
        """Whether every line in view that starts with `opening` is this very line."""
        self._scans += 1
        texts = (f"\n{other.source.text}\n" for other in self._earlier)
        return self._scans <= _MOST_SCANS and all(
            f"\n{opening}" not in text or text.count(f"\n{opening}") == text.count(f"\n{line}\n")
            for text in texts
        )

    def _describe(self, target: Earlier) -> str:
        """Namesakes are counted back from here, since the start may be out of view."""
        name = self._name(target.call)
        namesakes = {
            other.key: _opening(other)
            for other in reversed(self._earlier)
            if other.written == target.written and self._name(other.call) == name
        }
        back, opening = list(namesakes).index(target.key), _opening(target)
        if target.written:
            whose, what = "your", f"{name} turn" if name else "message"
        else:
            whose, what = "the", f"{name or 'tool'} result"
        if back >= _EASY_TO_COUNT and opening and [*namesakes.values()].count(opening) == 1:
            return f'{whose} {what} that starts "{opening}"'
        if len(namesakes) == 1:
            return f"{whose} earlier {what}"
        return f"{whose} {_ordinal(back + 1)}-last {what}" if back else f"{whose} last {what}"

    def _name(self, call: Call | None) -> str:
        if not call or not (subject := _subject(call)):
            return call.label if call else ""
        if _is_path(subject) and self._paths[_file_name(subject)] == {subject}:
            subject = _file_name(subject)
        elif _is_path(subject) and len(subject) > 60:
            subject = f"…{subject[-59:]}"
        return f"{call.name}({clip(subject, 60)})"

    @cached_property
    def _paths(self) -> dict[str, set[str]]:
        paths: dict[str, set[str]] = {}
        for subject in (_subject(other.call) for other in self._earlier if other.call):
            if _is_path(subject):
                paths.setdefault(_file_name(subject), set()).add(subject)
        return paths


def _opening(earlier: Earlier) -> str:
    line = earlier.source.text[:200].lstrip().partition("\n")[0]
    return "" if SIGNATURE in line else clip(line, 50)


def _subject(call: Call) -> str:
    """The argument that best tells one call of a tool from another."""
    values = (call.values.get(key) for key in _SUBJECTS)
    subjects = [value for value in values if isinstance(value, str) and value]
    if len(subjects) > 1 and "pattern" not in call.values and _is_path(subjects[-1]):
        return subjects[-1]  # an editor's `command` is only a verb
    return subjects[0] if subjects else ""


def _is_path(subject: str) -> bool:
    return subject[:1] == "/" and " " not in subject


def _file_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _ordinal(number: int) -> str:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{'th' if number % 100 in (11, 12, 13) else suffix}"
