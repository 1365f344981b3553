"""What an agent is working on: its recent turns, and the files that they name."""

import re
from collections.abc import Iterable

from .history.messages import Call, strings
from .history.trace import Step, Trace
from .purify import Context
from .purify.files import is_file_view

_TURNS = 25
_LONGEST_ARGUMENT = 2_000  # characters; the paths of a command or a patch stand near its start
_LONGEST_WORDS = 20_000
_NAME = re.compile(r"(?<![\w@.-])[\w@.-]++(?![/\\])")  # a word, or the last part of a path
_EXTENSION = re.compile(r"\.[^\W\d]\w{0,9}$")


class WorkingSet:
    def __init__(self, trace: Trace) -> None:
        self._since = len(trace.turns) - _TURNS
        recent = trace.readings[trace.turns[self._since].first :] if self._since > 0 else ()
        # A person who comes back may name a file before the agent does.
        self._named = _names(reading.words[:_LONGEST_WORDS] for reading in recent)
        self._named |= _names(text for r in recent for call in r.calls for text in _arguments(call))

    def holds(self, step: Step) -> bool:
        """An edit must quote its file exactly, however long ago the file was read."""
        if step.turn >= self._since:
            return True
        if not step.call or not is_file_view(step.observation.text, Context(call=step.call)):
            return False
        names = _names(_arguments(step.call))
        return not self._named.isdisjoint([*filter(_EXTENSION.search, names)] or names)


def _arguments(call: Call) -> Iterable[str]:
    return (text[:_LONGEST_ARGUMENT] for text in strings(call.values))


def _names(texts: Iterable[str]) -> set[str]:
    return {name.rstrip(".") for text in texts for name in _NAME.findall(text)} - {""}
