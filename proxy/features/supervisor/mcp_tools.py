"""The tools of the MCP servers that the operator has listed."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from leadrope.policies.history.messages import Call, Tool

from ...settings import McpServer, SettingsError
from ...support.errors import Explained
from ...support.metrics import Metrics

if TYPE_CHECKING:
    from mcp import Client


class McpTools:
    """Servers start at the first verification, and again at the next one if they have died."""

    def __init__(self, servers: Mapping[str, McpServer], metrics: Metrics) -> None:
        if servers and not find_spec("mcp"):
            raise SettingsError("mcp_servers needs the mcp extra: pip install '.[mcp]'")
        self._servers = servers
        self._metrics = metrics
        # Under `wrap`, the process has the session's folder and PATH only while features start.
        self._folder, self._env = Path.cwd(), {"PATH": os.environ.get("PATH", os.defpath)}
        self._running: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._tools: dict[str, tuple[Tool, str, Client, str]] = {}

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool, *_ in self._tools.values()]

    async def start(self) -> None:
        for name in self._servers:
            if name not in self._running or self._running[name][0].done():
                ready = asyncio.Event()
                self._running[name] = asyncio.create_task(self._hold(name, ready)), ready
        for _, ready in list(self._running.values()):
            await ready.wait()

    async def call(self, call: Call) -> str:
        if call.name not in self._tools:
            return f"There is no tool named {call.name}."
        _, server, client, name = self._tools[call.name]
        try:
            result = await client.call_tool(name, call.values)
        except Exception as error:
            self._running[server][0].cancel()
            raise Explained(f"the MCP server {server} failed: {type(error).__name__}") from error
        return "\n".join(part.text for part in result.content if part.type == "text")

    async def aclose(self) -> None:
        tasks = [task for task, _ in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _hold(self, name: str, ready: asyncio.Event) -> None:
        """The SDK's connection must be opened and closed by one task."""
        from mcp import Client, StdioServerParameters

        server = self._servers[name]
        target = server.url or StdioServerParameters(
            command=server.command or "",
            args=list(server.args),
            env=self._env | server.env,
            cwd=self._folder,
        )
        try:
            async with Client(target) as client:
                for tool in (await client.list_tools()).tools:
                    spec = Tool(f"{name}_{tool.name}", tool.description or "", tool.input_schema)
                    self._tools[spec.name] = spec, name, client, tool.name
                ready.set()
                await asyncio.Future()
        except Exception as error:
            cause = Explained(f"the MCP server {name} did not run: {type(error).__name__}")
            self._metrics.failed("supervisor", cause)
        finally:
            self._tools = {key: entry for key, entry in self._tools.items() if entry[1] != name}
            ready.set()
