"""Items without their pictures and files, for the copy of a history that the proxy stores."""

from dataclasses import replace
from typing import Any

from leadrope.policies.history.messages import Message

from .rawjson import Json

LARGE = 1_000  # characters
_HOLDERS = ("data", "file_data", "image_url", "url", "result")  # of encoded bytes
_DIGESTS = "leadrope_attachments"


def removed(item: Json, message: Message) -> Json:
    """A step's key depends on its result's media, so their digests stay, one for each passage."""
    digests = [each.result.attachments if each.result else "" for each in message.passages]
    return dict(_emptied(item)) | ({_DIGESTS: digests} if any(digests) else {})


def restored(item: Json, message: Message) -> Message:
    """The message as it was read before its media were removed."""
    if _DIGESTS not in item:
        return message
    pairs = list(zip(message.passages, item[_DIGESTS], strict=True))
    # The passages of one result must go on sharing one value.
    results = {id(p.result): replace(p.result, attachments=kept) for p, kept in pairs if p.result}
    passages = (replace(p, result=results.get(id(p.result))) for p, _ in pairs)
    return replace(message, passages=tuple(passages))


def _emptied(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_emptied(each) for each in value]
    if isinstance(value, dict):
        return {name: _emptied(each, name) for name, each in value.items()}
    return "" if key in _HOLDERS and isinstance(value, str) and len(value) > LARGE else value
