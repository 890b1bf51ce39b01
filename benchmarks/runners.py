"""The cost of a first proof, in plain runs of a suite: python benchmarks/runners.py [RUNNER ...]

Ten files have four busy tests each, of four functions. The patch fixes one function.
`make runners` installs what this needs.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FILES, TESTS = range(10), range(4)
SPIN = (
    "const used = () => process.cpuUsage().user + process.cpuUsage().system\n"
    "const spin = () => { const start = used(); while (used() - start < 5e5); }\n"
)
GO_SPIN = (
    "func spin() {\n\tvar a, b syscall.Rusage\n\tsyscall.Getrusage(0, &a)\n"
    "\tfor b.Utime.Nano()-a.Utime.Nano() < 5e8 { for i := 0; i < 1e7; i++ {}; syscall.Getrusage(0, &b) }\n}\n"
)


def javascript(runner: str) -> dict[str, str]:
    script = {"vitest": "vitest run --globals --testTimeout=60000", "node": "node --test"}.get(runner, runner)
    head = "const { it } = require('node:test')\n" * (runner == "node") + "const assert = require('assert')\n"
    load = "import * as shop from '../shop.js'\n" if runner == "vitest" else "const shop = require('../shop.js')\n"
    export = "export const " if runner == "vitest" else "exports."
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "shop.js": "".join(f"{export}f{a}_{b} = () => {'1' if a or b else '-1'}\n" for a in FILES for b in TESTS),
    }
    for a in FILES:
        tests = (f"it('t{a}x{b}', () => {{ spin(); assert.equal(shop.f{a}_{b}(), 1) }})\n" for b in TESTS)
        files[f"test/a{a}.test.js"] = head + load + SPIN + "".join(tests)
    return files | {".mocharc.json": '{"timeout": 60000}'}


def go() -> dict[str, str]:
    files = {"go.mod": "module shop\n\ngo 1.19\n"}
    for a in FILES:
        functions = (f"func F{b}() int {{ return {'1' if a or b else '-1'} }}\n" for b in TESTS)
        tests = (f"func Test{b}(t *testing.T) {{ spin(); if F{b}() != 1 {{ t.Fail() }} }}\n" for b in TESTS)
        files[f"p{a}/shop.go"] = "package p\n" + "".join(functions)
        files[f"p{a}/shop_test.go"] = f'package p\nimport ("syscall"; "testing")\n{GO_SPIN}' + "".join(tests)
    return files


def cpu_seconds(root: Path, *command: str) -> float:
    began = os.times()
    env = os.environ | {"AGENTPROOF_CACHE_DIR": str(root.parent / "cache")}
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, check=False)
    if done.returncode or ("check" in command and "1 fixed" not in done.stdout):
        sys.exit(done.stdout + done.stderr)
    return sum(os.times()[2:4]) - sum(began[2:4])


def measure(runner: str, root: Path) -> None:
    for name, text in {".gitignore": "node_modules\n", **(go() if runner == "go" else javascript(runner))}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "node_modules").symlink_to(Path(sys.prefix, "runners", "node_modules"))
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    for arguments in (("init", "-b", "main"), ("add", "."), (*identity, "commit", "-m", "Start")):
        cpu_seconds(root, "git", *arguments)
    source = root / ("p0/shop.go" if runner == "go" else "shop.js")
    source.write_text(source.read_text().replace("-1", "1"))
    plain = cpu_seconds(root, *(("go", "test", "-count=1", "./...") if runner == "go" else ("npm", "test")))
    proof = cpu_seconds(root, sys.executable, "-m", "pytest_agentproof", "check", "--strength=off")
    print(f"| {runner} | {plain:.1f} s | {proof:.1f} s | {proof / plain:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Runner | Plain run, CPU | First proof | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or ("vitest", "jest", "mocha", "node", "go"):
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder, "project"))
