"""A shard keeps the project's coverage floor."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.runners.support import install, needs_node_runners, package

PYTHON = {
    "shop.py": "def a():\n    pass\ndef b():\n    pass\n",
    "pytest.ini": "[pytest]\naddopts = --cov=shop --cov-fail-under=100\n",
    **{f"test_{name}.py": f"import shop\ndef test_{name}(): shop.{name}()\n" for name in "ab"},
}
JEST = {
    "shop.js": "exports.a = () => 1\nexports.b = () => 2\n",
    "package.json": package("jest --coverage", jest={"coverageThreshold": {"global": {"functions": 100}}}),
    **{f"{name}.test.js": f"it('test_{name}', () => {{ require('./shop').{name}() }})\n" for name in "ab"},
}


@pytest.mark.parametrize(
    ("files", "untested", "command"),
    [
        (PYTHON, "def c():\n    pass\n", "pytest"),
        pytest.param(JEST, "exports.c = () => 3\n", "npm test", marks=needs_node_runners),
    ],
)
def test_untested_code_fails_a_shard(workspace, files, untested, command):
    source = next(iter(files))
    (install(workspace) if files is JEST else workspace).write(files).commit().write({source: files[source] + untested})
    assert verdicts(judge(workspace, "affected", shard=(1, 2))) == {"test_a": "held", command: "regressed!"}
