"""Run a command as a shell would: with its terminal, its signals and its exit code."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


class CannotRun(Exception):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def check_exists(program: str) -> None:
    if not shutil.which(program, os.F_OK) and not os.path.isdir(program):
        raise CannotRun(f"{program}: command not found", 127)


def start(command: list[str], environment: dict[str, str]) -> asyncio.Future[int]:
    """The future gives the exit code, or minus the signal that ended the command."""
    loop = asyncio.get_running_loop()
    child: subprocess.Popen[bytes]
    for number in _signals_to_pass_on():
        with contextlib.suppress(NotImplementedError):  # Windows
            loop.add_signal_handler(number, lambda caught: _pass_on(caught, child), number)
    if sys.platform != "win32" and signal.getsignal(signal.SIGTSTP) != signal.SIG_IGN:
        signal.signal(signal.SIGTSTP, lambda *_: None)  # Ctrl-Z stops us only if it stops the child
    try:
        # Descriptors that the shell opened, as for <(…), are the child's too. Ours close on exec.
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        raise CannotRun(f"cannot run {command[0]}: {error.strerror}", code) from None
    return loop.create_task(_wait(child))


def end_like(status: int) -> int:
    """Our own exit code. A shell stops its script for Ctrl-C only if the command died of it."""
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status if status >= 0 else 128 - status


async def _wait(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return await asyncio.to_thread(child.wait)
    pauses = os.WUNTRACED | os.WCONTINUED
    while child.returncode is None:
        _, status = await asyncio.to_thread(os.waitpid, child.pid, pauses)
        # A child that stops its whole group stops us too, and the shell may have resumed both
        # by now. So we ask again, in the main thread, which cannot run past such a stop.
        while os.WIFSTOPPED(status) and (news := os.waitpid(child.pid, pauses | os.WNOHANG))[0]:
            status = news[1]
        if os.WIFEXITED(status) or os.WIFSIGNALED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
        elif os.WIFSTOPPED(status):
            _stop_with(child, os.WSTOPSIG(status))
    return child.returncode


def _stop_with(child: subprocess.Popen[bytes], cause: int) -> None:
    """The shell sees only us, and takes the terminal back once we have stopped too."""
    if cause == signal.SIGTSTP or _in_the_foreground():
        signal.raise_signal(signal.SIGSTOP)
        os.kill(child.pid, signal.SIGCONT)


def _signals_to_pass_on() -> list[signal.Signals]:
    """One that is ignored, as under nohup, stays ignored in the child."""
    known = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


def _pass_on(number: signal.Signals, child: subprocess.Popen[bytes]) -> None:
    # A terminal sends Ctrl-C to the child as well, and a second would cut its clean-up short.
    has_it = number.name in _FROM_THE_KEYBOARD and _in_the_foreground()
    if child.returncode is None and not has_it:
        with contextlib.suppress(ProcessLookupError):  # it ended a moment ago
            os.kill(child.pid, number)


def _in_the_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
