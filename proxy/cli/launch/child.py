"""Run a command as a shell would: with its terminal, its signals and its exit code."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import subprocess

from .. import process
from ..terminal import CommandError

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


def check_exists(program: str) -> None:
    if not shutil.which(program, os.F_OK) and not os.path.isdir(program):
        raise CommandError(f"{program}: command not found", 127)


async def run(command: list[str], environment: dict[str, str]) -> int:
    signals = process.catch(*_signals_to_pass_on())
    try:
        # Descriptors that the shell opened, as for <(…), are the child's too. Ours close on exec.
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        raise CommandError(f"cannot run {command[0]}: {error.strerror}", code) from None
    process.tune()  # only now, so that the child has the limits that it would have had
    passing_on = asyncio.create_task(_pass_on(signals, child))
    status = await asyncio.to_thread(child.wait)
    passing_on.cancel()
    return status if status >= 0 else 128 - status  # as a shell reports death by a signal


def _signals_to_pass_on() -> list[signal.Signals]:
    """One that is ignored, as under nohup, stays ignored in the child."""
    known = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


async def _pass_on(signals: asyncio.Queue[signal.Signals], child: subprocess.Popen[bytes]) -> None:
    while number := await signals.get():
        # A terminal sends Ctrl-C to the child as well, and a second would cut its clean-up short.
        if not (number.name in _FROM_THE_KEYBOARD and _in_the_foreground()):
            child.send_signal(number)


def _in_the_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
