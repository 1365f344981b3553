import pytest

from leadrope.policies.history import reading, trace
from leadrope.policies.history.messages import Message, Passage
from leadrope.policies.rules.standstill import wasted_rounds
from tests.support.traces import bash, traced

LOOP = [bash("ls", "app.js")] * 12


def with_words_beside_the_last_result(words):
    *before, last = traced(*LOOP).readings
    joined = Message("user", (*last.message.passages, Passage(words)))
    return trace.build([*before, reading.read(joined)], {})


def test_a_persons_words_beside_a_result_end_the_count_but_a_clients_do_not():
    assert wasted_rounds(with_words_beside_the_last_result("It is in dist.")) == 0
    reminder = "<system-reminder>Mind the list.</system-reminder>"
    assert wasted_rounds(with_words_beside_the_last_result(reminder)) == 11


def test_parallel_calls_are_one_round():
    assert wasted_rounds(traced(LOOP, LOOP)) == 2


@pytest.mark.parametrize(
    "check",
    [
        bash("kubectl get pods", "NAME READY STATUS\nweb-1 0/1 Init:0/2"),
        bash("stacks", '{"StackStatus": "CREATE_IN_PROGRESS", "Note": "%s"}' % ("x " * 60)),
        bash("checks", "Exit code 8\nbuild\tpending\t0\nlint\tpass\t12s"),
        bash("tail -n 1 build.log", "Compiling tokio v1"),
        bash("ls dist", "app.js", description="See whether the build has finished"),
        bash("curl localhost/healthz", "Exit code 7\ncurl: (7) Failed to connect"),
        ("check_inbox", {}, "Keine neuen Nachrichten."),
        ("get", {}, '{"name": "op-1", "done": false}'),
        ("get", {}, "<status>running</status>\n<output>Error: flaky, retrying</output>"),
        ("export", {}, "Error: the export is not ready, try again later"),
    ],
    ids=lambda check: str(check[1].get("command", check[2]))[:20],
)
def test_what_may_be_a_wait_wastes_no_round(check):
    assert wasted_rounds(traced(*[check] * 12)) == 0


@pytest.mark.parametrize(
    "step",
    [
        bash("cargo test | tail", "Exit code 101\nrunning 1 test\ntest pending_jobs ... FAILED"),
        bash("psql", "Exit code 2\npsql: error: connection refused"),
        bash("git status", "On branch main\nnothing to commit"),
        ("read_file", {"path": "a.py"}, "pending = []\n" + "total += 1\n" * 20),
        ("create_job", {}, "Error: a name is required"),
    ],
)
def test_a_word_alone_makes_no_wait(step):
    assert wasted_rounds(traced(*[step] * 12)) == 11
