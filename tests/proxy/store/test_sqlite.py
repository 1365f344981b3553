"""What can happen to a file."""

import asyncio
import os
import shutil
import sys
import time

import pytest

from leadrope.proxy.store import Writes
from leadrope.proxy.support.errors import StoreError

SECRET = b"the user's own words"
WRITER = """
import asyncio, itertools, sys
from leadrope.proxy.store import Limits, Writes, make_store

async def main(state, name):
    store = make_store(state, Limits())
    for number in itertools.count():
        key = f"{name}{number}"
        await store.write(Writes(claims={key: b"x" * 5000}, appends=[(name, key.encode())]))
        print(key, flush=True)
        await asyncio.sleep(0.001)

asyncio.run(main(*sys.argv[1:]))
"""


def on_disk(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir())


def size_of(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


async def test_only_the_owner_can_read_it(connect, tmp_path):
    state = tmp_path / "a new? #folder"
    await connect(state).write(Writes(puts={"a": SECRET}))
    assert state.stat().st_mode & 0o777 == 0o700
    modes = {path.name: path.stat().st_mode & 0o777 for path in state.iterdir()}
    assert modes == dict.fromkeys(["state.db", "state.db-wal", "state.db-shm", "state.lock"], 0o600)


async def test_processes_share_it_and_kill_9_loses_no_acknowledged_write(connect, tmp_path):
    async def write_until_killed(name):
        command = sys.executable, "-c", WRITER, tmp_path, name
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        lines = [await process.stdout.readline() for _ in range(100)]
        process.kill()
        rest, _ = await process.communicate()
        return (b"".join(lines) + rest).split()

    results = await asyncio.gather(*map(write_until_killed, "abc"))
    store = connect(tmp_path)
    for name, acknowledged in zip("abc", results, strict=True):
        logged = await store.tail(name, 10_000)
        assert len(acknowledged) >= 100
        assert logged[: len(acknowledged)] == acknowledged
        assert len(await store.get([f"{name}{n}" for n in range(10_000)])) == len(logged)


@pytest.mark.parametrize("how", ["erase", "expire"])
async def test_dropped_text_is_gone_from_every_file(connect, tmp_path, how):
    running, other = connect(tmp_path), connect(tmp_path)
    for number in range(50):
        await running.write(Writes(puts={"a": SECRET * 9 * number}, appends=[("log", SECRET)]))
    assert await running.get(["a"])
    assert SECRET in on_disk(tmp_path)
    await (other.erase() if how == "erase" else other.sweep(time.time() + 1e9))
    assert SECRET not in on_disk(tmp_path)


@pytest.mark.parametrize("value_size", [10, 2100, 50_000])
async def test_the_cap_bounds_the_file(connect, tmp_path, value_size):
    cap, rows = 500_000, 50_000 // (value_size + 100) + 1
    store = connect(tmp_path, size=cap)
    for _ in range(100):
        await store.write(
            Writes(claims={os.urandom(16).hex(): b"x" * value_size for _ in range(rows)})
        )
        assert (tmp_path / "state.db").stat().st_size < 1.3 * cap
    await store.sweep(time.time())
    assert 0.7 * cap < size_of(tmp_path) < cap + 110_000  # the schema and the WAL's index


@pytest.mark.parametrize("offset", [0, 4096], ids=["found at open", "found later"])
@pytest.mark.parametrize("first_call", ["get", "write"])
async def test_a_corrupt_file_is_moved_aside(connect, tmp_path, caplog, offset, first_call):
    before = connect(tmp_path)
    await before.write(Writes(puts={"a": b"1"}))
    await before.close()
    file = tmp_path / "state.db"
    damaged = file.read_bytes()[:offset].ljust(file.stat().st_size, b"\xff")
    file.write_bytes(damaged)

    store = connect(tmp_path)
    await store.open()
    assert ("corrupt" in caplog.text) == (offset == 0)
    call = store.get(["a"]) if first_call == "get" else store.write(Writes(claims={"a": b"2"}))
    assert await call == {}
    await store.write(Writes(puts={"b": b"2"}))
    assert await store.get(["b"]) == {"b": b"2"}
    assert (tmp_path / "state.db.corrupt").read_bytes() == damaged


@pytest.mark.parametrize("garbage", [b"", b"\xff" * 99_000], ids=["emptied", "overwritten"])
async def test_processes_meet_again_after_damage_to_the_open_file(connect, tmp_path, garbage):
    first, second = connect(tmp_path), connect(tmp_path)
    await first.write(Writes(puts={"a": b"1"}))
    assert await second.get(["a"]) == await first.get(["a"])
    await first.sweep(time.time())
    (tmp_path / "state.db").write_bytes(garbage)
    await second.write(Writes(puts={"b": b"2"}))
    await first.write(Writes(puts={"c": b"3"}))
    for store in first, second:
        assert await store.get(["b", "c"]) == {"b": b"2", "c": b"3"}


@pytest.mark.parametrize("how", ["erase", "expire"])
async def test_a_corrupt_file_is_not_kept_for_ever(connect, tmp_path, how):
    (tmp_path / "state.db").write_bytes(SECRET * 99)
    store = connect(tmp_path)
    await store.sweep(time.time())
    assert SECRET in on_disk(tmp_path)
    await (store.erase() if how == "erase" else store.sweep(time.time() + 1e9))
    assert SECRET not in on_disk(tmp_path)


async def test_a_deleted_folder_is_made_again(connect, tmp_path):
    store = connect(tmp_path / "state")
    await store.write(Writes(puts={"a": b"1"}))
    assert await store.get(["a"])
    shutil.rmtree(tmp_path / "state")
    await store.write(Writes(puts={"b": b"2"}))
    assert await store.get(["a", "b"]) == {"b": b"2"}


async def test_a_full_disk_fails_writes_until_there_is_room(connect, tmp_path):
    resource = pytest.importorskip("resource")
    store, large = connect(tmp_path), Writes(puts={"a": b"2", "large": b"x" * 60_000_000})
    await store.write(Writes(puts={"a": b"1"}))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000_000, usual[1]))  # pytest writes files too
    try:
        with pytest.raises(StoreError, match="disk"):
            await store.write(large)
        assert await store.get(["a", "large"]) == {"a": b"1"}
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    await store.write(large)
    assert await store.get(["a"]) == {"a": b"2"}


async def test_a_store_that_could_not_be_opened_tries_again(connect, tmp_path):
    obstacle = tmp_path / "obstacle"
    obstacle.touch()
    store = connect(obstacle / "state")
    for call in store.open(), store.get(["a"]), store.write(Writes()):
        with pytest.raises(StoreError, match="obstacle"):
            await call
    obstacle.unlink()
    assert await store.get(["a"]) == {}
