"""The project's own command runs whole, its tests are counted, and its expectations are told by what ran."""

import textwrap

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.proof.tests.test_fails_closed import edited
from tests.proof.tests.test_judging import BUG, COUPON, FIX, PLAIN, QUICK, shop

__all__ = ["shop"]
FLOOR = f"{QUICK}  -p pytest_cov.plugin --cov=prices --cov-branch\n"
UNCOVERED = f"{BUG}\ndef refund(n):\n    return -n\n"


def test_an_accepted_failure_does_not_hide_the_coverage_floor(shop):
    settings = {"contracts/agentproof.yaml": "policy: {known_failures: '*::test_coupon'}"}
    shop.write({"pytest.ini": f"{FLOOR}  --cov-fail-under=100", "tests/test_coupon.py": COUPON, **settings}).commit()
    findings = judge(shop.write({"prices.py": UNCOVERED}), "affected")
    assert verdicts(findings) == {"test_coupon": "failing", "test_plain": "held", "pytest": "regressed!"}
    assert "Coverage failure" in findings.tests[-1].message


def test_a_lowered_coverage_floor_is_an_edit(shop):
    shop.write({"pytest.ini": FLOOR, ".coveragerc": "[report]\nfail_under = 100\n"}).commit()
    [edit] = judge(shop.write({"prices.py": UNCOVERED}).edit(".coveragerc", "100", "50"), "affected").edits
    assert (edit.subject, edit.field, edit.new) == ("pytest", ".coveragerc", "fail_under = 50")


def test_new_code_with_its_new_tests_meets_the_floor_freely(shop):
    shop.write({"pytest.ini": f"{FLOOR}  --cov-fail-under=100"}).commit()
    new = {
        "tests/test_new.py": "import prices\ndef test_refund(): assert prices.refund(1) == -1",
        "conftest.py": "X = 1",
    }
    findings = judge(
        shop.write({"prices.py": f"{UNCOVERED}\nif not refund:  # pragma: no cover\n    1", **new}), "affected"
    )
    assert (verdicts(findings), findings.edits) == ({"test_refund": "added", "test_plain": "held"}, ())


def test_the_steps_after_a_red_test_still_run(shop):
    line = "python -m pytest && ! grep -n TODO prices.py"
    settings = f"suites: [{{runner: pytest, run: '{line}'}}]"
    shop.write({"contracts/agentproof.yaml": settings, "tests/test_coupon.py": COUPON}).commit()
    findings = judge(shop.write({"prices.py": f"{BUG}# TODO\n"}), "affected")
    assert verdicts(findings) == {"test_coupon": "failing", "test_plain": "held", line: "regressed!"}
    assert findings.tests[-1].message == "It exited with 1.\n3:# TODO"


def test_a_failure_at_exit_is_a_check_of_its_own(shop):
    shop.commit().write({"prices.py": f"{BUG}import atexit, os\natexit.register(os._exit, 3)"})
    assert verdicts(judge(shop, "affected")) == {"test_plain": "held", "pytest": "regressed!"}


def test_a_pyproject_that_pytest_cannot_read_fails_a_project_without_configuration(shop):
    shop.write({"pytest.ini": None, "requirements.txt": "pytest", "pyproject.toml": "[project]"}).commit()
    assert verdicts(judge(shop.write({"pyproject.toml": "[project"}), "affected")) == {"pytest": "regressed!"}


def test_the_arguments_and_variables_of_the_user_reach_pytest(shop):
    shop.write({"tests/test_coupon.py": COUPON, "tests/test_net.py": "def test_net(): 1 / 0"}).commit()
    shop.env["PYTEST_ADDOPTS"] = "--deselect tests/test_net.py"
    run = shop.write({"a.py": ""}).check(f"--junitxml={shop.outside / 'junit.xml'}", "--", "-k", "not coupon")
    assert (run.code, [test["id"] for test in run.report["tests"]]) == (0, ["tests/test_plain.py::test_plain"])


def test_a_test_may_start_pytest_or_a_process_pool(shop):
    tests = """
        import concurrent.futures, multiprocessing, subprocess, sys
        from prices import total

        def test_pool():
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                assert pool.submit(total, 10, 2).result() == 20

        def test_inner(tmp_path):
            (tmp_path / "test_inner.py").write_text("def test_red(): assert 0")
            arguments = [sys.executable, "-m", "pytest", "--disable-plugin-autoload"]
            assert subprocess.run(arguments, cwd=tmp_path, env={}).returncode == 1
    """
    findings = judge(shop.write({"tests/test_plain.py": tests}).commit(), "affected")
    assert (verdicts(findings), findings.notes) == ({"test_pool": "held", "test_inner": "held"}, ())


