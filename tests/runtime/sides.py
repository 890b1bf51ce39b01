"""Both sides of a workspace, made in this process: far quicker than a whole proof."""

import contextlib
import hashlib
import time

import psutil
import pytest

from pytest_agentproof.contract.expectations import load_expectations
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.copy_spec import CopySpec


class Sides:
    """`before` is HEAD, and `after` the working tree. Settings are given as YAML."""

    def __init__(self, workspace, stack):
        self._workspace = workspace
        self._stack = stack

    @property
    def repository(self):
        return Repository.around(self._workspace.root)

    def before(self, settings=""):
        repository = self.repository
        return self._open(repository, repository.tree_of(repository.head), "before", settings)

    def after(self, settings=""):
        repository = self.repository
        return self._open(repository, repository.working_tree(), "after", settings)

    def _open(self, repository, tree, role, settings):
        files = {"contracts/agentproof.yaml": settings.encode()} if settings else {}
        suite = load_expectations(files, Layout("contracts"), vocabulary())
        assert not suite.mistakes
        side = self._stack.enter_context(Copy(CopySpec(repository, "", tree, repository.head, suite.settings, role)))
        side.prepare()
        return side


@pytest.fixture
def sides(workspace, monkeypatch):
    for name in ("AGENTPROOF_CACHE_DIR", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, workspace.env[name])
    with contextlib.ExitStack() as stack:
        yield Sides(workspace, stack)


def run(side, *argv, **options):
    done = side.run([str(word) for word in argv], timeout=60, **options)
    assert done.succeeded, done.stderr
    return done


def sources(done):
    return {item.source: item.sha256 for item in done.loaded}


def digest(content):
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return answer


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
