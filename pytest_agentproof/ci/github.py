"""Approvals on a GitHub pull request.

Fetching needs the token and knows nothing of the patch; deciding needs the edits and no token. So a process can
fetch and end before any code of the patch runs, and hand on what it found in `AGENTPROOF_APPROVALS`.
"""

from collections.abc import Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pydantic import ValidationError

from pytest_agentproof.ci.approval_comments import read_message
from pytest_agentproof.ci.event import Payload
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.record.base import Note, Record

if TYPE_CHECKING:
    from pytest_agentproof.ci.github_api import Api, Message

FETCHED = "AGENTPROOF_APPROVALS"
TOKENS = ("AGENTPROOF_GITHUB_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")

# Anybody may comment on a public pull request. These keep the answer within one environment variable, on Windows too.
_MAX_PEOPLE = 30
_MAX_CHARACTERS = 30_000
_MAX_NOTES = 10
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Mention(Record):
    """A digest that somebody named in a comment or a review."""

    digest: str
    login: str
    flaw: str = ""
    """Why the message is no approval, whoever wrote it."""
    bot: bool = False
    may_write: bool = False


class Conversation(Record):
    author: str = ""
    quotes: tuple[Mention, ...] = ()
    problem: str = ""
    """Why the pull request's messages could not be read."""

    def as_variable(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


@dataclass(frozen=True)
class Approvals:
    granted: dict[str, str] = field(default_factory=dict)
    """Who approved each digest."""
    notes: tuple[Note, ...] = ()


def on_pull_request(environ: Mapping[str, str]) -> bool:
    return environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request")


def take_token(environ: MutableMapping[str, str]) -> str | None:
    """Remove every token from the environment, so that no child inherits it, and return the one to use."""
    tokens = [environ.pop(name, "").strip() for name in TOKENS]
    return next(filter(None, tokens), None)


def fetch_up_front(environ: MutableMapping[str, str]) -> None:
    """Fetch the approvals now, and replace the token in the environment with them."""
    token = take_token(environ)
    if on_pull_request(environ) and not environ.get(FETCHED):
        environ[FETCHED] = fetch_conversation(environ, token).as_variable()


def granted_approvals(
    environ: Mapping[str, str], token: str | None, approvers: Sequence[str], wanted: Collection[str]
) -> Approvals:
    """Which of the wanted digests the pull request approves. `approvers` is the policy of the base."""
    if not (wanted and on_pull_request(environ)):
        return Approvals()
    conversation = _handed_on(environ[FETCHED]) if environ.get(FETCHED) else fetch_conversation(environ, token)
    if conversation.problem:
        return Approvals(notes=(_note(f"Approvals could not be read, so none counts. {conversation.problem}"),))
    allowed = [name.removeprefix("@").lower() for name in approvers]
    objections = {mention: _objection(mention, conversation.author, allowed) for mention in conversation.quotes}
    granted = {
        mention.digest: mention.login for mention, why in objections.items() if mention.digest in wanted and not why
    }
    explanations = list(dict.fromkeys(_explanations(objections, wanted, granted, allowed)))
    return Approvals(granted, tuple(map(_note, explanations[:_MAX_NOTES])))


def _objection(mention: Mention, author: str, allowed: Sequence[str]) -> str:
    if allowed:
        if mention.login.lower() not in allowed:
            return "the base's `policy.approvers` does not list them"
    elif mention.bot:
        return "it is a bot"
    elif mention.login.lower() == author.lower():
        return "they opened the pull request. Ask somebody else, or list them in the base's `policy.approvers`"
    elif not mention.may_write and not mention.flaw:
        return "they have no write access"
    return mention.flaw and f"{mention.flaw}. Post a new comment that holds only `agentproof approve {mention.digest}`"


def _explanations(
    objections: Mapping[Mention, str], wanted: Collection[str], granted: Collection[str], allowed: Sequence[str]
) -> Iterator[str]:
    for mention, why in objections.items():
        if mention.digest in wanted and mention.digest not in granted:
            yield f"{mention.login} named {mention.digest}, which does not count as an approval: {why}."
        elif mention.digest not in wanted and not why and not granted:
            yield f"{mention.login} approved {mention.digest}, but the edits have changed since and have a new digest."
    if not granted and (teams := [name for name in allowed if "/" in name]):
        yield f"`policy.approvers` names the team {teams[0]}, which a workflow's token cannot read. List its members."


def _note(message: str) -> Note:
    return Note(kind="approval", message=message)


def _handed_on(text: str) -> Conversation:
    try:
        return Conversation.model_validate_json(text)
    except ValidationError:
        return Conversation(problem=f"{FETCHED} does not hold what `agentproof approvals` prints. Unset it.")


def fetch_conversation(environ: Mapping[str, str], token: str | None) -> Conversation:
    """Who named which digest on the pull request. A failure of any request leaves nothing approved."""
    from pytest_agentproof.ci.github_api import NoAnswer, connect  # httpx is slow to import, and rarely needed

    if not token:
        return Conversation(problem="There is no token. Use the action, or set AGENTPROOF_GITHUB_TOKEN.")
    try:
        payload = Payload(environ)
        number, author = payload["pull_request.number"], payload["pull_request.user.login"]
        if not (number.isdecimal() and author):
            return Conversation(problem="The event in GITHUB_EVENT_PATH names no pull request and author.")
        with connect(environ, token) as api:
            return Conversation(author=author, quotes=_bounded(_with_access(api, _mentions(api, number))))
    except (NoAnswer, WrongUsage) as problem:
        return Conversation(problem=str(problem))


def _mentions(api: "Api", number: str) -> list[Mention]:
    """Every mention of a digest. Insiders' and newer ones come first, since a long list is cut."""
    reviews = api.messages(f"pulls/{number}/reviews")
    approving = [review for review in reviews if "" in read_message(review.body or "").values()]
    edited = api.edited_reviews([review.node_id for review in approving if review.node_id])
    flawed = [
        *((comment, "it is on a line of the diff") for comment in api.messages(f"pulls/{number}/comments")),
        *((review, _flaw(review, review.node_id in edited)) for review in reviews),
        *((c, _flaw(c, c.updated_at != c.created_at)) for c in api.messages(f"issues/{number}/comments")),
    ]
    flawed.reverse()
    flawed.sort(key=lambda pair: pair[0].author_association not in _INSIDERS)
    return [
        Mention(digest=digest, login=message.user.login, flaw=flaw or doubt, bot=message.user.type == "Bot")
        for message, flaw in flawed
        if message.user
        for digest, doubt in read_message(message.body or "").items()
    ]


def _flaw(message: "Message", edited: bool) -> str:
    if message.state in ("DISMISSED", "PENDING"):
        return "the review was dismissed" if message.state == "DISMISSED" else "the review was not submitted"
    if message.state not in ("", "APPROVED"):
        return "the review does not approve the pull request, and GitHub does not say whether an app posted it"
    if edited:
        return "the message was edited, which anybody with write access can do under the writer's name"
    if message.performed_via_github_app and message.user and message.user.type != "Bot":
        return "an app posted it in their name"
    return ""


def _with_access(api: "Api", quotes: list[Mention]) -> list[Mention]:
    people = list(dict.fromkeys(mention.login for mention in quotes if not (mention.flaw or mention.bot)))
    writers = set(filter(api.may_write, people[:_MAX_PEOPLE]))
    return [mention.model_copy(update={"may_write": mention.login in writers}) for mention in dict.fromkeys(quotes)]


def _bounded(quotes: list[Mention]) -> tuple[Mention, ...]:
    kept, room = [], _MAX_CHARACTERS
    for mention in sorted(quotes, key=lambda mention: (bool(mention.flaw), not mention.may_write)):
        if (room := room - len(mention.model_dump_json(exclude_defaults=True)) - 1) < 0:
            break
        kept.append(mention)
    return tuple(kept)
