"""Asking a side with a piece of Python or JavaScript, or with a shell line."""

import ast
import json
import textwrap
from contextlib import nullcontext
from typing import Literal, TypeAlias

from pytest_agentproof.analysis.comparisons.answers import Answer
from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import without_places
from pytest_agentproof.runners.python.module import parse as parse_python
from pytest_agentproof.runtime.commands import Line, SideError
from pytest_agentproof.runtime.confinement import confined, why_unavailable
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.syntax import parse

Language: TypeAlias = Literal["python", "node", "shell"]

_PYTHON = "from agentproof_probes import python_compare; python_compare.main()"
_NOT_STARTED = (126, 127, 9009)
"""How shells say that a program cannot be found or run."""


def ask(copy: Copy, language: Language, code: str, hash_seed: int) -> Answer:
    """Run it from the project's root, confined where the system allows, and leave the copy clean."""
    copy.prepare()
    folder, limit = copy.supervisor.folder(), copy.config.timeouts.command
    (folder / "code").write_text(code, encoding="utf-8")
    (folder / "answers").touch()
    env = {"AGENTPROOF_COMPARE": str(folder), "PYTHONHASHSEED": str(hash_seed)}
    places = {str(copy.top): "<root>", str(folder.parent): "<state>"}
    with nullcontext() if why_unavailable() else confined(copy) as confinement:
        done = copy.run(_line(copy, language, code), timeout=limit, env=env)
    copy.switch_to(copy.spec.tree)
    if done.wrong_code:
        raise SideError(done.wrong_code)
    rows = [json.loads(line) for line in (folder / "answers").read_bytes().split(b"\n")[:-1]]
    values = [row for row in rows if "value" in row]
    raised = next((row["raises"] for row in rows if "raises" in row), "")
    refused = [each for each in (confinement.refused if confinement else ()) if not each.is_harmless]
    seen = {
        "raises": f"hangs for over {limit:g} s" if done.timed_out else raised or done.failure,
        "values": [row["value"] for row in values],
        "exit code": not (raised or done.timed_out) and done.exit_code,
        "output": done.stdout.rstrip("\n"),
        "errors": done.stderr.rstrip("\n") if language == "shell" or (done.exit_code and not raised) else "",
        "was stopped, since it": refused[0].what if refused else "",
    }
    places |= {confinement.env["TMPDIR"]: "<state>"} if confinement else {}
    has_started = language == "shell" and done.exit_code not in _NOT_STARTED
    return Answer(
        without_places({name: part for name, part in seen.items() if part}, places),
        reached=not refused and (has_started or any(each.source for each in done.loaded)),
        literal=values[-1].get("literal") if values else None,
    )


def _line(copy: Copy, language: Language, code: str) -> Line:
    if language == "shell":
        return Line(code, code)
    if language == "python":
        return Line.exactly([copy.python, "-c", _PYTHON])
    probe = str(copy.probes.folder / "node_compare.cjs")
    return Line.exactly(["node", "--require", probe, "--input-type=module", "-e", _observing(code)])


def _observing(script: str) -> str:
    """Return the script with each top-level expression handed to the probe."""
    content = script.encode()
    root = parse("snippet.mjs", content)
    assert root
    for node in (each.named_children[0] for each in reversed(root.children) if each.type == "expression_statement"):
        before, expression, rest = content[: node.start_byte], node.text or b"", content[node.end_byte :]
        content = b"%s;__observe(await (%s))%s" % (before, expression, rest)
    return content.decode()


def pin(language: Language, code: str, before: Answer, after: Answer, _parted: object) -> str:
    """Return a test or a contract that holds on the base and not on the patch, where one can be written."""
    if "raises" in before.seen:
        return ""
    if language == "shell":
        checks = {"exit_code": before.seen.get("exit code", 0), "stdout": before.seen.get("output", "")}
        steady = {name: value for name, value in checks.items() if not {"…", "<"} & set(str(value))}
        return pinning.as_yaml(pinning.literal({"requirement": "As before.", "when": {"run": code}, "then": steady}))
    *earlier, last = parse_python(code).body if language == "python" else [None]
    if isinstance(last, ast.Expr) and before.literal and before.literal != after.literal:
        last = ast.Assert(ast.Compare(last.value, [ast.Eq()], [ast.parse(before.literal, mode="eval").body]))
    elif last is None or "raises" not in after.seen:
        return ""
    body = "\n".join(ast.unparse(each) for each in (*earlier, last) if each)
    return f"def test_as_before():\n{textwrap.indent(body, '    ')}\n"
