"""Plans are only made here, and never carried out, so no test connects to a host that it names."""

import json
import re

import pytest

from leadrope.proxy.wrap import agents, files, planning
from leadrope.proxy.wrap.plan import PROXY, Plan


class Planned:
    """A plan, in which each way through the proxy reads as <the upstream>, followed by its path."""

    def __init__(self, plan):
        def shown(text):
            way = re.escape(PROXY) + r"(/run/\w+)?(/to/[\w.-]+)?"
            return re.sub(way, lambda found: f"<{plan.destination(found[0])}>", text)

        self.command = [shown(word) for word in plan.command.words]
        self.variables = {name: shown(text) for name, text in plan.variables.items()}
        self.files = {}
        if plan.overlay:
            settings = files.overlaid(plan.overlay, plan.environment)
            self.files["settings.json"] = json.loads(shown(json.dumps(settings)))
        self.warning = "\n".join(plan.warnings)
        self.plan = plan

    @property
    def reason(self):
        """Why nothing at all is redirected."""
        assert (self.variables, self.files, self.plan.upstreams) == ({}, {}, {})
        return self.warning


@pytest.fixture
def write(tmp_path):
    """Write a file in the home folder. The command starts in its `project`, a repository."""
    (tmp_path / "project/.git").mkdir(parents=True)

    def file(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return file


@pytest.fixture
def wrap(tmp_path, write):
    def plan(*command, folder="project", how=(), **variables):
        agent, arguments = agents.recognise(list(command))
        blank = Plan(
            arguments, {"HOME": str(tmp_path), **variables}, tmp_path / folder, **dict(how)
        )
        return Planned(planning.for_wrap(blank, agent))

    return plan


@pytest.fixture
def run(tmp_path, write):
    def plan(*command, upstream="", **variables):
        agent, arguments = agents.recognise(list(command))
        blank = Plan(arguments, {"HOME": str(tmp_path), **variables}, tmp_path / "project")
        blank.upstream, blank.upstream_is_given = upstream or "http://default", bool(upstream)
        return Planned(planning.for_run(blank, agent))

    return plan
