import json
import os
import shlex
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from pytest_agentproof.agent.recording.journal import RECORDINGS
from pytest_agentproof.files import remove
from tests.agent.recording.model import model, server
from tests.agent.recording.support import KEY, agent, record, recording, response, run, stored

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the scripted agent writes POSIX shell")


def replay(*options):
    return run("replay", "first", "--no-proof", *options)


def test_a_replay_needs_no_key_and_leaves_the_checkout_alone(project, monkeypatch):
    original = record(project, f"echo more >> {shlex.quote(str(project.root))}/price.txt; pwd", "git status -sb > seen")
    project.write({"price.txt": "mine\n", "seen": None})
    monkeypatch.delenv("MODEL_KEY")
    done = replay()
    assert done.code == 0, done.text
    assert f"The final tree is the same: {original.last_tree[:7]}." in done.stdout
    assert "call 2: inexact match, in times, ids or temporary paths: messages[2].content was" in done.stdout
    assert (project.read("price.txt"), project.git("status", "--short")) == ("mine\n", "M price.txt")


def test_a_recording_is_private_and_ignored(project):
    record(project, "touch new")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (project.root / RECORDINGS).rglob("*")}
    assert (modes, project.git("status", "--short")) == ({0o600, 0o700}, "?? new")


def test_a_recording_outlives_the_cache_a_deleted_branch_and_a_move(project, monkeypatch):
    project.write({"large.bin": os.urandom(200_000)}).commit().git("switch", "--quiet", "--create", "work")
    project.write({"on-branch": "1"}).commit().write({"staged": "2"}).git("add", "staged")
    project.write({"untracked": "3"})
    record(project, "git status --short > status; git commit --quiet --message Mine", f"rm '{project.root}/untracked'")
    assert len(stored(project)) < 20_000
    for command in (
        "switch -qf main",
        "clean -qfd",
        "branch -qD work",
        "reflog expire --expire=now --all",
        "gc -q --prune=now",
    ):
        project.git(*command.split())
    remove(project.outside / "cache")
    monkeypatch.chdir(project.root.rename(project.outside / "moved here"))
    assert "The final tree is the same" in replay().text


def test_work_in_a_submodule_is_kept_too(project):
    project.git("clone", "--quiet", ".", str(project.outside / "library"))
    project.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(project.outside / "library"))
    project.commit().write({"library/draft": "1"})
    record(project, "cp library/draft library/final")
    project.git("-C", "library", "clean", "-qf")
    remove(project.outside / "cache")
    assert "The final tree is the same" in replay().text


def test_a_replay_names_where_the_files_first_diverged(project, monkeypatch):
    monkeypatch.setenv("MOOD", "calm")
    record(project, "touch a", "echo $MOOD > mood", "touch b")
    monkeypatch.setenv("MOOD", "wild")
    done = replay()
    done.assert_refused(1, "first diverged at call 3, after the actions of call 2", "  mood\n", "  -calm\n  +wild\n")


def test_a_miss_is_told_and_is_no_success_even_with_the_same_files(project, monkeypatch):
    record(project, "ls")
    monkeypatch.setenv("TASK", "Delete it all.")
    named = 'the nearest is call 1, but turn 1 (user) was "Mend the price." and is now "Delete it all."'
    replay().assert_refused(1, named, "exited with 3", "never made call 1, 2", "not reproduced")


def test_a_miss_is_a_400_that_clients_do_not_retry(project, capfd):
    record(project)
    client = """
import http.client, os
server = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"][7:])
server.request("POST", "/v1/messages", "{}")
answer = server.getresponse()
print(answer.status, answer.headers["x-should-retry"], answer.read().decode())"""
    replay("--", sys.executable, "-c", client)
    assert '400 false {"type": "error", "error": {"type": "invalid_request_error"' in capfd.readouterr().out


