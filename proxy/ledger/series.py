"""The ledger's Prometheus series."""

from prometheus_client import Counter

from ..store.bills import CAUSES, PARTS
from ..store.records import Exchange
from ..support.metrics import Metrics
from ..support.usage import TOKEN_KINDS
from .totals import parts

OTHER = "(other)"
_MOST_PAIRS = 500  # of a team and a model, since clients choose both


class Series:
    def __init__(self, metrics: Metrics) -> None:
        counter, gauge = metrics.counter, metrics.gauge
        self._interventions = metrics.interventions
        self._received = counter("tokens_received", "Estimated input tokens that clients sent")
        self._forwarded = counter("tokens_forwarded", "Estimated input tokens sent upstream")
        self._overhead = counter("overhead_tokens", "Tokens of hidden rounds and the supervisor")
        self._cost = counter("cost_dollars", "Spend, as billed or at list prices")
        self._unpriced = counter("unpriced_requests", "Requests whose model has no price")
        self.unsupervised = counter("unsupervised_calls", "Model calls that were passed on unread")
        # A saving can be negative and a counter cannot fall, so each saving is a pair of counters.
        self._avoided = counter("tokens_avoided", "Estimated input tokens that were not sent")
        self._added = counter("tokens_added", "Estimated tokens that Leadrope added or spent")
        self._by_team = [
            counter("dollars_spent", "Spend, as billed or at list prices", team=(), model=()),
            counter("dollars_avoided", "Estimated spend that was avoided", team=(), model=()),
            counter("dollars_added", "Estimated spend that Leadrope caused", team=(), model=()),
        ]
        self._pairs = {(OTHER, OTHER): [each.labels(OTHER, OTHER) for each in self._by_team]}
        self._saved = gauge("tokens_saved", "Avoided less added, since the start")
        self._shadow_saved = gauge("shadow_tokens_saved", "Estimate for requests left untouched")
        self._dollars_saved = gauge("dollars_saved", "Avoided less added, since the start")
        self._markers_saved = gauge("marker_dollars_saved", "The part due to added cache markers")
        meaning = "The provider's own counts; input includes cached and cache_write"
        self._provider_tokens = _by(counter("provider_tokens", meaning, kind=()), TOKEN_KINDS)
        self._parts = _by(counter("bill_dollars", "Spend, by what it paid for", part=()), PARTS)
        self._misses = counter("cache_misses", "Requests that missed the cache", cause=CAUSES)
        self._miss_cost = counter("cache_miss_dollars", "What they cost beyond a hit", cause=CAUSES)

    def count(self, call: Exchange) -> None:
        spent, avoided, added = self._of_team(call.team, call.model, call.cost)
        own_cost = call.cost or 0
        for side in call.side_charges:
            self._of_team(call.team, side.model, side.cost)[0].inc(side.cost or 0)
            own_cost -= side.cost or 0
        net, less = call.dollars_saved or 0, call.received - call.forwarded
        gains = max(0, net + call.overhead_cost - call.markers_saved) + max(0, call.markers_saved)
        for series, amount in (
            (self._received, call.received),
            (self._forwarded, call.forwarded),
            (self._overhead, call.overhead),
            (self._cost, call.cost),
            (self._unpriced, bool(call.unpriced)),
            (self._avoided, max(0, less)),
            (self._added, max(0, -less) + call.overhead),
            (spent, max(0, own_cost)),
            (avoided, gains),
            (added, max(0, gains - net)),
            (self._saved, call.saved),
            (self._shadow_saved, call.would_save),
            (self._dollars_saved, net),
            (self._markers_saved, call.markers_saved),
        ):
            if amount:
                series.inc(amount)
        for kind, counter in self._provider_tokens.items() if call.reported else ():
            if amount := getattr(call.usage, kind):
                counter.inc(amount)
        for part, dollars in parts(call.split, call.cost or 0, call.overhead_cost).items():
            self._parts[part].inc(max(0, dollars))
        if miss := call.split and call.split.miss:
            self._misses.labels(miss.cause).inc()
            self._miss_cost.labels(miss.cause).inc(max(0, miss.cost))
        for change in call.changes if call.mode == "active" else ():
            self._interventions.labels(change.trigger, change.action).inc()

    def _of_team(self, team: str, model: str, cost: float | None) -> list[Counter]:
        """A call that cost nothing may name any team or model, so it takes up no label."""
        pair = team, model
        if pair not in self._pairs and (len(self._pairs) >= _MOST_PAIRS or not cost):
            pair = OTHER, OTHER
        if pair not in self._pairs:
            self._pairs[pair] = [counter.labels(*pair) for counter in self._by_team]
        return self._pairs[pair]


def _by(counter: Counter, values: tuple[str, ...]) -> dict[str, Counter]:
    return {value: counter.labels(value) for value in values}
