"""Save a store of the current format for `formats/`. Run it once for each release:

pytest tests/released/save.py
"""

import json
import time
from importlib.metadata import version

from tests.released import scenes, state


async def test_save(start, new_model, tmp_path):
    stage = await scenes.play(start, await new_model())
    await stage.proxy.restart()
    listed = (await stage.proxy.get("/_leadrope/api/report?by=run")).json["rows"]
    names = sorted(row["run"] for row in listed)
    runs = {n: (await stage.proxy.get(f"/_leadrope/runs/{n}", scenes.KEY)).json for n in names}
    await stage.proxy.stop()
    name = f"{state.version(tmp_path / 'state')}.{version('leadrope')}.everything"
    assert not (state.FORMATS / f"{name}.sql").exists(), "a saved store never changes"
    saved = {"at": time.time(), "requests": stage.requests, "runs": runs}
    (state.FORMATS / f"{name}.sql").write_text(state.dump(tmp_path / "state"))
    (state.FORMATS / f"{name}.json").write_text(json.dumps(saved, indent=1) + "\n")
