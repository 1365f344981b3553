"""The frameworks' own agents. Each returns its answer and the history it kept."""

import agents
import langchain.agents
import openai
import pydantic_ai
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.frameworks.errand import TASK, TOOLS


def _client(url):
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)


async def langgraph(url, stream):
    model = ChatOpenAI(
        model="scripted", base_url=f"{url}/v1", api_key="unused", max_retries=0, streaming=stream
    )
    graph = langchain.agents.create_agent(model, list(TOOLS.values()))
    history = (await graph.ainvoke({"messages": [("user", TASK)]}))["messages"]
    return history[-1].text, history


async def agents_sdk(url, stream, responses=True):
    tools = [agents.function_tool(tool) for tool in TOOLS.values()]
    agent = agents.Agent(name="analyst", model="scripted", tools=tools)
    async with _client(url) as client:
        provider = agents.OpenAIProvider(openai_client=client, use_responses=responses)
        config = agents.RunConfig(model_provider=provider, tracing_disabled=True)
        if stream:
            result = agents.Runner.run_streamed(agent, TASK, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, TASK, run_config=config)
    return result.final_output, result.to_input_list()


async def agents_sdk_chat(url, stream):
    return await agents_sdk(url, stream, responses=False)


async def pydantic_responses(url, stream, kind=OpenAIResponsesModel):
    async def drain(_, events):
        async for _ in events:
            pass

    async with _client(url) as client:
        model = kind("scripted", provider=OpenAIProvider(openai_client=client))
        agent = pydantic_ai.Agent(model, tools=list(TOOLS.values()))
        result = await agent.run(TASK, event_stream_handler=drain if stream else None)
    return result.output, result.all_messages()


async def pydantic_chat(url, stream):
    return await pydantic_responses(url, stream, OpenAIChatModel)


LIBRARIES = [langgraph, agents_sdk, agents_sdk_chat, pydantic_responses, pydantic_chat]
