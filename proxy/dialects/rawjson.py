"""Edit JSON in place, so that whatever is not edited keeps its exact spelling."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from ..support.errors import Unreadable

Json = dict[str, Any]
Path = tuple[str | int, ...]


def _number(spelling: str) -> float | Raw:
    """A float, unless it would be written back differently, as 1.10 and 1e400 would."""
    value = float(spelling)
    return value if repr(value) == spelling and "e" not in spelling else Raw(spelling.encode())


def decoder_of(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, float_hook=_number)


_VALUE = decoder_of(Any)
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_ELEMENTS = msgspec.json.Decoder(list[Raw])

# Clients that slice strings send half a surrogate pair, which msgspec refuses. Inside the proxy it
# travels as a Unicode noncharacter followed by its digits.
_STAND_IN = "\ufdd0".encode()
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u(d[89a-f][0-9a-f]{2})", re.I)
_STOOD_IN = re.compile(_STAND_IN + rb"(d[89a-f][0-9a-f]{2})", re.I)


def decode(data: bytes | Raw, decoder: msgspec.json.Decoder[Any] = _VALUE) -> Any:
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            return decoder.decode(_ESCAPE.sub(lambda m: _STAND_IN + m[1] if m[1] else m[0], data))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Unreadable("not JSON of the right shape, or nested too deeply") from error


def fields(data: bytes | Raw) -> dict[str, Raw]:
    return dict(decode(data, _FIELDS))


def elements(data: Raw) -> list[Raw]:
    return list(decode(data, _ELEMENTS))


def is_list(data: Raw | None) -> bool:
    return data is not None and memoryview(data)[0] == ord("[")


def raw(value: Any) -> Raw:
    return Raw(msgspec.json.encode(value))


def text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def encode(value: Any) -> bytes:
    """Bytes for the wire."""
    data = msgspec.json.encode(value)
    return _STOOD_IN.sub(rb"\\u\1", data) if _STAND_IN[0] in data and _STAND_IN in data else data


def at(request: Mapping[str, Raw], path: Sequence[str]) -> Raw | None:
    """The value at a path of one or more names, if the request has one."""
    found = request.get(path[0])
    return at(fields(found), path[1:]) if found and path[1:] else found


def edit(data: Raw, path: Sequence[str | int], change: Callable[[Raw], Any]) -> Raw:
    """Replace the value at `path` with what `change` makes of it."""
    if not path:
        return raw(change(data))
    container: Any = elements(data) if isinstance(path[0], int) else fields(data)
    container[path[0]] = edit(container[path[0]], path[1:], change)
    return raw(container)


def replace(data: Raw, path: Sequence[str | int], value: Any) -> Raw:
    return edit(data, path, lambda _: value)


def extend(data: Raw, path: Sequence[str | int], values: Iterable[Any]) -> Raw:
    return edit(data, path, lambda listed: [*elements(listed), *values])


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def inside(value: Any, *names: str) -> Any:
    """What stands under these names in nested objects, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def word(value: Any) -> str:
    """A name or an id, which clients also send as null."""
    return value if isinstance(value, str) else ""
