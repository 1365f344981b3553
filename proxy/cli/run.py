"""`leadrope run`."""

from __future__ import annotations

import asyncio
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlsplit

import typer

from ..settings import Settings, SettingsError, http_url
from . import process, stored
from .options import all_but, with_settings
from .terminal import CommandError, counted, dollars, percent, tell

if TYPE_CHECKING:
    from ..support.metrics import Metrics

# Each variable, and what its clients expect at the end of a base URL.
_BASE_URLS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "ANTHROPIC_BASE_URL": "",
    "OLLAMA_HOST": "",
}
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


@with_settings(*all_but("host", "port", "scope"))
def run(
    settings: Settings,
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", show_default=False)],
    run: Annotated[
        str,
        typer.Option(metavar="ID", help="The run's id. [default: a new one]", show_default=False),
    ] = "",
) -> None:
    """Run a command behind a proxy of its own, and print what was saved.

    Without --upstream, requests go to the base URL that the environment already has.
    """
    run = run or f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"
    if not re.fullmatch(r"\w[ -~]{0,127}", run, re.ASCII):
        raise CommandError("--run: up to 128 ASCII characters, the first a letter or a digit")
    had = {} if "upstream" in settings.model_fields_set else _base_urls_in_the_environment()
    upstream = next(iter(had.values()), settings.upstream)
    # A key that is meant for one provider must not be sent to another.
    elsewhere = [name for name, url in had.items() if _server(url) != _server(upstream)]
    own = {"upstream": upstream, "host": "127.0.0.1", "port": 0, "scope": "shared"}
    exit_code = process.run_loop(_run(settings.model_copy(update=own), command, run, elsewhere))
    raise typer.Exit(exit_code)


async def _run(settings: Settings, command: list[str], run: str, elsewhere: list[str]) -> int:
    from ..server import serving

    async with serving(settings) as proxy:
        signals = process.catch(*_signals_to_pass_on())
        child = _spawn(command, _environment(proxy.url, run, elsewhere))
        process.tune()  # only now, so that the child has the limits that it would have had
        tell(f"forwarding to {proxy.upstream.address}; dashboard at {proxy.url}/_leadrope/")
        for name in elsewhere:
            tell(f"{name} names another server, so its requests do not pass through Leadrope")
        passing_on = asyncio.create_task(_pass_on(signals, child))
        status = await asyncio.to_thread(child.wait)
        passing_on.cancel()
    tell(_summary(proxy.services.metrics, _report_command(settings, run)))
    return status if status >= 0 else 128 - status  # as a shell reports death by a signal


def _base_urls_in_the_environment() -> dict[str, str]:
    found = {}
    for name in _BASE_URLS:
        if value := os.environ.get(name, "").strip():
            try:
                found[name] = http_url(_as_ollama_reads(value) if name == "OLLAMA_HOST" else value)
            except ValueError as error:
                raise SettingsError(f"{name}: {error}") from None
    return found


def _as_ollama_reads(host: str) -> str:
    if "://" in host:
        return host
    parts = urlsplit(f"//{host}")
    name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0") else parts.hostname
    return f"http://{f'[{name}]' if ':' in name else name}:{parts.port or 11434}{parts.path}"


def _server(url: str) -> str:
    return urlsplit(url).netloc.replace("localhost", "127.0.0.1")


def _environment(url: str, run: str, elsewhere: Sequence[str]) -> dict[str, str]:
    base = f"{url}/run/{quote(run, safe='')}"
    added = {name: base + end for name, end in _BASE_URLS.items() if name not in elsewhere}
    if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        # Or the client would ask that proxy, on another machine, for our loopback port.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
        if direct != "*":
            added["no_proxy"] = added["NO_PROXY"] = f"{direct},127.0.0.1"
    return {**os.environ, **added, "LEADROPE_URL": url, "LEADROPE_RUN": run}


def _spawn(command: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        # Descriptors that the shell opened, as for <(…), are the child's too. Ours close on exec.
        return subprocess.Popen(command, env=environment, close_fds=False)
    except FileNotFoundError:
        raise CommandError(f"{command[0]}: command not found", 127) from None
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}", 126) from None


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


def _report_command(settings: Settings, run: str) -> str:
    state = ["--state", stored.address(settings)] if "state" in settings.model_fields_set else []
    return shlex.join(["leadrope", "report", run, *state])


def _summary(metrics: Metrics, details: str) -> str:
    """From the metrics, which count this proxy's requests whatever run they name."""

    def total(name: str) -> float:
        samples = (sample for family in metrics.registry.collect() for sample in family.samples)
        return sum(sample.value for sample in samples if sample.name == f"leadrope_{name}")

    requests, received = int(total("requests_total")), total("tokens_received_total")
    if not requests:
        return "no request arrived; the command may set its own base URL"
    if not received:
        return f"{counted(requests, 'request')}, and no answered prompt among them to save on"
    would_save, worth = total("shadow_tokens_saved"), total("dollars_saved")
    verb, saved = (
        ("would have saved", would_save) if would_save else ("saved", total("tokens_saved"))
    )
    money = f", worth {dollars(worth)} at list prices" if worth else ""
    return (
        f"{counted(requests, 'request')}; {verb} an estimated {saved:,.0f} of {received:,.0f} "
        f"input tokens net ({percent(saved, received)}){money}. Details: {details}"
    )
