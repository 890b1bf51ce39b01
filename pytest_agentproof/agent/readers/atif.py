"""Harbor's Agent Trajectory Interchange Format. It has no error flag, so statuses come from its producers' habits."""

from collections.abc import Iterator
from functools import partial

from pytest_agentproof.agent.events import Call, Event, Message, Result, RunInfo, moment
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader
from pytest_agentproof.agent.results import result_of, status_of, text_of


def _recognises(entry: Entry) -> bool:
    return str(entry.get("schema_version")).startswith("ATIF-")


def _read(log: LogFile) -> Iterator[Event]:
    session = text_of(next(log.entries()).get("session_id"))
    agent = next(log.items("agent"), None)
    if isinstance(agent, dict):
        yield RunInfo(session, text_of(agent.get("name")), text_of(agent.get("model_name")))
    yield from tolerantly(_step, log.items("steps.item"))
    # Only embedded subagents are read: a `trajectory_path` could name any file or address.
    if log.mentions("subagent_trajectories"):
        yield from tolerantly(_subagent, log.items("subagent_trajectories.item"))


def _subagent(trajectory: Entry) -> Iterator[Event]:
    thread = text_of(trajectory.get("trajectory_id")) or "subagent"
    yield from tolerantly(partial(_step, thread=thread), trajectory["steps"])
    yield from tolerantly(_subagent, trajectory.get("subagent_trajectories") or ())


def _step(step: Entry, thread: str = "") -> Iterator[Event]:
    if step.get("is_copied_context") or step["source"] == "system":
        return
    extra, time, calls = step.get("extra") or {}, moment(step.get("timestamp")), step.get("tool_calls") or []
    thread = thread or ("sidechain" if extra.get("is_sidechain") else "")
    yield Message("user" if step["source"] == "user" else "agent", text_of(step.get("message")), time, thread)
    for call in calls:
        yield Call(str(call["tool_call_id"]), str(call["function_name"]), call.get("arguments"), time, thread)
    for call in calls:
        if call["function_name"] == "finish":  # OpenHands gives its final answer as a call
            yield Message("agent", text_of(call["arguments"].get("message")), time, thread)
    for result in (step.get("observation") or {}).get("results") or ():
        if name := result.get("source_call_id") or (len(calls) == 1 and calls[0]["tool_call_id"]):
            yield _result(str(name), result, extra, only=len(calls) == 1)


def _result(call: str, result: Entry, extra: Entry, *, only: bool) -> Result:
    """Read a call's result. Keys of the step's `extra` that name no call count only if it has one call."""
    output, unnamed = text_of(result.get("content")), extra if only else {}
    failed = (result.get("extra") or {}).get("tool_result_is_error", unnamed.get("tool_result_is_error"))
    found = result_of(call, output, failed=True if "[error] tool reported failure" in output else failed)
    details = (extra.get("tool_call_details") or {}).get(call) or {}
    code = (details.get("metadata") or unnamed.get("tool_metadata") or {}).get("exit_code")
    return found._replace(status=status_of(code), exit_code=code) if isinstance(code, int) else found


READER = Reader("atif", "ATIF trajectory", _recognises, _read)
