"""Turn a plan into the command line and the environment with which a command starts."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .files import SETTINGS_FILE, settings_file
from .plan import OVERLAY, PROXY, Plan


@contextlib.contextmanager
def carried_out(
    plan: Plan, url: str, folder: Path = Path()
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """`url` is the way to the plan's upstreams.

    If the session may detach, the lasting proxy keeps its overlay in `folder`.
    """
    with contextlib.ExitStack() as stack:
        if plan.overlay and not plan.may_detach:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="leadrope-")))
            stack.enter_context(settings_file(folder, plan.overlay, url, plan.environment))
        file = str(folder / SETTINGS_FILE)
        words = [word.replace(PROXY, url).replace(OVERLAY, file) for word in plan.command.words]
        yield words, _environment(plan, url)


def _environment(plan: Plan, url: str) -> dict[str, str]:
    added = {name: text.replace(PROXY, url) for name, text in plan.variables.items()}
    environment = plan.environment | added
    environment["LEADROPE_URL"] = url.partition("/wrap/")[0]
    if plan.run:
        environment["LEADROPE_RUN"] = plan.run
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        # Or the client would ask that proxy, on another machine, for our loopback port.
        direct = environment.get("no_proxy") or environment.get("NO_PROXY") or "localhost"
        if direct != "*":
            environment["no_proxy"] = environment["NO_PROXY"] = f"{direct},127.0.0.1"
    return environment
