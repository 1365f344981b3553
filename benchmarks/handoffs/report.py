"""The study's tables, scored afresh from what each stage wrote."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.tasks.logbook import Row
from benchmarks.tasks.tables import grouped, table

from .incidents import FIELDS, INCIDENTS, PLAN_LIMIT

_INCIDENTS = {incident.name: incident for incident in INCIDENTS}


def report(rows: Sequence[Row]) -> str:
    arms = grouped(rows)
    stages = ("Plan", "Plan, as cut", "Executor", "Final")
    head = ("Arm", *stages, "Calls", "Input tokens", "Output tokens", "Seconds")
    text = table(head, [(arm, *_accuracy(runs), *_cost(runs)) for arm, runs in arms.items()])
    if audits := list(_audits(arms)):
        text += "\n\n" + table(("Arm", "Handoff", "Cuts made", "Cuts found", "Verdicts"), audits)
    return text


def _accuracy(runs: Sequence[Row]) -> list[str]:
    scores: tuple[list[int], ...] = ([], [], [], [])
    whole, cut, executor, final = scores
    for run in runs:
        incident, wrote = _INCIDENTS[run["case"]], _texts(run)
        if "planner" in wrote:
            whole.append(incident.mentions(wrote["planner"]))
            cut.append(incident.mentions(wrote["planner"][:PLAN_LIMIT]))
        if "executor" in wrote:
            executor.append(incident.score(wrote["executor"]))
        final.append(incident.score(run["stages"][-1]["text"]))
    return [f"{sum(each)}/{len(FIELDS) * len(each)}" if each else "" for each in scores]


def _cost(runs: Sequence[Row]) -> list[int]:
    stages = [stage for run in runs for stage in run["stages"]]
    keys = ("input_tokens", "output_tokens", "seconds")
    return [len(stages), *(round(sum(stage[key] for stage in stages)) for key in keys)]


def _audits(arms: Mapping[str, Sequence[Row]]) -> Iterator[tuple[object, ...]]:
    """Every pair of agents that has a verdict, so that a false alarm shows too."""
    for arm, runs in arms.items():
        if not (audited := [run for run in runs if "handoffs" in run]):
            continue
        planned = ("planner", "executor")
        made = {run["case"] for run in audited if len(_texts(run)["planner"]) > PLAN_LIMIT}
        verdicts: dict[tuple[str, str], list[tuple[str, str]]] = {planned: []}
        for run in audited:
            for handoff in run["handoffs"]:
                pair = (handoff["from"], handoff["to"])
                verdicts.setdefault(pair, []).append((run["case"], handoff["verdict"]))
        for pair, given in verdicts.items():
            real = made if pair == planned else set()
            found = real & {case for case, verdict in given if verdict == "cut"}
            tally = Counter(verdict for _, verdict in given).most_common()
            summary = ", ".join(f"{count} {verdict}" for verdict, count in tally)
            yield arm, " to ".join(pair), len(real), len(found), summary


def _texts(run: Row) -> dict[str, str]:
    return {stage["agent"]: stage["text"] for stage in run["stages"]}
