"""Qwen Code's transcripts: ~/.qwen/projects/PROJECT/chats/SESSION.jsonl, in Gemini's format."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from ...dialects.gemini import Gemini
from ...dialects.rawjson import Json, inside, mapping, objects, word
from ...support.usage import Usage
from ..recording import Origin, Recording, Reply, raw
from ..source import Row
from ..times import moment

_DIALECT = Gemini()


def recognises(value: Any) -> bool:
    return "parts" in mapping(inside(value, "message")) and "sessionId" in value


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    history = list[Raw]()
    lengths: dict[str, int] = {}  # of the history, after each row
    for line, value in rows:
        row = mapping(value)
        parent = word(row.get("parentUuid"))
        del history[lengths.get(parent, len(history)) if parent else 0 :]
        if summary := objects(inside(row, "systemPayload", "compressedHistory")):
            history, lengths = [*map(raw, summary)], {}
        said = [message] if (message := mapping(row.get("message"))) else []
        if (usage := _usage(mapping(row.get("usageMetadata")))).input:
            model, at = word(row.get("model")), moment(row.get("timestamp"))
            reply = Reply(line, model, at, usage, said)
            origin = Origin("Qwen Code", word(row.get("cwd")), word(row.get("sessionId")))
            yield Recording(_DIALECT, {}, history[:], reply, origin)
        history += map(raw, said)
        lengths[word(row.get("uuid"))] = len(history)


def _usage(counts: Json) -> Usage:
    names = ("prompt", "candidates", "cachedContent")
    given = Usage.of(*(counts.get(f"{name}TokenCount") for name in names))
    return given.adding_up_to(counts.get("totalTokenCount"))
