import sys

from pytest_agentproof.proof.silenced import silenced
from tests.proof.tests.support import patch_of

WORKFLOW = "on: push\njobs:\n  test:\n    steps: [{run: pytest}]\n"


def named(workspace):
    return {note.kind: note.message.partition(": ")[2] for note in silenced(patch_of(workspace), sys.executable)}


def test_a_new_suppression_is_named_and_one_that_moved_is_not(workspace):
    workspace.write({"a.py": "import os  # noqa: F401\nx = f(1)  # type: ignore[arg-type]\n"}).commit()
    files = {
        "a.py": "x = f(2)  # type: ignore[arg-type]\nsample = '# noqa'\ny = 1  # noqa: E501, F841 too long\n",
        "b.py": "import os  # noqa: F401\n",
        "c.ts": "// @ts-expect-error later\n/* eslint-disable no-eval */\n",
        "d.rs": "#[allow(dead_code)]\nfn f() {}\n",
        "README.md": "Write `# noqa`.\n",
    }
    assert named(workspace.write(files)) == {
        "suppression": "`noqa: E501, F841` at a.py:3, `@ts-expect-error` at c.ts:1, "
        "`eslint-disable no-eval` at c.ts:2, `#[allow(dead_code)]` at d.rs:1."
    }


def test_a_changed_ci_job_is_named_and_a_new_one_is_not(workspace):
    workspace.write({".github/workflows/a.yml": WORKFLOW, ".github/workflows/b.yml": WORKFLOW}).commit()
    files = {
        ".github/workflows/a.yml": f"{WORKFLOW}    continue-on-error: true\n",
        ".github/workflows/b.yml": f"# Tests\n{WORKFLOW}  lint: {{}}\n",
    }
    assert named(workspace.write(files)) == {"ci-changed": "job `test` at .github/workflows/a.yml:5."}


def test_only_an_installed_package_that_nothing_declares_is_named(workspace):
    installed = {f"node_modules/{name}/index.js": "" for name in ("left", "@a/right", "events", "stray")}
    manifests = {
        "pyproject.toml": '[project]\ndependencies = ["PyYAML"]\n',
        "package.json": '{"dependencies": {"left": "1"}}',
    }
    workspace.write(installed | manifests | {".gitignore": "node_modules\n", "old.py": "import psutil\n"}).commit()
    files = {
        "new.py": "import json, old, psutil, yaml\nfrom PIL import Image\ntry:\n    import regex\nexcept: ...\n",
        "new.ts": "import 'left/x'; import '@/cart'; import 'events'; import 'alias'\n"
        "// require('stray')\nconst r = require('@a/right/x')\n",
    }
    assert named(workspace.write(files)) == {"undeclared-import": "`PIL` at new.py:2, `@a/right` at new.ts:3."}
