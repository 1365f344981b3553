import pytest

from tests.support.agent import Agent, page

CHAT = "/v1/chat/completions"


@pytest.fixture
async def other(new_model):
    return await new_model()


@pytest.fixture
async def proxy(start, other):
    return await start(upstreams={"other": other.url}, scope="shared")


@pytest.mark.parametrize(
    "prefix",
    ["/to/other/run/r/agent/ann", "/run/r/to/other/agent/ann", "/run/r/agent/ann/to/other"],
)
async def test_the_name_combines_with_the_run_and_the_agent(proxy, model, other, prefix):
    await proxy.post(prefix + CHAT, Agent(proxy).body)
    assert ([each.path for each in other.requests], model.requests) == ([CHAT], [])
    assert (await proxy.get("/_leadrope/runs/r")).json["agents"][0]["name"] == "ann"


async def test_a_named_upstream_is_supervised(proxy, other):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    await proxy.post(f"/to/other{CHAT}", agent.body)
    assert len(other.requests[0].body) < len(agent.body) / 5


@pytest.mark.parametrize("path", ["/to/other/v1/models", "/to/other", "//to/other/v1/files"])
async def test_routes_that_are_not_supervised_follow_the_name(proxy, model, other, path):
    await proxy.get(path)
    assert (len(other.requests), model.requests) == (1, [])


@pytest.mark.parametrize("prefix", ["/to/othre", "/to/", "/run/r/to/OTHER", "/run//to/x"])
@pytest.mark.parametrize("path", [CHAT, "/v1/embeddings"])
async def test_an_unknown_name_never_falls_back(proxy, model, other, prefix, path):
    reply = await proxy.post(prefix + path, Agent(proxy).body)
    assert (reply.status, reply.json["error"]["code"]) == (400, "unknown_upstream")
    assert reply.json["error"]["message"].endswith("Named upstreams: other.")
    assert model.requests == other.requests == []


async def test_a_team_on_two_providers_is_one_run_and_each_key_stays_with_its_own(
    proxy, model, other
):
    await proxy.post(f"/run/r/agent/ann{CHAT}", Agent(proxy).body, {"Authorization": "Bearer a"})
    body = {"model": "claude", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post("/to/other/run/r/agent/ben/v1/messages", body, {"x-api-key": "b"})
    agents = (await proxy.get("/_leadrope/runs/r")).json["agents"]
    assert {agent["name"] for agent in agents} == {"ann", "ben"}
    keys = [
        [
            (each.headers.get("Authorization"), each.headers.get("x-api-key"))
            for each in host.requests
        ]
        for host in (model, other)
    ]
    assert keys == [[("Bearer a", None)], [(None, "b")]]
