"""Today's code writes at least the keys, tags and fields of store format 1."""

import re

from xxhash import xxh3_128_hexdigest

from tests.released import scenes, state

HASH, STEP, THREAD = "[0-9a-f]{24}", r"[^:]+\.\d+", "[0-9a-f]{12}"


def under(name, fields):
    return " ".join(f"{name}.{field}" for field in fields.split())


ANSWER = "position text call.name call.arguments call.id"
DECISION = f"""text notes saved lossy kind needs uncached thread delivered
    {under("interventions", "trigger action reason")} {under("retires.*", "text saved")}"""
CONVERSATION = f"""run thread agent task mode parent restored guessed at detour.items detour.tokens
    {under("tools", "name description parameters")} {under("detour.answers", ANSWER)}"""
EXCHANGE = f"""at run scope thread parent agent model dialect mode status seconds received forwarded
    overhead would_save reported cost dollars_saved supervised supervisor_tokens over_budget
    left_whole observations task {under("usage", "input output cached cache_write")}
    {under("changes", "trigger action reason tool saved diff")}"""
HANDOFF = f"""at kind sender receiver step restored
    {under("comparison", "verdict kept missing lost")}"""
OUTPUT = "thread parent agent at prompt output.text output.fields"

# The form of a key or a log's name, the tag of its values, and their fields.
FORMAT_1 = [
    (f"step:{HASH}:{STEP}", None, DECISION),
    (f"step:{HASH}:{STEP}:{THREAD}", None, "notes thread"),
    (f"step:{HASH}:{STEP}:alone", None, "text"),
    (f"shadow:{HASH}:{STEP}", None, "text saved"),
    (f"shadow:{HASH}:{STEP}:{THREAD}", None, "notes thread"),
    (f"shadow:{HASH}:{STEP}:alone", None, "text"),
    (f"diff:step:{HASH}:{STEP}", None, "before after"),
    (f"diff:step:{HASH}:{STEP}:{THREAD}", None, "before after"),
    (f"diff:shadow:{HASH}:{STEP}", None, "before after"),
    (f"turn:{HASH}:{STEP}", None, CONVERSATION),
    (f"opening:{HASH}:ann", None, "run thread agent task tools restored"),
    (f"anchor:{HASH}:{STEP}", None, ""),
    (rf"chain:{HASH}:resp_\d+", None, f"upstream_id items fields {under('answers', ANSWER)}"),
    (f"item:{HASH}:[0-9a-f]{{32}}", "function_call_output", "call_id output"),
    ("exchanges", "Exchange", EXCHANGE),
    (f"leads:{HASH}", None, "run thread agent task at delegating openings took"),
    (f"run:{HASH}:{HASH}", "Exchange", f"{EXCHANGE} latest reply"),
    (f"run:{HASH}:{HASH}", "Handoff", HANDOFF),
    (f"answers:{HASH}:{HASH}", None, OUTPUT),
    (f"requests:{HASH}:{HASH}", None, OUTPUT),
    (f"originals:{HASH}:{HASH}", None, ""),
    (f"radio:{HASH}:{HASH}", "Created", "name participants"),
    (f"radio:{HASH}:{HASH}", "Posted", "id thread sender content mentions at"),
    (f"radio:{HASH}:{HASH}", "Handed", "agent ids record attempt"),
]


def fields_of(value, prefix=""):
    """The dotted path of every field. Where a step's key stands for a name, it is `*`."""
    if isinstance(value, list):
        for each in value:
            yield from fields_of(each, prefix)
    elif isinstance(value, dict):
        for name, each in value.items():
            path = prefix + ("*" if re.fullmatch(STEP, name) else name)
            yield path
            yield from fields_of(each, f"{path}.")


def tag_of(value):
    return value.get("type") if isinstance(value, dict) else None


def assert_holds_format_1(folder):
    rows = state.rows(folder)
    for form, tag, fields in FORMAT_1:
        values = [v for key, v in rows if re.fullmatch(form, key) and tag_of(v) == tag]
        assert values, (form, tag)
        assert set(fields.split()) - set(fields_of(values)) == set(), (form, tag)
    originals = [value for key, value in rows if key.startswith("originals:")]
    assert [scenes.mail()] in [text for _, *text in originals]
    for key, value in state.query(folder, "SELECT key, value FROM records WHERE key GLOB 'item:*'"):
        assert key.endswith(f":{xxh3_128_hexdigest(value)}")
    state.query(folder, "SELECT key, used, value FROM records")
    state.query(folder, "SELECT id, log, used, value FROM entries")


def test_the_saved_store_holds_every_key_tag_and_field(tmp_path):
    assert_holds_format_1(state.restore(tmp_path / "state", state.FORMATS / "1.everything.sql"))


async def test_every_key_tag_and_field_is_still_written(start, new_model, tmp_path):
    stage = await scenes.play(start, await new_model())
    await stage.proxy.stop()
    assert_holds_format_1(tmp_path / "state")
    assert state.version(tmp_path / "state") == 1
