"""What a coding agent's own settings would have saved on the requests that it recorded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..dialects import caching
from ..ledger import advice, bill, books
from ..ledger.advice import Advice
from ..ledger.totals import NANO, Totals, nano
from ..store.bills import Sent, Split
from ..support.prices import Price
from .counterfactual import resized
from .recording import CLAUDE_CODE, CODEX, Recording, Reply
from .tally import Tally

_FIVE_MINUTES, _HOUR = 300, 3_600  # seconds for which Claude's cache can last
_SETTINGS = "in ~/.claude/settings.json"
_LIFETIMES = {
    "1h": "Pauses outlast the five-minute cache, and cost more than the dearer writes would.",
    "5m": "Writes to the one-hour cache cost 60% more, and too few pauses need it.",
}
_CHANGES = {
    (CLAUDE_CODE, f"{key}={ttl}"): f'Set "{key}": "{ttl}" {_SETTINGS}. {why}'
    for key in ("promptCacheTtl", "subagentPromptCacheTtl")
    for ttl, why in _LIFETIMES.items()
} | {
    (CLAUDE_CODE, "tier"): "Switch fast mode off with /fast. The same model answers more slowly.",
    (CODEX, "tier"): "Remove service_tier from ~/.codex/config.toml. Answers come more slowly.",
}
# In the place of the ledger's remedies, which are for those who write their own agent.
_ANY_AGENT = {
    "pause": "After a long break, start a new session if the task allows.",
    "model": "Use /model between tasks, and not within one.",
    "tools": "Connect MCP servers before a session, and not during one.",
}
_UNUSED_TOOLS = {CLAUDE_CODE: f"List those that you never need in permissions.deny, {_SETTINGS}."}
_EFFORT = {
    CLAUDE_CODE: f'with /effort, or "effortLevel" {_SETTINGS}',
    CODEX: "with model_reasoning_effort in ~/.codex/config.toml",
}
_OWN_PROMPT = {
    CLAUDE_CODE: "CLAUDE.md, skills or MCP servers (/context shows their sizes)",
    CODEX: "AGENTS.md, skills or mcp_servers",
}


def savings(
    recording: Recording, price: Price, tally: Tally, split: Split, before: Sent | None
) -> dict[str, int]:
    """What one request adds to the sums that `advise` reads. A setting's saving can be negative."""
    reply, usage, found = recording.reply, recording.reply.usage, {}
    if usage.tier in ("fast", "priority"):
        standard = tally.price(reply.model, replace(usage, tier=""), reply.at)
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


def thinking_cost(reply: Reply, price: Price, earlier: int) -> int:
    """Thinking is paid for as output and, where it stays in the history, as input from then on.

    `earlier` is the thinking of the replies before this one, in tokens.
    """
    new = reply.thinking * (price.output + price.uncached(reply.usage))
    return nano(new + min(earlier, reply.usage.cached) * price.cache_read)


def advise(tally: Tally) -> list[dict[str, Any]]:
    found, agents = list[Advice](), books.grouped(tally.rows, "agent")
    for agent, totals in agents.items():
        own = _best_settings(agent, totals)
        if any(each.kind.endswith("=1h") for each in own):  # no dollar is promised twice
            totals["miss_cost:pause"] -= totals["avoidable_pauses"]
        examples = [miss for (whose, _), miss in tally.misses.items() if whose == agent]
        general = [Advice(**each) for each in bill.shown(totals, examples)["advice"]]
        own += _for_its_user(agent, totals, general) if agent else general
        whose = f"{agent}: " if agent and len(agents) > 1 else ""
        found += [each._replace(text=whose + each.text) for each in own]
    total = sum(each["cost"] for each in agents.values()) / NANO
    # The advice on an opening is a rate, and so stands whenever the opening itself is large.
    large = advice.worthwhile(found, total)
    kept = (each for each in found if each in large or each.kind == "opening")
    return [each._asdict() for each in sorted(kept, key=lambda each: -each.cost)]


def _best_settings(agent: str, totals: Totals) -> list[Advice]:
    """One value for each setting, since older sessions may call for another than newer ones."""
    best = {
        name.partition("=")[0]: Advice(name, saved / NANO, _CHANGES[agent, name], is_net=True)
        for name, saved in sorted(totals.family("setting").items(), key=lambda each: each[1])
        if (agent, name) in _CHANGES and saved > 0
    }
    return list(best.values())


def _for_its_user(agent: str, totals: Totals, general: list[Advice]) -> Iterator[Advice]:
    """Most of a coding agent's prompt, and how it keeps its history, is beyond its user's reach."""
    remedies = _ANY_AGENT | {"unused_tools": _UNUSED_TOOLS.get(agent, "")}
    for each in general:
        if remedy := remedies.get(each.kind):
            yield each._replace(text=f"{each.finding} {remedy}")
    if agent in _EFFORT:
        finding = "Thinking is billed as output, and again as input."
        text = (
            f"{finding} For routine tasks, lower the effort {_EFFORT[agent]}; answers may suffer."
        )
        yield Advice("thinking", totals["thinking"] / NANO, text, finding)
    size = totals["opening_tokens"] / totals["calls"]
    if agent in _OWN_PROMPT and size > 1_000 and any(each.kind == "opening" for each in general):
        finding = (
            f"Every request pays for an opening prompt of about {round(size, -2):,.0f} tokens."
        )
        text = f"{finding} Cut 1,000 of them from {_OWN_PROMPT[agent]}."
        yield Advice("opening", totals["part:opening"] / NANO * 1_000 / size, text, finding, True)
