"""What every store does."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from leadrope.proxy.store import FORMAT, NewerFormatError, Writes
from leadrope.proxy.store.sealing import tag
from leadrope.proxy.support.errors import StoreError


@pytest.fixture(params=["sqlite", "valkey"])
def state(request, tmp_path):
    return tmp_path if request.param == "sqlite" else request.getfixturevalue("server").url


@pytest.fixture
async def store(connect, state):
    store = connect(state)
    await store.open()
    return store


async def moment():
    """A time that is later than every write so far, and earlier than the next."""
    await asyncio.sleep(0.005)
    now = time.time()
    await asyncio.sleep(0.005)
    return now


async def test_the_first_claim_and_the_last_put_win(store):
    assert await store.write(Writes(claims={"c": b"1"}, puts={"p": b"1"})) == {}
    assert await store.write(Writes(claims={"new": b"2", "c": b"2"}, puts={"p": b"2"})) == {
        "c": b"1"
    }
    assert await store.get(["c", "absent", "p", "new"]) == {"c": b"1", "p": b"2", "new": b"2"}


@pytest.mark.parametrize("name", ["", "a b\n", "é🐎", "a\0b", "%_*[?'\"", "007"])
@pytest.mark.parametrize("value", [b"0", bytes(range(256))], ids=["short", "binary"])
async def test_any_name_and_value_survive(store, name, value):
    await store.write(Writes(claims={name: value}, appends=[(name, value)]))
    assert await store.write(Writes(claims={name: b"other"})) == {name: value}
    assert await store.get([name]) == {name: value}
    assert await store.tail(name, 5) == [value]
    assert await store.heads([name]) == {name: value}
    await store.sweep(time.time() + 1e9)
    assert await store.get([name]) == await store.heads([name]) == {}


async def test_nothing_in_gives_nothing_out(store):
    assert await store.write(Writes(touches={"absent"})) == {}
    assert await store.get([]) == await store.get(["absent"]) == {}
    assert await store.tail("absent", 3) == []


async def test_thousands_of_keys_and_a_large_value_fit_in_one_call(store):
    records = {f"key{n}": b"%d" % n for n in range(10_000)} | {"large": b"x" * 5_000_000}
    await store.write(Writes(claims=records))
    assert await store.get([*records, "key1"]) == records


async def test_a_log_gives_its_last_entries_oldest_first(store):
    await store.write(Writes(appends=[("a", b"1"), ("b", b"x"), ("a", b"2")]))
    await store.write(Writes(appends=[("a", b"2"), ("a", b"3")]))
    assert await store.tail("a", 3) == [b"2", b"2", b"3"]
    assert await store.tail("a", 99) == [b"1", b"2", b"2", b"3"]
    assert await store.tail("a", 2, skip=1) == [b"2", b"2"]
    assert await store.tail("a", 99, skip=3) == [b"1"]
    assert await store.tail("a", 2, skip=4) == []
    assert await store.tail("a", 0) == await store.tail("a", -1) == []


async def test_a_write_that_fails_leaves_nothing(store):
    with pytest.raises(StoreError):
        await store.write(Writes(claims={"a": b"1"}, appends=[("log", b"1"), ("\ud800", b"2")]))
    assert await store.get(["a"]) == await store.heads(["log"]) == {}


async def test_racing_replicas_agree_on_one_claim(connect, state):
    replicas = [connect(state) for _ in range(4)]

    async def decide(number):
        mine = b"%d" % number
        writes = Writes(claims={"step": mine}, appends=[("log", mine)])
        return (await replicas[number % 4].write(writes)).get("step", mine)

    assert len(set(await asyncio.gather(*map(decide, range(40))))) == 1
    assert len(set(await replicas[0].tail("log", 999))) == 40


async def test_data_outlives_the_store_that_wrote_it(store, connect, state):
    await store.write(Writes(puts={"a": b"1"}))
    await store.close()
    with pytest.raises(StoreError, match="closed"):
        await store.get(["a"])
    assert await connect(state).get(["a"]) == {"a": b"1"}


async def test_records_age_from_their_last_use_and_entries_from_their_append(connect, state):
    store = connect(state, retention=100)
    idle = {f"idle{n}": b"" for n in range(1200)}
    old = idle | {"touched": b"", "rewritten": b""}
    await store.write(Writes(puts=old, appends=[("log", b"old"), ("ended", b"old")]))
    between = await moment()
    await store.write(
        Writes(puts={"rewritten": b""}, appends=[("log", b"new")], touches={"touched"})
    )
    await store.sweep(between)
    assert await store.get(list(old)) == old
    await store.sweep(between + 100)
    assert set(await store.get(list(old))) == {"touched", "rewritten"}
    assert await store.tail("log", 9) == [b"new"]
    assert await store.heads(["log", "ended"]) == {"log": b"new"}


async def test_a_sweep_drops_the_oldest_until_the_cap_holds(store, connect, state):
    keys = [f"key{n}" for n in range(20)]
    for key in keys:
        await store.write(Writes(puts={key: b"x" * 50_000}))
        await moment()
    await store.write(Writes(touches={"key0"}))
    await connect(state, size=380_000).sweep(time.time())
    assert set(await store.get(keys)) == {"key0", *keys[14:]}


async def test_a_full_store_drops_text_for_display_then_logs_and_decisions_last(
    store, connect, state
):
    large = b"x" * 100_000
    await store.write(Writes(puts={"step": large}))
    await store.write(Writes(appends=[("log", large)]))
    await store.write(Writes(puts={"diff:1": large}))
    for size, left in ((250_000, {"step", "log"}), (150_000, {"step"})):
        await connect(state, size=size).sweep(time.time() + 5)
        assert {*await store.get(["step", "diff:1"]), *await store.heads(["log"])} == left


async def test_sums_add_up_and_keep_the_latest_and_the_earliest(store):
    large = 2**60 + 1  # which no float can hold
    for at, amount in ((5, large), (9, -3), (7, 10)):
        await store.write(Writes(sums={("book", "a"): {"n": amount, ">at": at, "<at": at}}))
    await store.write(Writes(sums={("book", "ab"): {">at": 20}, ("other", "a"): {">at": 9}}))
    row = {"n": large + 7, ">at": 9, "<at": 5}
    assert await store.sums_under("book", "a") == {"a": row, "ab": {">at": 20}}
    assert await store.sums_between("book", 9, 20, -1) == {"a": row}
    assert list(await store.sums_between("book", 0, 99, 1)) == ["ab"]


async def test_what_is_taken_out_of_the_sums_leaves_no_name(store):
    for amounts, left in [
        ({"a": 1, "b": 2}, {"row": {"a": 1, "b": 2, ">at": 5}}),
        ({"a": -1}, {"row": {"b": 2, ">at": 5}}),
        ({"b": -2}, {}),
    ]:
        await store.write(Writes(sums={("book", "row"): amounts | {">at": 5}}))
        assert await store.sums_under("book", "") == left
    assert await store.sums_between("book", 0, 9, -1) == {}


async def test_sums_outlive_all_else_and_take_none_of_its_room(connect, state):
    store, now = connect(state, size=100_000, retention=10, sums_retention=100), time.time()
    rows = {("book", f"{n:0200}"): {"n": n, ">at": int(now * 1000)} for n in range(2_000)}
    await store.write(Writes(sums=rows, puts={"step": b"1"}))
    await store.sweep(now)
    assert await store.get(["step"])
    await store.erase()
    await store.sweep(now + 50)
    assert len(await store.sums_under("book", "")) == 2_000
    await store.sweep(now + 101)
    assert await store.sums_under("book", "") == {}


async def test_erasing_one_run_leaves_the_others(store):
    values = {name: tag(name) + b"text" for name in ("gone", "kept")}
    entries = [("log", values[name]) for name in ("gone", "kept", "gone")]
    await store.write(Writes(puts=values | {"diff:1": values["gone"]}, appends=entries))
    await store.erase([tag("gone")])
    assert list(await store.get([*values, "diff:1"])) == ["kept"]
    assert await store.tail("log", 9) == [values["kept"]]


async def test_the_cap_holds_between_sweeps(connect, state):
    store = connect(state, size=200_000)
    for number in range(100):
        await store.write(Writes(appends=[("log", b"%10000d" % number)]))
    kept = [int(entry) for entry in await store.tail("log", 100)]
    assert 15 <= len(kept) <= 21
    assert kept == list(range(100 - len(kept), 100))


async def test_rewriting_a_record_does_not_use_up_the_cap(connect, state):
    store = connect(state, size=100_000)
    await store.write(Writes(puts={"first": b"1"}))
    for _ in range(30):
        await store.write(Writes(puts={"p": b"x" * 10_000}, claims={"c": b"x" * 10_000}))
    await store.sweep(time.time())
    assert await store.get(["first"]) == {"first": b"1"}


async def test_erasing_reaches_a_running_replica_which_carries_on(store, connect, state):
    await store.write(Writes(claims={"a": b"1"}, appends=[("log", b"1")]))
    assert await store.get(["a"])
    await connect(state).erase()
    assert (await store.get(["a"]), await store.tail("log", 1)) == ({}, [])
    assert await store.write(Writes(claims={"a": b"2"})) == {}


async def test_a_newer_format_is_left_alone(store, connect, state, request):
    def set_format(number):
        if store.shared:
            with request.getfixturevalue("server").client() as client:
                assert client.set("leadrope:format", number, xx=True)
        else:
            with closing(sqlite3.connect(state / "state.db")) as db:
                db.execute(f"PRAGMA user_version = {number}")

    await store.write(Writes(puts={"a": b"1"}))
    set_format(FORMAT + 1)
    older = connect(state)
    overwrite = Writes(puts={"a": b"2"})
    calls = older.open(), older.get(["a"]), store.write(overwrite), older.sweep(1e11), older.erase()
    for call in calls:
        with pytest.raises(NewerFormatError, match=f"format {FORMAT + 1}"):
            await call
    set_format(FORMAT)
    assert await older.get(["a"]) == {"a": b"1"}
