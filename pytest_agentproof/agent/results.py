"""How a call ended, from the text that the well-known agents hand back to their models."""

import json
import re
from typing import Any

from pytest_agentproof.agent.events import CallStatus, Result

_REFUSAL = re.compile(
    r"\s*(?:<tool_use_error>|Error: )?(?:"
    r"The user doesn't want to (?:proceed|take this action)|Sibling tool call errored|Cancelled: parallel|Blocked: "
    r"|\[Request interrupted by user|Permission (?:to use|for this (?:action|tool use)) [^\n]{0,400}denied"
    r"|Claude requested permissions? to|This command requires approval|PreToolUse:[^\n]{0,200}hook"
    r"|(?:exec command |patch )?rejected by user|patch rejected|aborted by user)"
)
_FAILURE = re.compile(
    r"failed in sandbox|execution error:|apply_patch verification failed|Script failed|<tool_use_error>"
)
_LEADING_CODE = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,9})\b|<returncode>(-?\d{1,9})</returncode>")
_HEADER_CODE = re.compile(r"^Process exited with code (-?\d{1,9})$", re.MULTILINE)
_TRAILING_CODE = re.compile(r"\[(?:Command finished|The command completed) with exit code (-?\d{1,9})\.?\]\s*$")
_UNFINISHED = re.compile(r"Command running in background with ID: |Script running with cell ID ")


def result_of(call: str, output: str, *, failed: bool | None = None, time: float | None = None) -> Result:
    """Read a call's result. `failed` is the format's error flag, if it has one. Prose alone decides nothing."""
    code, output = _exit_code(output) if failed is not False else (None, output)
    if failed is not False and not code and _REFUSAL.match(output):
        status = CallStatus.REFUSED
    elif failed or code or (failed is None and code is None and _FAILURE.match(output)):
        status = CallStatus.ERROR
    elif (failed is False or code == 0) and not _UNFINISHED.match(output):
        status = CallStatus.OK
    else:
        status = CallStatus.UNKNOWN
    return Result(call, status, output, code, time)


def status_of(exit_code: int | None) -> CallStatus:
    return CallStatus.UNKNOWN if exit_code is None else CallStatus.ERROR if exit_code else CallStatus.OK


def header_of(output: str) -> str:
    """What stands above Codex's `Output:` line. Below it, the command may have printed anything."""
    head, found, _ = output[:20_000].partition("\nOutput:")
    return head if found else ""


def _exit_code(output: str) -> tuple[int | None, str]:
    """The code that the agent's client wrote, and the output without the client's wrapping."""
    if output.startswith("{") and (unwrapped := _from_json(output)):
        return unwrapped
    header = header_of(output)
    if found := _LEADING_CODE.match(output) or _HEADER_CODE.search(header) or _TRAILING_CODE.search(output[-80:]):
        wrapped = "Wall time" in header
        return int(found[found.lastindex or 1]), output[len(header) + len("\nOutput:\n") :] if wrapped else output
    return None, output


def _from_json(output: str) -> tuple[int, str] | None:
    if '"exit_code"' not in output and '"returncode"' not in output:
        return None
    try:
        reply = json_or_text(output)
        code = (reply.get("metadata") or reply).get("exit_code", reply.get("returncode"))
    except AttributeError:  # it is no JSON object
        return None
    return (code, text_of(reply.get("output", output))) if isinstance(code, int) else None


def text_of(content: Any) -> str:
    """The text of content that is a string, a list of typed parts, or other JSON data."""
    if isinstance(content, str) or content is None:
        return content or ""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(text_of(part.get("text", f"[{part['type']}]")) for part in content)
    return json.dumps(content, ensure_ascii=False)


def json_or_text(written: Any) -> Any:
    """Parse JSON text. What is malformed stays text, since models do write such arguments."""
    try:
        return json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return written
