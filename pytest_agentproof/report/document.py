"""report.json, which must be written and open again whatever an app replied."""

from contextlib import suppress

from pytest_agentproof.contract.limits import nests_deeper
from pytest_agentproof.record.base import Json, Record
from pytest_agentproof.record.report import Report

_DEEPEST = 100
"""Parsers refuse JSON that nests much deeper; pydantic's, beyond 200."""
_INDENTED = 200
"""Up to this many contracts a person may read it. Beyond, the indentation only doubles its size."""


def render(report: Report) -> str:
    report = _writable(report) if _nests_too_deep(report) else report
    indent = 1 if len(report.contracts) <= _INDENTED else None
    with suppress(ValueError):  # half a surrogate pair, as from a file name that is not UTF-8
        return report.model_dump_json(indent=indent) + "\n"
    return _writable(report).model_dump_json(indent=indent) + "\n"


def _nests_too_deep(report: Report) -> bool:
    sides = (side for contract in report.contracts for side in (contract.before, contract.after) if side)
    checks = (check for side in sides for step in side.steps for check in step.checks)
    return any(nests_deeper(value, _DEEPEST) for check in checks for value in (check.actual, check.expected))


def _writable(report: Report) -> Report:
    return Report.model_validate(_tamed(report, _DEEPEST))


def _tamed(value: Json, levels: int) -> Json:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, Record):
        value = dict(value)
    if not isinstance(value, dict | list | tuple):
        return value
    if levels == 0:
        return "… (nested too deep to keep)"
    if isinstance(value, dict):
        return {_tamed(key, levels): _tamed(each, levels - 1) for key, each in value.items()}
    return [_tamed(each, levels - 1) for each in value]
