"""One streamed reply as the client sees it, made of one or more upstream rounds. No I/O."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import Any

from . import rawjson
from .framing import Framing
from .rawjson import Json

_LABELS = frozenset({"role", "id", "type", "name", "format"})  # Pieces repeat these whole.
_PUNCTUATION = re.compile(r"[\W_]")
_SHORTEST_SNAPSHOT = 16  # characters; a shorter piece may open the next one by chance


def hidden_as(called: object, hidden: Collection[str]) -> str:
    """The hidden tool that a called name stands for, or "" if there is none.

    Servers and gateways put things around a name, and change its case or its punctuation.
    """
    if not hidden or not isinstance(called, str):
        return ""
    letters = _PUNCTUATION.sub("", called).lower()
    found = (name for name in hidden if _PUNCTUATION.sub("", name).lower() in letters)
    return max(found, key=len, default="")


class Stream(ABC):
    """A subclass reads each event in `take`, and passes on with `send` what the client should see.

    It calls `hold` where a reply ends, since a hidden round may follow. Frames that need no change
    go out as the bytes that came in.
    """

    def __init__(self, hidden: Collection[str], framing: Framing) -> None:
        self.hidden = hidden
        self.framing = framing
        self.withholds = False  # All frames wait, since this round may have to be thrown away.
        self.round = -1
        self._blocks_shown = 0  # in all rounds
        self._has_events = False  # The upstream has sent more than comments.
        self.next_round()

    def next_round(self) -> None:
        self.round += 1
        self.begun = False  # The round has shown itself to be in this dialect.
        self.complete = False  # The model has said all that it will.
        self.ended = False  # The terminator has arrived.
        self.error: Json = {}  # the event in which the upstream has reported an error
        self.hid = self.showed = 0  # the calls that were hidden from the client, and shown to it
        self.indexes: dict[object, int | None] = {}  # the client's, for each block that it sees
        self._partial = bytearray()  # of a frame whose end has not come
        self._held: list[bytes] | None = None
        self._ready: list[bytes] = []

    @abstractmethod
    def take(self, event: Json, frame: bytes) -> None:
        """Note one event, and `send` what the client should see of it."""

    @abstractmethod
    def reply(self) -> Json:
        """This round, as it would have come without streaming, or as much of it as has come."""

    def feed(self, data: bytes) -> bytes:
        """Take the upstream's next bytes; return those that the client can have now."""
        self._partial += data
        if ends := self.framing.ends(self._partial, len(data)):
            self._read(ends)
        if self.withholds or not self._ready:
            return b""
        ready, self._ready = self._ready, []
        return self.framing.joined(ready)

    def close(self) -> bytes:
        """The upstream has no more to send: take a last frame that lacks its boundary."""
        if self._partial:
            self._read([len(self._partial)])
        return self.feed(b"")

    def ending(self) -> bytes:
        """What was held back, for when no other round follows."""
        self.withholds = False
        self.release()
        return self.close()

    def failure(self, error: Json) -> bytes:
        return self.framing.joined([self.framing.failure(error)])

    @property
    def cut_short(self) -> bool:
        """Whether the round lacks its end. A stream in some other format is not ours to judge."""
        foreign = self._has_events and not (self.begun or self.round)
        return not (self.error or foreign or (self.begun and self.complete))

    @property
    def only_hidden(self) -> bool:
        return self.hid > 0 and not self.showed

    def admit(self, block: object, *, is_hidden: bool, is_call: bool = False) -> None:
        """Number a new block for the client, which sees one reply with no gaps in it."""
        self.indexes[block] = None if is_hidden else self._blocks_shown
        self._blocks_shown += not is_hidden
        self.hid += is_hidden
        self.showed += is_call and not is_hidden

    def send(self, frame: bytes) -> None:
        (self._ready if self._held is None else self._held).append(frame)

    def hold(self) -> None:
        """Keep back all that follows: it ends the reply, and another round may yet come."""
        self._held = self._held or []

    def release(self) -> None:
        """What was kept back has turned out to be the client's."""
        self._ready += self._held or []
        self._held = None

    def retract(self) -> None:
        """What was kept back has turned out to be a false ending."""
        self._held = None

    def encode(self, event: Json) -> bytes:
        return self.framing.frame(event)

    def fail(self, event: Json) -> None:
        """An error that opens a stream is a refusal, which a plainer request may get past."""
        self.error = self.error or event
        self.withholds |= not self._has_events

    def take_json(self, payload: bytes, frame: bytes) -> None:
        self.take(rawjson.decode(payload), frame)

    def other(self, payload: bytes, frame: bytes) -> None:
        """Pass on a frame that holds no event, such as a comment."""
        self.send(frame)

    def _read(self, ends: list[int]) -> None:
        """Take the frames that end at these places out of the buffer."""
        data, start = bytes(self._partial), 0
        del self._partial[: ends[-1]]
        for end in ends:
            frame, start = data[start:end], end
            payload = self.framing.payload(frame)
            try:
                self.take_json(payload, frame)
            except (ValueError, TypeError, LookupError, AttributeError):
                self.other(payload, frame)  # What is not understood is still the client's.
            self._has_events = self._has_events or bool(payload.strip())


def fold(pieces: Iterable[Json]) -> Json:
    """Join deltas into a whole, whatever fields a vendor has put in them."""
    values: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                values.setdefault(key, []).append(value)
    return {key: _joined(key, parts) for key, parts in values.items()}


def _joined(key: str, parts: list[Any]) -> Any:
    kinds = set(map(type, parts))
    if kinds == {str}:
        return next(filter(None, parts), "") if key in _LABELS else _text([*filter(None, parts)])
    if kinds == {dict}:
        return fold(parts)
    if kinds == {str, list}:  # content that comes now as text, and now as parts
        parts = [[{"type": "text", "text": p}] if isinstance(p, str) else p for p in parts if p]
        groups = groupby(rawjson.objects([*chain(*parts)]), lambda part: part.get("type"))
        return [fold(items) for _, items in groups]
    if kinds == {list} and key == "thinking_blocks":
        return list(_thinking_blocks(rawjson.objects([*chain(*parts)])))
    if kinds == {list}:
        runs = groupby(chain(*parts), _fragment_of)
        return [whole for of, items in runs for whole in ([fold(items)] if of else items)]
    return parts[-1]


def _text(pieces: list[str]) -> str:
    """Some servers send all of a text so far in each piece."""
    grows = len(pieces) > 1 and len(pieces[0]) < len(pieces[-1])
    if grows and all(later.startswith(earlier) for earlier, later in pairwise(pieces)):
        return pieces[-1] if len(pieces[-2]) >= _SHORTEST_SNAPSHOT else "".join(pieces)
    return "".join(pieces)


def _thinking_blocks(pieces: list[Json]) -> Iterator[Json]:
    """A block ends with its signature, beside which some gateways repeat all of its text."""
    unsigned: list[Json] = []
    for piece in pieces:
        if piece.get("signature") or piece.get("data"):
            repeats = piece.get("thinking") == fold(unsigned).get("thinking")
            yield piece if repeats else fold([*unsigned, piece])
            unsigned = []
        else:
            unsigned.append(piece)
    if unsigned:
        yield fold(unsigned)


def _fragment_of(item: Any) -> tuple[Any, ...]:
    """Numbered entries, as in `reasoning_details`, arrive in pieces. Encrypted ones come whole."""
    numbered = isinstance(item, dict) and "index" in item and "data" not in item
    return (item["index"], item.get("type"), item.get("id")) if numbered else ()
