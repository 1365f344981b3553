"""What each provider refuses in a history, and how its model reads one that it accepts.

The rules come from the providers' docs and SDKs. None was compared with a live API.
"""

import json
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple


class Refused(Exception):
    pass


class Piece(NamedTuple):
    """One block of a prompt, free of its wire format."""

    kind: str  # user, text, thinking, call or result
    content: str
    id: str = ""  # pairs a result with its call; the tool's name, where there are no ids

    @property
    def by_model(self):
        return self.kind in ("text", "thinking", "call")


def require(holds, rule):
    if not holds:
        raise Refused(rule)


def _call(name, arguments, id_):
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return Piece("call", f"{name} {json.dumps(arguments, sort_keys=True)}", id_)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "".join(block["text"] for block in _blocks(content))


def _words(role, text):
    return [Piece("user" if role == "user" else "text", text)] * bool(text)


def _thinking(block):
    require(block.keys() == {"type", "thinking", "signature"}, "thinking takes no other fields")
    return Piece("thinking", block["signature"])


def chat(messages):
    for message in messages:
        calls = message.get("tool_calls")
        require(calls != [], "tool_calls may not be empty")
        require(calls or message["content"] is not None, "a message needs content or calls")
        if message["role"] == "tool":
            name = message.get("tool_call_id") or message["tool_name"]
            yield Piece("result", _text(message["content"]), name)
            continue
        yield from map(_thinking, message.get("thinking_blocks", ()))
        yield from _words(message["role"], _text(message["content"]))
        for call in calls or ():
            function = call["function"]
            is_ollama = isinstance(function["arguments"], dict)
            yield _call(**function, id_=function["name"] if is_ollama else call["id"])


def anthropic(messages):
    require(json.dumps(messages).count('"cache_control"') <= 4, "at most four cache markers")
    for before, message in pairwise([{}, *messages]):
        require(message["content"], "a message may not be empty")
        for block in _blocks(message["content"]):
            if block["type"] == "thinking":
                yield _thinking(block)
            elif block["type"] == "tool_use":
                yield _call(block["name"], block["input"], block["id"])
            elif block["type"] == "tool_result":
                require(before["role"] == "assistant", "results stand in one message")
                yield Piece("result", _text(block["content"]), block["tool_use_id"])
            else:
                require(block["text"].strip(), "text may not be blank")
                yield from _words(message["role"], block["text"])


def responses(items):
    ids = [item["id"] for item in items if "id" in item]
    require(len(ids) == len(set(ids)), "an item may come only once")
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            leads_on = following.get("id", "").startswith(("msg_", "fc_"))
            require(leads_on, "reasoning needs the item that followed it")
            yield Piece("thinking", item["encrypted_content"])
        elif item.get("type") == "function_call":
            yield _call(item["name"], item["arguments"], item["call_id"])
        elif item.get("type") == "function_call_output":
            yield Piece("result", item["output"], item["call_id"])
        else:
            yield from _words(item["role"], _text(item["content"]))


def gemini(contents):
    for before, entry in pairwise([{}, *contents]):
        require(entry["parts"], "an entry needs parts")
        for part in entry["parts"]:
            if call := part.get("functionCall"):
                if "thoughtSignature" in part:
                    yield Piece("thinking", "signed")  # and bound to nothing
                yield _call(call["name"], call["args"], call["name"])
            elif result := part.get("functionResponse"):
                require(before["role"] == "model", "results stand in one entry")
                yield Piece("result", result["response"]["output"], result["name"])
            else:
                yield from _words(entry["role"], part["text"])


def joined(pieces):
    """With the text that a stream or a pause divided in one piece."""
    runs = ((kind, list(run)) for kind, run in groupby(pieces, lambda piece: piece.kind))
    return [
        piece
        for kind, run in runs
        for piece in ([Piece(kind, "".join(p.content for p in run))] if kind == "text" else run)
    ]


def turns(pieces):
    """Each reply of the model, with what follows it."""
    runs = [list(run) for _, run in groupby(pieces, lambda piece: piece.by_model)]
    return list(zip_longest(runs[1::2], runs[2::2], fillvalue=[]))


def require_pairs(pieces):
    for said, following in turns(pieces):
        calls = [("result", piece.id) for piece in said if piece.kind == "call"]
        given = [(piece.kind, piece.id) for piece in following]
        require(given[: len(calls)] == calls, "each call's result follows it, in order")
        require(all(kind == "user" for kind, _ in given[len(calls) :]), "a result needs a call")


def require_signed_calls(pieces):
    """Gemini checks the turns since the user last spoke."""
    for said, following in reversed(turns(pieces)):
        if not following or following[-1].kind == "user":
            return
        first = next(piece for piece in said if piece.kind != "text")
        require(first.kind == "thinking", "the first call of a turn needs its signature")
