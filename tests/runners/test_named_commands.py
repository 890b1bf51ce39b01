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


def test_a_limit_in_a_file_of_any_name_is_a_gate_and_data_is_not(workspace):
    files = {
        "contracts/agentproof.yaml": "suites: [{runner: pytest, run: 'python -m pytest && sh size.sh'}]",
        "size.sh": '[ "$(wc -l < shop.py)" -le "$(cat budget)" ]',
        "budget": "1",
        "prices.txt": "15",
        "shop.py": "def price(): return open('prices.txt').read()\n",
        "test_shop.py": "import shop\ndef test_price(): assert shop.price() == '25'\n",
    }
    workspace.write(files).commit().write({"prices.txt": "25"})
    assert not judge(workspace, "affected").edits

    workspace.commit().write({"shop.py": f"{files['shop.py']}TAX = 1\n", "budget": "2"})
    assert [edit.subject for edit in judge(workspace, "affected").edits] == ["python -m pytest && sh size.sh"]


@needs_go
def test_a_tool_that_is_called_by_its_full_path_still_blocks(workspace):
    run, files = PROJECTS["go"]
    run = run.replace("go test", '"$(go env GOROOT)/bin/go" test')
    workspace.write(files | {"contracts/agentproof.yaml": f"suites:\n- runner: go\n  run: {run}\n"})
    workspace.edit("cart/price.go", "15", "25").commit().edit("cart/price.go", "25", "15")
    assert list(verdicts(judge(workspace, "affected")).values()) == ["regressed!"]

    workspace.edit("cart/price_test.go", "t.Fail()", "return")
    assert "changed" in [edit.kind for edit in judge(workspace, "affected").edits]


def test_make_generates_an_ignored_file_again_on_each_side(workspace):
    files = {
        "contracts/agentproof.yaml": "suites: [{runner: command, run: make}]",
        "Makefile": "test: price\n\tgrep 25 price\nprice: price.in\n\tcp price.in price\n",
        "price.in": "25",
        ".gitignore": "price",
    }
    judge(workspace.write(files).commit().write({"a.txt": ""}), "affected")  # the copies are now older than `price`
    workspace.write({"price.in": "15"}).write({"price": "15"})
    assert verdicts(judge(workspace, "affected")) == {"make": "regressed!"}
