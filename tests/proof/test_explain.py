import pytest

MODULE = "A = 0\n\n\nB = 0\n\n\nC = 0\n\n\nD = 0\nE = 0\n\n\ndef get(name):\n    return globals()[name]\n"


def hunks(run):
    return {(h["file"], h["line"]): (h["needed_by"], h["breaks"], h["undetermined"]) for h in run.report["hunks"]}


def start(workspace, settings=""):
    for name, value in (("A", 1), ("C", 0)):
        workspace.require(name, f"when: {{call: 'values:get', args: [{name}]}}\nthen: {{returns: {value}}}")
    return workspace.write({"values.py": MODULE, "contracts/agentproof.yaml": settings}).commit()


def test_each_hunk_is_tied_to_what_it_fixes_or_breaks(workspace):
    start(workspace).write({"test_e.py": "import values\ndef test_e(): assert values.E"}).edit(
        "values.py", "E = 0", "E = 1"
    )
    workspace.edit("values.py", "A = 0", "import one\nA = one.ONE").edit("values.py", "B = 0\n", "")
    workspace.edit("values.py", "C = 0", "C = 9").write({"one.py": "ONE = 1", "notes.txt": "Unused."})
    found = hunks(workspace.prove_here(explain=True))
    assert found[("values.py", 1)] == (["A"], [], [])
    assert found[("one.py", 1)] == (["A"], [], ["test_e.py::test_e"])
    assert found[("values.py", 5)] == found[("notes.txt", 1)] == ([], [], [])
    assert found[("values.py", 7)] == ([], ["C"], [])
    assert found[("values.py", 11)] == (["test_e.py::test_e"], [], [])


@pytest.fixture
def needs_both_hunks_to_build(workspace):
    start(workspace, "build: python -c 'import values'").edit("values.py", "A = 0", "from one import A")
    return workspace.write({"one.py": "A = 1"})


def test_a_subset_that_cannot_build_is_undetermined(needs_both_hunks_to_build):
    assert hunks(needs_both_hunks_to_build.prove_here(explain=True)) == {
        ("one.py", 1): ([], [], ["A"]),
        ("values.py", 1): (["A"], [], []),
    }


def test_what_the_budget_does_not_reach_is_undetermined(needs_both_hunks_to_build):
    run = needs_both_hunks_to_build.prove("--proof-explain", "--proof-explain-budget=1")
    assert hunks(run)[("values.py", 1)] == ([], [], ["A"])


def test_of_two_hunks_that_would_each_do_neither_is_called_unneeded(workspace):
    start(workspace).edit("values.py", "A = 0", "A = 1").edit("values.py", "E = 0", "A = 1")
    assert list(hunks(workspace.prove_here(explain=True)).values()) == [([], [], ["A"])] * 2
