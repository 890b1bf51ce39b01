"""Each agent's hook protocol: the event that it sends, and the answer that it takes."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from pytest_agentproof.agent.finder import top_of
from pytest_agentproof.agent.hooks.events import EVENTS
from pytest_agentproof.agent.hooks.gate import Decision, start_turn, try_to_stop
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.files import encoding_of
from pytest_agentproof.git.location import on_disk

_LONGEST = 9000  # Claude Code takes 10,000 characters


def _block(decision: Decision) -> dict[str, str]:
    if decision.send_back:
        return {"decision": "block", "reason": decision.send_back[:_LONGEST]}
    return {"systemMessage": decision.notice[:_LONGEST]} if decision.notice else {}


def _follow_up(decision: Decision) -> dict[str, str]:
    """Word a decision for Cursor. Its hooks cannot address the person, so the agent gets one more turn to tell them."""
    if decision.send_back:
        return {"followup_message": decision.send_back[:_LONGEST]}
    if decision.needs_a_person:
        return {
            "followup_message": f"Change nothing, run nothing, and tell the user this:\n\n{decision.notice[:_LONGEST]}"
        }
    return {}


def answer(name: str, given: bytes) -> dict[str, Any]:
    """Answer one of this client's own events.

    Other events get an empty answer, so the hook runs once even when Cursor also loads Claude Code's settings.
    """
    events, event = EVENTS[name], _event(name, given)
    worded = _follow_up if name == "cursor" else _block
    kind = event.get("hook_event_name", events.stop)
    session = f"{name} {event.get('session_id') or event.get('conversation_id')}"
    transcript = Path(path) if isinstance(path := event.get("transcript_path"), str) and path else None
    message = said if isinstance(said := event.get("last_assistant_message"), str) else ""
    if kind == events.start:
        for root in _roots(event):
            with contextlib.suppress(Refusal, OSError):  # never a reason to hold up the person's prompt
                start_turn(root, session)
    elif kind == events.stop and event.get("status", "completed") == "completed" and not _awaits_a_subagent(event):
        return worded(_joined({root: _decide(root, session, transcript, message) for root in _roots(event)}))
    return {"continue": True} if kind == "beforeSubmitPrompt" else {}


def _awaits_a_subagent(event: dict[str, Any]) -> bool:
    """Whether Claude Code only paused for a subagent. The files are then half-changed, and another stop follows."""
    tasks = event.get("background_tasks")
    listed = [task for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    return any((task.get("type"), task.get("status")) == ("subagent", "running") for task in listed)


def _decide(root: Path, session: str, transcript: Path | None, message: str) -> Decision:
    try:
        return try_to_stop(root, session, transcript, message)
    except (Refusal, OSError) as problem:  # not the agent's to fix
        return Decision(notice=f"agentproof could not run the proof. {problem}")


def _joined(decisions: dict[Path, Decision]) -> Decision:
    if len(decisions) == 1:
        return next(iter(decisions.values()))
    failures = [f"In {root}:\n{each.send_back}" for root, each in decisions.items() if each.send_back]
    notices = "\n\n".join(f"In {root}:\n{each.notice}" for root, each in decisions.items() if each.notice)
    needs_a_person = any(each.needs_a_person for each in decisions.values())
    if failures and needs_a_person:  # those roots' turns are over, so their notices would not come again
        failures.append(f"When you stop, also tell the user this:\n\n{notices}")
    return Decision("\n\n".join(failures), notices, needs_a_person)


def _event(name: str, given: bytes) -> dict[str, Any]:
    try:
        event = json.loads(given.decode(encoding_of(given), errors="replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        # Exit 4, because an agent takes exit 2 for a block, and would be held for ever.
        raise WrongUsage(
            "This command reads a hook's event, one JSON object, from standard input. "
            f"`agentproof init --agent {name}` has the agent call it."
        )
    return event


def _roots(event: dict[str, Any]) -> list[Path]:
    """Return the projects to prove: the agent's own, and each repository of a Cursor workspace.

    The event's `cwd` is not enough, since it follows the agent into a worktree but also out of the project.
    """
    workspaces = event.get("workspace_roots")
    listed = _projects(workspaces if isinstance(workspaces, list) else [])
    projects = [*_projects([event.get("cwd")]), *listed, *_projects([os.environ.get("CLAUDE_PROJECT_DIR")])]
    projects = projects or [on_disk(Path.cwd())]
    with_contracts = (root for root, contracts in projects if (root / contracts).is_dir())
    in_git = [root for root, _ in projects if (top_of(root) / ".git").exists()]
    # An agent that has gone into one package of its project still answers for all of it.
    around = [root for root in in_git if in_git[0].is_relative_to(root) and top_of(root) == top_of(in_git[0])]
    main = next(with_contracts, None) or min(around, key=lambda root: len(root.parts), default=projects[0][0])
    return list(dict.fromkeys([main, *(root for root, _ in listed if root in in_git)]))


def _projects(folders: list[object]) -> list[tuple[Path, str]]:
    return [on_disk(Path(name).resolve()) for name in folders if isinstance(name, str) and name and Path(name).is_dir()]
