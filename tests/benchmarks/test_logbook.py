import pytest

from benchmarks.tasks.logbook import Logbook

SETUP = {"model": "m"}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new" / "results.jsonl"
    Logbook(path, SETUP).add("direct", "a", {"success": True})
    return path


def test_a_second_run_knows_what_the_first_finished(path):
    logbook = Logbook(path, SETUP)
    assert logbook.has("direct", "a")
    assert not logbook.has("rules", "a")
    assert not logbook.has("direct", "b")


def test_a_half_written_result_is_run_again(path):
    with path.open("a") as file:
        file.write('{"arm": "direct", "case": "b", "succ')
    logbook = Logbook(path, SETUP)
    assert not logbook.has("direct", "b")
    logbook.add("direct", "b", {"success": False})
    assert [row["success"] for row in Logbook(path, SETUP).rows] == [True, False]


def test_results_of_another_setup_are_refused_and_kept(path):
    before = path.read_text()
    with pytest.raises(SystemExit, match="--results"):
        Logbook(path, {"model": "another"})
    assert path.read_text() == before
