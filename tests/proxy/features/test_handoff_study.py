"""The study's recorded replies, sent through today's audit."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.model import Say

pytest.importorskip("langgraph")

from benchmarks.handoffs import graph, incidents
from benchmarks.tasks.endpoint import Endpoint

RECORDED = Path(graph.__file__).with_name("smol.jsonl").read_text("utf-8").splitlines()
REPORTS = {incident.name: incident.report for incident in incidents.INCIDENTS}
FIELDS = ("from", "to", "verdict", "kind", "kept", "missing", "lost", "restored")


def timeless(handoffs):
    return [{name: each[name] for name in FIELDS} for each in handoffs]


@pytest.mark.parametrize(("arm", "setting"), [("cut", "audit"), ("restore", "restore")])
async def test_the_recorded_study_gets_the_same_verdicts(start, model, new_team, arm, setting):
    proxy = await start(handoff=setting)
    rows = [row for row in map(json.loads, RECORDED) if row.get("arm") == arm]
    assert len(rows) == len(REPORTS)
    for row in rows:
        team = new_team(proxy, run=row["case"])
        model.will(*(Say(stage["text"]) for stage in row["stages"]))

        def endpoint(agent, run=team.run):
            return Endpoint(f"{proxy.url}/run/{run}/agent/{agent}/v1", "smol", "sk-ours")

        agents = [stage["agent"] for stage in row["stages"]]
        await asyncio.to_thread(graph.analyse, REPORTS[team.run], agents, endpoint)
        assert timeless(await team.handoffs()) == timeless(row["handoffs"]), team.run