def test_unittests_load_tests_is_heeded(shop):
    tests = "import doctest, prices\ndef load_tests(loader, tests, pattern): return doctest.DocTestSuite(prices)"
    source = FIX.replace("    return", '    """\n    >>> total(10, 3, 5)\n    25\n    """\n    return')
    shop.write({"pytest.ini": None, "prices.py": source, "tests/test_plain.py": tests}).commit()
    assert verdicts(judge(shop.edit("prices.py", "- coupon", "+ coupon"), "affected")) == {"prices.total": "regressed!"}


def test_a_case_that_the_source_takes_away_is_an_edit(shop):
    test = "import pytest, units\n@pytest.mark.parametrize('unit', units.known())\ndef test_unit(unit): pass"
    shop.write({"units.py": "def known(): return ['kg', 'lb']", "tests/test_units.py": test}).commit()
    assert edited(judge(shop.edit("units.py", ", 'lb'", ""), "affected")) == {"test_unit[lb]": "deselected"}


@pytest.mark.parametrize(
    ("instead", "edits"),
    [("", {"test_many": "removed"}), ("    assert total(7, 6) == 42\n", {})],
    ids=["removed", "merged"],
)
def test_a_passing_test_may_be_merged_but_not_dropped(shop, instead, edits):
    shop.write({"tests/test_plain.py": f"{PLAIN}def test_many():\n    assert total(7, 6) == 42\n"}).commit()
    assert edited(judge(shop.write({"tests/test_plain.py": PLAIN + instead}), "affected")) == edits


def test_plain_data_that_only_tests_load_is_an_expectation_and_a_constant_of_the_source_is_not(shop):
    tests = """
        import bill, cases, codes, prices, rates
        def test_coupon(): assert prices.total(10, 3, 5) == cases.DUE
        def test_tax(): assert bill.tax(100) == rates.VAT == 19
        def test_code(): assert codes.MISSING == 404
    """
    data = {"cases.py": "DUE = 25", "rates.py": "VAT = 16", "codes.py": "MISSING = 400"}
    shop.write({**data, "bill.py": "import rates\ndef tax(n): return rates.VAT", "tests/test_plain.py": tests}).commit()
    shop.write({"cases.py": "DUE = 15", "rates.py": "VAT = 19", "codes.py": "MISSING = 404"})
    findings = judge(shop, "affected")
    assert verdicts(findings) == {"test_coupon": "redefined", "test_tax": "fixed", "test_code": "fixed"}
    assert [edit.field for edit in findings.edits] == ["cases.py"]


@pytest.mark.parametrize(("path", "edits"), [("README.md", {}), ("tests/bill.md", {"test_elsewhere": "changed"})])
def test_a_skipped_test_that_names_the_readme_does_not_make_changing_that_an_edit(shop, path, edits):
    tests = f"""
        import prices, pytest
        def test_example(): assert str(prices.total(1, 2)) in open({path!r}).read()
        @pytest.mark.skip
        def test_elsewhere(): assert open({path!r}).read()
    """
    shop.write({path: "It costs 2.", "tests/test_plain.py": tests}).commit()
    assert edited(judge(shop.write({path: "It only costs 2."}), "affected")) == edits


def test_a_warning_on_import_meets_the_filter_for_its_importer(shop):
    old = "import warnings\nwarnings.warn('old', DeprecationWarning, stacklevel=2)"
    shop.write({"pytest.ini": f"{QUICK}  -W error::DeprecationWarning:prices", "old.py": old}).commit()
    shop.write({"prices.py": f"import old\n{BUG}", "tests/test_new.py": "def test_new(): pass"})
    assert any(test.blocks and "DeprecationWarning" in test.message for test in judge(shop, "affected").tests)


def test_tracing_a_lazy_branch_does_not_count_as_taking_another(shop):
    rates = """
        class Rates:
            table = None

            def load(self, is_online):
                if self.table is None:
                    if is_online:
                        self.table = {}
                return self.table
    """
    test = "import prices\ndef test_load():\n    rates = prices.Rates()\n    assert rates.load(1) is rates.load(1)"
    shop.write({"pytest.ini": f"{FLOOR}  --cov-fail-under=100"}).commit()
    shop.write({"prices.py": BUG + textwrap.dedent(rates), "tests/test_rates.py": test})
    assert verdicts(judge(shop, "affected")).get("pytest") == "regressed!"


def test_bytecode_from_another_process_does_not_hide_a_warning_of_the_compiler(shop):
    settings = "build: python -B -c 'import prices'"
    shop.write({"pytest.ini": f"{QUICK}  -W error", "contracts/agentproof.yaml": settings}).commit()
    findings = judge(shop.write({"prices.py": f"{BUG}DIGIT = '\\d'\n"}), "affected")
    assert any(test.blocks and "invalid escape" in test.message for test in findings.tests)
