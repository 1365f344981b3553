"""The Dockerfile's own instructions, carried out in a folder in place of a container."""

import json
import re
import shlex
import shutil
import sys
from contextlib import asynccontextmanager
from os import environ
from pathlib import Path
from string import Template

from deploy.checks.harness import DEPLOY, free_port, run, running, until_status

CHECKOUT = DEPLOY.parent
BASE_PATH = "/usr/bin:/bin"


class Image:
    def __init__(self, root: Path):
        self.root = root
        text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", " ")
        text = re.sub(r"/(opt|src|var)\b", lambda path: f"{root}{path[0]}", text)
        self._build, self._final = (
            re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE) for stage in text.split("FROM ")[1:]
        )
        final = dict(self._final)
        self.volume = Path(final["VOLUME"])
        self.command = json.loads(final["ENTRYPOINT"]) + json.loads(final["CMD"])
        self.health_check = json.loads(final["HEALTHCHECK"].partition("CMD")[2])
        self.env = _assignments(Template(final["ENV"]).substitute(PATH=BASE_PATH))

    def build(self):
        """Run the first stage, then keep only what the second one copies from it."""
        # Pip keeps this machine's settings, which say how to reach a registry.
        env = {name: value for name, value in environ.items() if name != "PYTHONPATH"}
        env["PATH"] = f"{Path(sys.executable).parent}:{BASE_PATH}"
        workdir = Path(dict(self._build)["WORKDIR"])
        for instruction, rest in self._build:
            match instruction, rest:
                case "WORKDIR", _:
                    workdir.mkdir()
                case "ARG", _:
                    env |= _assignments(rest)
                case "COPY", ". .":
                    _copy_context(workdir)
                case "RUN", _:
                    run("sh", "-c", rest, cwd=workdir, env=env)
                case _:
                    raise NotImplementedError(f"{instruction} {rest}")
        _, source, target = dict(self._final)["COPY"].split()
        kept = Path(source).rename(self.root / "kept")
        shutil.rmtree(workdir)
        kept.rename(target)
        self.volume.mkdir(parents=True)

    def files_outside_the_volume(self):
        paths = (path for path in self.root.rglob("*") if self.volume not in path.parents)
        return {path: path.stat().st_mtime_ns for path in paths if path != self.volume}

    @asynccontextmanager
    async def started(self, upstream, env=None):
        """The start command, with no variables but the image's and these, moved to loopback."""
        port = free_port()
        own = {"LEADROPE_HOST": "127.0.0.1", "LEADROPE_PORT": str(port), "HOME": str(self.root)}
        env = self.env | (env or {}) | own | {"LEADROPE_UPSTREAM": upstream.url}
        async with running(*self.command, env=env, cwd=self.root) as process:
            process.url, process.env = f"http://127.0.0.1:{port}", env
            await until_status(f"{process.url}/readyz")
            yield process


def _assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))


def _copy_context(target):
    """.dockerignore leaves out everything but its exceptions."""
    for name in re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, target / name)
