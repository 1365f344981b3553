"""The benchmark's tables: each task, each arm, and each pair of arms."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from leadrope.proxy.ledger import proof

from .logbook import Row
from .tables import grouped, table

Arms = Mapping[str, Mapping[str, Row]]  # by arm, then by task


def report(rows: Sequence[Row]) -> str:
    arms = {arm: {row["case"]: row for row in runs} for arm, runs in grouped(rows).items()}
    pairs = [_compared(arms, arm, baseline) for baseline, arm in combinations(arms, 2)]
    return "\n\n".join([_totals(arms), *pairs, _tasks(arms)])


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


def _compared(arms: Arms, arm: str, baseline: str) -> str:
    """As a hold-out is compared, on the tasks that both arms have finished."""
    found = proof.compare(
        [
            _trial(arms[name][task], is_baseline=name == baseline)
            for task in sorted(arms[arm].keys() & arms[baseline].keys())
            for name in (arm, baseline)
        ]
    )
    rows = [(measure["label"], *measure["shown"].values()) for measure in found["measures"]]
    head = "Measure", arm, baseline, "Change", "95% interval"
    return f"{table(head, rows)}\n\n{found['sentence']}"


def _trial(run: Row, *, is_baseline: bool) -> proof.Trial:
    values = {"tokens": run["tokens"], "steps": run["steps"], "solved": run["success"]}
    return proof.Trial(is_baseline, 0.5, values)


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
