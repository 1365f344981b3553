from benchmarks.tasks.report import report


def test_the_report_gives_each_arm_each_task_and_a_verdict_on_the_tasks_that_both_finished():
    spent = {"overhead": 700, "interventions": 1, "supervised": 3, "supervisor_failures": 1}
    direct = {"arm": "direct", "success": True, "tokens": 900}
    supervisor = {"arm": "supervisor", "success": False, "tokens": 1200, **spent}
    runs = [{"case": case, **arm} for case in "abcde" for arm in (direct, supervisor)]
    runs.append(direct | {"case": "unfinished", "tokens": 90_000})
    text = report([run | {"steps": 2, "seconds": 3.0} for run in runs])
    assert "| supervisor | 0/5 | 10 | 6,000 | 3,500 | 15 | 5 | 15 | 5 |" in text
    assert "| Tokens of a run | 1,200.0 | 900.0 | +33.3% |" in text
    assert "Leadrope does harm (tokens of a run +33.3%" in text
    assert "| a | supervisor | no | 2 | 1,200 | 3 |" in text
