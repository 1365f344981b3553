"""Enter each replayed request in the ledger's own sums, with a row for each mix of keys."""

from collections import defaultdict

from ..ledger.books import ALL_TIME, Period, Row, day_of, total
from ..ledger.totals import Totals, nano, transfers
from ..store.base import merge
from ..store.bills import Miss, Split
from ..store.records import Exchange, SideCharge
from ..support.prices import Price, Prices
from ..support.usage import Usage
from .recording import Recording, Reply
from .results import Results

_KEYS = ("day", "model", "project", "session", "agent")


class Tally:
    """A replayed request counts as one in shadow mode: billed as sent, with what it would save."""

    def __init__(self, prices: Prices, price_as: str, period: Period, examples: int = 0) -> None:
        self._prices, self.price_as, self._period = prices, price_as, period
        self._rows: defaultdict[tuple[str, ...], Totals] = defaultdict(Totals)
        self.results = Results(examples)
        self.misses: dict[tuple[str, str], Miss] = {}  # the largest, by agent and cause
        self.repeated = self.undated = self.outside = 0  # requests that were left out

    @property
    def rows(self) -> list[Row]:
        return [Row(dict(zip(_KEYS, keys, strict=True)), own) for keys, own in self._rows.items()]

    @property
    def totals(self) -> Totals:
        return total(self.rows)

    def admits(self, recording: Recording) -> bool:
        """Whether a request is to be billed. If not, the reason is counted."""
        at, is_new = recording.reply.at, recording.is_new
        start, end = self._period.milliseconds
        if at is None and self._period != ALL_TIME:
            self.undated += is_new
        elif at is not None and not start <= at * 1000 < end:
            self.outside += 1
        else:
            self.repeated += not is_new
            return is_new
        return False

    def is_priced(self, model: str) -> bool:
        return self._prices.of(model) is not None

    def price(self, reply: Reply, usage: Usage, model: str = "") -> Price:
        listed = self._prices.of(model or reply.model, usage, at=reply.at)
        price = listed or self._prices.of(self.price_as, usage)
        assert price, "the command checks --price-as"
        return price

    def enter(
        self, recording: Recording, direct: Usage, proxied: Usage, split: Split, **more: int
    ) -> None:
        """`proxied` is the usage through Leadrope, and `split` is of the direct cost."""
        reply, origin = recording.reply, recording.origin
        price, proxied_price = self.price(reply, direct), self.price(reply, proxied)
        sides = tuple(
            SideCharge(model or reply.model, "", usage, self.price(reply, usage, model).of(usage))
            for model, usage in reply.side_usage
        )
        models = {reply.model, *(side.model for side in sides)}
        call = Exchange(
            *(reply.at or 0, origin.session, "", origin.thread, "", origin.agent, reply.model),
            dialect=recording.dialect.name,
            mode="shadow",
            status=200,
            seconds=0,
            received=direct.input,
            forwarded=direct.input,
            would_save=direct.input - proxied.input,
            would_save_dollars=price.of(direct) - proxied_price.of(proxied),
            usage=sum((side.usage for side in sides), direct),
            reported=bool(reply.usage.input),
            cost=price.of(direct) + sum(side.cost or 0 for side in sides),
            side_charges=sides,
            unpriced=tuple(model for model in models if not self.is_priced(model)),
            split=split,
        )
        own = {
            "input_cost": nano(price.of_input(direct)),
            "proxied_input_cost": nano(proxied_price.of_input(proxied)),
            "uncounted_output": reply.uncounted_output,
            "uncounted_cost": nano(reply.uncounted_output * price.output),
            "untimed": int(reply.at is None or not reply.has_own_time),
        }
        day = day_of(reply.at) if reply.at else ""
        whose = origin.project, origin.session, origin.agent
        merge(self._rows[day, reply.model, *whose], {**Totals.of(call), **own, **more})
        for model, _, amounts in transfers(call):
            merge(self._rows[day, model, *whose], amounts)
        if miss := split.miss:
            largest = self.misses.get(key := (origin.agent, miss.cause), miss)
            self.misses[key] = max(miss, largest, key=lambda each: each.tokens)
