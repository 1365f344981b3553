"""The tool with which the model reads back what was cut."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from leadrope.policies import recall
from leadrope.policies.history.messages import Call

from ..seam import Factory, Feature, Services
from ..settings import Settings
from ..values import Plan


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    feature = Recall()
    yield lambda _: feature


class Recall(Feature):
    tools = (recall.TOOL,)

    def offers_tools(self, settings: Settings) -> bool:
        return settings.is_on("recall")

    async def answer(self, plan: Plan, call: Call) -> str:
        request, window = plan.request, plan.request.window
        room = window - request.prompt.tokens + plan.saved if window else recall.PAGE
        return await asyncio.to_thread(recall.answer, request.trace, call.values, room)
