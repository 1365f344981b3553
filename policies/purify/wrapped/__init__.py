"""Take a payload out of the string, content list or result object that escapes it."""

import re
from itertools import islice

from ...history.calls import asked_for_file, by_own_code
from ..base import Context, Purified, marker
from ..blobs import blob_marker, is_binary
from ..json.tree import Record, Tree, affordable, minified, read, whole
from .reprs import CLASS, from_repr

_PAYLOAD_KEY = re.compile("output|stdout|stderr|result|contents?|text|error|logs")
_WRAPPER = re.compile(  # status fields are short, so a wrapper names its payload early
    r"""\s{0,20}+(?:(?P<lead>[\w ]{1,60}+):\s(?=\{|.{0,200}type=))?"""
    r"""(?=[\[(]?\s{0,20}+["']|(?=[\[{(]|\w{1,40}+[(=])(?s:.{0,400}?)\b"""
    rf"""(?:{_PAYLOAD_KEY.pattern}|data|blob|structured_?[cC]ontent)(?:["']: ?|=)["'\[{{])"""
)
_TRAILER = re.compile(r"\r?\n(?!\{)|\Z")  # another record is no trailer
_TOOL_WRAPPER = re.compile(r"""["'](?:return_?code|exit_?code|stdout)["']:""", re.I)
_BLOCK_TYPE = re.compile("(?:input_|output_)?(?:text|image|audio|file)|resource(?:_link)?")
_OPTIONAL = re.compile("(?:annotations|_?meta|mime_?[tT]ype)$")
_FILE_RESOURCE = re.compile(r"^\(.{0,200}uri=\S{0,10}file://(?!\S{0,300}\.log\b)", re.M)
_MOST_FIELDS = 8
_LONGEST_STATUS = 200
_DEEPEST = 3


def unwrap(text: str, context: Context) -> Purified | None:
    """The payload as it was before it was wrapped, under a line for each status field."""
    payload = _opened(text, context)
    # The tool that ran the agent's code may add a wrapper, but what the code printed must stay.
    if payload is None or (by_own_code(context.call) and not _TOOL_WRAPPER.search(text)):
        return None
    for _ in range(_DEEPEST):
        payload = _opened(payload, context) or payload
    kind = "file" if _FILE_RESOURCE.search(payload) else "wrapped"
    return Purified(payload, kind, lossy=context.way_back in payload)


def _opened(text: str, context: Context) -> str | None:
    """A client may have put a few lines of its own before the wrapping, or after it."""
    for start in (0, *(line.end() for line in islice(re.finditer("\n", text[:1000]), 5))):
        if not (opening := _WRAPPER.match(text, start)):
            continue
        rest = text[opening.end() :].rstrip()
        value, end = (affordable(rest) and read(rest)) or (from_repr(rest), len(rest))
        is_dressed = type(value) is not str and 2 * end > len(text) and _TRAILER.match(rest, end)
        if (start or rest[end:]) and (not is_dressed or asked_for_file(context.call, text)):
            continue
        if (payload := _payload(value, context)) and len(payload) < end:
            lead = f"{opening['lead']}:\n" if opening["lead"] else ""
            return text[:start] + lead + payload + rest[end:]
    return None


def _payload(value: Tree, context: Context) -> str | None:
    if type(value) is str:
        return value if value.count("\n") + value.count('"') >= 2 else None
    if blocks := _blocks(value):
        return "\n\n".join(_written(block, context) for block in blocks)
    if type(value) not in (dict, list) or len(value) > _MOST_FIELDS:
        return None
    if type(value) is dict:
        return _with_status(value, context)
    if any(type(item) is dict and not _is_result(item) for item in value):
        return None  # records, which are better shown as a table
    texts = [_payload(item, context) for item in value]
    items = enumerate((text or minified(item) for text, item in zip(texts, value, strict=True)), 1)
    return "\n".join(f"(item {n})\n{text}" for n, text in items) if any(texts) else None


def _is_result(value: Tree) -> bool:
    return type(value) is dict and bool(_blocks(value.get("content")))


def _blocks(value: Tree) -> list[Record]:
    """MCP's content blocks, each as one flat record without its empty fields."""
    blocks = []
    for item in value if type(value) is list else [value]:
        if type(item) is not dict:
            return []
        inner = item["resource"] if type(item.get("resource")) is dict else {}
        pairs, skipped = [*item.items(), *inner.items()], (CLASS, "resource") if inner else (CLASS,)
        fields = [(k, v) for k, v in pairs if k not in skipped and (v or not _OPTIONAL.match(k))]
        blocks.append(block := dict(fields))
        is_block = block.keys() >= {"uri", "text"} or _BLOCK_TYPE.fullmatch(str(block.get("type")))
        if not is_block or len(block) < len(fields) or type(block.get("text", "")) is not str:
            return []
    return blocks if any("text" in b or any(map(is_binary, b.values())) for b in blocks) else []


def _written(block: Record, context: Context) -> str:
    fields = {key: minified(value) for key, value in block.items() if key != "text"}
    if context.oversized and "base64" not in context.off:
        fields |= {k: blob_marker(block[k], context) for k in fields if is_binary(block[k])}
    said = " ".join(f"{k}={v}" for k, v in fields.items() if k != "type" or 'text"' not in v)
    return "\n".join(filter(None, [said and f"({said})", block.get("text")]))


def _with_status(record: Record, context: Context) -> str | None:
    """Status fields first, so that each payload runs up to the next label or to the end."""
    statuses, payloads = [], []
    # A server sends its data twice, once as text, and puts what is no object under one key.
    texts = [block["text"] for block in _blocks(record.get("content")) if "text" in block]
    data = [whole(text) or text for text in texts] if len(record) > 1 else []
    copies = [texts, data, *texts, *data] if texts else []
    for key, value in record.items():
        name = next(iter(value)) if type(value) is dict and len(value) == 1 else None
        is_payload = _PAYLOAD_KEY.fullmatch(key) or _is_result(value)
        if is_payload and (text := _payload(value, context)):
            payloads.append(f"{key}:\n{text}")
        elif not key.isidentifier():
            return None
        elif type(value) in (dict, list) and (value in copies or (name and value[name] in copies)):
            copy = key if value in copies else f"{key}.{name}"
            statuses.append(marker(f"{copy} has the same data as content"))
        elif len(written := minified(value)) <= _LONGEST_STATUS:
            statuses.append(f"{key}: {written}")
        elif texts:
            payloads.append(f"{key}:\n{written}")
        else:
            return None
    return "\n".join(statuses + payloads) if payloads else None
