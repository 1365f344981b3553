"""Phase 1: read the body, and recognise its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from sys import getsizeof

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.history import trace
from leadrope.policies.history.messages import Tool

from ..dialects import Dialect, rawjson
from ..dialects.prompt import Prompt, PromptReader
from ..ledger import contents
from ..seam import Note
from ..state import histories, origins
from ..state.conversations import Conversations
from ..store import keys
from ..store.bills import Opening, Sent
from ..store.cached import CachedStore
from ..support.cache import Cache
from ..support.threads import off_loop_if
from ..upstream import Upstream
from ..values import Caller, Conversation, Request

_HEAVY = 1 << 20  # bytes


@dataclass(frozen=True)
class Reader:
    store: CachedStore
    prompts: PromptReader
    conversations: Conversations
    _secrets: Cache[tuple[str, str], frozenset[str]] = field(default_factory=lambda: Cache(8 << 20))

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
        store, heavy = self.store, len(body) > _HEAVY
        fields = await off_loop_if(heavy, lambda: rawjson.fields(body))
        stored, items = None, list[Raw]()
        if stored_id := dialect.continues(fields):
            caller = await origins.of_stored_history(store, caller, stored_id)
            stored, items = await histories.load(store, caller, stored_id)
            heavy = len(body) + sum(map(len, items)) > _HEAVY
        asked_for = dialect.model(caller.path, fields)[:200]
        model = await store.one(keys.model(caller.scope, upstream.address, asked_for), str)

        def parse() -> tuple[Prompt, trace.Trace]:
            scope, path, kept = caller.scope, caller.path, stored.fields if stored else {}
            prompt = self.prompts.prompt(dialect, scope, path, fields, items, kept, model or "")
            if heavy:  # these are cached, so work them out while off the event loop
                _ = prompt.tokens, [item.secrets for item in prompt.items]
            readings = [item.reading for item in prompt.items]
            return prompt, trace.build(readings, prompt.toolset.tools)

        prompt, history = await off_loop_if(heavy, parse)
        caller = await origins.of_history(store, caller, history, prompt.data)
        takes_tools = history.tools and prompt.takes_tools
        offer = dialect.fitted(tools, history.tools.values()) if takes_tools else ()
        conversation = await self.conversations.recognise(caller, history, offer, started)
        if conversation.previous:
            conversation = await self._with_sent(conversation, caller, prompt, history)
        secrets = self._secrets_in_run(caller, conversation.record.run, prompt)
        return Request(
            caller, upstream, prompt, history, conversation, stored, len(body), started, secrets
        )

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

    def _secrets_in_run(self, caller: Caller, run: str, prompt: Prompt) -> frozenset[str]:
        """One agent may read a password under its name, and hand another only the value."""
        known = self._secrets.get((caller.scope, run)) or frozenset()
        if len(found := known.union(*(item.secrets for item in prompt.items))) > len(known):
            self._secrets.put((caller.scope, run), found, sum(map(getsizeof, found)))
        return found.union(caller.credentials)

    async def _with_sent(
        self, conversation: Conversation, caller: Caller, prompt: Prompt, history: trace.Trace
    ) -> Conversation:
        sent = await self.store.one(keys.sent(conversation.key, history.turns[-1].key), Sent)
        opening = None
        if sent and sent.opening_digests != contents.opening_digests(prompt):
            key = keys.checksums(caller.scope, *sent.opening_digests)
            opening = await self.store.one(key, Opening)
        return replace(conversation, sent=sent, sent_opening=opening)
