"""The model APIs that a recording understands: one module for each, behind `Dialect`."""

from pytest_agentproof.agent.recording.wire.chat import ChatCompletions
from pytest_agentproof.agent.recording.wire.dialect import Dialect
from pytest_agentproof.agent.recording.wire.messages import Messages
from pytest_agentproof.agent.recording.wire.responses import Responses

MESSAGES, CHAT, RESPONSES = Messages(), ChatCompletions(), Responses()
DIALECTS = (MESSAGES, CHAT, RESPONSES)


def dialect_at(method: str, target: str) -> Dialect | None:
    """The API that a request belongs to, or None if it is no model call, as for a token count."""
    path = target.partition("?")[0].rstrip("/")
    # Threads of OpenAI's Assistants API have `messages` too.
    if method != "POST" or "/threads/" in path:
        return None
    return next((dialect for dialect in DIALECTS if path.endswith(dialect.path)), None)
