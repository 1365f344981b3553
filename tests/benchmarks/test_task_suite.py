import json

import pytest

from benchmarks.tasks.suite import KINDS, select
from benchmarks.tasks.task import Task

# The calls that solve each task: a tool's position, then its arguments.
SOLUTIONS = {
    "page/warranty": [(0, "https://shop.example/kettles")],
    "page/timetable": [(0, "https://ferry.example/times")],
    "page/changelog": [(0, "https://lib.example/"), (0, "https://lib.example/h/2c9")],
    "page/imprint": [(0, "https://mills.example/about")],
    "log/crash": [(0, "billing")],
    "log/failing_test": [(0, "ci")],
    "log/quiet_line": [(0, "web")],
    "log/two_services": [(0, "gateway"), (0, "worker")],
    "json/lookup": [(0, "orders")],
    "json/largest": [(0, "orders")],
    "json/join": [(0, "orders"), (0, "customers")],
    "flaky/unavailable": [(0, "lantern")] * 2,
    "flaky/traceback": [(0, "K-17")] * 3,
    "flaky/slow_job": [(0, "nightly")] * 5,
    "flaky/expired_session": [(0, "Okafor"), (1,), (0, "Okafor")],
    "dead-end/empty_search": [(0, "Heron"), (1, "Heron")],
    "dead-end/moved_file": [(0, "conf/app.toml"), (1,), (0, "conf/live/app.toml")],
    "dead-end/endless_pages": [(0, 1), (0, 2), (1, "flood")],
    "dead-end/retired_api": [(0, "bellows"), (1,)],
    **{name: [(0, "?")] for name in select() if name.startswith("report/")},
}


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("1315", True),
        ("The sum is **1,315**.", True),
        ("", False),
        ("13150", False),
        ("1315.5", False),
        ("0.1315", False),
        ("Either 1315 or 905.", False),
        ("1315, in 9050 ms", True),
    ],
)
def test_an_answer_must_stand_whole_and_without_a_decoy(reply, right):
    assert Task("?", [], "1315", ["905"]).accepts(reply) is right


@pytest.mark.parametrize("length", [2_400, 30_000])
@pytest.mark.parametrize("name", sorted(select().keys() - {"json/total"}))
def test_the_answer_appears_with_the_last_call_of_the_solution(name, length):
    task = select()[name](length)
    *earlier, last = [task.tools[tool](*arguments) for tool, *arguments in SOLUTIONS[name]]
    assert task.answer in last
    assert not any(task.answer in text for text in [task.question, *earlier])
    assert task.accepts(task.answer)
    assert task.accepts(last) == (not any(decoy in last for decoy in task.decoys))


def test_computed_answers_agree_with_the_records():
    total, largest = (select()[name](30_000) for name in ("json/total", "json/largest"))
    orders = json.loads(total.tools[0]("orders"))["items"]
    assert total.accepts(str(sum(o["total"] for o in orders if o["customer"] == "Ilford")))
    orders = json.loads(largest.tools[0]("orders"))["items"]
    assert largest.accepts(max(orders, key=lambda order: order["total"])["customer"])


@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_arm_gets_the_same_results(name):
    def results():
        task = select()[name](2_400)
        return [task.tools[tool](*arguments) for tool, *arguments in SOLUTIONS[name]]

    assert results() == results()


def test_the_small_size_covers_every_kind():
    assert [name.partition("/")[0] for name in select(1)] == list(KINDS)
    assert len(select()) >= 24
