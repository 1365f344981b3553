"""`leadrope serve`."""

import asyncio
import contextlib
import logging
import signal
import sys

from ..settings import Settings
from ..support import logs
from . import process
from .dashboard import shown_address
from .options import FLAGS, with_settings


@with_settings(*FLAGS)
def serve(settings: Settings) -> None:
    """Run the proxy.

    Each flag is also a variable, such as LEADROPE_UPSTREAM, and a key of the --config file.
    """
    logs.log.setLevel(logging.INFO)
    process.run_loop(_serve(settings))


async def _serve(settings: Settings) -> None:
    from ..server import serving

    signals: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    async with serving(settings) as proxy:
        process.tune()
        print(f"Leadrope forwards to {proxy.upstream.address}")
        for name, upstream in proxy.routes.named.items():
            print(f"{proxy.url}/to/{name} forwards to {upstream.address}")
        print(f"Dashboard: {shown_address(proxy.url, proxy.admin_token, sys.stdout)}")
        print(f"export OPENAI_BASE_URL={proxy.url}/v1", flush=True)
        await signals.get()
        waits = [asyncio.create_task(proxy.drain()), asyncio.create_task(signals.get())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)  # a second signal insists
