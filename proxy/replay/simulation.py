"""Bill a request whose usage is not on record: take it through the pipeline, to a stand-in."""

import msgspec
from msgspec.structs import replace

from ..dialects import rawjson
from ..dialects.prompt import Prompt, PromptReader
from ..ledger import split
from ..ledger.totals import nano
from ..pipeline.flow import Flow, Pipeline
from ..store.bills import Sent, Split
from ..support.cache import Cache
from ..support.prices import Price
from ..support.usage import Usage
from ..upstream import Upstream
from ..values import SHARED_SCOPE, Caller, Reply
from . import provider
from .recording import Recording, raw
from .results import Carried
from .tally import Tally


class Simulation:
    def __init__(
        self, pipeline: Pipeline, upstream: Upstream, prompts: PromptReader, tally: Tally
    ) -> None:
        self._pipeline, self._prompts, self._tally = pipeline, prompts, tally
        self._upstream = upstream  # is never called
        self._direct, self._proxied = provider.PromptCache(), provider.PromptCache()
        self._carried: dict[str, Carried] = {}  # by conversation
        self._sent: Cache[tuple[str, str], Sent] = Cache(16 << 20)  # by conversation and turn

    async def add(self, recording: Recording, *, is_billed: bool) -> None:
        """Raises `Unreadable` for a request that the proxy would pass on untouched."""
        dialect, fields, reply = recording.dialect, recording.body, recording.reply
        if not self._tally.is_priced(reply.model):  # then its cache must be the stand-in's too
            fields = fields | {"model": raw(self._tally.price_as)}
        body = msgspec.json.encode(fields)
        flow = Flow(self._pipeline, "POST", recording.path, dialect)
        caller = Caller(self._pipeline.services.settings, SHARED_SCOPE, recording.path)
        forwarded = await flow.prepare(caller, self._upstream, dialect, body, reply.at or 0)
        plan, request = flow.reply.plan, flow.reply.plan.request

        own = self._prompt(recording, body) if request.stored else request.prompt
        ours = self._prompt(recording, forwarded or body)
        output = sum(self._prompts.read(dialect, own.model, raw(i)).tokens for i in reply.items)
        direct = self._direct.usage(own, reply.at, output)
        proxied = self._proxied.usage(ours, reply.at, output)
        await flow.take(provider.reply(dialect, reply.items, proxied), {})
        flow.end(200)
        await self._pipeline.settled()

        carried = Carried(self._tally.results, recording.origin.directory)
        carried = self._carried.setdefault(request.record.thread, carried)
        for step, decision, _ in plan.decisions.fresh:
            carried.add(step, decision, recording if is_billed else None)
        price = self._tally.price(reply, direct)
        found = self._split(flow.reply, price, direct)
        if is_billed:
            carried.charge(found, price, direct)
            is_marked = ours.ttls and not own.ttls
            discount = self._tally.price(reply, proxied).discount(proxied) if is_marked else 0
            self._tally.enter(recording, direct, proxied, found, markers_would_save=nano(discount))

    def finish(self) -> None:
        while self._carried:
            self._carried.popitem()[1].close()

    def _split(self, reply: Reply, price: Price, direct: Usage) -> Split:
        """A miss is judged by the client's own request before, and not by what was forwarded."""
        request = reply.plan.request
        name, turns = request.conversation.key, request.trace.turns
        before = self._sent.get((name, turns[-1].key)) if turns else None
        request = replace(request, conversation=replace(request.conversation, sent=before))
        unchanged = replace(reply, plan=replace(reply.plan, request=request))
        found, sent = split.of_reply(unchanged, price, as_sent=direct)
        if sent and reply.turn:
            self._sent.put((name, reply.turn.key), sent)
        return found

    def _prompt(self, recording: Recording, body: bytes) -> Prompt:
        fields = rawjson.fields(body)
        return self._prompts.prompt(recording.dialect, "", recording.path, fields, (), {})
