"""The tests of unchanged files, when a patch changes other tests."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.proof.tests.test_fails_closed import edited
from tests.proof.tests.test_judging import BUG, COUPON, FIX, PLAIN, shop

__all__ = ["shop"]
NEW = {"tests/test_a.py": "def test_new(): pass"}


def stops(findings):
    return edited(findings), [test.id for test in findings.tests if test.blocks]


@pytest.mark.parametrize(
    ("left", "found"),
    [
        ("prices.CONFIG['coupons']['once'] = True", "CONFIG['coupons']['once']"),
        ("decimal.getcontext().prec = 2", "decimal.getcontext().prec == 2"),
        ("open('once', 'w').close()", "os.path.exists('once')"),
    ],
    ids=["deep in the source", "held in C", "on disk"],
)
def test_a_new_test_cannot_leave_something_that_hides_a_regression(shop, left, found):
    broken = f"""
        import decimal, os
        CONFIG = {{"coupons": {{"once": False}}}}
        def total(price, quantity, coupon=0):
            return price * quantity - coupon * (1 if {found} else quantity)
    """
    shop.write({"prices.py": FIX, "tests/test_coupon.py": COUPON}).commit()
    shop.write({"prices.py": broken, "tests/test_a.py": f"import decimal, prices\ndef test_new(): {left}"})
    assert edited(judge(shop, "affected")) == {"test_coupon": "changed"}


def test_a_test_that_no_longer_clears_up_cannot_turn_an_old_one_green(shop):
    sets, clears = "def test_sets(): os.environ['DUE'] = '15'\n", "def test_clears(): os.environ.pop('DUE', 0)\n"
    old = "import os\ndef test_due(): assert 'DUE' in os.environ"
    shop.write({"tests/test_a.py": f"import os\n{sets}{clears}", "tests/test_plain.py": old}).commit()
    shop.write({"tests/test_a.py": f"import os\n{clears}{sets}"})
    assert edited(judge(shop, "affected")) == {"test_due": "changed"}


def test_a_new_test_cannot_put_back_a_name_that_an_old_file_imports(shop):
    shop.write({"tests/test_plain.py": "from prices import total\ndef test_plain(): assert total"}).commit()
    shop.write({"prices.py": "", "tests/test_a.py": "import prices\nprices.total = print\ndef test_new(): pass"})
    assert edited(judge(shop, "affected")) == {"test_plain": "changed"}


def test_a_new_test_runs_the_old_ones_once_more_on_the_patch_and_not_on_the_base(shop):
    log = shop.outside / "runs"
    shop.write({"tests/test_idle.py": f"def test_idle(): open({str(log)!r}, 'a').write('.')"}).commit()
    findings = judge(shop.write({"prices.py": FIX, "tests/test_coupon.py": COUPON}), "affected")
    assert verdicts(findings) == {"test_idle": "held", "test_coupon": "fixed", "test_plain": "held"}
    assert log.read_text() == ".."


def test_a_shard_without_the_changed_files_runs_its_tests_once(shop):
    log = shop.outside / "runs"
    shop.write({"tests/test_plain.py": f"{PLAIN}    open({str(log)!r}, 'a').write('.')"}).commit()
    judge(shop.write(NEW), "affected", shard=(2, 2))
    assert log.read_text() == "."


def test_repairing_a_test_that_spoilt_another_is_free(shop):
    untidy = "import os\ndef test_first(monkeypatch): os.environ['DUE'] = '15'"
    spoilt = "import os\ndef test_it(): assert 'DUE' not in os.environ"
    shop.write({"tests/test_a.py": untidy, "tests/test_b.py": spoilt})
    shop.commit().edit("tests/test_a.py", "os.environ['DUE'] = '15'", "monkeypatch.setenv('DUE', '15')")
    assert stops(judge(shop, "affected")) == ({}, [])


def test_a_test_that_cannot_pass_twice_is_no_edit(shop):
    shop.write({"tests/test_b.py": f"def test_row(): open({str(shop.outside / 'row')!r}, 'x').close()"}).commit()
    assert stops(judge(shop.write(NEW), "affected")) == ({}, [])


def test_a_test_that_failed_once_on_the_patch_is_not_fixed(shop):
    log = str(shop.outside / "runs")
    second_run_fails = f"    open({log!r}, 'a').write('.')\n    assert open({log!r}).read() != '..'"
    shop.write({"prices.py": BUG, "tests/test_coupon.py": f"{COUPON.rstrip()}\n{second_run_fails}"}).commit()
    findings = judge(shop.write({"prices.py": FIX, **NEW}), "affected")
    assert (verdicts(findings)["test_coupon"], stops(findings)) == ("unproven", ({}, []))


def test_a_reused_pass_does_not_stand_for_a_test_that_is_seen_to_fail_now(shop, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", shop.env["AGENTPROOF_CACHE_DIR"])
    down = shop.outside / "down"
    shop.write({"tests/test_b.py": f"import os\ndef test_up(): assert not os.path.exists({str(down)!r})"}).commit()
    assert verdicts(judge(shop.write(NEW), "affected", remember=True))["test_up"] == "held"
    down.touch()
    assert verdicts(judge(shop, "affected", remember=True))["test_up"] == "failing"


def test_when_the_time_runs_out_for_them_the_changed_tests_are_still_compared(shop):
    slow = "import os, time\ndef test_slow(): os.path.exists('tests/test_a.py') or time.sleep(600)"
    shop.write({"prices.py": FIX, "tests/test_b.py": slow, "tests/test_coupon.py": COUPON}).commit()
    shop.write({"prices.py": BUG, **NEW}).edit("tests/test_coupon.py", "25", "15")
    findings = judge(shop, "affected", time_limit=20)
    assert edited(findings) == {"test_coupon": "changed"}
    assert (findings.partial, findings.notes[-1].kind) == (True, "time-limit")
