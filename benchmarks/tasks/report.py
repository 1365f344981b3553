"""The benchmark's tables: each task, each arm, and each pair of arms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

from .logbook import Row
from .paired import pair
from .tables import grouped, table

Arms = Mapping[str, Mapping[str, Row]]  # by arm, then by task


def report(rows: Sequence[Row]) -> str:
    arms = {arm: {row["case"]: row for row in runs} for arm, runs in grouped(rows).items()}
    return "\n\n".join([_totals(arms), _pairs(arms), _tasks(arms)])


def _totals(arms: Arms) -> str:
    head = ["Arm", "Solved", "Steps", "Net tokens", "Of which overhead", "Seconds"]
    head += ["Interventions", "Supervisor calls", "Supervisor failures"]
    return table(head, [(arm, *_total(list(runs.values()))) for arm, runs in arms.items()])


def _total(runs: Sequence[Row]) -> Sequence[object]:
    def total(key: str) -> int:
        return round(sum(run.get(key, 0) for run in runs))

    return (
        f"{total('success')}/{len(runs)}",
        total("steps"),
        total("tokens"),
        total("overhead"),
        total("seconds"),
        total("interventions"),
        total("supervised"),  # a verification makes several calls for one decision
        total("supervisor_failures"),
    )


def _pairs(arms: Arms) -> str:
    solved = {arm: {task: run["success"] for task, run in arms[arm].items()} for arm in arms}
    rows = []
    for baseline, arm in combinations(arms, 2):
        paired = pair(solved[arm], solved[baseline])
        rows.append(
            (arm, baseline, paired.tasks, paired.wins, paired.losses, f"{paired.p_value:.3f}")
        )
    return table(("Arm", "Against", "Tasks", "Wins", "Losses", "Exact McNemar p"), rows)


def _tasks(arms: Arms) -> str:
    tasks = dict.fromkeys(task for runs in arms.values() for task in runs)
    rows = [
        (
            task,
            arm,
            "yes" if run["success"] else "no",
            run["steps"],
            run["tokens"],
            round(run["seconds"]),
        )
        for task in tasks
        for arm, runs in arms.items()
        if (run := runs.get(task))
    ]
    return table(("Task", "Arm", "Solved", "Steps", "Net tokens", "Seconds"), rows)
