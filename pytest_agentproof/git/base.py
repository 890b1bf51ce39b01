"""Which commit is "before". Where the history cannot tell, say how to fix that, and never guess."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_agentproof.ci.event import Job, MergeGroup, PullRequest, Push, StatedBase, current_job
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.branches import Branches, parents_of
from pytest_agentproof.git.repository import Repository

_NAME_IT = "name the base: `agentproof check --base REF` or `pytest --agent-proof --proof-base REF`"
_EVERY_BRANCH = 'origin "+refs/heads/*:refs/remotes/origin/*"'


@dataclass(frozen=True)
class Base:
    commit: str
    reason: str
    merge_queue: bool = False


def choose_base(repository: Repository, named: str | None, head: str, environ: Mapping[str, str]) -> Base:
    """Choose the named base, else the one that the CI event implies, else the merge base with the default branch."""
    history = _History(repository, head)
    if named:
        in_queue = environ.get("GITHUB_EVENT_NAME") == "merge_group"
        in_train = environ.get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train"
        return replace(history.named(named), merge_queue=in_queue or in_train)
    job = current_job(environ)
    if not _concerns(job, repository):
        job = Job()
    match job.event:
        case PullRequest() as request:
            return history.pull_request(request)
        case MergeGroup() as group:
            return history.merge_group(group)
        case StatedBase(commit, reason, merge_queue):
            return Base(history.require(commit, f"The {reason}"), reason, merge_queue)
        # From the previous push, a topic branch's second push would hide the edits of its first.
        case Push(before, topic=False) if before:
            return history.push(before)
    return history.default_branch(job.default_branch)


def _concerns(job: Job, repository: Repository) -> bool:
    """Whether the CI job is about this repository. A job may make or clone others, of which its event says nothing."""
    if not (job.workspace and job.commit) or repository.top.is_relative_to(Path(job.workspace).resolve()):
        return True
    return repository.commit(job.commit) is not None


@dataclass(frozen=True)
class _History:
    repository: Repository
    head: str

    def named(self, name: str) -> Base:
        commit = self.repository.commit(name)
        if commit is None:
            raise self._unknown_name(name)
        if commit == self.head or not self._is_branch(name):
            return Base(commit, f"named: {name}" if name != commit else "named")
        fork = self._merge_base([commit], name)
        if fork is None or fork == commit:
            return Base(commit, f"named: {name}")
        return Base(fork, f"merge base with {name}, which has moved on")

    def pull_request(self, request: PullRequest) -> Base:
        parents = parents_of(self.repository, self.head)
        target = request.target_branch or "the pull request's target"
        stated = [commit] if request.target and (commit := self.repository.commit(request.target)) else []
        versions = Branches(self.repository).versions(request.target_branch)
        # A fork's branch may have the target's name, and is then checked out under it.
        fetched = [branch.commit for branch in [branch for branch in versions if branch.remote] or versions]
        is_merge = parents[1:] == [request.head]
        # The event's own base can be older than the commit that GitHub merged the pull request into. And after a
        # change of target, the merge commit stays the one for the old target until the next push.
        if is_merge and (parents[0] == request.target or self._is_in_any(parents[0], stated + fetched)):
            reason = "first parent of the pull request's merge commit"
            return Base(self.require(parents[0], f"The {reason}"), reason)
        if not (fetched if is_merge else stated + fetched):
            raise self._missing(f"The branch that the pull request targets ({target})", _EVERY_BRANCH)
        fork = self._fork(stated + fetched, target)
        if fork == self.head and request.head not in ("", self.head):
            raise WrongUsage(
                f"The checkout holds {target} and not the pull request, so nothing would be compared. "
                f"Give actions/checkout `ref: refs/pull/{request.number}/merge`, in a pull_request workflow."
            )
        if fork == self.head and stated:  # merged since the event
            fork = self._fork(stated, target)
        return Base(fork, f"merge base with {target}")

    def _is_in_any(self, commit: str, tips: list[str]) -> bool:
        return any(self.repository.is_ancestor(commit, tip) for tip in tips)

    def merge_group(self, group: MergeGroup) -> Base:
        """Compare with the target branch, and not with the entries ahead in the queue.

        Those entries need not have passed, because a queue can be set to merge them all when the last one passes.
        """
        parent = self.require(group.parent, "The parent of the merge group")
        if not group.target_branch:
            return Base(parent, "parent of the merge group", merge_queue=True)
        tips = [branch.commit for branch in Branches(self.repository).versions(group.target_branch)]
        if not tips:
            raise self._missing(f"The branch that the queue merges into ({group.target_branch})", _EVERY_BRANCH)
        fork = replace(self, head=parent)._fork(tips, group.target_branch)
        return Base(fork, f"merge base with {group.target_branch}", merge_queue=True)

    def push(self, before: str) -> Base:
        commit = self.require(before, "The commit before the push")
        fork = self._fork([commit], "the commit before the push")
        return Base(fork, "commit before the push" if fork == commit else "last commit that the force push kept")

    def default_branch(self, stated: str) -> Base:
        branches = Branches(self.repository)
        name = stated or branches.default()
        if name is None:
            if self.repository.shallow:
                raise self._shallow("The default branch is not here")
            raise WrongUsage(
                "The repository's default branch could not be found. Run `git config init.defaultBranch NAME` "
                f"(in a clone of one branch, `git fetch {_EVERY_BRANCH}`), or {_NAME_IT}."
            )
        versions = branches.versions(name)
        if not versions:
            raise self._missing(f"The default branch ({name})", _EVERY_BRANCH)
        fork = self._fork([branch.commit for branch in versions], name)
        return Base(fork, f"HEAD, which is on {name}" if fork == self.head else f"merge base with {name}")

    def require(self, commit: str, what: str) -> str:
        if not commit:
            raise WrongUsage(f"{what} is not in the CI event, so {_NAME_IT}.")
        if found := self.repository.commit(commit):
            return found
        raise self._missing(f"{what} ({commit[:12]})", f"origin {commit}")

    def _fork(self, tips: list[str], name: str) -> str:
        if fork := self._merge_base(tips, name):
            return fork
        raise WrongUsage(f"This commit has no history in common with {name}, so {_NAME_IT}.")

    def _merge_base(self, tips: list[str], name: str) -> str | None:
        """Return the newest commit that the head shares with any of the tips."""
        if self.head in tips:
            return self.head
        fork = self.repository.git.ask("merge-base", self.head, *tips)
        if self.repository.shallow and (fork is None or self._may_hide_a_newer(fork, tips)):
            raise self._shallow(f"The merge base with {name} cannot be found")
        return self._merged_in(fork, tips) or fork

    def _merged_in(self, fork: str | None, tips: list[str]) -> str | None:
        """Return the merge base after an uncommitted merge, since what the merge brings in is no part of the patch."""
        repository = self.repository
        if not fork or not (repository.git_dir / "MERGE_HEAD").exists() or self.head != repository.head:
            return None
        newer = repository.git.ask("merge-base", "MERGE_HEAD", *tips)
        return newer if newer and repository.git.ask("merge-base", fork, newer) == fork else None

    def _may_hide_a_newer(self, fork: str, tips: list[str]) -> bool:
        """Whether a shallow history is cut off after `fork`. The true merge base may then lie behind the cut."""
        if set(tips) == {fork}:
            return False
        return bool(self.repository.git("rev-list", "--max-parents=0", self.head, *tips, f"^{fork}"))

    def _is_branch(self, name: str) -> bool:
        """Whether the name is a branch.

        For a branch the base is the merge base, and for a commit or tag it is itself.
        """
        ref = self.repository.git.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)
        return name == "FETCH_HEAD" or (name != "HEAD" and (ref or "").startswith(("refs/heads/", "refs/remotes/")))

    def _unknown_name(self, name: str) -> WrongUsage:
        if versions := Branches(self.repository).versions(name):
            return WrongUsage(f"The base '{name}' is not a local branch. Name {versions[0]} instead.")
        if self.repository.shallow:
            return self._shallow(f"The base '{name}' is not here")
        return WrongUsage(
            f"The base '{name}' is not a commit of this repository. "
            "Look for its name with `git branch --all`, or get it with `git fetch`."
        )

    def _missing(self, what: str, refspec: str) -> WrongUsage:
        if self.repository.shallow:
            return self._shallow(f"{what} is not here")
        return WrongUsage(f"{what} is not in this clone. Run: git fetch {refspec}")

    def _shallow(self, problem: str) -> WrongUsage:
        return WrongUsage(
            f"{problem}, because this clone is shallow. Run: git fetch --unshallow {_EVERY_BRANCH} "
            "(or set `fetch-depth: 0` for GitHub's checkout, `GIT_DEPTH: 0` on GitLab)"
        )
