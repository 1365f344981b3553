"""What a coding agent's own settings would have saved on the requests that it recorded."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..dialects import caching
from ..ledger import advice, bill, books
from ..ledger.advice import Advice
from ..ledger.totals import NANO, Totals, nano
from ..store.bills import Miss, Sent, Split
from .counterfactual import resized
from .recording import CLAUDE_CODE, CODEX, Recording
from .tally import Tally

_FIVE_MINUTES, _HOUR = 300, 3_600  # seconds for which Claude's cache can last
_SETTINGS = "in ~/.claude/settings.json"
_FINDINGS = {
    "1h": "Pauses outlast the five-minute cache, and cost more than the dearer writes would.",
    "5m": "Writes to the one-hour cache cost 60% more, and too few pauses need it.",
    "tier": "Faster answers from the same model cost more.",
    "thinking": "Thinking is billed as output, and again as input. Routine tasks may need less.",
}
# Most of a coding agent's prompt, and how it keeps its history, is beyond its user's reach. So
# these take the place of the ledger's remedies, and a finding that has none here is not shown.
_ANY_AGENT = {
    "pause": "After a long break, start a new session if the task allows.",
    "model": "Use /model between tasks, and not within one.",
    "tools": "Connect MCP servers before a session, and not during one.",
}
_BY_AGENT = {
    CLAUDE_CODE: {
        f"{key}={ttl}": f'Set "{key}": "{ttl}" {_SETTINGS}.'
        for key in ("promptCacheTtl", "subagentPromptCacheTtl")
        for ttl in ("1h", "5m")
    }
    | {
        "tier": "Switch fast mode off with /fast.",
        "thinking": f'Lower /effort, or "effortLevel" {_SETTINGS}; answers may suffer.',
        "unused_tools": f"List those that you never need in permissions.deny, {_SETTINGS}.",
        "opening": "Cut 1,000 of them from CLAUDE.md, skills or MCP servers (see /context).",
    },
    CODEX: {
        "tier": "Remove service_tier from ~/.codex/config.toml.",
        "thinking": "Lower model_reasoning_effort in ~/.codex/config.toml; answers may suffer.",
        "opening": "Cut 1,000 of them from AGENTS.md, skills or mcp_servers.",
    },
}


def savings(
    recording: Recording, tally: Tally, split: Split, before: Sent | None, thought: int
) -> dict[str, int]:
    """What one request adds to the sums that `advise` reads. A setting's saving can be negative.

    `thought` is the thinking of the replies before this one, in tokens.
    """
    reply, usage = recording.reply, recording.reply.usage
    price = tally.price(reply, usage)
    # Thinking is paid for as output and, where it stays in the history, as input from then on.
    new = reply.thinking * (price.output + price.uncached(usage))
    found = {"thinking": nano(new + min(thought, usage.cached) * price.cache_read)}
    if usage.tier in ("fast", "priority"):
        standard = tally.price(reply, replace(usage, tier=""))
        found["setting:tier"] = nano(price.of(usage) - standard.of(usage))
    if recording.origin.agent == CLAUDE_CODE and caching.is_claude(reply.model) and reply.at:
        pause, cached = reply.at - before.at if before else _HOUR, usage.cached
        if is_long := usage.cache_write_1h > 0:
            cached = cached if pause <= _FIVE_MINUTES else 0
        elif split.miss and split.miss.cause == "pause" and pause <= _HOUR:
            cached += split.miss.tokens
            found["avoidable_pauses"] = nano(split.miss.cost)
        other = resized(usage, usage.input, cached)
        other = replace(other, cache_write_1h=0 if is_long else other.cache_write)
        key = "subagentPromptCacheTtl" if recording.origin.is_sub_agent else "promptCacheTtl"
        name = f"setting:{key}={'5m' if is_long else '1h'}"
        found[name] = nano(price.of(usage) - price.of(other))
    return found


def advise(tally: Tally) -> list[dict[str, Any]]:
    found, agents = list[Advice](), books.grouped(tally.rows, "agent")
    for agent, totals in agents.items():
        examples = [miss for (whose, _), miss in tally.misses.items() if whose == agent]
        remedies = _ANY_AGENT | _BY_AGENT.get(agent, {})
        whose = f"{agent}: " if len(agents) > 1 else ""
        if not agent:  # a log, whose owner has written the agent
            found += advice.on(bill.shown(totals, examples))
            continue
        for each in _findings(totals, examples):
            if remedy := remedies.get(each.kind):
                found.append(each._replace(finding=whose + each.finding, remedy=remedy))
    return advice.ranked(found, tally.totals["cost"] / NANO)


def _findings(totals: Totals, examples: list[Miss]) -> Iterator[Advice]:
    # One value for each setting, since older sessions may call for another than newer ones.
    ranked = sorted(totals.family("setting").items(), key=lambda each: each[1])
    best = {name.partition("=")[0]: (name, saved) for name, saved in ranked if saved > 0}
    for name, saved in best.values():
        yield Advice(name, saved / NANO, _FINDINGS[name.rpartition("=")[2]], is_net=True)
    if any(name.endswith("=1h") for name, _ in best.values()):  # no dollar is promised twice
        totals += {"miss_cost:pause": -totals["avoidable_pauses"]}
    yield Advice("thinking", totals["thinking"] / NANO, _FINDINGS["thinking"])
    for each in advice.on(bill.shown(totals, examples)):
        if each.kind != "opening":
            yield each
        elif (size := totals["opening_tokens"] / totals["calls"]) > 1_000:
            about = f"about {round(size, -2):,.0f} tokens"
            finding = f"Every request pays for an opening prompt of {about}."
            cost = totals["part:opening"] / NANO * 1_000 / size
            yield Advice("opening", cost, finding, is_net=True)
