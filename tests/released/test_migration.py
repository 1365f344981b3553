"""Format 1 comes over whole, on either store, however often the migration is cut short."""

import asyncio
import fcntl
import json
import time
from contextlib import ExitStack

import pytest
from redis import Redis

from leadrope.policies.history.messages import digest
from leadrope.proxy import migration
from leadrope.proxy.settings import Settings
from leadrope.proxy.support.errors import StoreError
from tests.proxy.dialects.test_signed_thinking import thinking
from tests.released import state
from tests.released.scenes import KEY
from tests.released.test_stored_format import INERT, assert_reported_as
from tests.support.clients import Anthropic
from tests.support.model import calling
from tests.support.valkey import ValkeyServer

NAME = "1.b7f88b7.everything"
SAVED = json.loads((state.FORMATS / f"{NAME}.json").read_text())


@pytest.fixture(params=["sqlite", "valkey"])
def old(request, tmp_path, monkeypatch):
    """The `state` setting of a store that the release wrote. It will take many batches."""
    monkeypatch.setattr(migration, "_LARGEST_BATCH", 20_000)
    now, age = time.time, time.time() - SAVED["at"]
    monkeypatch.setattr(time, "time", lambda: now() - age + 1)
    folder = state.restore(tmp_path / "state", state.FORMATS / f"{NAME}.sql")
    if request.param == "sqlite":
        yield str(folder)
        return
    with ValkeyServer(tmp_path / "valkey") as server, server.client() as client:
        client.set("leadrope:format", 1)
        for key, used, value in state.query(folder, "SELECT key, used, value FROM records"):
            client.hset("leadrope:records", key, value)
            client.zadd("leadrope:used", {key: used})
        for log, used, value in state.query(folder, "SELECT log, used, value FROM entries"):
            client.rpush(f"leadrope:log:{log}", value)
            client.zadd("leadrope:names", {log: 0})
            client.rpush("leadrope:entries", f"{used} {log}")
        yield server.url
        left = {key for key in client.scan_iter() if not key.startswith(b"leadrope:2:")}
        assert left == {b"leadrope:format"}


async def migrate(old, dies_after=None):
    store = Settings(state=old).store()
    write, batches = store.write, []

    async def dying(writes):
        batches.append(await write(writes))
        if len(batches) == dies_after:
            raise StoreError("killed")

    store.write = dying
    try:
        await migration.open_store(store, keep_text=True)
    finally:
        await store.close()


async def assert_whole(proxy, headers=None):
    for name, run in SAVED["runs"].items():
        assert_reported_as((await proxy.get(f"/_leadrope/runs/{name}", KEY)).json, run)
    for name, request in SAVED["requests"].items():
        await proxy.post(request["path"], request["body"].encode(), request["headers"])
        assert proxy.model.requests[-1].body.decode() == request["forwarded"], name
    assert proxy.metric("failures_total", part="store") == 0


async def test_it_goes_on_after_being_killed(old, start):
    for batches in (1, 4, 2, 7):
        with pytest.raises(StoreError, match="killed"):
            await migrate(old, dies_after=batches)
    await assert_whole(await start(state=old, **INERT))


async def test_replicas_that_open_it_at_once_add_nothing_twice(old, start):
    await asyncio.gather(*(migrate(old) for _ in range(3)))
    await assert_whole(await start(state=old, **INERT))


async def test_what_was_about_to_expire_still_does(old, start, monkeypatch):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 8 * 86_400)
    proxy = await start(state=old)
    await proxy.server.services.store.backend.sweep(time.time())
    run = (await proxy.get("/_leadrope/runs/joined", KEY)).json
    assert (run["totals"]["calls"], run["exchanges"]) == (2, [])


