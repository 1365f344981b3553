"""Phase 1: read the body, and recognise its conversation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from leadrope.policies.history import trace
from leadrope.policies.history.messages import Tool

from ..dialects import Dialect, rawjson
from ..dialects.prompt import Prompt, PromptReader
from ..seam import Note
from ..state import histories
from ..state.conversations import Conversations
from ..store.cached import CachedStore
from ..support.threads import off_loop_if
from ..upstream import Upstream
from ..values import Caller, Request

_HEAVY = 1 << 20  # bytes


@dataclass(frozen=True)
class Reader:
    store: CachedStore
    prompts: PromptReader
    conversations: Conversations

    async def read(
        self,
        caller: Caller,
        upstream: Upstream,
        dialect: Dialect,
        body: bytes,
        tools: Sequence[Tool] = (),
        started: float = 0,
    ) -> Request:
        """`tools` are those on offer to a new conversation. May raise `Unreadable`."""
        heavy = len(body) > _HEAVY
        fields = await off_loop_if(heavy, lambda: rawjson.fields(body))
        stored, items = await histories.load(self.store, caller, dialect.continues(fields))
        heavy = len(body) + sum(map(len, items)) > _HEAVY

        def parse() -> tuple[Prompt, trace.Trace]:
            kept = stored.fields if stored else {}
            prompt = self.prompts.prompt(dialect, caller.scope, caller.path, fields, items, kept)
            if heavy:
                _ = prompt.tokens  # counted here, while off the event loop
            readings = [item.reading for item in prompt.items]
            return prompt, trace.build(readings, prompt.toolset.tools)

        prompt, history = await off_loop_if(heavy, parse)
        takes_tools = history.tools and dialect.takes_tools(fields)
        offer = dialect.fitted(tools, history.tools.values()) if takes_tools else ()
        conversation = await self.conversations.recognise(caller, history, offer, started)
        return Request(caller, upstream, prompt, history, conversation, stored, len(body), started)

    async def with_task_notes(self, request: Request, notes: Sequence[Note]) -> Request:
        """The request with notes on its task, if it opens a conversation and they get recorded."""
        if not (notes and request.trace.is_opening) or request.trace.task_message is None:
            return request
        conversation = replace(
            request.conversation,
            record=replace(request.record, task_notes=tuple(note.text for note in notes)),
            task_changes=tuple(dict.fromkeys(note.why for note in notes)),
        )
        self.conversations.remember_opening(noted := replace(request, conversation=conversation))
        if await self.store.flush():
            return noted
        self.conversations.remember_opening(request)
        return request
