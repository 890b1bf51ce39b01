"""Each rule is a function from one run's steps to findings. None uses a model or the network."""

from collections.abc import Callable, Iterator

from pytest_agentproof.agent.rules.calls import cycle, edit_after_last_check, masked_exit, repeated_call, tool_error
from pytest_agentproof.agent.rules.final_message import unsupported_claim
from pytest_agentproof.agent.rules.finding import Finding
from pytest_agentproof.agent.timeline import Step

RULES: dict[str, Callable[[list[Step]], Iterator[Finding]]] = {
    "unsupported-claim": unsupported_claim,
    "edit-after-last-check": edit_after_last_check,
    "masked-exit": masked_exit,
    "repeated-call": repeated_call,
    "cycle": cycle,
    "tool-error": tool_error,
}
"""The rules, most urgent first."""
