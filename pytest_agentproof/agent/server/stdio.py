"""The MCP server. It uses the official SDK's low-level server, because invalid requests too must reach the log."""

import base64
import inspect
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from pytest_agentproof.agent.server.dispatcher import TOOLS, Dispatcher
from pytest_agentproof.agent.server.tool import Tool
from pytest_agentproof.agent.server.workspace import Workspace
from pytest_agentproof.installation import version

_INSTRUCTIONS = (
    "Call `prove` before you say that a change works: a patch that applied, or a build that passed, shows nothing. "
    "`guide` explains how to write a contract. Only a person can approve a change to what is expected. "
    "If you work in a git worktree, pass its path to every tool as `worktree`."
)


def serve(workspace: Workspace) -> None:
    server = server_for(Dispatcher(workspace))

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def server_for(dispatcher: Dispatcher) -> Server[Any]:
    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in TOOLS.values()])

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        reply = await anyio.to_thread.run_sync(dispatcher.handle, params.name, params.arguments or {})
        content: list[types.ContentBlock] = [types.TextContent(text=reply.text)]
        if reply.image:
            content.append(types.ImageContent(data=base64.b64encode(reply.image).decode(), mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=reply.failed)

    return Server(
        "agentproof", version=version(), instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def _described(tool: type[Tool]) -> types.Tool:
    schema = tool.model_json_schema()
    del schema["description"], schema["title"]
    return types.Tool(
        name=tool.name,
        description=inspect.getdoc(tool),
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
    )
