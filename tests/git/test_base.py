import json
import re
import shlex

import pytest

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.base import Base, choose_base
from pytest_agentproof.git.repository import Repository


class History:
    """main: start, fork, moved. feature, which is checked out: start, fork, first, second."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.git = workspace.git
        self.start, self.fork = self.commit("start"), self.commit("fork")
        self.moved = self.commit("moved")
        self.git("checkout", "-q", "-b", "feature", self.fork)
        self.first, self.second = self.commit("first"), self.commit("second")

    def commit(self, name):
        return self.workspace.commit(name).git("rev-parse", "HEAD")

    def merge(self):
        """As a CI service does it, for a test."""
        self.git("checkout", "-q", "--detach", "main")
        self.git("merge", "-q", "--no-ff", "--no-edit", "feature")

    def clone(self, *options):
        clone = self.workspace.outside / "clone"
        self.git("clone", "-q", *options, self.workspace.root.as_uri(), str(clone))
        self.workspace.root = clone

    def base(self, named=None, **environ):
        repository = Repository.around(self.workspace.root)
        return choose_base(repository, named, repository.head, environ)

    def github(self, name, payload, **environ):
        path = self.workspace.outside / "event.json"
        path.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        return self.base(GITHUB_EVENT_NAME=name, GITHUB_EVENT_PATH=str(path), **environ)

    def pull_request(self, name="pull_request"):
        request = {"number": 7, "head": {"sha": self.second}, "base": {"sha": self.start, "ref": "main"}}
        return self.github(name, {"pull_request": request})

    def follow(self, refusal):
        self.git(*shlex.split(re.search(r"git (fetch[^(`]*)", str(refusal.value))[1]), "--quiet")


@pytest.fixture
def history(workspace, monkeypatch):
    for name in ("AGENTPROOF_CACHE_DIR", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, workspace.env[name])
    return History(workspace)


def test_a_named_commit_is_used_as_it_is_and_a_branch_where_the_patch_left_it(history):
    assert history.base("HEAD~1") == Base(history.first, "named: HEAD~1")
    assert history.base(history.moved).commit == history.moved
    assert history.base("main") == Base(history.fork, "merge base with main, which has moved on")


def test_two_private_commits_on_one_parent_are_compared_with_each_other(history):
    repository = Repository.around(history.workspace.root)
    history.workspace.write({"a": "old"})
    old = repository.commit_tree(repository.working_tree(), history.second)
    history.workspace.write({"a": "new"})
    new = repository.commit_tree(repository.working_tree(), history.second)
    assert choose_base(repository, old, new, {}).commit == old


def test_an_unrelated_branch_is_a_base_only_by_name(history):
    history.git("checkout", "-q", "--orphan", "rewrite")
    history.commit("anew")
    assert history.base("main").commit == history.moved
    with pytest.raises(WrongUsage, match=r"no history in common with main.*--base"):
        history.base()


@pytest.mark.parametrize("name", ["nowhere", "--all", "HEAD^{tree}"])
def test_a_base_that_is_no_commit_is_refused(history, name):
    with pytest.raises(WrongUsage, match=re.escape(f"'{name}' is not a commit")):
        history.base(name)


@pytest.mark.parametrize("name", ["main", "master", "trunk"])
def test_the_default_branch_is_found_by_its_usual_name(history, name):
    history.git("branch", "-M", "main", name)
    history.git("checkout", "-q", "--detach")
    assert history.base() == Base(history.fork, f"merge base with {name}")


def test_an_unusual_default_branch_is_not_guessed(history):
    history.git("branch", "-m", "main", "release/stable")
    history.git("reflog", "expire", "--expire=now", "--all")  # which would tell where the first commit was made
    with pytest.raises(WrongUsage, match=r"git config init\.defaultBranch"):
        history.base()
    history.git("config", "init.defaultBranch", "release/stable")
    assert history.base().commit == history.fork


def test_a_sole_branch_is_the_default(history):
    history.git("branch", "-D", "main")
    assert history.base() == Base(history.second, "HEAD, which is on feature")


def test_the_remote_says_which_branch_is_the_default(history):
    history.git("checkout", "-q", "-b", "release/stable", history.first)
    history.clone("--branch=feature")
    assert history.base() == Base(history.first, "merge base with release/stable")
    with pytest.raises(WrongUsage, match="Name origin/main instead"):
        history.base("main")


@pytest.mark.parametrize("stale", ["refs/heads/main", "refs/remotes/origin/main"])
def test_a_stale_version_of_the_default_branch_does_not_widen_the_patch(history, stale):
    history.git("update-ref", "refs/remotes/origin/main", history.moved)
    history.git("update-ref", "refs/remotes/somebody/main", history.second)
    history.git("update-ref", stale, history.start)
    assert history.base().commit == history.fork


@pytest.mark.parametrize("option", ["--depth=1", "--single-branch"])
def test_a_partial_clone_is_told_a_command_that_mends_it(history, option):
    history.git("checkout", "-q", "main")
    history.clone(option, "--branch=feature")
    with pytest.raises(WrongUsage, match="shallow" if "depth" in option else "one branch") as refusal:
        history.base()
    history.follow(refusal)
    assert history.base().commit == history.fork


def test_an_older_merge_base_that_a_shallow_clone_shows_is_not_taken(history):
    history.git("checkout", "-q", "-b", "side", history.start)
    history.commit("side")
    for branch in ("feature", "main"):
        history.git("checkout", "-q", branch)
        history.commit(f"more on {branch}")
        history.git("merge", "-q", "--no-edit", "side")
    history.clone("--depth=2", "--no-single-branch", "--branch=feature")
    with pytest.raises(WrongUsage, match="shallow"):
        history.base()


@pytest.mark.parametrize("event", ["pull_request", "pull_request_review"])
def test_a_pull_request_is_compared_with_what_it_was_merged_into(history, event):
    assert history.pull_request(event).commit == history.fork
    history.merge()
    assert history.pull_request(event) == Base(history.moved, "first parent of the pull request's merge commit")


def test_a_merge_commit_that_was_made_for_an_earlier_target_hides_none_of_that_targets_commits(history):
    history.git("checkout", "-q", "--detach", "main")
    history.git("commit", "-q", "--allow-empty", "-m", "Only on the earlier target")
    history.git("merge", "-q", "--no-ff", "--no-edit", history.second)
    assert history.pull_request() == Base(history.moved, "merge base with main")


def test_a_head_that_is_itself_a_merge_is_not_taken_for_the_test_merge(history):
    history.git("merge", "-q", "--no-edit", "main")
    history.second = history.git("rev-parse", "HEAD")
    assert history.pull_request().commit == history.moved


def test_a_pull_request_at_depth_one_is_told_to_fetch(history):
    history.merge()
    history.git("checkout", "-q", "-b", "merged")
    history.clone("--depth=1")
    with pytest.raises(WrongUsage, match=r"shallow.*fetch-depth: 0") as refusal:
        history.pull_request()
    history.follow(refusal)
    assert history.pull_request().commit == history.moved


def test_a_checkout_without_the_pull_request_does_not_pass_as_an_empty_patch(history):
    history.git("checkout", "-q", "main")
    with pytest.raises(WrongUsage, match="refs/pull/7/merge"):
        history.pull_request("pull_request_target")


def test_a_merge_group_is_a_queue(history):
    history.merge()
    base = history.github("merge_group", {"merge_group": {"base_sha": history.moved}})
    assert (base.commit, base.merge_queue) == (history.moved, True)
    assert history.base("main", GITHUB_EVENT_NAME="merge_group").merge_queue


def test_the_entries_ahead_in_a_queue_are_part_of_the_patch(history):
    group = {"base_sha": history.first, "base_ref": "refs/heads/main"}
    assert history.github("merge_group", {"merge_group": group}) == Base(history.fork, "merge base with main", True)
    with pytest.raises(WrongUsage, match="git fetch"):
        history.github("merge_group", {"merge_group": group | {"base_ref": "refs/heads/release"}})


def test_a_topic_branch_is_proved_whole_at_every_push(history):
    for before in (history.first, "0" * 40, "f" * 40):
        assert history.github("push", {"ref": "refs/heads/feature", "before": before}).commit == history.fork
    protected = history.github(
        "push", {"ref": "refs/heads/feature", "before": history.first}, GITHUB_REF_PROTECTED="true"
    )
    assert protected.commit == history.first


def test_a_push_to_the_default_branch_is_compared_with_what_was_there(history):
    history.git("checkout", "-q", "main")
    assert history.github("push", {"ref": "refs/heads/main", "before": history.start}).commit == history.start
    assert history.github("push", {"ref": "refs/heads/main", "before": history.second}).commit == history.fork
    with pytest.raises(WrongUsage, match=f"git fetch origin {'f' * 40}"):
        history.github("push", {"ref": "refs/heads/main", "before": "f" * 40})


@pytest.mark.parametrize("kind", ["detached", "merged_result", "merge_train"])
def test_a_gitlab_merge_request(history, kind):
    target = "" if kind == "detached" else history.moved
    base = history.base(
        CI_MERGE_REQUEST_EVENT_TYPE=kind,
        CI_MERGE_REQUEST_DIFF_BASE_SHA=history.fork,
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA=target,
    )
    assert (base.commit, base.merge_queue) == (target or history.fork, kind == "merge_train")


def test_the_event_says_nothing_of_another_repository_that_the_job_made(history, tmp_path):
    elsewhere = {"GITHUB_WORKSPACE": str(tmp_path / "checkout"), "GITHUB_SHA": "e" * 40}
    base = history.github("merge_group", {"merge_group": {"base_sha": "f" * 40}}, **elsewhere)
    assert base == Base(history.fork, "merge base with main")


def test_an_event_that_cannot_be_read_is_refused(history):
    with pytest.raises(WrongUsage, match=r"gone\.json cannot be read"):
        history.base(GITHUB_EVENT_NAME="pull_request", GITHUB_EVENT_PATH="gone.json")
