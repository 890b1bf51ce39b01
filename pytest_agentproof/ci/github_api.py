"""The few questions that are put to GitHub's API. Every way of not getting an answer is one exception."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from pytest_agentproof.record.base import Record

MAX_PAGES = 30
PAGE_SIZE = 100
_ATTEMPTS = 3
_LONGEST_WAIT = 10
_EDITS = "query($ids: [ID!]!) { nodes(ids: $ids) { ... on PullRequestReview { id lastEditedAt } } }"


class NoAnswer(Exception):
    """GitHub gave no usable answer. The message says why, and what to do next."""


class User(Record):
    login: str
    type: str = "User"


class Message(Record):
    """A review, or a comment of either kind."""

    user: User | None = None
    """Null for an account that was deleted."""
    body: str | None = None
    node_id: str = ""
    state: str = ""
    author_association: str = ""
    created_at: str = ""
    updated_at: str = ""
    performed_via_github_app: dict[str, Any] | None = None


class Api:
    def __init__(self, client: httpx.Client, repository: str, graphql: str) -> None:
        self._client = client
        self._repository = f"/repos/{repository}"
        self._graphql = graphql

    def messages(self, path: str) -> list[Message]:
        found: list[Message] = []
        # By number: a next page's address is not followed, so the token goes to no other host.
        for page in range(1, MAX_PAGES + 1):
            reply = self._ask("GET", f"{self._repository}/{path}", params={"per_page": PAGE_SIZE, "page": page})
            with _understood(reply):
                found += TypeAdapter(list[Message]).validate_json(reply.content)
            if "next" not in reply.links:
                return found
        raise NoAnswer(f"{path} has more than {MAX_PAGES * PAGE_SIZE} entries. Open a new pull request.")

    def may_write(self, login: str) -> bool:
        reply = self._ask("GET", f"{self._repository}/collaborators/{quote(login, safe='')}/permission", absent=True)
        with _understood(reply):
            return reply.is_success and reply.json()["permission"] in ("admin", "maintain", "write")

    def edited_reviews(self, ids: list[str]) -> set[str]:
        """Which of these reviews were edited. Only the GraphQL API says."""
        edited = set(ids)
        for start in range(0, len(ids), PAGE_SIZE):
            question = {"query": _EDITS, "variables": {"ids": ids[start : start + PAGE_SIZE]}}
            reply = self._ask("POST", self._graphql, json=question)
            with _understood(reply):
                if errors := reply.json().get("errors"):
                    raise NoAnswer(f"GitHub's GraphQL API said: {errors[0]['message']:.200}. Approve by a comment.")
                edited -= {node["id"] for node in reply.json()["data"]["nodes"] if node["lastEditedAt"] is None}
        return edited

    def _ask(self, method: str, url: str, *, absent: bool = False, **options: Any) -> httpx.Response:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                reply = self._client.request(method, url, **options)
            except httpx.HTTPError as error:
                # Not the error's own words, which can quote a header.
                problem, wait = f"GitHub's API did not answer ({type(error).__name__}). Run the check again.", 0.0
            else:
                if reply.is_success or (absent and reply.status_code == 404):
                    return reply
                problem, wait = _problem(reply), _wait(reply, attempt)
            if attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                break
            time.sleep(wait)
        raise NoAnswer(problem)


@contextmanager
def connect(environ: Mapping[str, str], token: str) -> Iterator[Api]:
    address, repository = environ.get("GITHUB_API_URL", "").rstrip("/"), environ.get("GITHUB_REPOSITORY")
    if not (address and repository):
        raise NoAnswer("GITHUB_API_URL and GITHUB_REPOSITORY are not both set. In a container, pass them on.")
    if not (token.isascii() and token.isprintable()):
        raise NoAnswer("The token contains characters that a GitHub token cannot have. Set it again.")
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json", "User-Agent": "agentproof"}
    with httpx.Client(base_url=address, headers=headers, timeout=15) as client:
        yield Api(client, repository, environ.get("GITHUB_GRAPHQL_URL") or f"{address.removesuffix('/v3')}/graphql")


@contextmanager
def _understood(reply: httpx.Response) -> Iterator[None]:
    try:
        yield
    except (ValidationError, ValueError, LookupError, TypeError, AttributeError):
        raise NoAnswer(f"The reply from {reply.url.path} is not GitHub's. Check GITHUB_API_URL.") from None


def _rate_limited(reply: httpx.Response) -> bool:
    spent = reply.headers.get("x-ratelimit-remaining") == "0" or "rate limit" in reply.text.lower()
    return reply.status_code == 429 or (reply.status_code == 403 and spent)


def _wait(reply: httpx.Response, attempt: int) -> float:
    """Seconds until it is worth asking again."""
    if (stated := reply.headers.get("retry-after", "")).isdecimal():
        return int(stated)
    return attempt / 2 if reply.is_server_error else float("inf")


def _problem(reply: httpx.Response) -> str:
    answered = f"GitHub answered {reply.status_code} for {reply.url.path}"
    if _rate_limited(reply):
        reset = reply.headers.get("x-ratelimit-reset", "")
        known = reset.isdecimal() and len(reset) <= 10
        when = f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC" if known else "in a few minutes"
        return f"{answered}: the rate limit is used up. Run the check again {when}."
    if reply.status_code == 401:
        return f"{answered}: the token is wrong or has expired. Use the workflow's own `github.token`."
    if reply.status_code in (403, 404):
        return f"{answered}. Give the job `permissions: {{contents: read, pull-requests: read}}`."
    return f"{answered}. Run the check again."
