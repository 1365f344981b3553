"""Five phases, each of which ends only when the assembler has every member's approval."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from agents import (
    Agent,
    AgentsException,
    Model,
    RunConfig,
    Runner,
    Tool,
    TResponseInputItem,
    function_tool,
)

ASSEMBLER = "assembler"
NAMES = (ASSEMBLER, "north", "south", "west")
MOST_ROUNDS = 3  # of one phase
# What every member does, and what the assembler then puts to the vote.
PHASES = {
    "explore": ("Look through the files alone, and report what you saw.", "what is known so far"),
    "divide": ("Propose how to divide the question among the four.", "one part for each member"),
    "execute": ("Do your part, and report it with its evidence.", "each member's findings"),
    "review": ("Check your teammates' findings against the files.", "the corrected findings"),
    "assemble": ("Say what the final answer must hold.", "the final answer"),
}


class NoAgreement(Exception):
    pass


@dataclass(frozen=True)
class Vote:
    approve: bool
    reason: str


class Member:
    """One agent, with one conversation through all the phases."""

    def __init__(self, name: str, model: Model, tools: Sequence[Tool], briefing: str) -> None:
        self.name = name
        self._vote: Vote | None = None
        self._history: list[TResponseInputItem] = []

        @function_tool
        def vote(approve: bool, reason: str) -> str:
            """Approve the assembler's proposal or object to it. Use only when asked to vote."""
            self._vote = Vote(approve, reason)
            return "Counted."

        self._agent = Agent(
            name,
            instructions=f"You are {name}. Your team is {', '.join(NAMES)}. {briefing}",
            model=model,
            tools=[*tools, vote],
            tool_use_behavior={"stop_at_tool_names": ["vote"]},
        )

    async def ask(self, message: str) -> str:
        asked: list[TResponseInputItem] = [*self._history, {"role": "user", "content": message}]
        try:
            result = await Runner.run(
                self._agent, asked, run_config=RunConfig(tracing_disabled=True)
            )
        except AgentsException as error:  # it ran out of turns, or called a tool that it lacks
            return f"(no answer: {error})"
        self._history = result.to_input_list()
        return str(result.final_output)

    async def vote(self, phase: str, proposal: str) -> Vote:
        self._vote = None
        await self.ask(f"Vote on ending phase {phase} with this. Call vote.\n{proposal}")
        return self._vote or Vote(False, "did not vote")  # silence is not approval


async def solve(
    question: str, members: Sequence[Member], open_radio: Callable[[], Awaitable[None]]
) -> str:
    """The answer that all have approved. `members` starts with the assembler."""
    agreed = f"The question: {question}"
    for phase in PHASES:
        proposal = await _agree(phase, agreed, members)
        agreed = f"Agreed in phase {phase}: {proposal}"
        if phase == "explore":  # so that nobody's first look is led by another's
            await open_radio()
    return proposal


async def _agree(phase: str, news: str, members: Sequence[Member]) -> str:
    work, result = PHASES[phase]
    for _ in range(MOST_ROUNDS):
        reports = await asyncio.gather(*(m.ask(f"Phase {phase}. {work}\n{news}") for m in members))
        heard = "\n".join(f"{m.name}: {text}" for m, text in zip(members, reports, strict=True))
        proposal = await members[0].ask(f"Write down {result}, from these reports.\n{heard}")
        votes = await asyncio.gather(*(member.vote(phase, proposal) for member in members))
        cast = zip(members, votes, strict=True)
        objections = "; ".join(f"{m.name}: {vote.reason}" for m, vote in cast if not vote.approve)
        if not objections:
            return proposal
        news = f"The proposal was not approved. {objections}"
    raise NoAgreement(f"no agreement in phase {phase} ({objections})")
