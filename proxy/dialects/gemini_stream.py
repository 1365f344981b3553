"""Gemini's streams: each event is a whole reply with the next parts, and none is a terminator."""

from itertools import groupby

from .framing import ServerSentEvents
from .gemini_parts import SILENCE, Hider, call_name, candidate_of, get, parts_of, with_parts
from .rawjson import Json
from .stream import Stream


class GeminiEvents(ServerSentEvents):
    keep_alive = b"\n"  # Google's SDK raises on a comment

    def payload(self, frame: bytes) -> bytes:
        """An error may also come as bare JSON, alone or in a list of one."""
        if data := super().payload(frame):
            return data
        bare = frame.strip().removeprefix(b"[").removesuffix(b"]").strip()
        return bare if bare.startswith(b"{") else b""


class GeminiStream(Stream):
    def next_round(self) -> None:
        super().next_round()
        self._hider = Hider(self.hidden)
        self._parts: list[Json] = []
        # What is billed, such as a search, may be reported in any chunk.
        self._reply: Json = {}
        self._candidate: Json = {}

    def take(self, event: Json, frame: bytes) -> None:
        if "error" in event:
            self.fail(event)
        candidate = candidate_of(event)
        shown = parts = parts_of(candidate.get("content"))
        if parts:  # Some servers give a finish reason with every chunk.
            self.release()
        self._parts += parts
        self._reply |= event
        self._candidate |= candidate
        if any(map(call_name, parts)):
            shown = list(self._hider.shown(parts))
            self.hid += len(parts) - len(shown)
            self.showed += sum(bool(call_name(part)) for part in shown)
        finishes = candidate.get("finishReason") or get(event.get("promptFeedback"), "blockReason")
        self.begun |= bool(candidate or finishes)
        if finishes and self.only_hidden:  # The last words go out now, and the ending waits.
            if any(part != SILENCE for part in shown):
                self.send(self.encode(with_parts({}, shown)))
            shown = []
        if finishes:
            self.complete = True
            self.hold()
        if shown == parts:
            self.send(frame)
        elif shown or finishes:
            self.send(self.encode(with_parts(event, shown)))

    def reply(self) -> Json:
        parts: list[Json] = []
        for kind, run in groupby(self._parts, _kind_of_text):
            pieces = list(run)
            if kind:
                pieces = [pieces[0] | {"text": "".join(piece["text"] for piece in pieces)}]
            parts += pieces
        reply = self._reply | ({"candidates": [self._candidate]} if self._candidate else {})
        return with_parts(reply, parts) if parts else reply

    def other(self, payload: bytes, frame: bytes) -> None:
        if payload == b"]" and self.complete:  # Without `alt=sse`, the events form one array.
            self.ended = True
            self.hold()
        self.send(frame)


def _kind_of_text(part: Json) -> str:
    """Pieces of one kind are joined. A signed part must go back as it came."""
    if not isinstance(part.get("text"), str) or part.keys() - {"text", "thought"}:
        return ""
    return "thought" if part.get("thought") else "answer"
