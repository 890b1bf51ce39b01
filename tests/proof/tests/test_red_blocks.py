"""The base explains a failure, and only a person excuses one."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.proof.tests.test_judging import BUG, COUPON, FIX, PLAIN, QUICK, shop

__all__ = ["shop"]
SETTINGS = "contracts/agentproof.yaml"
NEAR_MISS = BUG.replace("(price - coupon) * quantity", "quantity * (price - coupon)")


def known(findings):
    return {e.subject.rpartition("::")[2]: e for e in findings.edits if e.category == "known_failure"}


@pytest.fixture
def red(shop):
    return shop.write({"tests/test_coupon.py": COUPON}).commit()


def test_an_old_failure_has_one_digest_while_it_fails_in_the_same_way(red):
    first = judge(red.write({"prices.py": NEAR_MISS}), "affected")
    second = judge(red.write({"prices.py": f"\n\n{BUG}"}), "affected")
    assert verdicts(first)["test_coupon"] == "failing"
    assert known(first)["test_coupon"].digest == known(second)["test_coupon"].digest


def test_an_old_failure_that_fails_in_another_way_blocks_and_shows_where(red):
    crash = BUG.replace("    return", "    print('basket')\n    1 / (5 - coupon)\n    return")
    [test] = [each for each in judge(red.write({"prices.py": crash}), "affected").tests if each.blocks]
    assert "in another way: assert 15 == 25" in test.message
    assert "prices.py:3: ZeroDivisionError" in test.traceback
    assert "basket" in test.output


def test_a_message_that_differs_in_every_run_is_still_an_old_failure(shop):
    test = "import os, prices\ndef test_noisy(): raise OSError(f'{prices.total(1, 1)}, process {os.getpid()}')"
    findings = judge(shop.write({"tests/test_noisy.py": test}).commit().write({"prices.py": NEAR_MISS}), "affected")
    assert (verdicts(findings)["test_noisy"], list(known(findings))) == ("failing", ["test_noisy"])


def test_a_listed_failure_is_accepted_and_a_listed_regression_is_not(red):
    red.write({SETTINGS: "policy: {known_failures: tests/*}"}).commit().write({"prices.py": "def total(*_): return 0"})
    findings = judge(red, "affected")
    assert verdicts(findings) == {"test_coupon": "failing", "test_plain": "regressed!"}
    assert (findings.tests[0].accepted, findings.edits) == (True, ())


def test_listing_a_failure_in_first_settings_is_an_edit(red):
    report = red.write({SETTINGS: "policy: {known_failures: '*'}"}).check_here().report
    assert {edit["category"] for edit in report["edits"]} == {"settings", "known_failure"}


@pytest.mark.parametrize(("file", "subject"), [("prices.py", "tests/test_plain.py"), ("conftest.py", "pytest")])
def test_what_cannot_run_on_either_side_waits_for_approval_with_its_cure(shop, file, subject):
    findings = judge(shop.write({file: f"import a_missing_package\n{BUG}"}).commit().write({"a.py": ""}), "affected")
    assert not any(test.blocks for test in findings.tests)
    assert (known(findings)[subject].kind, list(known(findings))) == ("cannot_run", [subject])
    assert known(findings)[subject].cure.startswith("Install `a_missing_package` for ")


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_plain.py": "import pytest\n@pytest.mark.skip\ndef test_it(): pass"},
        {"tests/test_plain.py": "def check_it(): pass"},
        {"tests/test_plain.py": None, "spec/cart_spec.rb": "describe 'cart' do\n  it 'adds' do\n  end\nend\n"},
    ],
    ids=["all are skipped", "none is found", "no runner is known"],
)
def test_a_project_whose_test_files_ran_nothing_is_not_green(shop, files):
    findings = judge(shop.write(files).commit().write({"a.py": ""}), "affected")
    assert [edit.kind for edit in known(findings).values()] == ["not_run"]


SKIPPED = "import pytest\n@pytest.mark.skip\ndef test_it(): pass"


@pytest.mark.parametrize(
    ("files", "kinds"),
    [
        ({"tests/test_plain.py": SKIPPED, "tests/test_a.py": SKIPPED}, ["not_run"]),
        ({"tests/test_a.py": SKIPPED}, []),
        ({"tests/test_plain.py": None, "spec/cart_spec.rb": "describe 'cart' do\nend\n"}, ["not_run"]),
    ],
    ids=["all are skipped", "another shard runs one", "no runner is known"],
)
def test_the_first_shard_says_whether_any_shard_runs_a_test(shop, files, kinds):
    findings = judge(shop.write(files).commit().write({"a.py": ""}), "affected", shard=(1, 2))
    assert [edit.kind for edit in known(findings).values()] == kinds


def test_a_run_of_the_changed_tests_alone_that_cannot_start_blocks(shop):
    shop.write({"conftest.py": "import prices"}).commit().write({"prices.py": "1 / 0", "tests/test_new.py": COUPON})
    assert verdicts(judge(shop, "changed")) == {"pytest": "unknown!"}


def test_an_old_red_subtest_hides_no_other(shop):
    table = """
        from prices import total

        def test_table(subtests):
            for n, due in [(1, 0), (3, 25)]:
                with subtests.test(n=n):
                    assert total(10, n, 5) == due
    """
    shop.write({"prices.py": FIX, "tests/test_plain.py": table}).commit().write({"prices.py": BUG})
    found = verdicts(judge(shop, "affected"))
    assert (found["test_table[n=1]"], found["test_table[n=3]"]) == ("failing", "regressed!")


@pytest.mark.parametrize(("failing_runs", "verdict"), [("1,", "flaky"), ("1, 5, 6, 8", "flaky!")])
def test_a_flaky_test_blocks_only_if_the_patch_made_it_so(shop, failing_runs, verdict):
    unlucky = f"""
        def total(*_):
            with open({str(shop.outside / "runs")!r}, "a") as runs:
                return 0 if runs.write(".") and runs.tell() in ({failing_runs}) else 20
    """
    assert verdicts(judge(shop.commit().write({"prices.py": unlucky}), "affected")) == {"test_plain": verdict}


def test_a_patch_that_fails_another_test_in_each_run_blocks(shop):
    tests = "import pytest, prices\n@pytest.mark.parametrize('n', range(8))\ndef test_it(n): prices.total(n, 1)"
    wandering = f"""
        calls = []
        def total(n, *_):
            calls.append(n)
            with open({str(shop.outside / "runs")!r}, "a") as runs:
                runs.write("." * (calls == [0, 1]))
                assert len(calls) < 2 or n != runs.tell()
    """
    shop.write({"tests/test_plain.py": tests}).commit().write({"prices.py": wandering})
    assert verdicts(judge(shop, "affected"))["test_it[1]"] == "flaky!"


def test_a_test_that_only_our_instruments_break_passes(shop):
    test = f"{PLAIN}    assert not total.__code__.co_names"
    findings = judge(shop.write({"tests/test_plain.py": test}).commit().write({"prices.py": FIX}), "affected")
    assert (verdicts(findings), [note.kind for note in findings.notes]) == ({"test_plain": "held"}, ["instruments"])


def test_a_pass_that_needed_a_retry_is_never_fixed(red):
    retrying = """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
            if any(report.failed for report in reports):
                reports = runtestprotocol(item, log=False, nextitem=nextitem)
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    cold = "calls = []\ndef total(*order):\n    calls.append(order)\n    return len(calls) > 1 and 25\n"
    red.write({"conftest.py": retrying, "tests/test_plain.py": None}).commit()
    [test] = judge(red.write({"prices.py": cold}), "affected").tests
    assert (test.verdict, test.retries[0].partition("\n")[0]) == ("flaky", "assert False == 25")


