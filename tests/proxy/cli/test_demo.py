import re


async def test_the_demo_shows_each_change_and_leaves_nothing_behind(leadrope, tmp_path):
    done = await leadrope("demo", LEADROPE_MODE="shadow", COLUMNS="400", PYTHONIOENCODING="ascii")
    assert (done.code, done.err) == (0, "")
    assert "scripted" in done.out.splitlines()[0]
    sizes = re.findall(r"gave: ([\d,]+) characters[ |]+The model saw: ([\d,]+)", done.out)
    shrank = [int(after.replace(",", "")) < int(gave.replace(",", "")) for gave, after in sizes]
    assert shrank == [True, True, True, False]  # the last gained a note
    assert "[leadrope] shell(git push" in done.out
    assert "test_order_742 PASSED" in done.out
    assert re.search(r"Net saving \([1-9]", done.out)
    assert not list(tmp_path.iterdir())
