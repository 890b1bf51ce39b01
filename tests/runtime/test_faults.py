"""Whatever goes wrong, a run ends in bounded time with a true record, and leaves nothing running."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.instance import Needs
from pytest_agentproof.runtime.instances import Instances
from tests.runtime.shop import APP, processes_of, proving, settings, shop
from tests.runtime.sides import contents, eventually, is_alive, run

HANGS_IN_A_PAGE = "when: [{goto: /, timeout: 60s}, {goto: /hang, timeout: 100s}]\nthen: {title: Shop}"


@contextmanager
def started_app(side):
    with closing(Instances(side)) as instances, instances.lease(Needs(needs_app=True, fresh=True, alone=True)):
        yield


def verdicts_in(report):
    return {contract["id"]: contract["verdict"] for contract in json.loads(report.read_bytes())["contracts"]}


FAULTS = {
    "hangs": ("[{get: /hang, timeout: 300ms}]", "failing"),
    "crashes": ("[{get: /crash}]", "failing"),
    "loses-its-port": ("[{get: /close}, {get: /count}]", "failing"),
    "floods": ("[{get: /flood}, {wait: 200ms}, {get: /count}]", "held"),
}


@pytest.fixture(scope="module")
def faulty(new_workspace):
    """One proof in which each fault is followed by a contract that the app should meet."""
    workspace = shop(new_workspace())
    for name, (steps, _) in FAULTS.items():
        workspace.require(name, f"when: {steps}\nthen: {{status: 200}}")
        workspace.require(f"{name}-next", "when: {get: /count}\nthen: {status: 200}")
    workspace.require("prints-for-ever", "when: {run: 'yes'}\nthen: {exit_code: 0}")
    return workspace, workspace.commit().prove("--proof-serial")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_app_decides_its_own_contract_and_not_the_next(faulty, name):
    _, proof = faulty
    assert (proof.verdicts[name], proof.verdicts[f"{name}-next"]) == (FAULTS[name][1], "held")


def test_the_last_words_of_a_crashed_app_are_in_the_log(faulty):
    assert "It went wrong." in faulty[1].contract("crashes")["after"]["log"]


def test_endless_output_fails_its_contract_and_keeps_the_report_small(faulty):
    workspace, proof = faulty
    assert proof.verdicts["prints-for-ever"] == "failing"
    assert workspace.report_path.stat().st_size < 500_000


def test_no_faulty_app_outlives_the_proof(faulty):
    assert processes_of(faulty[0]) == []


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ("echo No database; exit 2", r"(?s)exited with 2 as it started.*No database"),
        ("echo Thinking; sleep 300", r"(?s)not ready within 0.5 s: nothing listens.*app.timeout.*Thinking"),
        (["no-such-program"], "Command not found: no-such-program"),
    ],
)
def test_an_app_that_does_not_start_is_an_error_with_its_log(workspace, sides, start, words):
    workspace.commit()
    with pytest.raises(SideError, match=words), started_app(sides.after(settings(workspace, start, timeout="500ms"))):
        pass


def test_another_listener_is_neither_adopted_nor_ended(workspace, sides):
    shop(workspace).commit()
    with socket.create_server(("127.0.0.1", 0)) as neighbour:
        address = neighbour.getsockname()
        side = sides.after(settings(workspace, port=address[1]))
        with pytest.raises(SideError, match="in use by something else"), started_app(side):
            pass
        socket.create_connection(address).close()


def test_the_stop_command_comes_first_and_an_app_that_ignores_term_is_killed_with_its_family(workspace, sides):
    stopped = workspace.outside / "stopped"
    workspace.write({"app.py": APP}).commit()
    with started_app(sides.after(settings(workspace, "python app.py stubborn family", stop=["touch", str(stopped)]))):
        family = [process for process in processes_of(workspace) if "reaper" not in str(process.cmdline())]
        assert [process.name() for process in family].count("sleep") == 3
    assert stopped.exists()
    assert [process for process in family if is_alive(process.pid)] == []


def test_answers_from_whoever_took_the_apps_port_prove_nothing(workspace, sides):
    workspace.write({"app.py": APP}).commit()
    with Instances(sides.after(settings(workspace))).lease(Needs(needs_app=True, fresh=True)) as instance:
        httpx.get(f"{instance.url}/close", trust_env=False)
        with socket.create_server(("127.0.0.1", instance.ports["app"])):
            assert "the replies may not be the app's" in str(instance.death())


def test_a_daemon_that_drops_its_environment_is_known_by_its_folder(workspace, sides):
    """As Redis and nginx do, to make room for a title."""
    workspace.commit()
    with sides.after() as side:
        daemon = "import subprocess as s; print(s.Popen(['sleep', '300'], env={}, start_new_session=True).pid)"
        left = run(side, "python", "-S", "-c", daemon, cwd=side.supervisor.folder()).stdout
    assert not is_alive(int(left))


def test_what_a_command_leaves_in_the_background_is_ended(workspace, sides):
    workspace.commit()
    left = run(sides.after(), "sh", "-c", "setsid sleep 300 & echo $!").stdout
    assert not is_alive(int(left))


SIGNALS = {
    "KILL to the group": (os.killpg, signal.SIGKILL),
    "KILL": (os.kill, signal.SIGKILL),
    "TERM": (os.kill, signal.SIGTERM),
    "Ctrl-C": (os.killpg, signal.SIGINT),
}


@pytest.fixture(scope="module", params=SIGNALS)
def signalled(request, new_workspace):
    """A proof that got a signal while it had an app, a service and a browser running."""
    workspace = new_workspace()
    config = json.loads(settings(workspace, "python app.py family", stop='touch "$SIGNS/stopped"'))
    config["services"] = {"worker": {"start": "sleep 300", "ready": {"run": "true"}}}
    workspace.write({"app.py": APP, "contracts/agentproof.yaml": json.dumps(config)})
    workspace.require("hangs", HANGS_IN_A_PAGE).commit()
    theirs = contents(workspace.root / ".git")
    with proving(workspace) as proof:
        assert eventually((workspace.outside / "hanging").exists)
        started = {*processes_of(workspace), *psutil.Process(proof.pid).children(recursive=True)}
        browser = [process for process in started if "chrom" in process.name()]
        assert browser
        for process in browser if request.param == "KILL" else ():
            process.suspend()  # then it cannot notice that the run is gone
        send, number = SIGNALS[request.param]
        send(proof.pid, number)
        code, output = proof.wait(30), proof.stdout.read()
    eventually(lambda: not any(is_alive(process.pid) for process in started), 20)
    return SimpleNamespace(
        workspace=workspace,
        code=code,
        output=output,
        survivors=[process for process in started if is_alive(process.pid)],
        has_report=workspace.report_path.exists(),
        changed_git=contents(workspace.root / ".git") != theirs,
    )


def test_no_app_service_or_browser_survives_a_signal(signalled):
    assert signalled.survivors == []


def test_the_apps_stop_command_runs_after_a_signal(signalled):
    assert (signalled.workspace.outside / "stopped").exists()


def test_a_signalled_proof_fails_without_a_report_or_a_traceback(signalled):
    assert (signalled.code != 0, signalled.has_report, "Traceback" in signalled.output) == (True, False, False)


def test_a_signal_leaves_the_users_repository_as_it_was(signalled):
    assert not signalled.changed_git


@pytest.mark.parametrize("signalled", ["KILL to the group"], indirect=True)
def test_the_next_proof_works_after_a_kill(signalled):
    workspace = signalled.workspace.require("hangs", "when: {get: /count}\nthen: {status: 200}").commit()
    assert workspace.prove_here().code == 0


@pytest.mark.parametrize("part", ["chrom", "node"])
def test_a_browser_or_driver_that_dies_makes_its_contract_unknown_and_the_next_gets_a_new_one(workspace, part):
    shop(workspace).require("a-hangs", HANGS_IN_A_PAGE)
    workspace.require("b-next", "when: {goto: /, timeout: 60s}\nthen: {title: Shop}").commit()
    with proving(workspace, "--proof-serial") as proof:
        assert eventually((workspace.outside / "hanging").exists)
        family = psutil.Process(proof.pid).children(recursive=True)
        next(process for process in family if part in Path(process.exe()).name).kill()
        assert "The browser or its page died" in proof.communicate(timeout=90)[0]
    assert verdicts_in(workspace.report_path) == {"a-hangs": "unknown", "b-next": "held"}


def test_two_runs_in_one_checkout_each_prove_the_tree_that_they_began_with(workspace):
    meet = 'touch "$SIGNS/began-$(cat price)"; until [ -e "$SIGNS/began-2" -a -e "$SIGNS/began-3" ]; do sleep .05; done'
    shop(workspace).write({"price": "1", "price.sh": f"{meet}; cat price"})
    workspace.require("price", "when: [{post: /order}, {run: sh price.sh}]\nthen: {stdout: 2}").commit()
    with proving(workspace.write({"price": "2"}), report="first.json") as first:
        assert eventually((workspace.outside / "began-2").exists)
        assert workspace.write({"price": "3"}).prove_here().verdicts == {"price": "failing"}
        first.communicate(timeout=90)
    assert verdicts_in(workspace.outside / "first.json") == {"price": "fixed"}


def on_a_small_disk(workspace, folder, script):
    """The disk exists only for these commands, in a mount namespace of their own."""
    folder.mkdir(exist_ok=True)
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    mount = 'mount -t tmpfs -o size=8m none "$0"'
    if sys.platform != "linux" or subprocess.run([*private, mount, folder], capture_output=True).returncode:
        pytest.skip("This system gives no private mounts.")
    fill = 'fill() { cat /dev/zero > "$0/filler" 2>/dev/null; }'
    return workspace.run(*private, f"{mount}; {fill}; {script}", folder)


@pytest.mark.parametrize("place", ["cache", "the project/.agentproof"])
def test_a_disk_that_is_full_from_the_start_is_named(workspace, place):
    workspace.require("passes", "when: {run: 'true'}\nthen: {exit_code: 0}").commit()
    done = on_a_small_disk(workspace, workspace.outside / place, "fill; pytest --agent-proof")
    done.assert_refused(4, "No space left", "agentproof clean")


def test_a_disk_that_fills_up_midway_is_no_pass(workspace):
    workspace.require("fills", "when: {run: cat /dev/zero > filler; true}\nthen: {exit_code: 0}").commit()
    done = on_a_small_disk(workspace, workspace.outside / "cache", "pytest --agent-proof")
    done.assert_refused(1, "UNKNOWN", "is full", "agentproof clean")


def test_clean_works_on_a_full_disk(workspace):
    workspace.require("passes", "when: {run: 'true'}\nthen: {exit_code: 0}").commit()
    script = 'pytest --agent-proof >/dev/null && fill; agentproof clean && find "$0" -name "*.yaml"'
    done = on_a_small_disk(workspace, workspace.outside / "cache", script)
    assert (done.code, done.text) == (0, "Removed 1 run and the private copies.\n")


def test_cleaning_is_advised_only_for_a_full_disk(workspace, sides):
    workspace.write({".gitignore": "data/\n", "data/file": ""}).commit()
    with sides.after() as side:
        (side.folder.path / "mirrors").touch()
    with pytest.raises(SideError, match="The copy could not be made") as problem:
        sides.after("link: [data]")
    assert "agentproof clean" not in str(problem.value)
