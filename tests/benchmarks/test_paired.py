from itertools import product

import pytest

from benchmarks.tasks.paired import Paired, pair
from benchmarks.tasks.report import report


@pytest.mark.parametrize(
    ("wins", "losses", "p"),
    [(0, 0, 1), (1, 0, 1), (3, 3, 1), (5, 0, 0.0625), (0, 6, 0.03125), (9, 1, 22 / 1024)],
)
def test_known_p_values(wins, losses, p):
    assert Paired(24, wins, losses).p_value == pytest.approx(p)


@pytest.mark.parametrize("wins", range(10))
def test_p_is_the_share_of_coin_flips_that_are_at_least_as_uneven(wins):
    outcomes = list(product((1, -1), repeat=9))
    as_uneven = sum(abs(sum(flips)) >= abs(2 * wins - 9) for flips in outcomes)
    assert Paired(9, wins, 9 - wins).p_value == pytest.approx(as_uneven / len(outcomes))


def test_only_tasks_that_both_arms_finished_are_paired():
    arm = {"a": True, "b": True, "c": False, "d": True, "e": False, "unpaired": True}
    baseline = {"a": False, "b": False, "c": True, "d": True, "e": False, "other": True}
    assert pair(arm, baseline) == Paired(tasks=5, wins=2, losses=1)


def test_the_report_gives_each_arm_each_pair_and_each_task():
    run = {"case": "a", "steps": 2, "seconds": 3.0}
    spent = {"overhead": 700, "interventions": 1, "supervised": 3, "supervisor_failures": 1}
    text = report(
        [
            {**run, "arm": "direct", "success": True, "tokens": 900},
            {**run, "arm": "supervisor", "success": False, "tokens": 1200, **spent},
        ]
    )
    assert "| supervisor | 0/1 | 2 | 1,200 | 700 | 3 | 1 | 3 | 1 |" in text
    assert "| supervisor | direct | 1 | 0 | 1 | 1.000 |" in text
    assert "| a | supervisor | no | 2 | 1,200 | 3 |" in text
