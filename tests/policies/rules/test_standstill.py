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
