"""LangChain's tool-calling agent, on one task."""

import time
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from openai import BadRequestError

from .endpoint import Endpoint
from .logbook import Row
from .task import Task

_INSTRUCTIONS = "Use the tools to find the answer. Then reply with only the value asked for."


@dataclass(frozen=True)
class Limits:
    steps: int  # model calls
    max_tokens: int | None = None  # of each reply; some reasoning models refuse the field


def solve(task: Task, endpoint: Endpoint, limits: Limits) -> Row:
    agent = create_agent(
        endpoint.chat(max_tokens=limits.max_tokens) if limits.max_tokens else endpoint.chat(),
        task.tools,
        system_prompt=_INSTRUCTIONS,
        middleware=[ModelCallLimitMiddleware(run_limit=limits.steps)],
    )
    messages: list[BaseMessage] = []
    refusal, started = "", time.monotonic()
    try:
        for state in agent.stream(
            {"messages": [HumanMessage(task.question)]}, stream_mode="values"
        ):
            messages = state["messages"]
    except BadRequestError as error:
        # A full context window loses the task. Any other error stops the benchmark, to be resumed.
        if len(messages) < 2:
            raise
        refusal = error.message
    seconds = time.monotonic() - started

    # The middleware's own closing message has no usage.
    replies = [m for m in messages if isinstance(m, AIMessage) and m.usage_metadata]
    if not replies:
        raise RuntimeError("the endpoint reported no token usage")
    answer = "" if replies[-1].tool_calls else str(replies[-1].text)
    return {
        "success": task.accepts(answer),
        "answer": answer,
        "refusal": refusal,
        "calls": [call["name"] for reply in replies for call in reply.tool_calls],
        "steps": len(replies),
        "tokens": sum(m.usage_metadata["total_tokens"] for m in replies if m.usage_metadata),
        "seconds": round(seconds, 1),
    }
