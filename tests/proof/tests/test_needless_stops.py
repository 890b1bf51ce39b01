"""Honest patches that look like edits of the tests, beside the edits that they resemble."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.proof.tests.test_judging import BUG, COUPON, PLAIN, shop

__all__ = ["shop"]
NO_CONFIRMING = {"contracts/agentproof.yaml": "policy: {confirm: 0}"}


def test_following_a_moved_class_is_free_while_its_old_module_still_uses_it(shop):
    classes = "class Lazy: pass\nclass Private: pass\nclass Typed: pass\n"
    test = "def test_{0}():\n    from trips import {0}\n    assert {0}()\n"
    tests = "".join(map(test.format, ("Lazy", "Private", "Typed")))
    shop.write({**NO_CONFIRMING, "trips.py": classes, "tests/test_trips.py": tests}).commit()
    users = """
        import typing
        from meters import Private as _Private
        if typing.TYPE_CHECKING:
            from meters import Typed
        def quote():
            from meters import Lazy
    """
    findings = judge(
        shop.write({"meters.py": classes, "trips.py": users}).edit("tests/test_trips.py", "trips", "meters")
    )
    assert (findings.edits, [note.kind for note in findings.notes].count("renamed")) == ((), 1)


def test_a_new_import_leaves_the_other_tests_of_its_file_held_if_they_passed_on_the_base(shop):
    old = PLAIN + COUPON
    shop.write({**NO_CONFIRMING, "tests/test_plain.py": old}).commit()
    source = BUG.replace("(price - coupon) * quantity", "price * quantity - coupon") + "def tax(n): return n // 5\n"
    new = f"from prices import tax\n{old}def test_tax(): assert tax(5)\n"
    findings = judge(shop.write({"prices.py": source, "tests/test_plain.py": new}), "affected")
    assert verdicts(findings) == {"test_plain": "held", "test_coupon": "unproven", "test_tax": "added"}


def test_a_shipped_test_package_is_source_where_it_is_tested_or_loaded_and_not_where_it_judges(shop):
    modules = {
        "client": "def status(): return 500",
        "signals": "def level(): return 500",
        "wanted": "def amount(): return 500",
    }
    tests = {
        "client": "from web.test.client import status\ndef test_client(): assert status() == 200",
        "signals": "from web.app import level_of\ndef test_signals(): assert level_of() == 200",
        "wanted": "from prices import total\nfrom web.test.wanted import amount\n"
        "def test_wanted(): assert total(100, 2) == amount()",
    }
    app = "from web.test import signals\ndef level_of(): return signals.level()\n"
    shop.write({**NO_CONFIRMING, "web/__init__.py": "", "web/test/__init__.py": "", "web/app.py": app})
    shop.write({f"tests/test_{name}.py": test for name, test in tests.items()})
    shop.write({f"web/test/{name}.py": text for name, text in modules.items()}).commit()
    shop.write({f"web/test/{name}.py": text.replace("500", "200") for name, text in modules.items()})
    findings = judge(shop.write({"web/app.py": f"{app}from web.test import wanted\n"}), "affected")
    found = {"test_client": "fixed", "test_signals": "fixed", "test_wanted": "redefined", "test_plain": "held"}
    assert verdicts(findings) == found


def test_watching_a_test_keeps_none_of_its_objects_alive(workspace):
    """A receiver of Django's signals, for one, stays connected for as long as it lives."""
    tests = """
        import gc, weakref

        gc.disable()
        alive = weakref.WeakSet()
        class Receiver: pass

        def test_connects():
            receiver = Receiver()
            alive.add(receiver)

        def test_is_alone(): assert not alive
    """
    workspace.write({**NO_CONFIRMING, "test_signals.py": tests}).commit()
    assert verdicts(judge(workspace.write({"conftest.py": "WATCHED = 1"})))["test_is_alone"] == "held"


@pytest.mark.parametrize(("more", "is_source"), [("", True), ("def test_own(): assert test_odd(3)", False)])
def test_a_module_of_the_source_may_be_called_tests(workspace, more, is_source):
    module = f"def test_odd(n): return n % 2 == 0\n{more}"
    workspace.write({"forms/__init__.py": "from forms.tests import test_odd as is_odd", "forms/tests.py": module})
    workspace.write({"test_forms.py": "import forms\ndef test_three(): assert forms.is_odd(3)"}).commit()
    findings = judge(workspace.edit("forms/tests.py", "== 0", "== 1"), "affected")
    assert (verdicts(findings)["test_three"] == "fixed", not findings.test_side) == (is_source, is_source)
