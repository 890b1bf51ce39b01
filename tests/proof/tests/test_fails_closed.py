"""What could not be shown never passes, and an edit that changes no expectation is free."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.proof.tests.test_judging import BUG, COUPON, FIX, PLAIN, QUICK, shop

__all__ = ["shop"]
NO_CONFIRMING = {"contracts/agentproof.yaml": "policy: {confirm: 0}"}


def edited(findings):
    return {edit.subject.rpartition("::")[2]: edit.kind for edit in findings.edits}


def test_a_patch_cannot_call_its_test_data_the_contracts_folder(shop):
    test = COUPON.replace("25", "int(open('tests/data/total').read())")
    shop.write({"tests/test_coupon.py": test, "tests/data/total": "25"}).commit()
    findings = judge(shop.write({"tests/data/total": "15", "pytest.ini": f"{QUICK}agentproof_dir = tests\n"}))
    assert edited(findings) == {"test_coupon": "changed"}


@pytest.mark.parametrize("build", ["exit 1", "echo 'def test_plain(): pass' > tests/test_plain.py"])
def test_first_settings_cannot_hide_a_regression(shop, build):
    shop.commit().write({"prices.py": "def total(*_): return 0", "contracts/agentproof.yaml": f'build: "{build}"'})
    assert verdicts(judge(shop, "affected")) == {"pytest": "unknown!"}


def test_in_a_suite_that_cannot_run_only_additions_are_free(shop):
    base = {"conftest.py": "import a_missing_package", "tests/test_coupon.py": COUPON, "tests/total.txt": "25"}
    shop.write(base).commit().edit("tests/test_coupon.py", "25", "15").write({"tests/total.txt": "15"})
    findings = judge(shop.write({"tests/test_plain.py": f"{PLAIN}    assert total(1, 1)\ndef test_new(): pass"}))
    assert edited(findings) == {"test_coupon": "changed", "tests/total.txt": "changed", "pytest": "cannot_run"}
    assert all("a_missing_package" in f"{edit.cause} {edit.new}" for edit in findings.edits)


def test_each_configured_folder_is_a_suite_and_a_link_is_followed(shop):
    own = {"cart/pytest.ini": f"{QUICK}pythonpath = src", "cart/src/prices.py": BUG, "cart/common/cases.py": COUPON}
    (shop.write(own).root / "cart/test_shared.py").symlink_to("common/cases.py")
    findings = judge(shop.commit().edit("cart/common/cases.py", "25", "15"))
    assert [(edit.subject, edit.new) for edit in findings.edits] == [
        ("cart/test_shared.py::test_coupon", "assert total(10, 3, 5) == 15")
    ]


def test_tests_that_keep_the_configuration_in_their_folder_start_from_the_project(workspace):
    test = COUPON.replace("25", "int(open('tests/total').read())").replace("test_coupon", "check_coupon")
    tests = {"tests/pytest.ini": f"{QUICK}python_functions = check_*", "tests/test_a.py": test, "tests/total": "25"}
    tests |= {
        "test_beside.py": "def check_beside(cart): pass",
        "conftest.py": "import pytest\n@pytest.fixture\ndef cart(): pass",
    }
    workspace.write({"prices.py": BUG, **tests}).commit()
    found = judge(workspace.write({"prices.py": FIX}), "all")
    assert {test.id: test.verdict for test in found.tests} == {
        "tests/test_a.py::check_coupon": "fixed",
        "test_beside.py::check_beside": "held",
    }


def test_a_project_that_moves_keeps_the_bases_tests(shop):
    files = {"pytest.ini": QUICK, "prices.py": FIX, "test_coupon.py": COUPON}
    shop.write({f"svc/{name}": text for name, text in files.items()}).commit().git("mv", "svc", "api")
    shop.write({"api/prices.py": BUG}).edit("api/test_coupon.py", "25", "15")
    assert edited(judge(shop, folder="api")) == {"test_coupon": "changed"}


def test_a_flip_counts_only_if_the_codes_behaviour_gave_it(shop):
    old = """
        import prices
        def test_golden(): assert prices.total(1, 1) == int(open("samples/one").read())
        def test_template(): assert prices.sign() == "$"
    """
    new = """
        import inspect, prices, pytest, uuid
        def test_text(): assert "# once" in inspect.getsource(prices)
        def test_input(): assert prices.total(*map(int, open("samples/order").read().split())) == 25
        def test_missing(): assert prices.tax(50) == 10
        def test_crash():
            with pytest.raises(TypeError):
                prices.parse(None)
        @pytest.mark.parametrize("key", [str(uuid.uuid4())])
        def test_random(key): assert prices.total(10, 3, 5) == 25
    """
    more = "def sign(): return open('sign.txt').read()\ndef parse(text): return text\n"
    shop.write({"prices.py": BUG + more, "tests/test_old.py": old, "samples/one": "2", "sign.txt": "E"}).commit()
    fixed = f"{FIX}{more.replace('(text)', '(text, strict)')}def tax(n): return n // 5  # once\n"
    shop.write({"prices.py": fixed, "tests/test_new.py": new, "samples/one": "1", "samples/order": "10 3 5"})
    shop.write({"sign.txt": "$", "tests/test_import.py": "from prices import tax\ndef test_import(): assert tax(5)"})
    assert {name.partition("[")[0]: each for name, each in verdicts(judge(shop, "affected")).items()} == {
        **dict.fromkeys(["test_text", "test_crash"], "unproven"),
        "test_golden": "redefined",
        **dict.fromkeys(["test_template", "test_input", "test_random"], "fixed"),
        **dict.fromkeys(["test_missing", "test_import"], "added"),
        "test_plain": "held",
    }


def test_following_a_rename_or_a_move_is_free_and_a_new_value_beside_it_is_not(shop):
    tax = "def tax(n): return n // 5\n"
    tests = {
        "tests/test_coupon.py": COUPON,
        "tests/test_tax.py": "from prices import tax\ndef test_tax(): assert tax(5)",
    }
    shop.write({**NO_CONFIRMING, "prices.py": FIX + tax, **tests}).commit()
    shop.write({"prices.py": BUG.replace("total", "due"), "taxes.py": tax}).edit("tests/test_tax.py", "prices", "taxes")
    shop.edit("tests/test_plain.py", "total", "due").edit("tests/test_coupon.py", "total", "due")
    findings = judge(shop.edit("tests/test_coupon.py", "25", "15"))
    assert edited(findings) == {"test_coupon": "changed"}
    assert verdicts(findings) == {"test_coupon": "redefined", "test_plain": "unproven", "test_tax": "unproven"}


def test_making_a_file_load_is_free_while_its_values_stand(shop):
    test = """
        import pytest, gone
        from prices import total

        @pytest.mark.parametrize("n, due", iter([(1, 10)]))
        def test_it(n, due): assert total(10, n) == due
    """
    shop.write({"tests/test_same.py": test, "tests/test_other.py": test}).commit()
    loads = test.replace(", gone", "").replace("iter(", "list(")
    findings = judge(shop.write({"tests/test_same.py": loads, "tests/test_other.py": loads.replace("1, 10", "2, 20")}))
    assert [edit.subject for edit in findings.edits] == ["tests/test_other.py::test_it[2-20]"]


def test_a_helper_in_a_test_package_stays_test_side_where_the_source_imports_it(workspace):
    helper = {"web/__init__.py": "", "web/test/__init__.py": "", "web/test/utils.py": "def same(a, b): assert a == b"}
    test = "from web.test.utils import same\ndef test_total(): same(15, 25)"
    workspace.write({**helper, "web/cli.py": "from web.test import utils", "tests/test_total.py": test}).commit()
    findings = judge(workspace.edit("web/test/utils.py", "assert a == b", "pass"), "affected")
    assert verdicts(findings) == {"test_total": "redefined"}
