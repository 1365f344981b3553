"""For any request, only observations change. For any stream, its packets do not matter."""

import asyncio
import json
import re
from itertools import pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leadrope.proxy.dialects import dialect_of
from tests.support.agent import page
from tests.support.model import Model, Say
from tests.support.upstreams import rendered

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
HIDDEN = "leadrope_recall"

SPELLINGS = ["1.10", "-0", "0.0", "1E5", "1e400", "1e-07", "9" * 30, "0.1234567890123456789012"]
NUMBER = re.compile(r'"#number (.*?)"')
texts = st.text('aé漢🐴"\\/\n\u2028\0 \ud83d', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | texts | st.sampled_from([f"#number {n}" for n in SPELLINGS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
extras = st.dictionaries(texts.map("x-{}".format), values, max_size=2)


def disguised(value, draw):
    """The same request with unknown fields in every object, and its keys in any order."""
    if isinstance(value, list):
        return [disguised(each, draw) for each in value]
    if not isinstance(value, dict):
        return value
    pairs = [(key, disguised(each, draw)) for key, each in value.items()]
    return dict(draw(st.permutations([*pairs, *draw(extras).items()])))


def spelled(body):
    """A body's values, with the order of its keys and the spelling of its numbers."""

    def number(spelling):
        return ("number", spelling)

    return json.loads(body, object_pairs_hook=list, parse_int=number, parse_float=number)


def differences(before, after):
    if isinstance(before, list | tuple) and type(before) is type(after):
        for one, other in zip(before, after, strict=True):
            yield from differences(one, other)
    elif before != after:
        yield before


async def test_a_rewrite_changes_only_observations(proxy, dialect):
    loop = asyncio.get_running_loop()
    client = dialect(proxy, tools=[dialect(proxy).tool("fetch")])
    await client.ask(Say("Looking.", [("fetch", {"url": "a"}), ("fetch", {"url": "b"})]))
    client.observe(page(), "nothing")

    @settings(seeded, max_examples=15)
    @given(st.data(), st.sampled_from([None, 0, 2]), st.booleans())
    def check(data, indent, escaped):
        text = json.dumps(disguised(client.body, data.draw), indent=indent, ensure_ascii=escaped)
        body = NUMBER.sub(r"\1", text).encode(errors="backslashreplace")
        asyncio.run_coroutine_threadsafe(proxy.post(client.path, body), loop).result()
        forwarded = spelled(proxy.model.requests[-1].body)
        tools = dict(forwarded)["tools"]
        assert HIDDEN in str(dict(tools[0]).get("functionDeclarations", tools).pop())
        assert list(differences(spelled(body), forwarded)) == [page()]

    await asyncio.to_thread(check)


words = st.text('aé漢🐴"\\\n\r\u2028 :', max_size=12)


def says(*names, least=0):
    call = st.tuples(st.sampled_from(names), st.fixed_dictionaries({"q": words}))
    return st.builds(Say, words, st.lists(call, min_size=least, max_size=3))


def wire_of(client):
    return dialect_of(client.path.partition("?")[0])


def relayed(client, rounds, split):
    """What the client is sent, and what the proxy makes of each round."""
    stream, sent, replies = wire_of(client).stream({HIDDEN}), b"", []
    for number, data in enumerate(rounds):
        if number:
            stream.next_round()
        sent += b"".join(map(stream.feed, split(data))) + stream.close()
        assert not stream.cut_short
        replies.append(stream.reply())
    return sent + stream.ending(), replies


def splitters(draw):
    def anywhere(data):
        cuts = sorted(draw(st.lists(st.integers(0, len(data)), max_size=6)))
        return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]

    return lambda data: [data], lambda data: [bytes([byte]) for byte in data], anywhere


@settings(seeded, max_examples=30)
@given(say=says("bash", "fetch"), newline=st.sampled_from([b"\n", b"\r\n"]), data=st.data())
def test_a_stream_split_at_any_byte_comes_out_identical(dialect, say, newline, data):
    client = dialect(None, stream=True)
    sent = re.sub(rb"\r?\n", newline, rendered(client, say))
    whole, *others = (relayed(client, [sent], split) for split in splitters(data.draw))
    assert whole[0] == sent
    assert others == [whole, whole]


@settings(seeded, max_examples=30)
@given(
    hidden=st.lists(says(HIDDEN, least=1), max_size=2), last=says("bash", HIDDEN), data=st.data()
)
def test_hidden_calls_split_at_any_byte_leave_the_same_reply(dialect, hidden, last, data):
    client, model = dialect(None, stream=True), Model()
    wire, script = wire_of(client), [*hidden, last]
    rounds = [rendered(client, say, model) for say in script]
    (sent, replies), *others = (relayed(client, rounds, split) for split in splitters(data.draw))
    assert others == [(sent, replies)] * 2
    assert HIDDEN.encode() not in sent
    client.said = client.items(client.assemble(sent))
    assert client.text == "".join(say.text for say in script)

    def calls(items):
        return [(call.name, call.values) for item in items for call in wire.read(item)[0].calls]

    assert calls(client.said) == [call for call in last.calls if call[0] != HIDDEN]
    assert [calls(wire.reply_items(reply)) for reply in replies] == [say.calls for say in script]
