"""A scripted agent works through `agentproof mcp`, with the SDK's own client. No model is called."""

import json
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from example_app.demo import narration
from example_app.demo.stage import Stage, Surprise, differences
from example_app.demo.story import Expected
from pytest_agentproof.installation import install_command


def through_mcp(stage: Stage, work: Callable[[Stage, "Tools"], None]) -> None:
    if not find_spec("mcp"):
        raise Surprise(f"this story needs the 'mcp' extra: {install_command('mcp')}")
    import anyio.from_thread
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(
        command=sys.executable, args=["-m", "pytest_agentproof", "mcp"], cwd=stage.root, env=stage.env
    )
    with (
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        tools = Tools(lambda name, arguments: portal.call(client.call_tool, name, arguments))
        try:
            work(stage, tools)
        except Surprise as error:  # raised inside the client's task group, it would come out wrapped
            surprise = error
        else:
            return
    raise surprise


class Tools:
    def __init__(self, call: Callable[[str, dict[str, Any]], Any]) -> None:
        self._call = call
        self.called: list[str] = []

    def use(self, name: str, *, shows: str, **arguments: Any) -> str:
        narration.command(f"{name} {json.dumps(arguments)}".removesuffix(" {}"))
        result = self._call(name, arguments)
        text = str(result.content[0].text)
        narration.output("\n".join(line for line in text.split("\n") if line and not line.startswith("{")))
        self.called.append(name)
        if result.is_error or shows not in text:
            raise Surprise(f"{name} did not answer with {shows!r}")
        return text


def prove(stage: Stage, tools: Tools, expected: Expected) -> None:
    shown = tools.use("prove", shows="agentproof: ")
    report = stage.keep_evidence()
    surprises = differences(expected, report, shown)
    if [call["tool"] for call in (report.agent or {}).get("calls", ())] != tools.called:
        surprises.append("the report does not hold the agent's calls")
    if surprises:
        raise Surprise("; ".join(surprises))
