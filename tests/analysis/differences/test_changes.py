"""What the approval of a difference is tied to."""

from pytest_agentproof.analysis.differences.changes import ChangedModule, Source

BASE = "LIMIT = 50\n\ndef fee(total):\n    return 0 if total > LIMIT else 5\n"


def changed_code(new):
    return ChangedModule("m.py", Source(BASE.encode()), Source(new.encode())).changed_code


def test_changed_code_follows_a_constant_and_ignores_unrelated_work():
    approved = changed_code(BASE.replace("50", "60"))
    assert changed_code("# Fees.\nOTHER = 1\n" + BASE.replace("50", "60")) == approved
    assert changed_code(BASE.replace("50", "600")) != approved
