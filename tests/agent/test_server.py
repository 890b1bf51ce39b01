"""The MCP server, through the SDK's own client."""

import base64
import io
import json
import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from PIL import Image

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.readers import latest_log
from pytest_agentproof.plugin.standalone import project_vocabulary

mcp = pytest.importorskip("mcp")

from anyio.from_thread import start_blocking_portal  # noqa: E402

from pytest_agentproof.agent.server.dispatcher import TOOLS, Dispatcher  # noqa: E402
from pytest_agentproof.agent.server.stdio import server_for  # noqa: E402
from pytest_agentproof.agent.server.workspace import Workspace  # noqa: E402

PAGE = '<link rel="stylesheet" href="a.css"><div class="card"><p><button class="buy">Buy</button></p></div>'
STYLES = ".card { width: 300px }\n.buy { width: 329px }\n"


class Agent:
    def __init__(self, portal, client):
        self.tools = lambda: portal.call(client.list_tools).tools
        self.call = lambda name, **arguments: portal.call(client.call_tool, name, arguments)

    def says(self, name, **arguments):
        result = self.call(name, **arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text.rpartition("\n\n(call-")[0]

    def is_refused(self, name, **arguments):
        result = self.call(name, **arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text


@contextmanager
def connected(server):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(server)) as client:
        yield Agent(portal, client)


@pytest.fixture
def agent(till):
    """In this process, which is quick. `session` goes through the command."""
    with connected(server_for(Dispatcher(Workspace(till.root, project_vocabulary)))) as client:
        yield client


def diff(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


@pytest.fixture(scope="module")
def session(shared_till):
    """Through the real command: an agent reads, fixes, proves, reports, and then breaks a contract."""
    till, said = shared_till, SimpleNamespace()
    command = mcp.StdioServerParameters(command="agentproof", args=["mcp"], cwd=till.root / "contracts", env=till.env)
    with connected(command) as agent:
        said.tools = [tool.name for tool in agent.tools()]
        said.guide = agent.says("guide")
        said.files = agent.says("list_files", pattern="**/*.py")
        said.line = agent.says("read_file", path="prices.py", start_line=2)
        agent.says("apply_patch", path="prices.py", old="(price - coupon) * quantity", new="price * quantity - coupon")
        agent.says("status")
        said.proof = agent.says("prove")
        agent.says("status")
        said.claims = agent.says("check_claims", report="I fixed it [coupon].")
        agent.says("apply_patch", path="contracts/coupon.yaml", old="then:", new="thne:")
        said.lint, said.refusal = agent.says("lint"), agent.is_refused("prove")
    with till.as_environment():
        said.events = diagnose_log(latest_log(till.root))["timeline"]
    [stored] = till.root.glob(".agentproof/runs/*/report.json")
    said.report = json.loads(stored.read_bytes())
    return said


def test_the_command_offers_every_tool(session):
    assert session.tools == [
        *("prove", "compare", "status", "lint", "guide", "check_claims"),
        *("list_files", "read_file", "apply_patch", "run_build", "inspect_dom", "capture_screenshot"),
    ]
    assert "requirement" in session.guide


def test_paths_start_at_the_projects_root_wherever_the_server_starts(session):
    assert (session.files, session.line) == ("prices.py", "2\t    return (price - coupon) * quantity")


def test_a_fix_is_proven_and_supports_the_claim(session):
    assert session.proof.startswith("agentproof: proven (1 fixed)")
    assert session.claims.startswith("SUPPORTED")


def test_status_fails_until_the_fix_is_proven(session):
    assert [event["exit_code"] for event in session.events if event["tool"] == "status"] == [1, 0]


def test_a_broken_contract_is_named_by_lint_and_by_the_proof(session):
    assert ("coupon.yaml:3" in session.lint, "coupon.yaml:3" in session.refusal) == (True, True)


def test_each_call_is_logged_with_the_tree_that_it_left(session):
    trees = [session.report[side]["tree"] for side in ("before", "after")]
    assert [event["id"] for event in session.events] == [f"call-{n}" for n in range(1, 12)]
    assert [event["tree"] for event in session.events[2:4]] == trees


def test_the_report_holds_the_calls_up_to_the_proof(session):
    assert [call["tool"] for call in session.report["agent"]["calls"]][-3:] == ["apply_patch", "status", "prove"]


def test_an_invalid_request_gets_the_form_and_an_example_and_is_logged(agent, till):
    answer = agent.is_refused("read_file", file="prices.py")
    assert "Form: read_file(path, start_line?, lines?)\nExample: {" in answer
    assert "Did you mean read_file?" in agent.is_refused("readfile")
    assert "either `path`" in agent.is_refused("apply_patch", path="prices.py")
    assert "viewport" in agent.is_refused("inspect_dom", selector="p", viewport="phone")
    assert "path" in agent.is_refused("capture_screenshot", path="index.html")
    assert [call["status"] for call in diagnose_log(latest_log(till.root))["calls"]] == ["error"] * 5


@pytest.mark.parametrize("tool", TOOLS.values())
def test_each_example_is_a_valid_request(tool):
    assert tool.model_validate(tool.example).model_dump(mode="json", exclude_unset=True) == tool.example


def test_no_tool_approves(agent):
    assert "only a person" in agent.is_refused("approve")
    assert "Extra inputs" in agent.is_refused("prove", approve="3f9c")


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_paths_stay_inside_the_project(agent, till):
    outside = till.outside / "notes.txt"
    outside.write_text("mine\n")
    till.write({".gitignore": ".env\n", ".env": "mine\n"})
    (till.root / "link.txt").symlink_to(outside)
    (till.root / "up").symlink_to(till.outside)
    for path in (
        "../notes.txt",
        str(outside),
        "link.txt",
        "up/notes.txt",
        ".git/config",
        ".agentproof/.gitignore",
        ".env",
    ):
        assert "mine" not in agent.is_refused("read_file", path=path)
        agent.is_refused("apply_patch", path=path, old="mine", new="theirs")
        agent.is_refused("apply_patch", patch=diff(path, "mine", "theirs"))
    agent.is_refused("apply_patch", path="up/new.txt", new="theirs")
    agent.is_refused("apply_patch", patch="--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-mine\n")
    agent.is_refused("list_files", path="up")
    assert (outside.read_text(), till.read(".env"), (till.outside / "new.txt").exists()) == ("mine\n", "mine\n", False)


def test_a_replacement_that_is_in_doubt_and_a_binary_file_are_refused(agent, till):
    till.write({"a.txt": "two\ntwo\n", "c.bin": b"\x89PNG\0\0"})
    assert "occurs 2 times" in agent.is_refused("apply_patch", path="a.txt", old="two", new="2")
    assert "exists" in agent.is_refused("apply_patch", path="a.txt", new="2")
    assert "not text" in agent.is_refused("read_file", path="c.bin")


def test_a_replacement_keeps_a_files_encoding_and_line_ends(agent, till):
    till.write({"a.txt": "one\r\ntwo\r\ntwo\r\n".encode("utf-16")})
    agent.says("apply_patch", path="a.txt", old="one\ntwo", new="1\n2")
    assert (till.root / "a.txt").read_bytes() == "1\r\n2\r\ntwo\r\n".encode("utf-16")


def test_a_diff_changes_nothing_when_a_part_of_it_does_not_fit(agent, till):
    till.write({"b.txt": "b\n"})
    assert "does not apply" in agent.is_refused(
        "apply_patch", patch=diff("b.txt", "b", "B") + diff("prices.py", "x", "y")
    )
    assert till.read("b.txt") == "b\n"


def test_a_diffs_paths_start_at_the_projects_root_inside_a_larger_repository(till):
    till.write({"shop/a.txt": "a\n", "a.txt": "a\n"})
    with connected(server_for(Dispatcher(Workspace(till.root / "shop")))) as agent:
        agent.says("apply_patch", patch="diff --git a/a.txt b/a.txt\n" + diff("a.txt", "a", "A"))
        agent.says("apply_patch", path="new/b.txt", new="b\n")
        assert agent.says("list_files") == "a.txt\nnew/b.txt"
    assert (till.read("shop/a.txt"), till.read("a.txt")) == ("A\n", "a\n")


def test_the_page_tools_see_the_files_as_they_are_now(agent, till):
    till.write({"site/index.html": PAGE, "site/a.css": STYLES, "contracts/agentproof.yaml": "app: {static: site}\n"})
    look = {"selector": ".buy", "inside": ".card", "viewport": "390x844", "styles": ["width"]}
    _, summary, details = agent.says("inspect_dom", **look).split("\n")
    assert summary.endswith("29 px past the right edge of div.card.")
    assert json.loads(details)["styles"] == {"width": "329px"}
    assert json.loads(details)["rules"] == ["/a.css: .buy { width: 329px; }"]

    agent.says("apply_patch", path="site/a.css", old="329px", new="100%")
    assert ", 0 px past any edge" in agent.says("inspect_dom", **look)
    _, picture = agent.call("capture_screenshot", viewport="390x844").content
    assert Image.open(io.BytesIO(base64.b64decode(picture.data))).size == (390, 844)


def test_the_page_tools_use_a_state_take_steps_and_say_where_they_ended_up(agent, till):
    settings = "app: {static: site}\nstates: {ada: {cookies: {who: ada}}}\n"
    account = "<h1></h1><script>document.querySelector('h1').append('Old ' + document.cookie)</script>"
    files = {"site/index.html": "<a href=account.html>In</a>", "site/account.html": account}
    till.write(files | {"contracts/agentproof.yaml": settings}).commit().edit("site/account.html", "Old", "New")
    said = agent.says("inspect_dom", selector="h1", use="ada", steps=[{"click": "a"}], side="before")
    assert ("ended up at /account.html" in said, "Old who=ada" in said) == (True, True)
    assert "nobody" in agent.is_refused("capture_screenshot", use="nobody")


def test_a_build_runs_in_a_copy_and_its_failure_is_an_answer(agent, till):
    assert "no `build`" in agent.is_refused("run_build")
    till.write(
        {"contracts/agentproof.yaml": "build: python build.py\n", "build.py": "print('Made', open('out', 'w').name)"}
    )
    assert "Made out\nBuild succeeded" in agent.says("run_build")
    assert not (till.root / "out").exists()
    till.write({"build.py": "raise SystemExit('No tea')"})
    assert agent.says("run_build").endswith("No tea")


def test_a_secret_that_a_build_prints_reaches_neither_the_agent_nor_the_log(agent, till, monkeypatch):
    monkeypatch.setenv("TEA_KEY", "oolong-4417")
    till.write({"contracts/agentproof.yaml": "build: echo key ${{ secrets.TEA_KEY }}\n"})
    answer = agent.says("run_build")
    assert ("\nkey " in answer, "oolong" in answer + latest_log(till.root).read_text()) == (True, False)


def test_a_tool_works_in_the_worktree_that_it_is_given_and_warns_of_others(agent, till):
    inner = till.root / ".claude" / "worktrees" / "one"
    till.write({".gitignore": ".claude/\n"}).commit().git("worktree", "add", "-q", "--detach", str(inner))
    assert agent.says("list_files", pattern="*.py") == "prices.py"

    agent.says("apply_patch", path="tax.py", new="RATE = 1\n", worktree=str(inner / "contracts"))
    assert agent.says("list_files", pattern="*.py", worktree=str(inner)) == "prices.py\ntax.py"
    assert agent.call("status", worktree=str(inner)).content[0].text.endswith(f" in {inner})")
    assert f"Other worktrees have changes: {inner}." in agent.says("status")
    for elsewhere in (till.outside, inner.with_name("removed"), "\0"):
        assert f"The worktrees are: {till.root}" in agent.is_refused("list_files", worktree=str(elsewhere))


ADDED_ACTION = """
from pytest_agentproof import Action

print("Not a word of the protocol")

class Ring(Action):
    key, example = "ring", "{ring: bell}"
    observes = ("sound",)
    ring: str

def pytest_agentproof_actions():
    return [Ring]
"""


def test_the_projects_own_actions_are_known_as_soon_as_they_are_written(agent, till, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    till.write({"contracts/bell.yaml": "requirement: It rings.\nwhen: {ring: bell}\nthen: {sound: ding}\n"})
    assert "1 mistake" in agent.says("lint")
    till.write({"contracts/conftest.py": ADDED_ACTION})
    assert "2 contracts, no mistakes" in agent.says("lint")
    assert "Nothing was built" in agent.is_refused("run_build")
