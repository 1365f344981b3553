"""How a reference tells the model which earlier text it means."""

from collections import Counter
from collections.abc import Sequence

from propcache import cached_property

from ...history.messages import Call, clip
from ..base import SIGNATURE, Earlier

_SUBJECTS = ("file_path", "filePath", "command", "cmd", "pattern", "query", "url", "path")
_MOST_SCANS = 2  # of the whole history, for one result


class Names:
    def __init__(self, earlier: Sequence[Earlier]) -> None:
        self._earlier = earlier
        self._scans = 0

    def of(self, target: Earlier, argument: str = "") -> str:
        """A name that fits no other text and takes no counting; empty if there is none."""
        label = self._labels[id(target)]
        namesakes = [
            other
            for other in self._earlier
            if other.written == target.written and self._labels[id(other)] == label
        ]
        whose, what = (f"the {argument} of your", "call") if argument else ("the", "result")
        if target is namesakes[-1]:
            return f"{whose} {'last' if namesakes[1:] else 'earlier'} {label} {what}"
        openings = [_opening(other, argument) for other in namesakes]
        for size in (24, 60):
            opening = clip(_opening(target, argument), size)
            if opening and [clip(other, size) for other in openings].count(opening) == 1:
                return f'{whose} {label} {what} that starts "{opening}"'
        return f"{whose} first {label} {what}" if target is namesakes[0] else ""

    def is_known(self, opening: str, line: str) -> bool:
        """Whether every line in view that starts with `opening` is this very line."""
        self._scans += 1
        texts = (f"\n{other.source.text}\n" for other in self._earlier)
        return self._scans <= _MOST_SCANS and all(
            f"\n{opening}" not in text or text.count(f"\n{opening}") == text.count(f"\n{line}\n")
            for text in texts
        )

    @cached_property
    def _labels(self) -> dict[int, str]:
        """A file goes by its name alone where no other path has that name."""
        subjects = [_subject(each.call) if each.call else "" for each in self._earlier]
        paths = {subject for subject in subjects if _is_path(subject)}
        names = Counter(path.rpartition("/")[2] for path in paths)

        def label(call: Call | None, subject: str) -> str:
            if not (call and subject):
                return call.label if call else "tool"
            if subject in paths:
                name = subject.rpartition("/")[2]
                whole = subject if len(subject) <= 60 else f"…{subject[-59:]}"
                subject = name if name and names[name] == 1 else whole
            return f"{call.name}({clip(subject, 60)})"

        pairs = zip(self._earlier, subjects, strict=True)
        return {id(each): label(each.call, subject) for each, subject in pairs}


def _opening(earlier: Earlier, argument: str) -> str:
    text = earlier.call.values.get(argument) if earlier.call and argument else earlier.source.text
    opening = clip(text, 60) if isinstance(text, str) else ""
    return "" if SIGNATURE in opening else opening


def _subject(call: Call) -> str:
    """The argument that best tells one call of a tool from another."""
    values = (call.values.get(key) for key in _SUBJECTS)
    subjects = [value for value in values if isinstance(value, str) and value]
    if len(subjects) > 1 and "pattern" not in call.values and _is_path(subjects[-1]):
        return subjects[-1]  # an editor's `command` is only a verb
    return subjects[0] if subjects else ""


def _is_path(subject: str) -> bool:
    return subject[:1] == "/" and " " not in subject
