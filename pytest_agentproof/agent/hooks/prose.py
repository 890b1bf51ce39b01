"""Whether a turn changed only prose, which is not worth a new proof. The check in CI still runs whole."""

from pathlib import Path

from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.places import LIKE_A_TEST, PROSE
from pytest_agentproof.proof.run_folders import complete_runs


def changed_only_prose(root: Path, repository: Repository, old: str, new: str) -> bool:
    """Whether only documents changed. One that has a doctest, lies among the checks or is loaded by one is code."""
    try:
        paths = {change.path for change in repository.changes(old, new)}
    except GitFailed:  # the old tree went with the cache
        return False
    folder = on_disk(root)[1]
    if any(b"protect" in settings.read_bytes() for settings in (root / folder).glob("agentproof.y*ml")):
        return False  # `policy.protect` may make it an edit to approve
    contracts = f"/{folder}/"
    if any(not PROSE.search(p) or ".github/" in p or LIKE_A_TEST.search(p) or contracts in f"/{p}" for p in paths):
        return False
    if any(b">>>" in content for tree in (old, new) for content in Tree(repository, tree).read(paths).values()):
        return False
    for _, report in complete_runs(root):
        used = {item.source for each in report.contracts if each.after for item in each.after.loaded}
        used |= {each.path for each in report.changes if each.loaded_by or each.role == "expectation"}
        return paths.isdisjoint(used)
    return True
