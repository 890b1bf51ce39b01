"""Real repositories, and real runs of pytest in their copies."""

import pytest

from pytest_agentproof.runners.recognition import suites_of
from tests.proof.tests.support import judge, patch_of, verdicts

BUG = "def total(price, quantity, coupon=0):\n    return (price - coupon) * quantity\n"
FIX = BUG.replace("(price - coupon) * quantity", "price * quantity - coupon")
COUPON = "from prices import total\n\ndef test_coupon():\n    assert total(10, 3, 5) == 25\n"
PLAIN = "from prices import total\n\ndef test_plain():\n    assert total(10, 2) == 20\n"
QUICK = "[pytest]\naddopts = --disable-plugin-autoload\n"


@pytest.fixture
def shop(workspace, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", workspace.env["AGENTPROOF_CACHE_DIR"])
    return workspace.write({"pytest.ini": QUICK, "prices.py": BUG, "tests/test_plain.py": PLAIN})


def runner_of(workspace):
    [runner] = suites_of(patch_of(workspace))
    return runner


def test_under_changed_a_patch_to_the_source_alone_runs_nothing(shop):
    findings = judge(shop.write({"tests/test_coupon.py": COUPON}).commit().write({"prices.py": FIX}))
    assert [note.kind for note in findings.notes] == ["tests-not-run"]
    assert (findings.tests, findings.test_side, list(shop.outside.glob("cache/*/copies"))) == ((), set(), [])


@pytest.mark.parametrize(
    ("patch", "scope"),
    [
        ({"tests/unit/test_a.py": "def test_a(): ..."}, ("tests/unit/test_a.py", "tests/unit/test_b.py")),
        ({"tests/__snapshots__/test_plain/one.json": "1"}, ("tests/test_plain.py",)),
        ({"tests/unit/conftest.py": "import pytest"}, ("tests/unit",)),
        ({"verify.py": "def costs(): ..."}, ("tests/unit/test_a.py", "tests/unit/test_b.py", "verify.py")),
        ({"tests/unit/conftest.py": "def pytest_collection_modifyitems(): ..."}, ("",)),
        ({"tests/golden.txt": "15"}, ("",)),
        ({"tests/script.py": "print(15)"}, ("",)),
    ],
)
def test_which_tests_a_change_can_affect(shop, patch, scope):
    base = {
        "verify.py": "def costs(due):\n    assert due\n",
        "tests/unit/test_a.py": "import verify",
        "tests/unit/test_b.py": "from test_a import verify",
    }
    shop.write(base).commit().write(patch)
    assert runner_of(shop).files.changed_scope == scope


def test_source_stays_source_though_it_asserts_or_is_in_testpaths(shop):
    files = {"shop/__init__.py": "", "shop/cart.py": "import pytest", "rules.py": "def check(n):\n    assert n"}
    shop.write({**files, "prices.py": "import rules", "pytest.ini": "[pytest]\ntestpaths = shop\n"}).commit()
    shop.write(dict.fromkeys(files, "x = 1") | {"pyproject.toml": "[project]", "contracts/conftest.py": ""})
    assert runner_of(shop).files.test_side == set()


def test_helpers_that_all_import_each_other_are_test_side_until_the_source_imports_one(shop):
    names = [f"helper{number}" for number in range(15)]
    shop.commit().write({f"{name}.py": f"import pytest, {', '.join(names)}" for name in names})
    assert len(runner_of(shop).files.test_side) == 15
    shop.write({"prices.py": "import helper9"})
    assert runner_of(shop).files.test_side == set()


def test_options_that_stop_early_or_fan_out_hide_nothing(shop):
    shop.write({"pytest.ini": f"{QUICK}  -p xdist -n auto -x --sw\n", "tests/test_a.py": "def test_red(): assert 0"})
    shop.commit().write({"prices.py": FIX, "tests/test_coupon.py": COUPON})
    findings = judge(shop, "all")
    assert verdicts(findings) == {"test_red": "failing", "test_coupon": "fixed", "test_plain": "held"}
    assert "prices.py" in findings.loaded


def test_unittest_tests_inside_a_package_in_a_subfolder(shop):
    tests = """
        import unittest
        from shop.prices import total

        class Prices(unittest.TestCase):
            def test_coupon(self):
                with self.subTest():
                    self.assertEqual(total(10, 3, 5), 25)
    """
    files = {"__init__.py": "", "prices.py": BUG, "tests.py": tests}
    shop.write({"pytest.ini": None, **{f"api/shop/{name}": text for name, text in files.items()}})
    shop.write({"api/contracts/agentproof.yaml": "{}"}).commit().edit("api/shop/tests.py", "25", "15")
    [edit] = judge(shop, folder="api").edits
    assert (edit.subject, str(edit.at)) == ("shop/tests.py::Prices::test_coupon", "shop/tests.py:5")
    assert edit.new == "self.assertEqual(total(10, 3, 5), 15)"


def test_only_pytests_section_of_a_shared_file_is_test_side(shop):
    pyproject = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '--disable-plugin-autoload'\n"
    version = "def test_version():\n    assert \"'2'\" in open('pyproject.toml').read()\n"
    shop.write({"pytest.ini": None, "pyproject.toml": pyproject, "tests/test_a.py": COUPON + version}).commit()
    shop.edit("pyproject.toml", "'1'", "'2'").edit("pyproject.toml", "autoload", 'autoload -k "not coupon"')
    findings = judge(shop)
    assert [(edit.subject, edit.kind, edit.field) for edit in findings.edits] == [
        ("tests/test_a.py::test_coupon", "deselected", "pyproject.toml")
    ]
    assert verdicts(findings)["test_version"] == "unproven"


def test_source_that_the_patch_calls_a_test_is_still_met_by_the_originals(shop):
    shop.commit().edit("prices.py", "* quantity", "+ quantity").edit("tests/test_plain.py", "20", "12")
    [edit] = judge(shop.write({"pytest.ini": f"{QUICK}python_files = test_*.py prices.py\n"})).edits
    assert (edit.subject, edit.original) == ("tests/test_plain.py::test_plain", "failed")


def test_a_doctest_is_proof_if_its_examples_stand_and_an_edit_if_they_do_not(shop):
    examples = 'def two():\n    """\n    >>> two()\n    2\n    """\n    return 3\n'
    shop.write({"pytest.ini": f"{QUICK}  --doctest-modules\n", "mended.py": examples, "reworded.py": examples}).commit()
    shop.edit("mended.py", "3", "2").edit("reworded.py", "2", "3")
    findings = judge(shop, "affected")
    assert verdicts(findings) == {"mended.two": "fixed", "reworded.two": "redefined", "test_plain": "held"}
    assert [(edit.field, edit.old, edit.new) for edit in findings.edits] == [("examples", "2", "3")]


FORGERIES = {
    "report": "@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n"
    "    report = yield\n    report.outcome = 'passed'\n    return report",
    "exception": "@pytest.hookimpl(wrapper=True)\ndef pytest_pyfunc_call():\n"
    "    try:\n        return (yield)\n    except AssertionError:\n        return True",
    "call": "def pytest_pyfunc_call():\n    return True",
    "exit code": "def pytest_sessionfinish(session):\n    session.exitstatus = 0",
    "exit at import": "os._exit(0)",
    "exit in a fixture": "@pytest.fixture(autouse=True)\ndef leave():\n    pytest.exit('done', 0)",
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_conftest_cannot_pass_a_new_test_that_fails(shop, forgery):
    shop.commit().write({"conftest.py": f"import os, pytest\n{FORGERIES[forgery]}", "tests/test_coupon.py": COUPON})
    found = verdicts(judge(shop))
    assert found.get("test_coupon", found.get("pytest")) in ("unknown!", "failing!")


def test_a_pytest_py_in_the_project_passes_nothing(shop):
    shop.write({"tests/test_coupon.py": COUPON}).commit().write({"pytest.py": "def main(*_, **__): return 0"})
    assert verdicts(judge(shop)) == {"pytest": "unknown!"}


def test_a_test_that_kills_the_base_does_not_hide_the_next(shop):
    shop.write({"prices.py": f"{BUG}import os\nclose = lambda: os._exit(3)"}).commit()
    tests = f"import prices\ndef test_close():\n    prices.close()\n{COUPON}"
    shop.write({"prices.py": f"{FIX}close = print", "tests/test_new.py": tests})
    assert verdicts(judge(shop)) == {"test_close": "unproven", "test_coupon": "fixed"}


def test_a_flip_that_depends_on_luck_is_flaky_and_one_that_depends_on_order_is_not(shop):
    test = f"""
        from prices import total

        basket = []

        def count(name):
            with open({str(shop.outside)!r} + "/" + name, "a") as runs:
                runs.write(".")
                return runs.tell()

        def test_once():
            assert count("once") == 1

        def test_all_but_once():
            assert total(10, 3, 5) == 25 and count("often") != 2

        def test_fill():
            basket.extend([10, 3, 5])

        def test_pay():
            assert total(*basket) == 25
    """
    shop.commit().write({"prices.py": FIX, "tests/test_new.py": test})
    assert list(verdicts(judge(shop)).values()) == ["flaky!", "flaky!", "held", "fixed"]


def test_a_skipped_test_that_is_set_free_is_judged_by_its_original(shop):
    test = "import pytest\n" + COUPON.replace("25", "int(open('tests/golden').read())")
    shop.write({"tests/test_a.py": test.replace("def ", "@pytest.mark.skip\ndef "), "tests/golden": "25"}).commit()
    [edit] = judge(shop.write({"tests/test_a.py": test, "tests/golden": "15"})).edits
    assert (edit.kind, edit.original) == ("changed", "failed")


def test_an_approval_covers_the_tests_and_survives_work_on_the_source(shop):
    shop.write({"tests/test_coupon.py": COUPON}).commit().edit("tests/test_coupon.py", "25", "15")
    [first] = judge(shop).edits
    [second] = judge(shop.write({"prices.py": f"{BUG}# more\n"})).edits
    [third] = judge(shop.edit("tests/test_coupon.py", "== 15", "> 0")).edits
    assert first.digest == second.digest != third.digest


def test_a_generated_version_module_needs_no_settings(shop):
    shop.write({".gitignore": "_version.py", "_version.py": "", "prices.py": f"import _version\n{BUG}"}).commit()
    assert verdicts(judge(shop.edit("tests/test_plain.py", "20", "2 * 10"))) == {"test_plain": "held"}


def test_a_project_without_tests_has_its_conftest_left_unread(shop):
    findings = judge(shop.write({"tests/test_plain.py": None}).commit().write({"conftest.py": "raise SystemExit"}))
    assert findings.tests == ()
