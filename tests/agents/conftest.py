"""Real coding agents under `leadrope wrap`, with a fresh home and no way off this machine."""

import asyncio
import os
import shutil
import subprocess
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

import pytest

from tests.support.lasting import stop_proxies

PATIENCE = 120  # seconds


@pytest.fixture(scope="session")
def programs():
    if "AGENTS_BIN" not in os.environ or Path("/proc/net/route").read_text().count("\n") > 1:
        pytest.fail("run these through .ci/agents, which installs the agents and cuts the network")
    return os.environ["AGENTS_BIN"]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project").mkdir()
    subprocess.run(["git", "init", "--quiet", tmp_path / "project"], check=True)
    return tmp_path


@pytest.fixture
async def wrap(programs, home):
    """Run a command to its end, and return what Leadrope said."""

    async def run(*command, **variables):
        path = [programs, os.path.dirname(shutil.which("node")), os.defpath]
        process = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("leadrope"),
            *("wrap", *command),
            env={"HOME": str(home), "PATH": os.pathsep.join(path), **variables},
            cwd=home / "project",
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        try:
            out, err = await asyncio.wait_for(process.communicate(), PATIENCE)
        except TimeoutError:
            process.terminate()
            raise
        assert process.returncode == 0, (out + err).decode()
        return [line for line in err.decode().splitlines() if line.startswith("leadrope: ")]

    yield run
    if (home / ".claude/jobs").exists():
        await run("claude", "daemon", "stop", "--any")
    await stop_proxies(home)
