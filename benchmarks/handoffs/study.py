"""Run each arm of the study on each incident."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from benchmarks.launch import Proxy, serve
from benchmarks.tasks.endpoint import Endpoint
from benchmarks.tasks.logbook import Logbook, Row

from .graph import analyse
from .incidents import INCIDENTS, Incident


@dataclass(frozen=True)
class Arm:
    agents: Sequence[str]
    handoff: str = ""  # Leadrope's setting; without one, calls go straight to the model


_PIPELINE = ("planner", "executor", "reviewer")
ARMS = {
    "single": Arm(["analyst"]),
    "executor": Arm(["executor"]),
    "cut": Arm(_PIPELINE, handoff="audit"),
    "restore": Arm(_PIPELINE, handoff="restore"),
}


def run_arm(name: str, endpoint: Endpoint, logbook: Logbook) -> None:
    arm = ARMS[name]
    if not (pending := [each for each in INCIDENTS if not logbook.has(name, each.name)]):
        return
    flags = ("--upstream", endpoint.base_url, "--handoff", arm.handoff)
    with serve(*flags) if arm.handoff else nullcontext() as proxy:
        for incident in pending:
            logbook.add(name, incident.name, _attempt(incident, arm, endpoint, proxy))
            print(f"{name}: {incident.name}", file=sys.stderr)


def _attempt(incident: Incident, arm: Arm, endpoint: Endpoint, proxy: Proxy | None) -> Row:
    if not proxy:
        return {"stages": analyse(incident.report, arm.agents, lambda _: endpoint)}
    run = incident.name
    stages = analyse(
        incident.report,
        arm.agents,
        lambda agent: replace(endpoint, base_url=proxy.base_url(run, agent)),
    )
    return {"stages": stages, "handoffs": proxy.run(run, endpoint.api_key)["handoffs"]}
