"""What can happen to a server, and to the URL that names it."""

import asyncio
import subprocess
import sys
import traceback

import pytest

from leadrope.proxy.store import Limits, Writes, make_store
from leadrope.proxy.support.errors import StoreError
from tests.support.valkey import ValkeyServer


async def test_it_reconnects_after_an_outage(connect, server):
    store = connect(server.url)
    await store.write(Writes(puts={"a": b"1"}))
    server.stop()
    late = connect(server.url)
    for call in store.get(["a"]), store.write(Writes(puts={"a": b"2"})), late.open():
        with pytest.raises(StoreError):
            await call
    server.start()
    assert await store.get(["a"]) == await late.get(["a"]) == {"a": b"1"}


async def test_a_restart_between_calls_goes_unnoticed(connect, server):
    store = connect(server.url)
    await asyncio.gather(*(store.write(Writes(appends=[("log", b"1")])) for _ in range(8)))
    await asyncio.to_thread(server.stop)
    await asyncio.to_thread(server.start)
    assert await asyncio.gather(*(store.tail("log", 9) for _ in range(8))) == [[b"1"] * 8] * 8


async def test_a_silent_server_times_out_and_its_late_reply_is_dropped(connect, server):
    store = connect(server.url)
    await store.write(Writes(puts={"a": b"1", "b": b"2"}))
    with server.frozen(), pytest.raises(StoreError, match="in time"):
        await store.get(["a"])
    assert await store.get(["b"]) == {"b": b"2"}


async def test_a_server_out_of_memory_refuses_whole_writes_and_still_reads(connect, server):
    store = connect(server.url)
    await store.write(Writes(puts={"a": b"1"}))
    with server.client() as client:
        client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="memory"):
        await store.write(Writes(puts={"a": b"2"}))
    assert await store.get(["a"]) == {"a": b"1"}
    await store.sweep(1e11)
    assert await store.get(["a"]) == {}


async def test_it_keeps_to_its_own_keys(connect, server):
    store = connect(server.url)
    with server.client() as client:
        client.set("records", "someone else's")
        await store.write(Writes(puts={"a": b"1"}, appends=[("log", b"1")]))
        assert {key.split(b":")[0] for key in client.scan_iter()} == {b"leadrope", b"records"}
        await store.erase()
        assert set(client.keys()) == {b"records", b"leadrope:format"}


async def test_a_password_is_used_and_never_shown(connect, tmp_path):
    with ValkeyServer(tmp_path, password="hunter2") as server:
        assert await connect(server.url).write(Writes(puts={"a": b"1"})) == {}
        wrong = connect(server.url.replace("hunter2", "hunter3"))
        with pytest.raises(StoreError, match="password") as caught:
            await wrong.open()
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgres://:hunter2@127.0.0.1",
        "valkey://user:hunter2",
        "valkey://:12/hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1?no_such_option=1",
        "rediss://:hunter2@[",
    ],
)
def test_a_bad_url_is_refused_in_one_line(url):
    with pytest.raises(ValueError, match=r"^state must [^\n]*$") as caught:
        make_store(url, Limits())
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("scheme", ["valkey", "valkeys", "redis", "rediss"])
def test_every_scheme_names_a_shared_store(scheme):
    assert make_store(f"{scheme}://127.0.0.1/2", Limits()).shared


def test_only_a_url_needs_the_extra():
    program = """
import sys; sys.modules["redis"] = None
from leadrope.proxy.store import Limits, make_store
print(type(make_store("folder", Limits())).__name__)
make_store("valkey://127.0.0.1", Limits())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "SqliteStore\n"
    assert result.stderr.splitlines()[-1].startswith("ValueError: a Valkey or Redis URL needs")
