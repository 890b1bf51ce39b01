"""Running a workspace's one suite on the patch, with no judge."""

from contextlib import closing

from pytest_agentproof.judge.attempts import Run
from pytest_agentproof.runners.recognition import suites_of
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.pool import Pool
from tests.proof.tests.support import patch_of


def whole_run(workspace, **selection):
    patch = patch_of(workspace)
    (runner,) = suites_of(patch)
    with closing(Pool(patch)) as pool:
        copy = pool.cached_copy(patch.after)
        copy.prepare()
        return Run.of(runner.run(Selection(whole=True, **selection), copy))


def statuses(run):
    return {name.rpartition("::")[2]: str(attempt.status) for name, attempt in run.attempts.items()}
