"""For each difference, a test or contract that is ready to save."""

import ast
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from pytest_agentproof.analysis.differences.comparing import Way
from pytest_agentproof.analysis.differences.examples import names_in
from pytest_agentproof.analysis.differences.trials import Trial
from pytest_agentproof.analysis.differences.values import listed, parts, plain
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.reading import read_documents
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Kind


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quote a text unless it is plainly words, since contracts read more texts as numbers than YAML 1.1 does."""
        is_plain = re.fullmatch(r"[A-Za-z_/$][\w ./$:-]*", data)
        style = "|" if data.count("\n") > 1 else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def suffix(content: object) -> str:
    """Return an ending that makes a pin's name unique."""
    return digest(content)[:6]


def ready_to_save(file: str, name: str, contract: Mapping[str, Any]) -> str:
    """Return the contract with an id and a file of its own, which are made of these."""
    own = suffix(body := plain(contract))
    text = yaml.dump({"id": f"{name}-{own}", **body}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    return "# Save as " + re.sub(r"(\.contract)?\.ya?ml$", rf"-{own}\g<0>", file) + f"\n{text}"


def literal(value: Json) -> Json:
    """Escape whatever a contract would take for a variable."""
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return value.replace("${{", "$${{") if isinstance(value, str) else value


def exactly(value: Json) -> Json:
    """Return an exact expectation, since a plain mapping would also match one with more keys."""
    return {"$exactly": literal(value)} if any(isinstance(part, dict) for part in parts(value)) else literal(value)


def path_check(value: Json, way: Way) -> Json:
    """Return a check of the part that the way leads to, as far as it goes through mappings and lists."""
    path = "$"
    for step in way:
        if not isinstance(value, dict | list):
            break
        path += f"[{step!r}]"
        if isinstance(value, dict) and step not in value:
            return {"path": literal(path), "is": {"$absent": True}}
        value = value[step]  # type: ignore[index]
    return {"path": literal(path), "is": exactly(value)}


def assertion(expression: ast.expr, expected: Sequence[str]) -> str:
    """Write an assertion. `expected` has a function to pass the value through, if any, and the result's text."""
    function, text = expected
    left = ast.Call(ast.Name(function), [expression], []) if function else expression
    sign = ast.Is() if text in ("None", "True", "False") else ast.Eq()
    return ast.unparse(ast.Assert(ast.Compare(left, [sign], [ast.parse(text, mode="eval").body])))


def raising(statement: ast.stmt, condition: str) -> str:
    """Return code that expects the statement to raise what meets this condition on `caught`."""
    body = textwrap.indent(ast.unparse(statement), "    ")
    return f"import pytest\nwith pytest.raises(BaseException) as caught:\n{body}\nassert {condition}"


def of_trial(trial: Trial, kind: Kind) -> str:
    """Return a test that expects what the base does, unless that is to fail. Empty if no assertion can say it."""
    host, sides = trial.host, (trial.after, trial.before)[:: 1 if kind == "recovers" else -1]
    *earlier, last = ast.parse(trial.code).body
    (expected, *noise), others = ([each["expect"] for each in side if "expect" in each] or [None] for side in sides)
    is_steady = expected and all(each == expected for each in noise) and not re.search("<root>|<state>", expected[1])
    if isinstance(last, ast.Expr) and expected and is_steady and expected not in others:
        ending = assertion(last.value, expected)
    elif kind != "recovers" and (refusal := trial.before[0].get("raises")):
        message = f" and str(caught.value) == {trial.before[0].get('message')!r}" * (kind == "value")
        ending = raising(last, f"caught.typename == {refusal!r}{message}")
    elif kind == "value":
        return ""
    else:
        ending = ast.unparse(last)
    unbound = {name for name in names_in(ast.parse(trial.code)) if f"\n{name} = " not in f"\n{trial.code}"}
    parameters = ", ".join(name for name in host.parameters if name in {"self", *unbound})
    name = f"test_{'gives_a_result' if kind == 'recovers' else 'as_before'}_{suffix(trial.code)}"
    if not host.file:
        imports = (f"from {host.name} import {each}\n" for each in trial.imported)
        heading = f"# Save as {name}.py, beside your tests\n{''.join(imports)}\n"
    else:
        owner = host.name.rpartition(".")[0]
        heading = f"# Add to {f'the class {owner} in ' if owner else ''}{host.file}"
    body = textwrap.indent("\n".join([*map(ast.unparse, earlier), ending]), "    ")
    return f"{heading}\n{host.opening} {name}({parameters}):\n{body}\n"


def of_case(
    case: Case,
    file: bytes,
    requirement: str,
    *,
    given: Json = None,
    kept: int | None = None,
    steps: Sequence[Json] = (),
) -> str:
    """Return a contract as written, with more in `given`, its first `kept` steps, and then these steps."""
    nodes = (node for document in read_documents(file, case.contract.at.file) for node in document.entries())
    written = next(node.value for node in nodes if node.at.line == case.contract.at.line)
    start, when = listed(written.get("given") or {})[0], [dict(step) for step in listed(written["when"])]
    if written.get("then"):
        when[-1]["then"] = [*listed(when[-1].get("then") or []), *listed(written["then"])]
    contract = {
        "requirement": requirement,
        "cases": {case.name: dict(case.variables)} if case.name else None,
        "given": {**start, **(given or {})},
        "when": [*when[:kept], *steps],
    }
    return ready_to_save(case.contract.at.file, case.contract.id, {k: value for k, value in contract.items() if value})
