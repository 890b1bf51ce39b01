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
from pytest_agentproof.analysis.differences.values import parts
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.reading import read_documents
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Kind


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """In quotes unless it is plainly words, since contracts read more as numbers than YAML 1.1 does."""
        is_plain = re.fullmatch(r"[A-Za-z_/$][\w ./$:-]*", data)
        style = "|" if data.count("\n") > 1 else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(contract: Mapping[str, Any]) -> str:
    return yaml.dump(_plain(contract), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _plain(value: Any) -> Any:
    """The reader's scalars are subclasses that remember their spelling."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    kind = next((kind for kind in (bool, int, float, str) if isinstance(value, kind)), None)
    return kind(value) if kind else value


def literal(value: Json) -> Json:
    """With nothing that a contract would take for a variable."""
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return value.replace("${{", "$${{") if isinstance(value, str) else value


def exactly(value: Json) -> Json:
    """A mapping would also match one with more keys."""
    return {"$exactly": literal(value)} if any(isinstance(part, dict) for part in parts(value)) else literal(value)


def part_at(value: Json, way: Way) -> tuple[Way, Json] | None:
    """As far as the way leads through mappings and lists. None where a key is missing."""
    for taken, step in enumerate(way):
        if not isinstance(value, dict | list):
            return way[:taken], value
        if isinstance(value, dict) and step not in value:
            return None
        value = value[step]  # type: ignore[index]
    return way, value


def path_check(value: Json, way: Way) -> Json:
    way, part = part_at(value, way) or (way, ...)
    path = "$" + "".join(f"[{step!r}]" for step in way)
    return {"path": literal(path), "is": {"$absent": True} if part is ... else exactly(part)}


def of_trial(trial: Trial, kind: Kind) -> str:
    """Return a test that expects what the base does, unless that is to fail. Empty if no assertion can say it."""
    host, answers = trial.host, trial.after if kind == "recovers" else trial.before
    *earlier, last = ast.parse(trial.code).body
    expected = {each["literal"] for each in answers}
    text = expected.pop() if len(expected) == 1 and (kind != "value" or trial.parting()[0][0] == "result") else None
    if isinstance(last, ast.Expr) and text and not re.search("<root>|<state>", text):
        last = ast.Assert(ast.Compare(last.value, [ast.Eq()], [ast.parse(text, mode="eval").body]))
    elif kind == "value":
        return ""
    unbound = {name for name in names_in(ast.parse(trial.code)) if f"\n{name} = " not in f"\n{trial.code}"}
    parameters = ", ".join(name for name in host.parameters if name in {"self", *unbound})
    function = re.split(r"\W", trial.code)[0]
    heading = f"# Beside {host.name} in {host.file}" if host.file else f"from {host.name} import {function}\n\n"
    name = "test_gives_a_result" if kind == "recovers" else "test_as_before"
    body = textwrap.indent(ast.unparse(ast.Module([*earlier, last], [])), "    ")
    return f"{heading}\ndef {name}({parameters}):\n{body}\n"


def of_case(
    case: Case,
    file: bytes,
    requirement: str,
    *,
    given: Json = None,
    kept: int | None = None,
    steps: Sequence[Json] = (),
) -> str:
    """A contract as written, with more in `given`, its first `kept` steps, and then these."""
    nodes = (node for document in read_documents(file, case.contract.at.file) for node in document.entries())
    written = next(node.value for node in nodes if node.at.line == case.contract.at.line)
    start, when = _listed(written.get("given")), [dict(step) for step in _listed(written["when"])]
    if written.get("then"):
        when[-1]["then"] = [*_listed(when[-1].get("then")), *_listed(written["then"])]
    contract = {
        "requirement": requirement,
        "cases": {case.name: dict(case.variables)} if case.name else None,
        "given": {**(start[0] if start else {}), **(given or {})},
        "when": [*when[:kept], *steps],
    }
    return as_yaml({key: value for key, value in contract.items() if value})


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []
