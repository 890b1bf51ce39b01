"""`affected`: which tests run on the base, and what a warm run may leave out."""

import pytest

from tests.proof.tests.support import judge, verdicts

QUICK = "[pytest]\naddopts = --disable-plugin-autoload\n"
SHOP = "def double(n):\n    return n * 2\n\ndef total(n):\n    return n * 10\n"
TESTS = "import shop\ndef test_double(): assert shop.double(2) == 4"
BASE = {
    "pytest.ini": QUICK,
    "contracts/agentproof.yaml": "policy: {confirm: 0}",
    "shop.py": SHOP,
    "test_shop.py": TESTS,
    "README.md": "Shop",
}
OTHERS = {
    "test_a_stores.py": "import shop\ndef test_stores(): shop.ORDER = shop.total(3)",
    "test_b_reads.py": "import shop\ndef test_reads(): assert shop.ORDER == 30",
    "test_idle.py": "def test_idle(): pass",
}
WRONG = {"shop.py": SHOP.replace("n * 2", "n * 3")}


@pytest.fixture
def shop(workspace, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", workspace.env["AGENTPROOF_CACHE_DIR"])
    return workspace.write(BASE).commit()


@pytest.fixture
def warm(shop):
    judge(shop.write(OTHERS).commit().write({"README.md": "A shop"}), "affected", remember=True)
    return shop


def test_a_pass_is_reused_for_the_identical_tree_alone(warm):
    assert {test.reused for test in judge(warm, "affected", remember=True).tests} == {True}
    findings = judge(warm.edit("shop.py", "n * 10", "n * 11"), "affected", remember=True)
    assert verdicts(findings)["test_reads"] == "regressed!"
    assert {test.reused for test in findings.tests} == {False}


def test_a_warm_run_stops_at_a_confirmed_failure_among_the_affected_tests(warm):
    findings = judge(warm.write(WRONG), "affected", remember=True)
    assert (verdicts(findings), findings.partial) == ({"test_double": "regressed!"}, True)


def test_a_quick_run_has_only_the_affected_tests_and_is_partial(warm):
    findings = judge(warm.edit("shop.py", "n * 2", "n + n"), "affected", quick=True)
    assert (verdicts(findings), findings.partial) == ({"test_double": "held"}, True)


def test_the_base_runs_only_the_files_that_the_patch_can_affect(shop):
    tests = judge(shop.write(OTHERS | WRONG).commit().write(BASE), "affected").tests
    found = {(test.id.rpartition("::")[2] if test.before else "", test.verdict) for test in tests}
    assert found == {("test_double", "fixed"), ("", "held")}


@pytest.mark.parametrize(
    ("listed", "added", "runs_on_base"),
    [
        (".", "news/2.md", False),
        ("news", "news/2.md", True),
        (".", "docs/new/a.md", True),
        (".news", ".news/2.md", True),
    ],
)
def test_added_prose_affects_tests_only_if_it_changes_a_listing_that_one_reads(shop, listed, added, runs_on_base):
    test = f"import os\ndef test_lists(): os.listdir({listed!r})"
    shop.write({"test_shop.py": test, "news/1.md": "One", ".news/1.md": "One"}).commit().write({added: "Two"})
    assert [bool(test.before) for test in judge(shop, "affected").tests] == [runs_on_base]


@pytest.mark.parametrize(
    ("body", "added"),
    [
        ("return floor(n * 2.1)", "from math import floor\n"),
        ("return _twice(n)", "def _twice(n): return n * 2\n"),
    ],
)
def test_a_missing_name_that_is_added_affects_the_functions_that_use_it(shop, body, added):
    broken = SHOP.replace("return n * 2", body)
    shop.write(OTHERS | {"shop.py": broken}).commit()
    tests = judge(shop.write({"shop.py": added + broken}), "affected").tests
    assert [(test.id, test.verdict) for test in tests if test.before] == [("test_shop.py::test_double", "fixed")]


def test_a_warm_run_does_not_confirm_the_base_again(shop):
    log = shop.outside / "answers"
    test = f"import shop\ndef test_it(): open({str(log)!r}, 'a').write(str(shop.double(2))); assert shop.double(2) == 4"
    shop.write({"test_shop.py": test, "contracts/agentproof.yaml": None, **WRONG}).commit()
    for fix in ("n * 2", "n + n"):
        findings = judge(shop.write({"shop.py": SHOP.replace("n * 2", fix)}), "affected", remember=True)
        assert verdicts(findings) == {"test_it": "fixed"}
    assert log.read_text() == "4664" + "44"


@pytest.mark.parametrize("settings", [None, "policy: {confirm: 0}"])
def test_a_case_that_the_base_lacks_is_no_fix_in_a_warm_run_either(shop, settings):
    test = "import pytest, shop\n@pytest.mark.parametrize('n', shop.SIZES)\ndef test_it(n): assert n > 1"
    shop.write({"test_shop.py": test, "contracts/agentproof.yaml": settings, "shop.py": "SIZES = [1]"}).commit()
    for source in ("SIZES = [2]", "SIZES = [1 + 1]"):
        findings = judge(shop.write({"shop.py": source}), "affected", remember=True)
        assert verdicts(findings) == {"test_it[2]": "unproven"}


def test_a_test_that_needs_its_neighbour_is_not_fixed_by_running_alone(shop):
    tests = "import shop\nseen = []\ndef test_first(): seen.append(1)\ndef test_it(): assert shop.double(seen[0]) == 2"
    shop.write({"test_shop.py": tests, "contracts/agentproof.yaml": None}).commit().edit("shop.py", "n * 2", "n + n")
    assert verdicts(judge(shop, "affected")) == {"test_first": "held", "test_it": "held"}


def test_a_run_whose_time_is_up_says_how_much_is_unknown(shop):
    slow = "import time\ndef test_slow(): time.sleep(600)\ndef test_last(): pass"
    findings = judge(
        shop.write({"test_shop.py": slow}).commit().edit("shop.py", "n * 2", "n"), "affected", time_limit=2
    )
    assert (findings.tests, bool(findings.unrun), findings.notes[-1].kind) == ((), True, "time-limit")


def test_shards_split_the_files_and_workers_the_tests(shop):
    test = f"""
        import os, pytest

        @pytest.mark.parametrize("n", range(2))
        def test_it(n):
            open({str(shop.outside)!r} + f"/pid-{{os.getpid()}}", "w")
    """
    shop.write({"pytest.ini": f"{QUICK}  -p xdist.plugin", "test_shop.py": None, "test_a.py": test, "test_b.py": test})
    shop.commit().write({"README.md": "A shop"})
    ids = [[each.id for each in judge(shop, "affected", shard=(n, 2), workers=2).tests] for n in (1, 2)]
    assert ids == [[f"test_{file}.py::test_it[{n}]" for n in range(2)] for file in "ab"]
    assert len(list(shop.outside.glob("pid-*"))) == 4


def test_hypothesis_is_seeded_where_it_is_used_and_not_imported_elsewhere(workspace):
    unused = "import sys\ndef test_it(): assert 'hypo' + 'thesis' not in sys.modules"
    used = "import hypothesis\ndef test_it(pytestconfig): assert pytestconfig.option.hypothesis_seed == 1"
    workspace.write({"pytest.ini": "[pytest]", "test_a.py": ""}).commit()
    assert [judge(workspace.write({"test_a.py": test})).tests[0].after for test in (unused, used)] == ["passed"] * 2
