import json

import pytest

from benchmarks.handoffs.incidents import INCIDENTS
from benchmarks.handoffs.report import report

CERTIFICATE = INCIDENTS[0]
RIGHT = json.dumps({"root_cause": "Expired", "affected_component": "gateway", "fix": "Renew it"})


@pytest.mark.parametrize(
    ("analysis", "score"),
    [
        (RIGHT, 3),
        (RIGHT.partition("Renew")[0], 2),
        ("**Root cause**: expiry\nAffected component: database\nFix: renewal", 2),
        ('{"root_cause": "gateway", "affected_component": "renew", "fix": "expired"}', 0),
        (CERTIFICATE.report, 0),
    ],
)
def test_a_keyword_counts_only_in_its_own_field(analysis, score):
    assert CERTIFICATE.score(analysis) == score


@pytest.mark.parametrize("incident", INCIDENTS, ids=lambda incident: incident.name)
def test_each_report_holds_its_three_answers(incident):
    assert incident.mentions(incident.report) == 3


def pipeline(case, plan, verdict):
    cost = {"input_tokens": 10, "output_tokens": 5, "seconds": 1.0}
    wrote = {"planner": plan, "executor": RIGHT, "reviewer": "Looks good."}
    return {
        "arm": "cut",
        "case": case,
        "stages": [{"agent": agent, "text": text, **cost} for agent, text in wrote.items()],
        "handoffs": [{"from": "planner", "to": "executor", "verdict": verdict}],
    }


def test_each_stage_is_scored_on_its_own_text():
    plan = "It expired." + " " * 60 + "Renew the gateway's."
    text = report([pipeline("certificate", plan, "cut")])
    assert "| cut | 3/3 | 1/3 | 3/3 | 0/3 | 3 | 30 | 15 | 3 |" in text


def test_a_cut_is_found_only_if_it_was_made_and_called_a_cut():
    found, missed = pipeline("disk", "x" * 61, "cut"), pipeline("leak", "x" * 61, "partial")
    false_alarm = pipeline("pool", "x" * 60, "cut")
    text = report([found, missed, false_alarm])
    assert "| cut | planner to executor | 2 | 1 | 2 cut, 1 partial |" in text
