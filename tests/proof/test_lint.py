import pytest

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.proof.lint import lint

GOOD = "when: {run: ls}\nthen: {stdout: a}"


def headlines(text):
    return [line for line in text.splitlines() if line and not line.startswith(" ")]


def test_every_mistake_in_every_file_is_reported_and_nothing_is_started(workspace):
    workspace.write(
        {
            "contracts/agentproof.yaml": f"build: touch {workspace.outside}/built\napp: {{strat: x}}",
            "shop/cart.contract.yaml": "requirement: r\nwhen: {gett: /}\nthen: {status: 200}",
            "contracts/data/other.yaml": "[",
            "contracts/ignored.yaml": "[",
            ".gitignore": "ignored.yaml",
        }
    )
    workspace.require("a", "when: {run: ls, cdw: a}\nthen: {stdot: a}").require("b", GOOD)
    done = workspace.agentproof_here("lint")
    assert headlines(done.stdout) == [
        "contracts/a.yaml:2:17: 'run' takes no 'cdw'",
        "contracts/a.yaml:3:8: 'stdot' cannot be checked after 'run'",
        "contracts/agentproof.yaml:2:7: unknown key 'strat'",
        "shop/cart.contract.yaml:2:8: unknown action 'gett'",
        "1 contract, 4 mistakes, no warnings.",
    ]
    assert (done.code, (workspace.outside / "built").exists()) == (2, False)


def test_warnings_fail_only_on_request(workspace):
    workspace.require("a", "when: {get: /}\nthen: {body: {$contains: ''}, json: {$snapshot: menu}}")
    workspace.write({"contracts/empty.yaml": "# later\n"})
    done = workspace.agentproof_here("lint")
    assert headlines(done.stdout) == [
        "contracts/a.yaml:1:1: warning: a has no snapshot 'menu' yet",
        "contracts/a.yaml:2:8: warning: this needs an app, and the settings start none",
        "contracts/a.yaml:3:14: warning: this check cannot fail",
        "contracts/empty.yaml:1:1: warning: this file holds no contract",
        "1 contract, no mistakes, 4 warnings.",
    ]
    assert (done.code, workspace.agentproof_here("lint", "--strict").code) == (0, 1)


def test_only_what_is_named_is_reported_wherever_it_lies(workspace):
    workspace.require("cart/a", GOOD).require("cart-old/b", "when: {}")
    workspace.write({"../held/c.yaml": "requirement: r\nwhen: {run: ls}"})
    assert lint(workspace.root, named=[workspace.root / "contracts/cart"]).ok
    assert (
        "held/c.yaml:2:1: this contract checks nothing" in lint(workspace.root, named=[workspace.outside / "held"]).text
    )
    with pytest.raises(WrongUsage, match="There is no"):
        lint(workspace.root, named=[workspace.root / "none.yaml"])


def test_it_needs_no_repository(tmp_path):
    (tmp_path / "contracts").mkdir()
    assert lint(tmp_path).text == "no contracts, no mistakes, no warnings. Write the first with: agentproof init"
