"""`leadrope serve`."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import logs
from ..server import serving
from ..settings import Settings, load


def serve(
    upstream: Annotated[str | None, typer.Option()] = None,
    host: Annotated[str | None, typer.Option()] = None,
    port: Annotated[int | None, typer.Option()] = None,
    state: Annotated[str | None, typer.Option()] = None,
    mode: Annotated[str | None, typer.Option()] = None,
    handoff: Annotated[str | None, typer.Option()] = None,
    radio: Annotated[bool | None, typer.Option()] = None,
    supervisor_model: Annotated[str | None, typer.Option()] = None,
    supervisor_url: Annotated[str | None, typer.Option()] = None,
    supervisor_timeout: Annotated[float | None, typer.Option()] = None,
    config: Annotated[Path | None, typer.Option()] = None,
) -> None:
    """Run the proxy."""
    import uvloop

    settings = load(**{k: v for k, v in locals().items() if k != "uvloop"})
    logs.configure(settings.log_format)
    uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    signals: asyncio.Queue[None] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    async with serving(settings) as proxy:
        # What start-up built lives for ever, and the collector need not walk it again.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        # Threads do the bulk work. A short turn for them keeps streams flowing meanwhile.
        sys.setswitchinterval(0.001)
        print(f"Leadrope forwards to {proxy.gateway.upstream.address}")
        print(f"Dashboard: {proxy.url}/_leadrope/")
        print(f"export OPENAI_BASE_URL={proxy.url}/v1", flush=True)
        await signals.get()
        waits = [asyncio.create_task(proxy.drain()), asyncio.create_task(signals.get())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)  # a second signal insists
