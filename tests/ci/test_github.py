import pytest

from pytest_agentproof.ci.github import FETCHED, TOKENS, Approvals, fetch_up_front, granted_approvals
from tests.github_server import TOKEN, GitHub

DIGEST = "3f9c2a71d04be856"
WORDS = f"agentproof approve {DIGEST}"


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as server:
        yield server


def ask(github, approvers=(), token=TOKEN, **environ):
    return granted_approvals({**github.environ(), **environ}, token, approvers, [DIGEST])


def assert_not_approved(approvals, why):
    assert approvals.granted == {}
    assert why in " ".join(note.message for note in approvals.notes)


@pytest.mark.parametrize("post", [GitHub.comment, GitHub.review])
@pytest.mark.parametrize("login", ["writer", "owner"])
def test_somebody_with_write_access_approves(github, post, login):
    post(github, login, f"That price is right.\r\n\r\n{WORDS}")
    assert ask(github) == Approvals({DIGEST: login})


def test_nothing_is_asked_where_there_is_nothing_to_approve(github):
    assert granted_approvals(github.environ(), TOKEN, (), []) == Approvals()
    assert ask(github, GITHUB_EVENT_NAME="push") == Approvals()
    assert github.requests == []


@pytest.mark.parametrize(
    ("login", "why"),
    [
        ("author", "they opened the pull request"),
        ("reader", "no write access"),
        ("stranger", "no write access"),
        ("helper[bot]", "it is a bot"),
    ],
)
def test_who_may_not_approve_is_told_why(github, login, why):
    github.comment(login, WORDS)
    assert_not_approved(ask(github), why)


@pytest.mark.parametrize("login", ["author", "reader", "helper[bot]"])
def test_a_list_of_approvers_replaces_the_default(github, login):
    approvers = [f"@{login.upper()}", "acme/team"]
    github.comment("owner", WORDS)
    assert_not_approved(ask(github, approvers), "does not list them")
    assert_not_approved(ask(github, approvers), "List its members")
    github.comment(login, WORDS)
    assert ask(github, approvers) == Approvals({DIGEST: login})


@pytest.mark.parametrize("approvers", [(), ["writer"]])
@pytest.mark.parametrize(
    ("post", "how", "why"),
    [
        (GitHub.review, {"state": "DISMISSED"}, "was dismissed"),
        (GitHub.review, {"state": "PENDING"}, "not submitted"),
        (GitHub.review, {"state": "COMMENTED"}, "whether an app posted it"),
        (GitHub.review, {"edited": True}, "was edited"),
        (GitHub.comment, {"updated_at": "2026-01-02T03:04:06Z"}, "was edited"),
        (GitHub.comment, {"performed_via_github_app": {"slug": "agent"}}, "an app posted it"),
        (GitHub.comment, {"on": "pulls"}, "on a line of the diff"),
    ],
)
def test_a_message_that_is_not_the_writers_standing_word_does_not_count(github, approvers, post, how, why):
    post(github, "writer", WORDS, **how)
    assert_not_approved(ask(github, approvers), why)


def test_an_approval_of_earlier_edits_is_explained(github):
    github.comment("writer", f"agentproof approve {'0' * 16}")
    assert_not_approved(ask(github), "the edits have changed since")


def test_deleted_accounts_and_empty_reviews_are_passed_over(github):
    github.comment(None, WORDS)
    github.review("writer", None)
    assert ask(github) == Approvals()


def test_an_approval_is_found_in_a_crowd_that_would_not_fit_a_variable(github):
    for number in range(450):
        if number == 150:
            github.comment("writer", WORDS, author_association="MEMBER")
        github.comment(f"stranger{number}", f"agentproof approve {number:016x} {DIGEST}", author_association="NONE")
    environ = {**github.environ(), "GH_TOKEN": TOKEN}
    fetch_up_front(environ)
    assert len(environ[FETCHED]) < 32_000
    assert len(github.requests) < 40
    assert granted_approvals(environ, None, (), [DIGEST]).granted == {DIGEST: "writer"}


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (("reviews", 403, {}, {"message": "Resource not accessible by integration"}), "pull-requests: read"),
        (("issues", 404, {}, {"message": "Not Found"}), "pull-requests: read"),
        (("permission", 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 3600}, {}), "after 01:00 UTC"),
        (("permission", 429, {"retry-after": 60}, {}), "rate limit"),
        (("permission", 200, {}, []), "not GitHub's"),
        (("issues", 200, {}, b"<html>Sign in</html>"), "not GitHub's"),
        (("issues", 302, {"Location": "/elsewhere"}, {}), "answered 302"),
        (("graphql", 200, {}, {"errors": [{"message": "API rate limit exceeded"}]}), "rate limit"),
        (("graphql", 200, {}, {"data": {"nodes": [None]}}), "not GitHub's"),
    ],
)
def test_any_failure_means_not_approved(github, fault, why):
    github.review("writer", WORDS)
    github.faults.append(fault)
    assert_not_approved(ask(github), why)


def test_a_passing_fault_is_tried_again_but_not_for_ever(github):
    github.comment("writer", WORDS)
    github.faults += [("issues", 502, {"retry-after": 0}, b"")] * 5
    assert_not_approved(ask(github), "answered 502")
    assert ask(github).granted == {DIGEST: "writer"}


def test_a_server_that_is_down_approves_nothing(tmp_path):
    with GitHub(tmp_path) as github:
        github.comment("writer", WORDS)
    assert_not_approved(ask(github), "did not answer")


@pytest.mark.parametrize(("token", "why"), [(None, "no token"), ("old", "expired"), ("a\nb", "cannot have")])
def test_a_missing_or_wrong_token_is_explained(github, token, why):
    assert_not_approved(ask(github, token=token), why)


def test_the_token_is_traded_for_what_it_can_read(github):
    github.comment("writer", WORDS)
    environ = {**github.environ(), **dict.fromkeys(TOKENS, TOKEN)}
    fetch_up_front(environ)
    assert TOKEN not in str(environ)
    github.requests.clear()
    fetch_up_front(environ)
    assert granted_approvals(environ, None, (), [DIGEST]).granted == {DIGEST: "writer"}
    assert github.requests == []
    assert_not_approved(ask(github, **{FETCHED: "yes"}), "Unset it")