async def test_a_conversation_goes_on_when_its_credential_is_now_read_otherwise(old, start):
    """The release did not know this header for a key."""
    proxy = await start(state=old, **INERT)
    for name in ("rewrite, note, restored task and hidden round", "stored history"):
        request = SAVED["requests"][name]
        headers = request["headers"] | {"x-bf-vk": "sk-bf-payroll"}
        await proxy.post(request["path"], request["body"].encode(), headers)
        assert proxy.model.requests[-1].body.decode() == request["forwarded"], name


async def test_signed_thinking_goes_on_under_a_token_that_was_renewed_before(
    start, model, tmp_path
):
    """The release saved this after a hidden round, a new token, and one more step."""
    state.restore(tmp_path / "state", state.FORMATS.with_name("renewed.sql"))
    client = Anthropic(await start(retention_days=100_000), model="claude-opus-4-5")
    client.headers = {"Authorization": "Bearer second", "X-Leadrope-Run": "job"}
    client.history = json.loads(state.FORMATS.with_name("renewed.json").read_text())["messages"]
    model.default = thinking(calling("bash", command="ls"))
    for step in range(3):
        assert (await client.ask()).status == 200
        assert len(client.blocks(client.forwarded, "thinking")) == step
        client.observe(f"file {step}")
    assert len(model.requests) == 4  # only the first is refused, and then sent without thinking
    assert len(client.shown()[0]) < 2_000


@pytest.mark.parametrize("keep_text", [True, False])
async def test_the_old_text_is_gone_from_the_disk(start, tmp_path, keep_text):
    folder = state.restore(tmp_path / "state", state.FORMATS / f"{NAME}.sql")
    stolen = "CAST(replace(value, 'Revenue was', 'password=hunter22') AS BLOB)"
    for table in ("records", "entries"):
        state.query(folder, f"UPDATE {table} SET value = {stolen}")
    assert b"hunter22" in (folder / "state.db").read_bytes()
    await (await start(keep_text=keep_text, **INERT)).stop()
    on_disk = b"".join(file.read_bytes() for file in folder.iterdir())
    assert b"hunter22" not in on_disk
    assert (b"kumquat" in on_disk) == keep_text


async def test_a_caller_s_own_key_is_masked_though_it_looks_like_words(start, tmp_path):
    folder, key = state.restore(tmp_path / "state", state.FORMATS / f"{NAME}.sql"), "my-own-gateway"
    for old, new in ((digest("saved"), digest(key)), ("Revenue was", f"Use {key}.")):
        state.query(
            folder, f"UPDATE entries SET value = CAST(replace(value, '{old}', '{new}') AS BLOB)"
        )
    await (await start(**INERT)).stop()
    on_disk = b"".join(file.read_bytes() for file in folder.iterdir())
    assert b"Use [masked]." in on_disk
    assert key.encode() not in on_disk


async def test_a_budget_keeps_what_its_expired_calls_had_spent(start, tmp_path):
    folder = state.restore(tmp_path / "state", state.FORMATS / f"{NAME}.sql")
    of_run = "log LIKE 'run:%' AND CAST(value AS TEXT) LIKE '%\"run\":\"budget\"%'"
    state.query(
        folder, f"DELETE FROM entries WHERE id = (SELECT min(id) FROM entries WHERE {of_run})"
    )
    totals = (await (await start(**INERT)).get("/_leadrope/runs/budget", KEY)).json["totals"]
    assert totals["cost"] == pytest.approx(SAVED["runs"]["budget"]["totals"]["cost"])


async def test_a_report_does_not_upgrade_a_store_under_a_running_release(old, leadrope, tmp_path):
    with ExitStack() as running:  # what the release's proxy holds while it runs
        if "://" in old:
            client = running.enter_context(Redis.from_url(old.replace("valkey", "redis", 1)))
            client.evalsha(client.script_load("return 1"), 0)
        else:
            fcntl.lockf(running.enter_context(open(f"{old}/state.lock", "w+")), fcntl.LOCK_SH)
        await leadrope("report", "--state", old, exits=2)
    assert "joined" in await leadrope("report", "--state", old)
