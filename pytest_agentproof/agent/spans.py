"""A run as OpenTelemetry GenAI spans, in OTLP's JSON form: one trace for each run, one span for each call."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.readers.otlp import STATUS_ATTRIBUTE
from pytest_agentproof.agent.rules import RULES
from pytest_agentproof.agent.timeline import Step, Timeline, well_formed
from pytest_agentproof.grouping import grouped
from pytest_agentproof.installation import DISTRIBUTION, version

Span: TypeAlias = dict[str, Any]

_INTERNAL = 1
_OK, _ERROR = 1, 2
_TICK = 1_000_000  # nanoseconds between events that have no time of their own
_CONTENT = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.input.messages", "gen_ai.output.messages")


def spans_of(timeline: Timeline, *, content: bool) -> Iterator[Span]:
    """Yield a log's spans. Without `content` they hold no messages, arguments, output or findings' text."""
    for steps in timeline.runs():
        yield from _Trace(timeline, steps, _starts(steps, timeline.path.stat().st_mtime), content).spans()


def request_of(spans: list[Span], timeline: Timeline) -> dict[str, Any]:
    resource = {"attributes": _attributes({"service.name": timeline.session.agent or "agent"})}
    scope = {"name": DISTRIBUTION, "version": version()}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}]}


def _starts(steps: list[Step], fallback: float) -> dict[Step, int]:
    """Give each step a strictly later start, since a trace has no other order. `fallback` dates a log with no times."""
    starts, clock = {}, _nanoseconds(next((step.time for step in steps if step.time), fallback)) - _TICK
    for step in steps:
        clock = starts[step] = max(clock + 1000, _nanoseconds(step.time)) if step.time else clock + _TICK
    return starts


def _nanoseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e6) * 1000)


@dataclass(frozen=True)
class _Trace:
    timeline: Timeline
    steps: list[Step]
    starts: dict[Step, int]
    content: bool

    def spans(self) -> Iterator[Span]:
        yield from (self._call(step) if step.kind == "call" else self._message(step) for step in self.steps)
        # The main agent's span covers its subagents' steps too.
        threads = {"": self.steps} | grouped((step for step in self.steps if step.thread), lambda step: step.thread)
        yield from (self._agent(thread, steps) for thread, steps in threads.items())

    def _id(self, name: object, size: int = 8) -> str:
        """An id that is the same in every export of a log, so that a receiver can replace the earlier export."""
        first = self.steps[0]
        run = (self.timeline.session.id or self.timeline.path.name, first.run, self.starts[first])
        return hashlib.blake2b(ascii((run, name)).encode(), digest_size=size).hexdigest()

    def _end(self, step: Step) -> int:
        return max(self.starts[step], _nanoseconds(step.ended or 0))

    def _span(self, name: str, identity: object, parent: str | None, steps: list[Step], values: dict[str, Any]) -> Span:
        values["gen_ai.conversation.id"] = steps[0].run or self.timeline.session.id
        return {
            "traceId": self._id("trace", 16),
            "spanId": self._id(identity),
            "parentSpanId": "" if parent is None else self._id(parent),
            "name": well_formed(name.strip()),
            "kind": _INTERNAL,
            "startTimeUnixNano": str(self.starts[steps[0]]),
            "endTimeUnixNano": str(max(map(self._end, steps))),
            "attributes": _attributes({key: values[key] for key in values if self.content or key not in _CONTENT}),
        }

    def _agent(self, thread: str, steps: list[Step]) -> Span:
        session = self.timeline.session
        values = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": thread or session.agent,
            "gen_ai.request.model": "" if thread else session.model,
            "process.working_directory": session.cwd if self.content else "",
        }
        span = self._span(f"invoke_agent {thread or session.agent}", thread, "" if thread else None, steps, values)
        return span if thread else span | {"events": list(self._findings())}

    def _findings(self) -> Iterator[dict[str, Any]]:
        for name, rule in RULES.items():
            for finding in rule(self.steps):
                values = {"agentproof.rule": name, "agentproof.fact": finding.fact if self.content else ""}
                time = self.starts[(*finding.calls, *finding.context)[0]]
                yield {"name": "agentproof.finding", "timeUnixNano": str(time), "attributes": _attributes(values)}

    def _message(self, step: Step) -> Span:
        role, key = ("user", "input") if step.kind == "user" else ("assistant", "output")
        ending = {"finish_reason": "stop"} if step.kind == "agent" else {}
        messages = [{"role": role, "parts": [{"type": "text", "content": step.text}], **ending}]
        values = {"gen_ai.operation.name": "chat", f"gen_ai.{key}.messages": json.dumps(messages, ensure_ascii=False)}
        return self._span(f"{role} message", step.number, step.thread, [step], values)

    def _call(self, step: Step) -> Span:
        failed = step.status in (CallStatus.ERROR, CallStatus.REFUSED)
        values = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": step.tool,
            "gen_ai.tool.call.id": step.id,
            "gen_ai.tool.call.arguments": step.arguments,
            "gen_ai.tool.call.result": step.output,
            "process.exit.code": step.exit_code,
            "error.type": f"tool_{step.status}" if failed else "",
            STATUS_ATTRIBUTE: step.status.value,
        }
        status = {"code": _ERROR} if failed else {"code": _OK} if step.status is CallStatus.OK else {}
        return self._span(f"execute_tool {step.tool}", step.number, step.thread, [step], values) | {"status": status}


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "key": key,
            "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": well_formed(value)},
        }
        for key, value in values.items()
        if value not in (None, "")
    ]
