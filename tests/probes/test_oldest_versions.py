"""The probes run in the project's own Python and pytest, which may be much older than this tool's."""

import pytest

from scripts import oldest_python

TESTS = """
    import unittest
    import pytest
    from prices import total

    @pytest.mark.parametrize("count", [2, 3])
    def test_total(price, count): assert total(price, count) == 2 * count

    @pytest.mark.xfail
    def test_later(): assert False

    class Sums(unittest.TestCase):
        def test_sum(self): self.assertEqual(total(1, 2), 3)
"""


@pytest.mark.skipif(not oldest_python.is_ready(), reason="run `python -m scripts.oldest_python` first")
def test_a_project_on_the_oldest_python_and_pytest_is_judged(workspace):
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['tests']\n",
        "contracts/agentproof.yaml": "policy: {confirm: 1}",
        "prices.py": "def total(price, count):\n    return price + count\n",
        "tests/__init__.py": "",
        "tests/conftest.py": "import pytest\n@pytest.fixture(scope='session')\ndef price(): return 2\n",
        "tests/test_total.py": TESTS,
    }
    workspace.write(files).commit().write(
        {"prices.py": "def total(a, b):\n    return a * b\ndef tax():\n    return 1\n"}
    )
    workspace.write({"tests/test_tax.py": "from prices import tax\ndef test_tax(): assert tax() == 1\n"})
    run = workspace.check(f"--python={oldest_python.PYTHON}")
    assert {test["id"].rpartition("::")[2]: test["verdict"] for test in run.report["tests"]} == {
        "test_total[2]": "held",
        "test_total[3]": "fixed",
        "test_later": "pending",
        "test_sum": "regressed",
        "test_tax": "added",
    }, run.text