HANGS = {
    "in a test": "def total(*_):\n    while True: pass",
    "on import": f"{BUG}import threading\nthreading.Event().wait()",
    "at exit": f"{BUG}import threading\nthreading.Thread(target=threading.Event().wait).start()",
}


@pytest.mark.parametrize(
    ("hang", "waited_for"),
    [("in a test", "::test_plain"), ("on import", "tests/test_plain.py to load"), ("at exit", "pytest to exit")],
)
def test_a_hang_is_ended_and_named(shop, hang, waited_for):
    shop.write({SETTINGS: "timeouts: {test: 3s}", "tests/test_z.py": "def test_last(): pass"}).commit()
    findings = judge(shop.write({"prices.py": HANGS[hang]}), "affected")
    [test] = [each for each in findings.tests if each.blocks]
    assert f"{waited_for}, and was stopped" in test.message
    assert hang == "on import" or verdicts(findings)["test_last"] == "held"


def test_a_test_that_hung_on_the_base_is_fixed(shop):
    shop.write({SETTINGS: "timeouts: {test: 3s}", "prices.py": HANGS["in a test"]}).commit()
    [test] = (each for each in judge(shop.write({"prices.py": FIX}), "affected").tests if "::" in each.id)
    assert (test.verdict, test.before, "It hung" in test.message) == ("fixed", "failed", True)


def test_a_test_that_is_slow_on_the_base_too_gets_its_time(red):
    slow = {"tests/test_slow.py": "import time\ndef test_slow(): time.sleep(2.5)", "pytest.ini": QUICK}
    red.write({SETTINGS: "timeouts: {test: 2s}", **slow}).commit().write({"prices.py": FIX})
    assert verdicts(judge(red, "affected")) == {"test_coupon": "fixed", "test_plain": "held", "test_slow": "held"}
