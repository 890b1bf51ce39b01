"""`agentproof watch`, left running while files are saved."""

import queue
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

PAGE = "<h1>%s</h1><script src=app.js></script>"
BUILD = "import os, sys; print(os.path.exists('patched'), file=open(sys.argv[1], 'a'))"


@contextmanager
def watching(workspace, *arguments):
    """Yields a function that returns the output up to the next line with the given words."""
    command, lines = ["agentproof", "watch", *arguments], queue.Queue()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=workspace.root, env=workspace.env, **options) as process:
        threading.Thread(target=_copy, args=(process.stdout, lines), daemon=True).start()

        def until(words):
            seen = [lines.get(timeout=90)]
            while words not in seen[-1]:
                assert seen[-1], "".join(seen)
                seen.append(lines.get(timeout=90))
            return "".join(seen)

        try:
            yield until
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()
    assert process.returncode == 0


def _copy(stream, lines):
    for line in stream:
        lines.put(line)
    lines.put("")


def shop(workspace):
    log = workspace.outside / "builds"
    settings = f"app: {{static: site}}\nbuild: [[python, build.py, '{log}']]\ntimeouts: {{action: 20s, check: 0}}"
    workspace.write({"site/index.html": PAGE % "Tae", "site/app.js": "", "build.py": BUILD})
    workspace.write({"contracts/agentproof.yaml": f"{settings}\npolicy: {{strength: 'off'}}"})
    workspace.require("heads", "when: {goto: /}\nthen: {element: h1, text: Tea}")
    workspace.require("serves", "when: {get: /app.js}\nthen: {status: 200}").commit()
    return log


@pytest.fixture(scope="module")
def shown(new_workspace):
    """What one `watch` printed at its start, and after each of three saves."""
    workspace, shown = new_workspace(), SimpleNamespace()
    log = shop(workspace)
    with watching(workspace.write({"patched": ""})) as until:
        shown.at_first = until("Watching for saves")
        workspace.write({"site/index.html": PAGE % "Tea"})
        shown.after_the_fix = until("Evidence")
        shown.status = workspace.agentproof_here("status")
        workspace.write({"contracts/new.yaml": "requirement: ["})
        shown.after_a_mistake = until("contracts/new.yaml:")
        # Its route takes away a script that the patch breaks.
        workspace.write({"site/app.js": "throw 1", "contracts/heads.yaml": None})
        workspace.require("new", "given: {routes: {/app.js: block}}\nwhen: {goto: /}\nthen: {element: h1, text: Tea}")
        shown.at_last = until("Evidence")
    shown.builds_of_the_base = log.read_text().split().count("False")
    return shown


def test_a_save_shows_only_the_verdicts_that_it_changed(shown):
    text = shown.after_the_fix
    assert "1 failing" in shown.at_first
    assert ("heads  (was failing)" in text, "serves" in text, "proven" in text) == (True, False, True), text


def test_a_passing_proof_covers_the_saved_tree(shown):
    assert shown.status.code == 0, shown.status.text


def test_a_mistake_in_a_contract_is_shown_and_watching_goes_on(shown):
    assert re.search(r"contracts/new.yaml:\d+:\d+: ", shown.after_a_mistake)
    assert "UNPROVEN  new" in shown.at_last


def test_the_base_is_built_once(shown):
    assert shown.builds_of_the_base == 1


def test_named_contracts_cover_nothing_and_a_conftest_is_loaded(workspace):
    shop(workspace)
    workspace.write({"contracts/conftest.py": "import pytest\n@pytest.fixture\ndef code(): return 200"})
    workspace.require("serves", "given: {fixtures: code}\nwhen: {get: /app.js}\nthen: {status: '${{ code }}'}").commit()
    with watching(workspace.write({"patched": ""}), "contracts/serves.yaml") as until:
        assert "1 held" in until("Watching for saves")
        assert workspace.agentproof_here("status").code == 1
        workspace.write({"site/app.js": None})
        assert "REGRESSED  serves  (was held)" in until("Evidence")


def test_a_newer_save_cuts_slow_tests_short(workspace):
    began = workspace.outside / "began"
    slow = f"import pathlib, time\ndef test_slow():\n    pathlib.Path({str(began)!r}).touch()\n    time.sleep(600)"
    workspace.require("runs", "when: {run: git --version}\nthen: {stdout: {$starts_with: git}}").commit()
    with watching(workspace.write({"test_slow.py": slow})) as until:
        deadline = time.monotonic() + 90
        while not began.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        workspace.write({"test_slow.py": "def test_quick(): pass"})
        assert "Saved: test_slow.py" in until("Watching for saves")
    assert len(list(workspace.root.glob(".agentproof/runs/*/report.json"))) == 1
