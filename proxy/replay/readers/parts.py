"""Gemini CLI and Qwen Code both record Google's parts. They are replayed as Chat Completions."""

from __future__ import annotations

import json
from typing import Any

from ...dialects.base import word
from ...dialects.rawjson import Json, mapping, objects


def messages(role: str, parts: Any) -> list[Json]:
    """The results among the parts, and then the speaker's own words and calls."""
    listed = [{"text": parts}] if isinstance(parts, str) else objects(parts)
    results = [_result(mapping(p["functionResponse"])) for p in listed if "functionResponse" in p]
    calls = [_call(mapping(p["functionCall"])) for p in listed if "functionCall" in p]
    text = "".join(word(p.get("text")) for p in listed if not p.get("thought"))
    said = {"role": role, "content": text or None} | ({"tool_calls": calls} if calls else {})
    return [*results, said] if text or calls else results


def _call(call: Json) -> Json:
    function = {"name": call.get("name"), "arguments": json.dumps(call.get("args", {}))}
    return {"id": call.get("id"), "type": "function", "function": function}


def _result(result: Json) -> Json:
    response = mapping(result.get("response"))
    text = word(response.get("output")) or word(response.get("error")) or json.dumps(response)
    return {"role": "tool", "tool_call_id": result.get("id"), "content": text}
