"""OpenTelemetry GenAI spans in OTLP JSON, with the attribute names of OpenInference and Google's ADK too."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_agentproof.agent.events import Call, CallStatus, Event, Message, Result, RunInfo, moment
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader
from pytest_agentproof.agent.results import json_or_text, result_of, text_of

STATUS_ATTRIBUTE = "agentproof.call.status"
"""OpenTelemetry has no word for `refused` or `unknown`, so `agentproof export` adds this."""

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value")
_DEEPEST = 100


class _Link(NamedTuple):
    parent: str
    conversation: str
    is_agent: bool


def _recognises(entry: Entry) -> bool:
    return "resourceSpans" in entry or "batches" in entry


def _spans(log: LogFile) -> Iterator[Any]:
    first = next(filter(_recognises, log.sample()))
    top = "resourceSpans" if "resourceSpans" in first else "batches"
    for scopes in ("scopeSpans", "instrumentationLibrarySpans"):
        found = False
        for span in log.items(f"{top}.item.{scopes}.item.spans.item"):
            found = True
            yield span
        if found:
            return


def _read(log: LogFile) -> Iterator[Event]:
    """Read the spans twice: parents are written last, and only they tell which agent made a call."""
    trace = _Trace()
    yield from (event for event in tolerantly(trace.link, _spans(log)) if isinstance(event, RunInfo))
    yield from tolerantly(trace.events, _spans(log))


class _Trace:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def link(self, span: Entry) -> Iterator[RunInfo]:
        values = _attributes(span)
        is_agent = values.get("gen_ai.operation.name") == "invoke_agent"
        conversation = text_of(values.get("gen_ai.conversation.id"))
        self._links[span.get("spanId", "")] = _Link(text_of(span.get("parentSpanId")), conversation, is_agent)
        if is_agent or "gen_ai.request.model" in values:
            agent, model = values.get("gen_ai.agent.name"), values.get("gen_ai.request.model")
            yield RunInfo(
                conversation, text_of(agent), text_of(model), text_of(values.get("process.working_directory"))
            )

    def _owner(self, span: Entry) -> tuple[str, str]:
        """The thread and the run that a span belongs to. An agent that another agent invoked is a subagent."""
        agents, run, name = [], text_of(span.get("traceId")), span.get("spanId", "")
        for _ in range(_DEEPEST):
            if not (link := self._links.get(name)):
                break
            agents += [name] * link.is_agent
            run, name = link.conversation or run, link.parent or None
        return f"agent-{agents[0]}" if len(agents) > 1 else "", run

    def events(self, span: Entry) -> Iterator[Event]:
        values, (thread, run) = _attributes(span), self._owner(span)
        start, end = (moment(int(span.get(f"{edge}TimeUnixNano", 0)) / 1e9) or None for edge in ("start", "end"))
        if _is_tool(span, values):
            call = text_of(values.get("gen_ai.tool.call.id") or span["spanId"])
            tool = values.get("gen_ai.tool.name") or values.get("tool.name") or span["name"].rpartition(" ")[2]
            yield Call(call, str(tool), json_or_text(_first(values, _ARGUMENTS)), start, thread, run=run)
            yield _result(call, span, values, end)
            return
        # Each model call repeats the whole history. Only its last message is new.
        for message in (json_or_text(values.get("gen_ai.input.messages")) or [])[-1:]:
            if message["role"] == "user":
                yield Message("user", _words(message), start, thread, run)
        for message in json_or_text(values.get("gen_ai.output.messages")) or ():
            yield Message("agent", _words(message), end, thread, run)


def _is_tool(span: Entry, values: Entry) -> bool:
    operation = values.get("gen_ai.operation.name") or span.get("name", "").partition(" ")[0]
    return operation == "execute_tool" or values.get("openinference.span.kind") == "TOOL"


def _result(call: str, span: Entry, values: Entry, time: float | None) -> Result:
    status = span.get("status") or {}
    output = text_of(_first(values, _RESULT))
    if status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in values:
        causes = [_attributes(event).get("exception.message") for event in span.get("events") or ()]
        cause = next(filter(None, [output, status.get("message"), *causes, values.get("error.type")]), "")
        result = result_of(call, text_of(cause), failed=True, time=time)
    else:
        # A failure must set the status, so none means success, unless the output has an exit code.
        result = result_of(call, output, time=time)
        if result.status is CallStatus.UNKNOWN:
            result = result_of(call, output, failed=False, time=time)
    if "process.exit.code" in values:
        result = result._replace(exit_code=int(values["process.exit.code"]))
    return result._replace(status=CallStatus(values.get(STATUS_ATTRIBUTE, result.status)))


def _words(message: Entry) -> str:
    return "\n".join(text_of(part.get("content")) for part in message.get("parts", ()) if part["type"] == "text")


def _first(values: Entry, keys: tuple[str, ...]) -> Any:
    return next((values[key] for key in keys if key in values), None)


def _attributes(holder: Entry) -> Entry:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in holder.get("attributes") or ()}


def _value(value: Entry) -> Any:
    if "stringValue" in value:
        return value["stringValue"]
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _attributes({"attributes": value["kvlistValue"].get("values")})
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


READER = Reader("otlp", "OpenTelemetry GenAI spans (OTLP JSON)", _recognises, _read, ordered=False)
