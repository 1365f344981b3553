"""The `leadrope` command as a real process."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest

from tests.conftest import Rig
from tests.support.lasting import stop_proxies

LEADROPE = str(Path(sys.executable).with_name("leadrope"))
PATIENCE = 60  # seconds


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def cause(self):
        """The one line with which a command failed."""
        assert self.code != 0
        (line,) = self.err.splitlines()
        assert line.startswith("leadrope: ")
        return line


@pytest.fixture
def state(tmp_path):
    return str(tmp_path / "state")


@pytest.fixture
async def spawn(tmp_path):
    """Start the command with none of the developer's keys, base URLs or state."""
    started = []

    async def launch(*arguments, stdin=DEVNULL, **variables):
        clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
        process = await asyncio.create_subprocess_exec(
            LEADROPE,
            *map(str, arguments),
            env=clean | variables,
            stdin=stdin,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield launch
    for process in started:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        await process.communicate()


@pytest.fixture
def finish():
    async def wait(process, given=None):
        out, err = await asyncio.wait_for(process.communicate(given), PATIENCE)
        return Finished(process.returncode, out.decode(), err.decode())

    return wait


@pytest.fixture
def leadrope(spawn, finish):
    async def run(*arguments, given=b"", **variables):
        return await finish(await spawn(*arguments, stdin=PIPE, **variables), given)

    return run


@pytest.fixture
async def serve(spawn, model, state):
    """Start `leadrope serve`, and return a rig for it that also holds its `process`."""
    async with aiohttp.ClientSession() as session:

        async def launch(*flags, **variables):
            rig = Rig(model, session, {})
            place = "--upstream", model.url, "--port", 0, "--state", state
            rig.process = await spawn("serve", *place, *flags, **variables)
            prefix = b"export OPENAI_BASE_URL="
            await asyncio.wait_for(rig.process.stdout.readuntil(prefix), PATIENCE)
            rig.url = (await rig.process.stdout.readline()).decode().removesuffix("/v1\n")
            return rig

        yield launch


@pytest.fixture
async def stopping(tmp_path):
    """End the proxies that `wrap` leaves running."""
    yield
    await stop_proxies(tmp_path)
