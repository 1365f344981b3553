"""Find the programs that may still send a key to the lasting proxy's port."""

import os
from collections.abc import Collection

import psutil

# Its background sessions run in processes that it has started in advance, and nothing about such
# a process shows which settings it has read.
_DETACHES = "claude"


def users(url: str, commands: Collection[int], homes: Collection[str | None]) -> list[str]:
    """`commands` are the pids of running `wrap`s, and `homes` those of sessions that can detach.

    Whatever a wrapped command has started has inherited LEADROPE_URL, also if it outlives `wrap`.
    """
    found = []
    for process in psutil.process_iter(["name", "environ", "cmdline"]):
        variables, words = process.info["environ"], process.info["cmdline"]
        if not (variables and words) or process.pid == os.getpid():
            continue  # it is another user's, or has ended
        may_be_session = os.path.basename(words[0]).startswith(_DETACHES)
        if (
            process.pid in commands
            or variables.get("LEADROPE_URL") == url
            or (may_be_session and variables.get("HOME") in homes)
        ):
            found.append(f"{process.info['name']} ({process.pid})")
    return found
