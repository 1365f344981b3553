"""A client cannot allow for blocks that it never sees, so hidden rounds may need a marker."""

import pytest

from tests.support.agent import page
from tests.support.claude import MODEL, Claude, listed, noise
from tests.support.clients import Anthropic, Chat, recalling
from tests.support.model import Say

MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def marking(kind, gateway, messages):
    """A client that marks these messages of each request."""

    def marked(message):
        if message["role"] == "tool" and gateway == "litellm":
            return message | MARKER
        *earlier, last = listed(message["content"])
        return message | {"content": [*earlier, last | MARKER]}

    class Client(kind):
        @property
        def body(self):
            history = list(self.history)
            for index in {index % len(history) for index in messages}:
                history[index] = marked(history[index])
            return super().body | {"messages": history}

    return Client


def recalls(count):
    def reply(request, body):
        return Say("Reading on.", recalling(lines="1")(request, body).calls * count)

    return reply


async def follow_up(client, *rounds):
    client.history[0]["content"] = noise("task", 80)
    await client.ask(Say("Fetching.", [("fetch", {})]))
    client.observe(page())
    await client.ask(*rounds)
    client.history.append({"role": "user", "content": "And why?"})
    assert (await client.ask()).status == 200


@pytest.mark.parametrize(("kind", "gateway"), [(Anthropic, ""), (Chat, "litellm"), (Chat, "other")])
async def test_one_more_marker_keeps_the_history_within_reach(start, model, kind, gateway):
    claude, proxy = Claude(model, gateway), await start(cache_markers="off")
    await follow_up(marking(kind, gateway, [-1])(proxy, model="alias"), *[recalls(2)] * 5)
    assert claude.ttls[-1] == ["1h", "1h"]
    assert claude.reads[-1] == claude.reads[-2] > claude.reads[1]


async def test_a_marker_that_lags_behind_gets_it_later(proxy, claude):
    client = marking(Anthropic, "", [-3])(proxy, model=MODEL)
    client.history += [{"role": "assistant", "content": "How?"}, {"role": "user", "content": "So."}]
    await follow_up(client, *[recalls(2)] * 5)
    client.history.append({"role": "user", "content": "Thanks."})
    await client.ask()
    assert claude.reads[-1] > claude.reads[-2] > 0


async def test_a_marker_at_the_top_level_reaches_over_a_long_round(proxy, claude):
    await follow_up(Anthropic(proxy, model=MODEL, **MARKER), recalls(12))
    assert claude.reads[3] > claude.reads[2] > claude.reads[1] > 0


@pytest.mark.parametrize(("messages", "rounds"), [([-1], 1), ([0, 1, 2, -1], 5)])
async def test_none_is_added_without_need_or_without_room(proxy, claude, messages, rounds):
    await follow_up(marking(Anthropic, "", messages)(proxy, model=MODEL), *[recalls(2)] * rounds)
    assert len(claude.ttls[-1]) == len(messages)
