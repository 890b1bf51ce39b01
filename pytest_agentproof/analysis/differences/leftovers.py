"""What a contract leaves behind that none of its checks names: rows, the page's storage and calls to stubs."""

import json
import re
import time
from collections.abc import Callable
from functools import partial

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import Way, excerpts, parting, steady
from pytest_agentproof.analysis.differences.findings import KEPT, DifferenceLog
from pytest_agentproof.analysis.differences.visiting import Unreachable, Visitor
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.drivers.action import ActionFailed
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.drivers.received import Received
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.drivers.sql import Sql
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Difference

_MOST_ROWS = 500
_SETTLE_SECONDS = 0.3
_ROWS, _CALLS = "rows in ", "calls to "
_STORAGES = ("localStorage", "sessionStorage")
_TABLES = {
    "sqlite": "select name from sqlite_master where type = 'table' and name not like 'sqlite%'",
    "postgres": "select tablename as name from pg_tables where schemaname = current_schema()",
    "mysql": "select table_name as name from information_schema.tables where table_schema = database()",
}


def may_leave_something(contract: Contract, settings: Settings) -> bool:
    stubs = any(spec.stub is not None for spec in settings.config.services.values())
    return bool(settings.config.database) or stubs or contract.uses_page


def compare_leftovers(visitor: Visitor, findings: DifferenceLog) -> None:
    name, look = visitor.case.id, partial(left_behind, visitor.case.contract)
    try:
        before, after = ([visit.result()] for visit in visitor.both(look))
        if parting(before, after):
            for runs, visit in zip((before, after), visitor.both(look), strict=True):
                runs.append(visit.result())
    except Unreachable as reason:
        findings.skip(name, str(reason))
        return
    findings.count(name, int(bool(before[0] or after[0])))
    parted, mask = parting(before, after), visitor.runner.patch.mask
    old, new = mask(steady(before)), mask(steady(after))
    for place in list(dict.fromkeys(str(way[0]) for way in parted))[:KEPT]:
        within = [way[1:] for way in parted if way[0] == place]
        texts = excerpts(old.get(place, []), new.get(place, []), within)
        step = _step_for(place, before[0].get(place, []), within[0], _dialect(visitor.runner.patch.after.settings))
        requirement = f"As before, afterwards: {place}."
        contract = pinning.of_case(visitor.case, visitor.file, requirement, steps=[step])
        found = Difference(subject=name, kind="value", input=place, before=texts[0], after=texts[1], contract=contract)
        findings.add(found, findings.code_of[name])


def left_behind(contract: Contract, scene: Scene) -> dict[str, Json]:
    """Return what a contract left behind. Empty places are left out, so that an empty one is the same as none."""
    scene.timeout = scene.instance.copy.config.timeouts.action
    if any(spec.workers or spec.stub is not None for spec in scene.instance.copy.settings.processes.values()):
        time.sleep(_SETTLE_SECONDS)  # for what the app does after its reply
    try:
        found = {**_storage(contract, scene), **_rows(contract, scene), **_calls(contract, scene)}
    except ActionFailed as failure:
        raise Unreachable(f"leaves data that cannot be read: {failure}") from None
    return {place: held for place, held in found.items() if held}


def _naming(texts: list[Json]) -> Callable[[str], bool]:
    text = json.dumps(texts, default=str, ensure_ascii=False)
    return lambda name: bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def _dialect(settings: Settings) -> str:
    return next((name for name in _TABLES if (settings.config.database or "").startswith(name)), "sqlite")


def _query_of(table: str, dialect: str) -> str:
    mark = "`" if dialect == "mysql" else '"'
    return f"select * from {mark}{table.replace(mark, mark * 2)}{mark} order by 1 limit {_MOST_ROWS}"


def _rows(contract: Contract, scene: Scene) -> dict[str, Json]:
    settings = scene.instance.copy.settings
    if not settings.config.database:
        return {}
    queries = [step for step in contract.when if step.action is Sql and step.stated]
    found = {}
    for table in (row["name"] for row in Sql(sql=_TABLES[_dialect(settings)]).perform(scene).get("rows", ())):
        about = [step for step in queries if _naming([step.arguments["sql"]])(table)]
        names = _naming([[step.arguments["sql"], [check.expected for check in step.stated]] for step in about])
        rows = Sql(sql=_query_of(table, _dialect(settings))).perform(scene).get("rows", ())
        found[_ROWS + table] = [{name: value for name, value in row.items() if not names(name)} for row in rows]
        found[_ROWS + table] = found[_ROWS + table] if any(found[_ROWS + table]) else []
    return found


def _storage(contract: Contract, scene: Scene) -> dict[str, Json]:
    if not (tab := scene.opened_tab):
        return {}
    names = _naming([check.target for step in contract.when for check in step.stated if check.subject == "js"])
    found = {}
    for storage in _STORAGES:
        # Some contracts take the storage away, as some browsers do.
        held = tab.do(tab.page.evaluate(f"() => {{ try {{ return {{...{storage}}} }} catch {{ return {{}} }} }}"))
        found[storage] = {key: _parsed(text) for key, text in held.items() if not names(key)}
    return found


def _parsed(text: str) -> Json:
    return data if (data := as_json(str(text))) is not MISSING and isinstance(data, dict | list) else text


def _calls(contract: Contract, scene: Scene) -> dict[str, Json]:
    named = {step.arguments["received"] for step in contract.when if step.action is Received and step.stated}
    found = {}
    for name, service in scene.instance.services.items():
        if service.spec.stub is not None and service.server and name not in named:
            [calls] = Received(received=name).perform(scene).values()
            left_out = [{"headers", *(["body"] if call.keys() & {"json", "form"} else [])} for call in calls]
            found[_CALLS + name] = [
                {key: value for key, value in call.items() if key not in keys}
                for call, keys in zip(calls, left_out, strict=True)
            ]
    return found


def _step_for(place: str, held: Json, way: Way, dialect: str) -> Json:
    """Return a step that expects what the base left in this place."""
    if place in _STORAGES:
        key = way[0] if way else next(iter(held), None)
        if key is None:
            return {"evaluate": f"{place}.length", "then": [{"returns": 0}]}
        read = f"{place}.getItem({json.dumps(key)})"
        if isinstance(value := held.get(key), dict | list):
            return {"evaluate": pinning.literal(f"JSON.parse({read})"), "then": [pinning.path_check(value, way[1:])]}
        return {"evaluate": pinning.literal(read), "then": [{"returns": pinning.literal(value)}]}
    check = pinning.path_check(held, way) if way else {"path": "$", "is": {"$length": len(held)}}
    if place.startswith(_ROWS):
        return {"sql": _query_of(place.removeprefix(_ROWS), dialect), "then": [check]}
    return {"received": place.removeprefix(_CALLS), "then": [check]}
