"""Each contract finds the start state, whatever ran before it or runs beside it."""

import pytest

from pytest_agentproof.runtime.commands import SideError
from tests.runtime.shop import shop
from tests.runtime.sides import run

UNTOUCHED = "{get: /count, then: {body: '0 [] None'}}"


def processes(proof):
    """Each contract's first step is to expect a header, so that the record holds the app's process id."""
    first_checks = [contract["after"]["steps"][0]["checks"] for contract in proof.report["contracts"]]
    return [str(check["actual"]) for checks in first_checks for check in checks if "headers" in check["subject"]]


@pytest.mark.parametrize("serial", [False, True], ids=["overlapping", "serial"])
def test_no_contract_sees_anothers_memory_files_cookies_or_storage(workspace, serial):
    for name in "ac":
        shop(workspace).require(f"{name}-orders", f"when: [{UNTOUCHED}, {{post: /order}}]\nthen: {{body: 1}}")
        workspace.require(f"{name}-reads", f"when: [{UNTOUCHED}, {{get: /count}}]\nthen: {{body: '0 [] seen=yes'}}")
        workspace.require(
            f"{name}-ruins", "when: {run: test -s app.py && rm app.py && touch a.order}\nthen: {exit_code: 0}"
        )
        workspace.require(
            f"{name}-visits",
            f"""
            when:
              - {UNTOUCHED}
              - {{goto: /, timeout: 30s}}
              - evaluate: "fetch('/order', {{method: 'POST'}}).then(() => localStorage.visits)"
            then: {{returns: "1"}}
            """,
        )
    proof = workspace.commit().prove_here(serial=serial)
    assert set(proof.verdicts.values()) == {"held"}, proof.text


@pytest.mark.parametrize(
    ("app", "method", "starts"),
    [({}, "get", 1), ({"isolation": "always"}, "get", 2), ({"reset": {"post": "/reset"}}, "post", 1)],
)
def test_an_app_is_reused_only_while_it_is_untouched_or_can_be_reset(workspace, app, method, starts):
    look = "{get: /count, then: {body: '0 [] None', headers: {process: {$type: string}}}}"
    for name in "ab":
        shop(workspace, **app).require(name, f"when: [{look}, {{{method}: /count}}]")
    proof = workspace.commit().prove_here(serial=True)
    assert (proof.code, len(set(processes(proof)))) == (0, starts), proof.text


def test_what_was_written_to_a_built_copy_is_undone(workspace, sides):
    workspace.write({"source": "tracked", "folder/file": "tracked"}).commit()
    side = sides.after("build: mkdir dist && cp source dist/bundle && echo stamped > source")
    assert not side.was_written_to()
    run(side, "sh", "-c", "echo x > dist/bundle; echo x > source; rm -r folder; touch new folder; git add -A")
    assert side.was_written_to()
    assert side.undo_writes()
    assert not side.was_written_to()
    assert run(side, "sh", "-c", "cat dist/bundle folder/file source; ls; git ls-files new").stdout.split() == [
        "trackedtrackedstamped",
        *("dist", "folder", "source"),
    ]


def test_setup_is_kept_until_its_inputs_change_and_a_build_never_is(workspace, sides):
    count = workspace.outside / "count"
    config = f"setup: echo >> {count} && mkdir deps && cp requirements.txt deps\nbuild: mkdir dist"
    workspace.write({"requirements.txt": "a"}).commit()
    for patch, setups in (({}, 1), ({"app.py": ""}, 1), ({"requirements.txt": "b"}, 2)):
        workspace.write(patch)
        with sides.after(config) as side:
            assert (side.root / "deps/requirements.txt").read_text() == workspace.read("requirements.txt")
        assert len(count.read_text()) == setups


def test_a_build_that_reads_the_checkout_is_the_wrong_code(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_NAMESPACE", "off")
    workspace.write({"source": "old"}).commit().write({"source": "new"})
    build = f"""build: [[python, -c, "import sys; open(sys.argv[1])", "{workspace.root / "source"}"]]"""
    with pytest.raises(SideError, match=r"During the build: The wrong code ran: .*source"):
        sides.before(build)
