"""Write transcripts as the coding agents do, and read them back as `replay` does."""

import json
from datetime import UTC, datetime
from itertools import count

import msgspec

from leadrope.proxy.replay.inputs import Inputs

MODEL = "claude-sonnet-4-5"
START = 1_790_000_000
_ids = count()


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def recordings(*paths):
    inputs = Inputs(paths)
    found = [recording for recording in inputs if recording.is_new]
    assert not inputs.problems
    return found


def body(recording):
    return json.loads(msgspec.json.encode(recording.body))


def told(recording):
    """A request's history as its words, its calls' ids and its results, in order."""
    dialect = recording.dialect
    messages = [dialect.read(item)[0] for item in body(recording)[dialect.history]]
    return [
        word
        for m in messages
        for word in (*(p.text for p in m.passages), *(c.alias or c.id for c in m.calls))
    ]


def stamp(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat().replace("+00:00", "Z")


def call(name, tool="Bash", command=None):
    return {"type": "tool_use", "id": name, "name": tool, "input": {"command": command or name}}


class ClaudeCode:
    """Each method adds rows below `parent`, which is the latest row unless a test moves it."""

    def __init__(self, **common):
        self.rows, self.parent, self.now, self.common = [], None, 0, common

    def row(self, kind, **fields):
        place = {"parentUuid": self.parent, "uuid": f"row-{next(_ids)}"}
        self.rows.append(
            self.common | place | {"type": kind, "timestamp": stamp(self.now)} | fields
        )
        self.parent = place["uuid"]
        return self.parent

    def user(self, content):
        return self.row("user", message={"role": "user", "content": content})

    def result(self, name, text):
        return self.user([{"type": "tool_result", "tool_use_id": name, "content": text}])

    def reply(self, *blocks, read=0, write=100, output=50, ttl="5m", after=10, **fields):
        self.now += after
        usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": write},
            "output_tokens": output,
        }
        message = {"id": f"msg-{next(_ids)}", "role": "assistant", "model": MODEL, "usage": usage}
        message |= {"stop_reason": "end_turn"} | fields
        listed = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return [self.row("assistant", message=message | {"content": [b]}) for b in listed]
