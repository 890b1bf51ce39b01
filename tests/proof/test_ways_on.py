"""Blocks whose cause is the checkout, and not the patch, say so."""


def test_a_test_has_the_ignored_files_and_a_contract_is_not_on_disk(workspace):
    workspace.write({".gitignore": ".env\nnotes.txt\n", ".env": "KEY=1", "notes.txt": "", "pytest.ini": "[pytest]\n"})
    workspace.require("runs", "when: {run: echo tea}\nthen: {stdout: tea}").commit().git("sparse-checkout", "set")
    run = workspace.write({"test_key.py": "def test_key():\n    assert open('.env').read()\n"}).prove()
    assert [test["after"] for test in run.report["tests"]] == ["passed"]
    assert "git sparse-checkout add" in run.contract("runs")["notes"][0]["message"]
