"""Look for many passages in one long text, without reading all of it for each."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from propcache import cached_property

# Every search calls this first, so that whoever runs an audit can end it by raising there.
checkpoint: ContextVar[Callable[[], None]] = ContextVar("checkpoint", default=lambda: None)

_BLOCK = 12  # characters; a passage of twice this length covers a whole block, wherever it stands
_QUICKLY_READ = 20_000  # characters


@dataclass(frozen=True)
class Searchable:
    text: str

    def __contains__(self, passage: str) -> bool:
        return self.find(passage) >= 0

    def find(self, passage: str, start: int = 0) -> int:
        """The same as `str.find`."""
        checkpoint.get()()
        text = self.text
        if len(text) < _QUICKLY_READ or not 2 * _BLOCK <= len(passage) < _QUICKLY_READ:
            return text.find(passage, start)
        found = []
        for alignment in range(_BLOCK):
            offset, places = self._rarest_block(passage, alignment)
            if len(places) > len(text) // 1_000:  # the text repeats itself, so reading is faster
                return text.find(passage, start)
            starts = (place - offset for place in places[bisect_left(places, start + offset) :])
            found += [each for each in starts if text.startswith(passage, each)]
        return min(found, default=-1)

    def _rarest_block(self, passage: str, alignment: int) -> tuple[int, list[int]]:
        blocks = []
        for offset in range(alignment, len(passage) - _BLOCK + 1, _BLOCK):
            blocks.append((offset, self._places.get(passage[offset : offset + _BLOCK], [])))
            if len(blocks[-1][1]) <= 1:
                break
        return min(blocks, key=lambda block: len(block[1]))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place in range(0, len(self.text), _BLOCK):
            places[self.text[place : place + _BLOCK]].append(place)
        return places