def test_a_wrapper_runs_around_the_agent_and_a_touched_checkout_is_told(project):
    record(project, "touch a")
    (project.outside / "wrap").write_text(f'echo "$1" > "{project.root}/escaped"; shift; exec "$@"')
    done = replay(f"--wrapper=sh {project.outside / 'wrap'} {{copy}}")
    done.assert_refused(0, "Your checkout changed meanwhile: escaped.")
    assert project.read("escaped").startswith(str(project.outside / "cache"))


def test_a_key_on_the_command_line_is_not_stored(project):
    with model() as upstream:
        run(
            "record",
            "--name=first",
            f"--upstream={upstream.url}",
            "--no-proof",
            *agent(project),
            "--api-key",
            "typed-1234",
            KEY,
        )
    assert recording(project).started.command[-3:] == ("--api-key", "[secret]", "[secret:MODEL_KEY]")


def test_a_killed_recorder_loses_only_the_call_in_flight(project):
    def respond(handler):
        if len(upstream.seen) == 3:
            recorder.kill()
        call = {"id": f"c{len(upstream.seen)}", "function": {"arguments": '{"command": "echo 1 >> log"}'}}
        handler.reply(json.dumps({"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}).encode())

    with server(respond) as upstream:
        command = ["agentproof", "record", "--name=first", f"--upstream={upstream.url}", *agent(project)]
        recorder = subprocess.Popen(command, stderr=subprocess.PIPE)
        recorder.communicate(timeout=60)
    with (project.root / RECORDINGS / "first/journal.jsonl").open("a") as journal:
        journal.write('{"type":"reply","id":3,"bo')
    assert [call.number for call in recording(project).calls if call.succeeded] == [1, 2]
    replay().assert_refused(1, "2 of 2 calls answered", "The recording has no final tree")


def test_the_proxy_command_records_an_agent_that_is_started_elsewhere(project):
    with model("touch a") as upstream:
        command = ["agentproof", "proxy", "--name=first", f"--upstream={upstream.url}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                exports = [proxy.stdout.readline().removeprefix("export ").strip().split("=") for _ in range(3)]
                subprocess.run(agent(project)[1:], env=project.env | dict(exports), check=True)
            finally:
                proxy.send_signal(signal.SIGINT)
            assert "Recorded first: 2 model calls, 1 file changed." in proxy.stdout.read()
    replay().assert_refused(4, "without a command")
    assert replay(*agent(project)).code == 0


def test_a_program_that_records_itself_is_served_by_the_replay(project):
    with model("touch a") as upstream:
        opening = (
            f"from pytest_agentproof.agent.recording import record\nwith record('first', upstream={upstream.url!r}):"
        )
        project.write({"run.py": f"{opening}\n    exec(open({str(project.outside / 'agent.py')!r}).read())\n"})
        assert project.run(sys.executable, "run.py").code == 0
    assert "The final tree is the same" in replay().text


def test_a_fork_goes_live_after_its_call_and_can_itself_be_replayed(project):
    record(project, "touch a", "echo 20 > price.txt", "touch b")
    with model("", "", f"pwd > /dev/null; touch '{project.root}/c'; pwd") as upstream:
        done = run(
            "fork",
            "first",
            "--at=2",
            response(project, "echo 25 > price.txt"),
            f"--upstream={upstream.url}",
            "--no-proof",
        )
    table = [" ".join(line.split()) for line in done.stdout.split("\n")]
    assert "call 2 (fork) bash echo 20 > price.txt bash echo 25 > price.txt" in table
    assert {"a added (the same)", "b added untouched", "c untouched added"} <= set(table)
    assert [call.reply.source for call in recording(project, "first-fork1").calls] == [
        "replayed",
        "supplied",
        "live",
        "live",
    ]
    assert json.loads(upstream.seen[-1].body)["messages"][-1]["content"].startswith(f"{project.root} in ")
    assert not (project.root / "c").exists()
    remove(project.outside / "cache")
    assert run("replay", "first-fork1", "--no-proof").code == 0


def test_a_fork_that_misses_before_its_call_spends_nothing_and_is_not_kept(project, monkeypatch):
    record(project, "touch a")
    monkeypatch.setenv("TASK", "Something else.")
    with model() as upstream:
        run("fork", "first", "--at=2", response(project, "ls"), f"--upstream={upstream.url}").assert_refused(
            1, "no fork"
        )
    assert (upstream.seen, [path.name for path in (project.root / RECORDINGS).iterdir()]) == ([], ["first"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("replay first", "has no recordings"),
        ("record --name=../x --upstream=http://127.0.0.1:{port} -- true", "cannot name a recording"),
        ("record --name=first --upstream=http://127.0.0.1:{port} -- no-such-agent", '"no-such-agent" cannot be run'),
        ("record --name=first --upstream=nonsense -- true", "http or https"),
        ("record --name=first --upstream=http://me:pw@127.0.0.1:{port} -- true", "no password"),
        ("proxy --name=first --upstream=http://127.0.0.1:{port} --port={port}", "--port"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_recording(project, line, words):
    with model() as upstream:
        run(*line.format(port=upstream.url.rpartition(":")[2]).split()).assert_refused(4, words)
    assert list(project.root.glob(f"{RECORDINGS}/*")) == []


def test_a_wrong_name_or_call_is_told_what_there_is(project):
    record(project)
    with model() as upstream:
        to = f"--upstream={upstream.url}"
        run("record", "--name=first", to, "--", "true").assert_refused(4, "first exists")
        run("replay", "frist").assert_refused(4, "one of these: first")
        run("fork", "first", "--at=2", response(project, "ls"), to).assert_refused(4, "has calls 1 to 1")


def test_a_damaged_recording_names_the_place(project):
    folder = record(project, "echo 1 > a").folder
    lines = (folder / "journal.jsonl").read_text().splitlines(keepends=True)
    for written, message in [
        ([*lines[:2], "oops\n", *lines[2:]], "journal.jsonl:3: the recording is damaged"),
        ([lines[0], *lines[2:]], "journal.jsonl:2: the recording is damaged: this line refers"),
        ([lines[0].replace('"agentproof_recording":1', '"agentproof_recording":2')], "format 2. Upgrade"),
        ([lines[0].replace(project.git("rev-parse", "HEAD"), "1" * 40)], "git fetch origin 1111"),
    ]:
        (folder / "journal.jsonl").write_text("".join(written))
        replay().assert_refused(2, message)
    (folder / "journal.jsonl").write_text("".join(lines))
    remove(folder / "objects")
    replay().assert_refused(2, ".pack: the recording is damaged")


def test_the_copy_borrows_what_the_settings_name_and_imports_its_own_code(project):
    site = project.outside / "site"
    site.mkdir()
    (site / "editable.pth").write_text(str(project.root / "src"))
    project.write({".gitignore": "tools/\n.env\n__pycache__/\n", "tools/a": "1", ".env": "2", "src/shop.py": "N = 1"})
    project.write({"contracts/agentproof.yaml": "{link: [tools], copy: [.env], build: 'false'}"}).commit()
    imports = f"import site; site.addsitedir('{site}'); import shop; print(shop.N)"
    record(project, f'cat tools/a .env > seen; python -c "{imports}" >> seen', "echo 'N = 22' > src/shop.py")
    assert project.read("seen") == "121\n"
    assert "The final tree is the same" in replay().text


def test_what_a_replayed_agent_leaves_running_is_ended(project, monkeypatch):
    monkeypatch.setenv("NAP", "0")
    record(project, f"sleep $NAP > /dev/null 2>&1 & echo $! > {project.outside / 'pid'}")
    monkeypatch.setenv("NAP", "30")
    assert replay().code == 0
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((project.outside / "pid").read_text())).status() == psutil.STATUS_ZOMBIE
