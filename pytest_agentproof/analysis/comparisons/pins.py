"""For code or a command that differs, a test or a contract that holds on the base and not on the patch."""

import ast
import posixpath
import re
import textwrap

from pytest_agentproof.analysis.comparisons.answers import Answer
from pytest_agentproof.analysis.comparisons.programs import Language, observing
from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import Way, written
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.places import PYTHON_TEST
from pytest_agentproof.record.base import Json
from pytest_agentproof.runners.python.module import parse

_NOISE = re.compile("…|<root>|<state>")
_SHOWING = """\
globalThis.require = process.getBuiltinModule("module").createRequire(`${process.cwd()}/`)
const show = (value) => value === undefined || console.log(
  require("util").inspect(value, { depth: 8, sorted: true, breakLength: Infinity }))
"""


def pin(patch: Patch, language: Language, code: str, before: Answer, after: Answer, parted: list[Way]) -> str:
    """Return a check that pins the base's answer, or nothing if none can. `before.seen` has `…` for its noise."""
    if language == "python":
        return _python_test(patch, code, before, after, parted)
    checks: dict[str, Json] = {}
    output = before.seen.get("output", "")
    if "raises" in before.seen:
        checks = {"exit_code": 1, "stderr": {"$contains": before.seen["raises"]}} if language == "node" else {}
    elif language == "shell":
        checks = {"exit_code": before.seen.get("exit code", 0), "stdout": output}
    else:
        values = [written(each) for each in before.seen.get("values", [])]
        # Where it both prints and shows values, their order is not known.
        whole = {"$contains": _first_change(before, after)} if values and output else output or "\n".join(values)
        checks = {"exit_code": 0, "stdout": whole}
    steady = {name: value for name, value in checks.items() if not _NOISE.search(str(value))}
    # A contract, since that runs whichever test runner the project has.
    run = code if language == "shell" else ["node", "--input-type=module", "-e", _SHOWING + observing(code, "show")]
    return new_contract(patch, pinning.literal({"when": {"run": run}, "then": steady})) if steady else ""


def _first_change(before: Answer, after: Answer) -> str:
    gone = (written(each) for each in before.seen["values"] if each not in after.seen.get("values", []))
    return next(gone, before.seen["output"])


def new_contract(patch: Patch, body: dict[str, Json]) -> str:
    file = f"{patch.after.expectations.layout.folder}/as-before.yaml"
    return pinning.ready_to_save(file, "as-before", {"requirement": "It does as it did before.", **body})


def _python_test(patch: Patch, code: str, before: Answer, after: Answer, parted: list[Way]) -> str:
    """Return a test that runs the code up to the first statement that differs."""
    statements, fixtures = parse(code).body, ""
    old, new = ({row["at"]: row for row in side.rows} for side in (before, after))
    values = [at for at, row in old.items() if "value" in row]
    steady = dict(zip(values, before.seen.get("values", []), strict=False))
    noisy = {at for at, value in steady.items() if value != old[at]["value"]}
    at = min((at for at in {*old, *new} - noisy if old.get(at) != new.get(at)), default=None)
    if at is None:
        if parted[0][0] != "output" or "raises" in before.seen:
            return ""
        printed = before.seen.get("output", "")
        last, fixtures = f"assert capsys.readouterr().out.rstrip('\\n') == {printed!r}", "capsys"
    elif at >= len(statements):
        return ""
    else:
        statements, last = statements[:at], _check_of(statements[at], old.get(at, {}), new.get(at, {}))
    if not last or _NOISE.search(last):
        return ""
    imports = [ast.unparse(each) for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    steps = [ast.unparse(each) for each in statements if not isinstance(each, ast.Import | ast.ImportFrom)]
    name = f"test_as_before_{pinning.suffix(code)}"
    tests = (path for path in patch.after.tree.files(patch.project) if re.search(PYTHON_TEST, path))
    folder = posixpath.dirname(patch.inside(min(tests, key=lambda path: path.count("/"), default="")) or "")
    head = [f"# Save as {posixpath.join(folder, name)}.py", *imports]
    return "\n".join(
        [*head, "", "", f"def {name}({fixtures}):", textwrap.indent("\n".join([*steps, last]), "    "), ""]
    )


def _check_of(statement: ast.stmt, old: dict[str, Json], new: dict[str, Json]) -> str:
    """Return code that holds where the statement does as it did on the base."""
    code = ast.unparse(statement)
    if "raises" in old:
        kind, _, message = old["raises"].partition(": ")
        return pinning.raising(statement, f"(caught.typename, str(caught.value)) == {(kind, message)!r}")
    expected = old.get("expect") if old else ["", "None"]  # the probe writes nothing for None
    if isinstance(statement, ast.Expr) and expected and expected != new.get("expect"):
        return pinning.assertion(statement.value, expected)
    return code if "raises" in new else ""
