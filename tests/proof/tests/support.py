"""Judging a workspace's ordinary tests in this process."""

import os
from contextlib import closing

from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.events import Channel
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.proof.tests.suites import judge_tests
from pytest_agentproof.record.options import Options
from pytest_agentproof.runtime.pool import Pool
from tests.harness import LEAN_PYTEST


def patch_of(workspace, folder=""):
    repository = Repository.around(workspace.root)
    return Patch(repository, locate(repository, workspace.root / folder), vocabulary())


def judge(workspace, mode="changed", folder="", *, remember=False, **options):
    with closing(Pool(patch_of(workspace, folder), environ=LEAN_PYTEST | dict(os.environ))) as pool:
        return judge_tests(pool, Options(**options), mode, "one environment" if remember else None, Channel())


def verdicts(findings):
    """By the last part of each id. `!` blocks."""
    return {test.id.rpartition("::")[2]: f"{test.verdict}{'!' * test.blocks}" for test in findings.tests}
