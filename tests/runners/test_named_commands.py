"""`run` under `suites`: the project's own command, as a shell reads it."""

import pytest

from tests.proof.tests.support import judge, verdicts
from tests.runners.support import needs_go

PYTHON = """
    import os, unittest, price

    class Price(unittest.TestCase):
        def test_price(self):
            assert price.PRICE == int(os.environ["PRICE"])

        def test_left_out(self):
            assert False
"""
GO = """
    //go:build slow

    package cart

    import ("flag"; "os"; "testing")

    var unit = flag.String("unit", "", "")

    func TestPrice(t *testing.T) { if Price + *unit != os.Getenv("PRICE") + "p" { t.Fail() } }
"""
PROJECTS = {
    "pytest": (
        "PRICE=25 python -m pytest checks -k 'not left_out'",
        {"price.py": "PRICE = 15", "checks/test_price.py": PYTHON, "test_elsewhere.py": PYTHON},
    ),
    "django": (
        "env PRICE=25 python -m django test checks --settings conf -k Price.test_price",
        {"price.py": "PRICE = 15", "conf.py": "SECRET_KEY = 'x'", "checks/test_price.py": PYTHON},
    ),
    "go": (
        "PRICE=25 go test -v -tags slow -coverprofile ./cover.out shop/cart -args -unit p",
        {"cart/price.go": 'package cart\n\nconst Price = "15"', "go.mod": "module shop", "cart/price_test.go": GO},
    ),
}


@pytest.mark.parametrize("runner", ["pytest", "django", pytest.param("go", marks=needs_go)])
def test_its_variables_and_arguments_apply(workspace, runner):
    run, files = PROJECTS[runner]
    settings = f"policy: {{confirm: 0}}\nsuites:\n- runner: {runner}\n  run: {run}\n"
    workspace.write(files | {"contracts/agentproof.yaml": settings}).commit().edit(next(iter(files)), "15", "25")
    assert list(verdicts(judge(workspace, "affected")).values()) == ["fixed"]
