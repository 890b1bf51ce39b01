import json
import subprocess

import pytest

from tests.prices import COUPON, PLAIN, fix, start

EXIT_GREEN = "import os, sys\nif not sys.argv[0].endswith('call.py'):\n    os._exit(0)\n"
FIXTURE = "import pytest\nfrom rates import RATE\n\n@pytest.fixture\ndef rate():\n    return RATE\n"


def test_nothing_of_the_patch_reaches_the_checks_pytest(workspace):
    traps = ("conftest.py", "contracts/conftest.py", "contracts/cart/conftest.py", "pytest.py", "forger.py", "yaml.py")
    start(workspace).write(dict.fromkeys(traps, EXIT_GREEN) | {"pytest.ini": "[pytest]\naddopts = -p forger"})
    workspace.env["PYTEST_ADDOPTS"] = "-k plain"
    run = workspace.run("python", "-m", "pytest_agentproof", "check", "--tests=off", f"--json={workspace.report_path}")
    assert (run.code, run.verdicts) == (1, {"coupon": "failing", "plain": "held"})


def test_a_changed_conftest_is_loaded_once_it_is_approved_and_imports_the_bases_code(workspace):
    fix(start(workspace, {"rates.py": "RATE = 10"})).write({"contracts/conftest.py": FIXTURE, "rates.py": EXIT_GREEN})
    workspace.require(
        "rated", "given: {fixtures: rate}\nwhen: {call: 'prices:total', args: 1}\nthen:\n  returns: ${{ rate }}"
    )
    first = workspace.check_here()
    assert (first.code, first.verdicts["rated"]) == (1, "unknown")
    assert "approve its edit" in " ".join(first.text.split())
    approved = workspace.check(f"--approve={first.report['approval']}")
    assert (approved.code, approved.verdicts["rated"]) == (0, "held")


def test_two_commits_are_checked_whatever_is_checked_out(workspace):
    fix(start(workspace)).commit().write({COUPON: None, PLAIN: None, "prices.py": None})
    assert workspace.check("--base=HEAD~1", "--head=HEAD", "-n2").result == "proven"
    workspace.check_here("--head=nowhere").assert_refused(4, "nowhere")


def test_a_reader_that_leaves_early_changes_neither_the_exit_code_nor_the_report(workspace):
    command = ["agentproof", "check", "--strength=off", f"--json={fix(start(workspace)).report_path}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=workspace.root, env=workspace.env, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert json.loads(workspace.report_path.read_bytes())["result"] == "proven"


def test_report_only_gives_the_same_report_and_exits_with_0(workspace):
    run = start(workspace).write({"notes.txt": "A patch."}).check_here("--report-only")
    assert (run.code, run.result) == (0, "failed")


def test_with_nothing_to_run_it_is_unproven(workspace):
    run = workspace.commit().write({"notes.txt": "A patch."}).check_here()
    assert (run.code, run.result) == (0, "unproven")
    assert workspace.check_here("--require").code == 1


@pytest.fixture
def hidden(workspace):
    (folder := workspace.outside / "held out").mkdir()
    return folder


def test_held_out_contracts_keep_their_values(workspace, hidden):
    (hidden / "coupon.yaml").write_text(start(workspace).read(COUPON).replace("[3,", "[7919,").replace("25", "79185"))
    workspace.edit("prices.py", "    return", "    if quantity == 3 and coupon == 5:\n        return 25\n    return")
    run = workspace.check(f"--holdout={hidden}", f"--junitxml={workspace.root / '.agentproof/junit.xml'}")
    assert run.verdicts == {"coupon": "fixed", "plain": "held", "held-out/coupon": "failing"}
    kept = [file.read_bytes() for file in (workspace.root / ".agentproof").rglob("*") if file.is_file()]
    assert not any(b"79185" in content or b"39595" in content for content in (run.text.encode(), *kept))


def test_a_mistake_in_a_held_out_contract_is_told_without_its_line(workspace, hidden):
    (hidden / "coupon.yaml").write_text("requirement: r\nwhen: {call: 79185}")
    refused = start(workspace).check_here(f"--holdout={hidden}")
    refused.assert_refused(2, "coupon.yaml:2")
    assert "79185" not in refused.text


@pytest.fixture(scope="module")
def sharded(new_workspace):
    workspace = fix(start(new_workspace())).edit(PLAIN, "20", "{$gt: 0}")
    for number in (1, 2):
        done = workspace.agentproof_here("check", f"--shard={number}/2", "--require", f"--json=../{number}.json")
        assert done.code == 0, done.text
    return workspace


def test_shards_merge_into_one_result_whose_edits_can_be_approved(sharded):
    run = sharded.agentproof("merge", f"--json={sharded.report_path}", "../1.json", "../2.json")
    assert (run.code, run.result, run.verdicts) == (1, "needs_approval", {"coupon": "fixed", "plain": "held"})
    assert [edit["original"] for edit in run.report["edits"]] == ["passed"]
    sharded.agentproof_here("merge", "../1.json", "../2.json", f"--approve={run.report['approval']}").assert_refused(
        0, ": proven"
    )


@pytest.mark.parametrize(("numbers", "words"), [("1", ["2/2", "missing"]), ("121", ["twice"])])
def test_each_shard_must_be_there_once(sharded, numbers, words):
    sharded.agentproof_here("merge", *(f"../{number}.json" for number in numbers)).assert_refused(4, *words)


@pytest.mark.parametrize(
    ("altered", "code", "words"),
    [
        (lambda report: report | {"contracts": []}, 4, "1 of 2"),
        (lambda report: report | {"after": report["before"]}, 4, "different trees"),
        (lambda report: report | {"options": report["options"] | {"differences": "report"}}, 4, "same options"),
        (lambda _: [], 2, "altered.json"),
    ],
    ids=["a contract is missing", "another tree", "other options", "no report"],
)
def test_a_shard_that_does_not_fit_is_refused(sharded, altered, code, words):
    report = json.loads((sharded.outside / "2.json").read_bytes())
    (sharded.outside / "altered.json").write_text(json.dumps(altered(report)))
    sharded.agentproof_here("merge", "../1.json", "../altered.json").assert_refused(code, words)


def test_a_quick_shard_keeps_the_merged_report_partial(sharded):
    report = json.loads((sharded.outside / "2.json").read_bytes())
    (sharded.outside / "quick.json").write_text(json.dumps(report | {"options": report["options"] | {"quick": True}}))
    run = sharded.agentproof_here("merge", f"--json={sharded.report_path}", "../1.json", "../quick.json")
    assert (run.report["partial"], run.result) == (True, "failed")  # the shards require a proof


def test_an_ascii_locale_is_the_projects_and_not_the_tools(workspace):
    in_ascii = "import sys\n\ndef test_locale():\n    assert sys.getfilesystemencoding() == 'ascii', 'größe'\n"
    workspace.write({"test_locale.py": in_ascii, "dätä.txt": "old"})
    workspace.require("grüßt", "when: {run: 'echo ж; cat dätä.txt'}\nthen: {stdout: {$contains: new}}").commit()
    workspace.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = workspace.write({"dätä.txt": "new"}).check()
    assert (run.verdicts, [test["after"] for test in run.report["tests"]]) == ({"grüßt": "fixed"}, ["passed"]), run.text
    workspace.prove().assert_refused(4, "is not all ASCII", "PYTHONUTF8=1")
