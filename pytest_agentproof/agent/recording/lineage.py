"""Which model call each one continues, and so whose actions a change to the files was."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.wire.bodies import string
from pytest_agentproof.agent.recording.wire.dialect import Turn


def parents(calls: Sequence[Exchange]) -> dict[int, Exchange]:
    """Map each call's number to the call whose reply it continues. A conversation's first call has no entry."""
    replies: dict[Hashable, list[Exchange]] = defaultdict(list)
    found = {}
    for call in calls:
        said = latest(call)[0]
        anchor = said.anchor if said else string(call.request.body, "previous_response_id")
        if anchor and (candidates := replies[anchor]):
            # Two subagents can be given the same words.
            opening = _opening(call)
            found[call.number] = next((c for c in reversed(candidates) if _opening(c) == opening), candidates[-1])
        if call.succeeded:
            replies[call.said.anchor].append(call)
            replies[string(call.document, "id")].append(call)
    return found


def threads(calls: Sequence[Exchange]) -> dict[int, str]:
    """Map each call's number to its conversation: empty for the main agent, else the name of its first call."""
    parent_of = parents(calls)
    root_of: dict[int, Exchange] = {}
    for call in calls:
        root_of[call.number] = root_of[parent_of[call.number].number] if call.number in parent_of else call
    ends = {root: number for number, root in root_of.items()}
    working = [root for root, end in ends.items() if root.said.calls or end > root.number] or list(ends)[-1:]
    main = working[:1]
    for root in ends:
        # After a compaction, the same agent goes on in a new conversation.
        same_agent = root.request.body.get("tools") == main[0].request.body.get("tools")
        if same_agent and root.number > ends[main[-1]] and _system(root) == _system(main[0]):
            main.append(root)
    return {number: "" if root in main else str(root) for number, root in root_of.items()}


def _system(call: Exchange) -> list[str]:
    """The end of the system prompt, whose start can differ in every request."""
    turns = call.request.dialect.turns(call.request.body) if call.request.dialect else []
    return [turn.text[-200:] for turn in turns if turn.role == "system"]


def latest(call: Exchange) -> tuple[Turn | None, list[Turn]]:
    return call.request.dialect.latest(call.request.body) if call.request.dialect else (None, [])


def _opening(call: Exchange) -> str:
    dialect = call.request.dialect
    turns = (turn for item in dialect.history(call.request.body) for turn in dialect.turns_of(item)) if dialect else ()
    return next((turn.text for turn in turns if turn.role == "user"), "")


def actors(calls: Sequence[Exchange], since: int, until: int) -> list[Exchange]:
    """The calls whose actions can have run between the requests numbered `since` and `until`.

    A reply's actions run until the call that continues it. A side request, such as for a title, has none.
    """
    continued: dict[int, int] = {}
    for child, parent in parents(calls).items():
        continued.setdefault(parent.number, child)
    deadline = calls[until - 1].time if until <= len(calls) else float("inf")
    answered = [call for call in calls[: until - 1] if call.succeeded and (call.first_byte or 0) <= deadline]
    running = [call for call in answered if continued.get(call.number, 0) > since]
    last = [call for call in answered if call.number not in continued and call.number >= since]
    with_tools = [call for call in (*running, *last) if call.said.calls]
    return sorted(with_tools or running or last or answered[-1:], key=lambda call: call.number)
