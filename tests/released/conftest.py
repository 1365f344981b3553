"""What the first release promised: its public surface, and what it stored.

These tests know nothing of the code's insides, so no refactoring has a reason to change them.
"""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

import pytest


@pytest.fixture
def spawn(tmp_path):
    """Start the command on the test's state folder, with none of the developer's variables."""

    async def launch(*arguments, **variables):
        clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("leadrope"),
            *map(str, arguments),
            env=clean | {"LEADROPE_STATE": str(tmp_path / "state")} | variables,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )

    return launch


@pytest.fixture
def leadrope(spawn):
    """Run the command, check its exit code, and return what it printed."""

    async def run(*arguments, exits=0, **variables):
        process = await spawn(*arguments, **variables)
        out, err = await process.communicate()
        assert process.returncode == exits, err.decode()
        return out.decode()

    return run
