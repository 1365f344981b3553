"""Replicas of two releases share one Valkey during an upgrade."""

import json

from tests.released import state
from tests.released.scenes import KEY, PLUGIN, mail, who
from tests.support.agent import Agent
from tests.support.valkey import ValkeyServer


async def test_what_is_written(start, tmp_path):
    with ValkeyServer(tmp_path / "valkey") as server, server.client() as client:
        proxy = await start(state=server.url, plugins=[PLUGIN])
        agent = Agent(proxy, headers=who("r"))
        await agent.step("fetch", mail(), url="a")
        await agent.ask()
        await proxy.stop()
        records = client.hgetall("leadrope:records")
        [step] = [key for key in records if key.startswith(b"step:")]
        assert json.loads(records[step])["kind"] == "mail"
        assert client.zscore("leadrope:used", step) > 1e12  # milliseconds
        assert client.llen("leadrope:log:exchanges") == 2
        assert client.zscore("leadrope:names", "exchanges") == 0
        assert b"exchanges" in [
            each.split()[1] for each in client.lrange("leadrope:entries", 0, -1)
        ]
        assert int(client.get("leadrope:size")) > len(records[step])
        assert client.get("leadrope:format") == b"1"


async def test_what_is_read(start, model, tmp_path):
    folder = state.restore(tmp_path / "state", state.FORMATS / "1.sql")
    pair = json.loads((state.FORMATS / "1.json").read_text())
    with ValkeyServer(tmp_path / "valkey") as server, server.client() as client:
        client.set("leadrope:format", 1)
        for key, used, value in state.query(folder, "SELECT key, used, value FROM records"):
            client.hset("leadrope:records", key, value)
            client.zadd("leadrope:used", {key: used})
        for log, used, value in state.query(folder, "SELECT log, used, value FROM entries"):
            client.rpush(f"leadrope:log:{log}", value)
            client.zadd("leadrope:names", {log: 0})
            client.rpush("leadrope:entries", f"{used} {log}")
        proxy = await start(state=server.url, exempt_tools=["*"], retention_days=100_000)
        assert (await proxy.get("/_leadrope/runs/saved", KEY)).json["totals"]["calls"] == 4
        await proxy.post("/v1/chat/completions", pair["request"], who("saved"))
        await proxy.stop()
    assert model.last == pair["forwarded"]
