"""The events that the hook answers, and how often it may say no. `install` needs these without the proof's imports."""

from typing import NamedTuple

IDENTICAL_BLOCKS = 3
MOST_BLOCKS = 7
"""The most blocks in one turn. At 8, Claude Code ends the turn itself, and nobody would be told why."""
TIME_LIMIT = 600.0
"""Seconds for ordinary tests. An agent waits 900 for a hook or a tool, and then goes on with no word of the proof."""


class HookNames(NamedTuple):
    start: str
    stop: str


EVENTS = {
    "claude-code": HookNames("UserPromptSubmit", "Stop"),
    "codex": HookNames("UserPromptSubmit", "Stop"),
    "cursor": HookNames("beforeSubmitPrompt", "stop"),
}
