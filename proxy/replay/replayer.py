"""Take each recording to the code that can bill it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ..dialects.prompt import PromptReader
from ..server import open_pipeline
from ..settings import Settings
from ..store.cached import CachedStore
from ..support.errors import Unreadable
from ..upstream import Upstream
from .inputs import Inputs
from .memory import MemoryStore
from .sessions import Sessions
from .simulation import Simulation
from .tally import Tally


async def replay(
    settings: Settings, inputs: Inputs, tally: Tally, on_progress: Callable[[], object]
) -> None:
    """If it is cancelled, as by Ctrl-C, it returns with the figures so far."""
    store = CachedStore(MemoryStore(), lambda _: None, keep_text=False)
    async with (
        open_pipeline(settings, store=store) as pipeline,
        Upstream(settings.upstream) as upstream,
    ):
        prompts = PromptReader(settings.all_markers)
        sessions = Sessions(pipeline, prompts, tally)
        simulation = Simulation(pipeline, upstream, prompts, tally)
        with suppress(asyncio.CancelledError):
            for recording in inputs:
                is_billed = tally.admits(recording)
                try:
                    if recording.reply.usage.input:
                        sessions.add(recording, is_billed=is_billed)
                    elif recording.is_new:
                        await simulation.add(recording, is_billed=is_billed)
                except Unreadable:
                    cause = f"is not a well-formed {recording.dialect.name} request"
                    inputs.leave_out(recording, cause)
                on_progress()
                await asyncio.sleep(0)
        sessions.finish()
        simulation.finish()
