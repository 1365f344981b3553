"""Bring a store of format 1 over to format 2, when it is opened.

The old contents stay as they are until the end, and are read in the same order each time. So each
batch of new writes has a number, and the store applies each number once. A migration that was
killed, or that two replicas run at the same time, therefore adds nothing twice.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from leadrope.policies.history.messages import digest
from leadrope.policies.secrets import masked

from .ledger import books, diffs
from .state.origins import is_unguessable
from .store import keys
from .store.base import AT, Former, Store, Writes
from .store.records import Diff, Exchange, Handoff, Origin
from .store.sealing import address, seal, tag
from .support.logs import log
from .values import SHARED_SCOPE

_HOUR = 3_600_000  # milliseconds; what one batch holds was last used within one of these
_LARGEST_BATCH = 1 << 20  # bytes
# Format 2 has no use for these. The log of all exchanges repeated those of the runs.
_DROPPED = ("exchanges", "task", "total", "writer", "seal", "debt", "activity", "trail", "habit")
_LOGS_OF_TEXT = ("answers", "requests", "last_calls", "originals", "radio")
_MAY_BE_KEY = re.compile(r"[\w-]{12,}")
_NAMES = ("type", "id", "ids", "thread", "parent", "run", "task", "took", "attempt")  # never masked


async def open_store(store: Store, *, keep_text: bool) -> None:
    """May raise `StoreError`, and can then be called again."""
    if not await store.open():
        return
    log.warning("bringing the store over to format 2; an earlier release can no longer use it")
    survey = _Survey()
    async for row in store.former():
        survey.note(row)
    migration, size = _Migration(survey, keep_text), 0
    async for row in store.former():
        if size > _LARGEST_BATCH or row.used // _HOUR != migration.writes.migrated_from // _HOUR:
            await store.write(migration.take_batch())
            size = 0
        migration.add(row)
        size += len(row.value)
    await store.write(migration.take_batch())
    await store.drop_former()


class _Survey:
    """What the first reading learns, and the second needs to know ahead."""

    def __init__(self) -> None:
        self.runs: dict[str, tuple[str, str]] = {}  # a run's name and scope, by thread
        self.scopes: set[str] = set()
        self.threads: dict[str, str] = {}  # by conversation
        self.delivered: dict[str, list[str]] = {}  # radio messages, by the step that carried them
        # What a run's budget had counted, beyond the calls that its log still holds.
        self.expired: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def note(self, row: Former) -> None:
        kind, _, rest = row.name.partition(":")
        value = _decoded(row.value) if kind in ("turn", "step", "total", "run") else None
        if kind == "total" and isinstance(value, int):
            run, _, name = rest.rpartition(":")
            self.expired[run][name] += value
        elif not isinstance(value, dict):
            return
        elif kind == "turn":
            self.threads[rest.partition(":")[0]] = value.get("thread", "")
        elif kind == "step" and "delivered" in value:
            self.delivered[row.name] = value["delivered"]
        elif kind == "run" and (call := _exchange(value)):
            self.runs[call.thread] = call.run, call.owner
            self.scopes.add(call.owner)
            if value.get("totalled"):
                self.expired[rest]["tokens"] -= call.usage.tokens
                self.expired[rest]["nanodollars"] -= round((call.cost or 0) * 10**9)


class _Migration:
    def __init__(self, survey: _Survey, keep_text: bool) -> None:
        self._survey, self._keep_text = survey, keep_text
        self._batches = 0
        self._latest_calls: dict[str, Exchange] = {}  # by the old name of their log
        self._offered: dict[str, dict[str, float]] = {}  # tools' shares, by the name of their set
        self.writes = Writes(migrated_from=1)

    def take_batch(self) -> Writes:
        self._batches += 1
        batch, self.writes = self.writes, Writes(migrated_from=1)
        batch.serial = "migration to format 2", self._batches
        return batch

    def add(self, row: Former) -> None:
        self.writes.migrated_from = max(self.writes.migrated_from, row.used)
        kind, _, rest = row.name.partition(":")
        if kind in _DROPPED or (value := _decoded(row.value)) is None:
            return
        try:
            if kind == "run":
                self._add_event(rest, value)
            elif kind == "leads":
                self._add_hint(rest, value)
            elif kind in _LOGS_OF_TEXT:
                self._add_text(kind, rest, value)
            elif kind == "diff":
                self._add_diff(rest, msgspec.convert(value, Diff))
            else:
                self._put(row.name, row.value, self._run_of(rest.partition(":")[0]))
                for name, scope in self._origins(kind, rest, value):
                    self._put(name, msgspec.json.encode(Origin(scope, None)), "")
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError):
            log.warning("a damaged record was left out")

    def _add_event(self, old_log: str, value: dict[str, Any]) -> None:
        run, latest = _run(old_log), self._latest_calls.get(old_log)
        if not (call := _exchange(value)):
            handoff = replace(msgspec.convert(self._masked(value), Handoff), step="")
            self._append("handoffs", run, handoff if self._keep_text else handoff.without_text())
            if latest:
                books.enter_handoff(self.writes.add, latest, handoff)
            return
        scope, toolset = call.owner, value.get("split", {}).get("toolset")
        if call.split and toolset:  # its tools were listed only with their first request
            self._offered[toolset] = call.split.offered or self._offered.get(toolset, {})
            call = replace(call, split=replace(call.split, offered=self._offered[toolset]))
        is_unpriced = call.cost is None and call.usage.input
        self._latest_calls[old_log] = call = replace(
            call,
            owner=keys.owner(scope),
            unpriced=call.unpriced or ((call.model,) if is_unpriced else ()),
            changes=tuple(
                replace(
                    c,
                    reason=self._masked(c.reason),
                    call=self._masked(c.call),
                    diff=_diff_name(c.diff),
                )
                for c in call.changes
            ),
            task=self._masked(call.task),
            latest=self._masked(call.latest),
            reply=self._masked(call.reply),
        )
        self._append("calls", run, call if self._keep_text else call.without_text())
        books.enter(self.writes.add, call)
        expired = +self._survey.expired.pop(old_log, Counter())
        if expired["tokens"] or expired["nanodollars"]:
            cost = expired["nanodollars"]
            amounts = {"input_tokens": expired["tokens"], "cost": cost, "part:unsplit": cost}
            books.add(self.writes.add, books.keys_of(call), amounts | {AT: round(call.at * 1000)})

    def _add_hint(self, scope: str, hint: dict[str, Any]) -> None:
        if self._keep_text:
            run = keys.run(hint["run"], keys.owner(scope))
            # Those of one word are ids of calls, which now help to encrypt records.
            hint["openings"] = [each for each in hint.get("openings", ()) if " " in each]
            entry = tag(run) + msgspec.json.encode(self._masked(hint))
            self.writes.appends.append((keys.run_hints(keys.owner(scope)), entry))

    def _add_text(self, kind: str, old_log: str, value: Any) -> None:
        if kind == "radio" and (step := value.pop("record", "")):
            value["ids"] = self._survey.delivered.get(step, [])
        if self._keep_text:
            self._append(kind, _run(old_log), self._masked(value))

    def _add_diff(self, step: str, diff: Diff) -> None:
        if self._keep_text:
            new = diffs.kept(diff.before, diff.after, self._masked)
            new = replace(new, lines=diff.lines or new.lines, abridged=diff.abridged)
            run = self._run_of(step.split(":")[1])
            self._put(_diff_name(f"diff:{step}"), msgspec.json.encode(new), run)

    def _origins(self, kind: str, rest: str, value: Any) -> Iterator[tuple[str, str]]:
        """So that a conversation under way goes on when its credential is read differently."""
        first, _, second = rest.partition(":")
        if kind == "chain" and first != SHARED_SCOPE and is_unguessable(second):
            yield keys.origin("", "", "", second), first
        if kind == "turn" and (known := self._survey.runs.get(value["thread"])):
            (name, scope), task = known, value["task"]
            for run, agent in ((r, a) for r in ("", name) for a in ("", value["agent"])):
                if scope != SHARED_SCOPE and keys.conversation(scope, run, agent, task) == first:
                    yield keys.origin(run, agent, task, second), scope

    def _run_of(self, conversation: str) -> str:
        known = self._survey.runs.get(self._survey.threads.get(conversation, ""))
        return keys.run(known[0], keys.owner(known[1])) if known else ""

    def _put(self, name: str, data: bytes, run: str) -> None:
        self.writes.puts[address(name)] = seal(name, data, run)

    def _append(self, kind: str, run: str, entry: object) -> None:
        self.writes.appends.append((keys.run_log(kind, run), tag(run) + msgspec.json.encode(entry)))

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: v if key in _NAMES else self._masked(v) for key, v in value.items()}
        if isinstance(value, list):
            return [*map(self._masked, value)]
        if not isinstance(value, str):
            return value
        # No key was stored, but a caller's scope is the hash of its key.
        words = set(_MAY_BE_KEY.findall(value))
        return masked(value, (word for word in words if digest(word) in self._survey.scopes))


def _decoded(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return None


def _exchange(event: dict[str, Any]) -> Exchange | None:
    try:
        return msgspec.convert(event, Exchange)
    except msgspec.ValidationError:
        return None


def _run(old_log: str) -> str:
    name, _, scope = old_log.partition(":")
    return keys.run_by_digest(name, keys.owner(scope))


def _diff_name(old: str) -> str:
    """The old name held that of the step's record, which is now a secret."""
    return old and keys.diff(digest(old), "")
