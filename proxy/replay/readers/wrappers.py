"""Find the request bodies and message lists in a record, however its logger wraps them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from leadrope.policies.history.messages import parse_json

from ...dialects import DIALECTS, Dialect, dialect_of
from ...dialects.rawjson import Json
from ..times import time_in

_DEEPEST = 8  # wrappers around a request
_PATH_KEYS = ("path", "url", "endpoint")


class History(NamedTuple):
    body: Json
    possible: Sequence[Dialect]
    path: str
    wrappers: tuple[Json, ...]  # from the body outwards

    @property
    def at(self) -> float | None:
        return next(filter(None, map(time_in, self.wrappers)), None)


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or {"type", "call_id"} <= value.keys())


def is_history(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def histories(
    value: Any, path: str = "", wrappers: tuple[Json, ...] = (), depth: int = 0
) -> list[History]:
    """The request bodies in a value, however it wraps them."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        value = parse_json(value)
    if depth > _DEEPEST or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        if is_history(value):
            return [History({each.history: value for each in DIALECTS}, DIALECTS, path, wrappers)]
        return [found for item in value for found in histories(item, path, wrappers, depth + 1)]
    path = next((value[key] for key in _PATH_KEYS if isinstance(value.get(key), str)), path)
    path = path.partition("?")[0]
    wrappers = (value, *wrappers)
    named = dialect_of(path)
    # A history may be one string, but so is the input of other routes, such as embeddings.
    may_be_text = "model" in value and (named or not path)
    possible = [
        each
        for each in ([named] if named else DIALECTS)
        if is_history(history := value.get(each.history))
        or (may_be_text and isinstance(history, str) and not history.startswith(("{", "[")))
    ]
    if possible:
        return [History(value, possible, path, wrappers)]
    # A record that wraps a request often has the reply too, whose messages must not be taken.
    keys = sorted(value, key=lambda key: any(w in key.lower() for w in ("response", "output")))
    return next(
        filter(None, (histories(value[key], path, wrappers, depth + 1) for key in keys)), []
    )
