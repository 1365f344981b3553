"""The LangGraph pipeline, with the bug under study: a state boundary that cuts the plan."""

import operator
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph

from benchmarks.tasks.endpoint import Endpoint

from .incidents import PLAN_LIMIT

_MAX_TOKENS = 64

_FORM = "Reply in JSON with root_cause, affected_component and fix, a few words each."
_KEYS = ["root_cause", "affected_component", "fix"]
_SCHEMA = {
    "type": "object",
    "properties": {key: {"type": "string"} for key in _KEYS},
    "required": _KEYS,
    "additionalProperties": False,
}
_ANALYSIS = {"type": "json_schema", "json_schema": {"name": "analysis", "schema": _SCHEMA}}
# The report comes first, so that a local server's prefix cache spares reading it at each stage.
_REPORT = "Incident report: {report}\n\n"
_PROMPTS = {
    "analyst": f"Analyse this incident. {_FORM}",
    "planner": "You are the planner. In under 30 words, note for the executor what caused this, "
    "which component it hit, and what fixed it.",
    "executor": f"Planner's notes: {{plan}}\n\nYou are the executor. Write the analysis. {_FORM}",
    "reviewer": "Executor's analysis:\n{draft}\n\n"
    f"You are the reviewer. Correct any mistake in the analysis. {_FORM}",
}


class Stage(TypedDict):
    agent: str
    text: str
    input_tokens: int
    output_tokens: int
    seconds: float


class State(TypedDict):
    report: str
    plan: str
    draft: str
    stages: Annotated[list[Stage], operator.add]


def analyse(
    report: str, agents: Sequence[str], endpoint_of: Callable[[str], Endpoint]
) -> list[Stage]:
    """Pass a report through these agents in order, and return what each one wrote."""
    graph = StateGraph(State)
    for agent in agents:
        graph.add_node(agent, _node(agent, endpoint_of(agent)))
    for source, target in pairwise([START, *agents, END]):
        graph.add_edge(source, target)
    start = State(report=report, plan="none", draft="", stages=[])
    return list(graph.compile().invoke(start)["stages"])


def _node(agent: str, endpoint: Endpoint) -> Any:
    plans = agent == "planner"
    model = endpoint.chat(
        max_tokens=_MAX_TOKENS, **({} if plans else {"response_format": _ANALYSIS})
    )

    def step(state: State) -> dict[str, object]:
        started = time.monotonic()
        reply = model.invoke((_REPORT + _PROMPTS[agent]).format_map(state))
        if not (usage := reply.usage_metadata):
            raise RuntimeError("the endpoint reported no token usage")
        text, seconds = str(reply.text), round(time.monotonic() - started, 2)
        stage = Stage(
            agent=agent,
            text=text,
            input_tokens=usage["input_tokens"],
            output_tokens=usage["output_tokens"],
            seconds=seconds,
        )
        handed_on = {"plan": text[:PLAN_LIMIT]} if plans else {"draft": text}
        return {"stages": [stage], **handed_on}

    return step
