"""Asking a side with pieces of Python or JavaScript, or with shell lines."""

import ast
import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, TypeAlias

from pytest_agentproof.analysis.comparisons.answers import Answer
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
_SECONDS_TOGETHER = 10.0


def ask(copy: Copy, language: Language, codes: Sequence[str], hash_seed: int) -> list[Answer]:
    """Run each from the project's root, confined where the system allows, and leave the copy clean."""
    groups: dict[tuple[str, ...], list[str]] = {}
    # Only confinement can tell that one snippet has left nothing behind for the next.
    for code in codes if language == "python" and not why_unavailable() else ():
        groups.setdefault(_imported_first(code), []).append(code)
    answers: dict[str, Answer] = {}
    for modules, group in groups.items():
        if modules and len(group) > 1:
            answers |= zip(group, _run(copy, language, group, hash_seed, modules), strict=False)
    return [answers.get(code) or _run(copy, language, [code], hash_seed)[0] for code in codes]


def _imported_first(code: str) -> tuple[str, ...]:
    """Return its modules from outside the standard library, if it imports them before it does anything else."""
    module = parse_python(code)
    imports = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
    if imports != module.body[: len(imports)]:
        return ()
    names = (getattr(node, "module", None) or alias.name for node in imports for alias in node.names)
    return tuple(dict.fromkeys(name for name in names if name.partition(".")[0] not in sys.stdlib_module_names))


def _run(copy: Copy, language: Language, codes: list[str], hash_seed: int, modules: Sequence[str] = ()) -> list[Answer]:
    """Run snippets in one process. Several of them get answers only if all ended and left nothing behind."""
    copy.prepare()
    folder, limit = copy.supervisor.folder(), copy.config.timeouts.command
    limit = min(limit, _SECONDS_TOGETHER) if modules else limit
    (folder / "plan.json").write_text(json.dumps({"codes": codes, "modules": modules}), encoding="utf-8")
    env = {"AGENTPROOF_COMPARE": str(folder), "PYTHONHASHSEED": str(hash_seed)}
    places = {str(copy.top): "<root>", str(folder.parent): "<state>"}
    with nullcontext() if why_unavailable() else confined(copy) as confinement:
        done = copy.run(_line(copy, language, codes[0]), timeout=limit, env=env)
    has_written = confinement and confinement.left_changed(copy.top)
    copy.switch_to(copy.spec.tree)
    if done.wrong_code:
        raise SideError(done.wrong_code)
    refused = [each for each in (confinement.refused if confinement else ()) if not each.is_harmless]
    if modules and (refused or has_written or not done.succeeded):
        return []
    places |= {confinement.env["TMPDIR"]: "<state>"} if confinement else {}
    has_started = language == "shell" and done.exit_code not in _NOT_STARTED
    reached = not refused and (has_started or any(each.source for each in done.loaded))
    answers = []
    for number in range(len(codes)):
        rows = [json.loads(line) for line in _text(folder / f"{number}.answers").split("\n")[:-1]]
        raised = next((row["raises"] for row in rows if "raises" in row), "")
        seen = {
            "raises": f"hangs for over {limit:g} s" if done.timed_out else raised or done.failure,
            "values": [row["value"] for row in rows if "value" in row],
            "exit code": not (raised or done.timed_out) and done.exit_code,
            "output": (done.stdout + _text(folder / f"{number}.output")).rstrip("\n"),
            "errors": done.stderr.rstrip("\n") if language == "shell" or (done.exit_code and not raised) else "",
            "was stopped, since it": refused[0].what if refused else "",
        }
        seen = {name: part for name, part in seen.items() if part}
        answers.append(Answer(without_places(seen, places), reached, without_places(rows, places)))
    return answers


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _line(copy: Copy, language: Language, code: str) -> Line:
    if language == "shell":
        return Line(code, code)
    if language == "python":
        return Line.exactly([copy.python, "-c", _PYTHON])
    probe = str(copy.probes.folder / "node_compare.cjs")
    return Line.exactly(["node", "--require", probe, "--input-type=module", "-e", observing(code, "__observe")])


def observing(script: str, function: str) -> str:
    """Return the script with each top-level expression's value handed to this function."""
    content = script.encode()
    root = parse("snippet.mjs", content)
    assert root
    for node in (each.named_children[0] for each in reversed(root.children) if each.type == "expression_statement"):
        before, expression, rest = content[: node.start_byte], node.text or b"", content[node.end_byte :]
        content = b"%s;%s(await (%s))%s" % (before, function.encode(), expression, rest)
    return content.decode()
