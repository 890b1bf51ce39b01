import pytest

from pytest_agentproof.runners.recognition import suites_of
from tests.proof.tests.support import judge, patch_of, verdicts
from tests.runners.support import ONCE, edits

SITE = {
    "site/manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        execute_from_command_line(sys.argv)
    """,
    "site/settings.py": "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    "site/shop/__init__.py": "",
    "site/shop/prices.py": "def total(price, n, coupon):\n    return (price - coupon) * n\n",
    "site/shop/tests.py": """
        import functools

        from django.test import TestCase

        from shop import prices


        class CartTests(TestCase):
            def test_coupon(self):
                for n in (1, 3):
                    with self.subTest(n):
                        self.assertEqual(prices.total(10, n, 5), 10 * n - 5)

            def test_rewritten(self):
                self.assertEqual(prices.total(1, 1, 0), 2)

            test_rewritten_01 = functools.wraps(test_rewritten)(lambda self: self.test_rewritten())


        class Stuck(TestCase):
            @classmethod
            def setUpTestData(cls):
                raise OSError("refused")

            def test_stuck(self):
                pass
    """,
}


def test_manage_py_is_the_only_runner_of_its_tests(workspace):
    workspace.write(ONCE | SITE).commit()
    workspace.edit("site/shop/prices.py", "(price - coupon) * n", "price * n - coupon")
    new = "import unittest\nfrom shop.gifts import wrap\nclass T(unittest.TestCase):\n def test_wrap(s): assert wrap()"
    workspace.write({"site/shop/gifts.py": "def wrap():\n    return 2\n", "site/shop/test_gifts.py": new})

    found = judge(workspace.edit("site/shop/tests.py", "0), 2)", "0), 1)"), "affected")

    assert verdicts(found) == {
        "test_coupon": "fixed",
        "test_coupon[1]": "held",
        "test_coupon[3]": "fixed",
        "test_rewritten": "redefined",
        "test_rewritten_01": "redefined",
        "test_stuck": "unknown",
        "test_wrap": "added",
    }
    assert {test.runner for test in found.tests} == {"django"}
    assert found.edits[0].subject == "site/shop/tests.py::CartTests::test_rewritten"
    assert [edit.field for edit in found.edits] == ["assertion", "assertion", "failure"]


def test_a_test_runner_that_finds_nothing_is_an_edit(workspace):
    workspace.write(ONCE | SITE).commit()
    runner = """
        from django.test.runner import DiscoverRunner

        class Quick(DiscoverRunner):
            def build_suite(self, *given, **options):
                return self.test_suite()
    """
    settings = SITE["site/settings.py"] + "TEST_RUNNER = 'quick.Quick'\n"
    found = judge(workspace.write({"site/quick.py": runner, "site/settings.py": settings}), "affected")
    assert edits(found)["test_coupon"][0] == "deselected"


def test_settings_that_refuse_to_load_are_quoted_in_full(workspace):
    refusal = "raise OSError('Set one of:\\n- DATABASE_URL\\n- DEBUG')"
    workspace.write(SITE | {"site/settings.py": refusal}).commit().edit("site/shop/prices.py", "* n", "* n + 0")
    (known,) = judge(workspace, "affected").edits
    assert (known.subject, known.kind) == ("cd site && python manage.py test", "cannot_run")
    assert "OSError: Set one of:\n- DATABASE_URL\n- DEBUG" in known.new


def test_apps_in_a_folder_that_is_no_package_are_found(workspace):
    workspace.write(ONCE | {name.replace("site/shop", "site/apps/shop"): text for name, text in SITE.items()}).commit()
    workspace.edit("site/apps/shop/prices.py", "(price - coupon) * n", "price * n - coupon")
    assert verdicts(judge(workspace, "affected"))["test_coupon"] == "fixed"


RUNTESTS = """
    import os, sys, django
    from django.test.runner import DiscoverRunner

    os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
    django.setup()
    sys.exit(DiscoverRunner().run_tests(["shop"]))
"""


@pytest.mark.parametrize(
    "start",
    [{"tox.ini": "[testenv]\ncommands = django-admin test --settings=settings"}, {"runtests.py": RUNTESTS}],
    ids=["settings", "script"],
)
def test_a_reusable_app_needs_no_manage_py(workspace, start):
    app = {name.removeprefix("site/"): text for name, text in SITE.items() if name != "site/manage.py"}
    workspace.write(ONCE | app | start).commit().edit("shop/prices.py", "(price - coupon) * n", "price * n - coupon")
    assert verdicts(judge(workspace, "affected"))["test_coupon"] == "fixed"


@pytest.mark.parametrize(
    ("path", "importer", "is_source"),
    [
        ("shop/test.py", "from shop.test import is_odd", True),
        ("shop/test.py", "from . import test", True),
        ("shop/test.py", "from django.test import Client", False),
        ("shop/settings/test.py", "from .settings.test import *", False),
    ],
    ids=["imported", "imported from beside it", "only a namesake is imported", "settings"],
)
def test_a_module_that_holds_no_test_and_that_the_source_imports_is_source(workspace, path, importer, is_source):
    workspace.write(SITE | {f"site/{path}": "def is_odd(n): return n % 2 == 0", "site/shop/forms.py": importer})
    [runner] = suites_of(patch_of(workspace.commit().edit(f"site/{path}", "== 0", "== 1")))
    assert (runner.name, runner.files.source_paths) == ("django", [f"site/{path}"] if is_source else [])
