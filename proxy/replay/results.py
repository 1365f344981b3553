"""What the tools returned: what each command and file cost, and what the rules made of them."""

import heapq
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from leadrope.policies import secrets
from leadrope.policies.actions import Decision
from leadrope.policies.history import calls
from leadrope.policies.history.messages import clip
from leadrope.policies.history.trace import Step

from ..ledger.contents import tool_of
from ..store.bills import Split
from ..support import tokens
from ..support.prices import Price
from ..support.usage import Usage
from .recording import Recording

_SCRIPTED = re.compile(r'\bcmd"?: ?"((?:[^"\\]|\\.)*)"')  # Codex runs commands from JavaScript
_SECOND_COMMAND = re.compile(r"&&|;|\n")


@dataclass
class Kind:
    """The results with one kind of content, each counted once."""

    results: int = 0
    shortened: int = 0
    before: int = 0  # tokens
    after: int = 0


@dataclass
class Source:
    """A command or a file."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0


class Example(NamedTuple):
    saved: int
    title: str
    before: str
    after: str


@dataclass
class Results:
    most_examples: int
    notes: int = 0
    kinds: defaultdict[str, Kind] = field(default_factory=lambda: defaultdict(Kind))
    sources: defaultdict[str, Source] = field(default_factory=lambda: defaultdict(Source))
    examples: list[Example] = field(default_factory=list)

    def count(self, step: Step, size: int, decision: Decision, place: str) -> None:
        original, kind = step.observation.text, self.kinds[decision.kind or "text"]
        kind.results += 1
        kind.shortened += decision.text is not None
        kind.before += size
        kind.after += size - decision.saved - sum(map(tokens.count, decision.notes))
        self.notes += len(decision.notes)
        if decision.text is not None and self.most_examples:
            title = f"{place}, {step.label}: {decision.kind}, {decision.saved:,} tokens saved"
            example = Example(decision.saved, title, original, decision.shown(original))
            self.examples = heapq.nlargest(self.most_examples, [*self.examples, example])

    def costliest(self, most: int = 10) -> list[tuple[str, Source]]:
        paid = ((name, source) for name, source in self.sources.items() if source.cost > 0)
        return heapq.nlargest(most, paid, key=lambda each: each[1].cost)


class Carried:
    """Shares out what each request of a conversation paid for a tool among that tool's results.

    One token's cost is added up as requests pass. A result pays what is added while it is there.
    """

    def __init__(self, results: Results, directory: str) -> None:
        self._all, self._directory = results, directory
        self._held: Counter[str] = Counter()  # tokens, by tool
        self._paid: defaultdict[str, float] = defaultdict(float)  # for one token, by tool
        self._results: list[tuple[Source, str, int]] = []
        self._new: list[tuple[Source, str, int]] = []

    def add(self, step: Step, decision: Decision, new_in: Recording | None) -> None:
        """`new_in` is the request that first carried the result, unless that is not billed."""
        source = self._all.sources[_name(step, self._directory)]
        tool, size = tool_of(step), tokens.count(step.observation.text)
        source.cost -= size * self._paid[tool]  # `close` adds back all that has been paid
        self._held[tool] += size
        self._results.append((source, tool, size))
        if new_in:
            source.calls += 1
            source.tokens += size
            self._new.append(self._results[-1])
            self._all.count(step, size, decision, f"{new_in.origin.file.name}:{new_in.reply.line}")

    def charge(self, split: Split, price: Price, usage: Usage) -> None:
        """A new result costs more than the others, which the cache serves."""
        read = price.cache_read if usage.cached or split.miss else price.uncached(usage)
        extra = price.uncached(usage) - read
        for tool, dollars in split.results.items():
            new = [(source, size) for source, own, size in self._new if own == tool]
            if listed := read * self._held[tool] + extra * sum(size for _, size in new):
                self._paid[tool] += read * dollars / listed
                for source, size in new:
                    source.cost += size * extra * dollars / listed
        self._new.clear()

    def close(self) -> None:
        for source, tool, size in self._results:
            source.cost += size * self._paid[tool]


def _name(step: Step, directory: str) -> str:
    """The file that a call reads, in whatever parts, or else its command."""
    if not (call := step.call):
        return step.label
    command = call.command
    command = "; ".join(_SCRIPTED.findall(command)) or command
    files = set(calls.files_named(call))
    if len(files) == 1 and calls.reads_file(call) and not _SECOND_COMMAND.search(command):
        root = PurePosixPath(directory)
        return str(root / files.pop()).removeprefix(f"{root.parent}/")
    return clip(secrets.masked(command or call.label), 200)
