from tests.proof.tests.support import judge, verdicts


def test_a_command_is_one_check_and_its_files_are_its_test_side(workspace):
    settings = "suites: [{runner: command, run: sh lint.sh, files: [lint.sh]}]\n"
    workspace.write({"contracts/agentproof.yaml": settings, "lint.sh": "! grep TODO notes\n", "notes": "done\n"})
    found = judge(workspace.commit().write({"notes": "TODO later\n"}), "affected")
    assert verdicts(found) == {"sh lint.sh": "regressed!"}
    assert "TODO later" in found.tests[0].message

    (edit,) = judge(workspace.write({"lint.sh": "true\n"}), "affected").edits
    assert ("grep" in edit.old, edit.new.strip().endswith("true")) == (True, True)
