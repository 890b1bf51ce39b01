"""`sql`: a query, on SQLite or (through SQLAlchemy) on a database URL."""

import json
import math
import re
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from pytest_agentproof.contract import escaping, limits
from pytest_agentproof.contract.scalars import is_number
from pytest_agentproof.contract.shapes import Json, Text
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed
from pytest_agentproof.drivers.failure import Crash
from pytest_agentproof.drivers.observing import as_data
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime.commands import SideError, require_for_side

_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_QUOTED = r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?P<tag>\$[A-Za-z_]*\$).*?(?P=tag)|::"""
# How SQLite, PostgreSQL and MySQL say that a query makes no sense, as opposed to breaking a constraint.
_NOT_UNDERSTOOD = re.compile(r"no such|no column named|syntax error|SQL syntax|does(?: not|n't) exist|Unknown column")


class _Rejected(Exception):
    pass


class Sql(Action):
    """A query. It commits. Variables in it are bound as parameters."""

    key = "sql"
    example = "{sql: select total from orders}"
    observes = ("rows", "error")
    implicit = {"error": None}
    mistaken_for = ("db", "select_rows", "sqlite")
    verbatim = ("sql",)
    runs_in_copy = False
    slow = True

    sql: Text
    """The query."""
    database: Text | None = None
    """A SQLite path or a database URL. By default, the one in the settings."""
    params: Json = None
    """A list of values for ?, or a mapping for :name."""

    def perform(self, scene: Scene) -> Observed:
        default = scene.instance.copy.config.database
        database = self.database or (default and scene.instance.variables.text(default))
        if not database:
            raise SideError("'sql' needs a database. Set 'database' in the settings, or on the step.")
        scene.instance.touched = True
        query, values = self._bound(scene)
        scene.evidence = Output(command=query, stdout=json.dumps(values) if values else "")
        try:
            file = re.sub(r"^sqlite(\+\w+)?:///", "", database)
            if "://" in file:
                rows = _on_server(database, query, values, scene.timeout)
            else:
                rows = _on_sqlite(scene.root / file, query, values, scene.timeout)
        except _Rejected as rejection:
            scene.evidence = Output(command=query, stderr=str(rejection))
            if _NOT_UNDERSTOOD.search(str(rejection)):
                scene.crash = Crash(str(rejection).partition("\n")[0])
            return {"error": str(rejection)}
        if len(rows) > limits.ROWS:
            raise ActionFailed(f"The query gives more than the limit of {limits.ROWS:,} rows. Narrow it.")
        return {"rows": as_data(rows), "error": None}

    def _bound(self, scene: Scene) -> tuple[str, dict[str, Any]]:
        """The query with every parameter written as :name, and the parameters' values."""
        query, filled = escaping.sql(self.sql, scene.variables, lambda number: f":value{number}")
        values = {f"value{number}": value for number, value in enumerate(filled, 1)}
        if isinstance(self.params, dict):
            values |= self.params
        elif self.params is not None:
            listed = self.params if isinstance(self.params, list) else [self.params]
            values |= {f"param{number}": value for number, value in enumerate(listed, 1)}
            numbers = iter(range(1, len(query)))
            marks = re.compile(f"({_QUOTED})|\\?|%s", re.DOTALL)
            query = marks.sub(lambda found: found[1] or f":param{next(numbers)}", query)
        return query, {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    """Convert a value to a built-in type, since database drivers go by the exact type."""
    if is_number(value):
        return int(value) if isinstance(value, int) else float(value)
    return json.dumps(value) if isinstance(value, dict | list) else str(value) if isinstance(value, str) else value


def _on_sqlite(file: Path, query: str, values: dict[str, Any], timeout: float) -> Sequence[dict[str, Any]]:
    deadline = time.monotonic() + timeout
    rows: list[dict[str, Any]] = []
    absent = "" if file.exists() else f" (there was no database {file.name})"
    try:
        with closing(sqlite3.connect(file, timeout=timeout)) as connection, connection:
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            for statement in _statements(query):
                cursor = connection.execute(statement, values)
                names = [column[0] for column in cursor.description or ()]
                rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchmany(limits.ROWS + 1)]
    except (sqlite3.Error, OverflowError) as error:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_INTERRUPT", "SQLITE_BUSY", "SQLITE_CANTOPEN"):
            raise ActionFailed(f"The query did not run on {file.name} within {timeout:g} s: {error}.") from None
        raise _Rejected(f"{error}{absent}") from None
    return rows


def _statements(script: str) -> list[str]:
    statements = [""]
    for part in re.split(r"(?<=;)", script):
        statements[-1] += part
        if sqlite3.complete_statement(statements[-1]):
            statements.append("")
    return list(filter(_says_something, statements))


def _server_statements(script: str) -> list[str]:
    """Split a script. Sent whole, it could take no parameters, and would give the rows of its first statement."""
    ends = [found.end() for found in re.finditer(f"{_QUOTED}|;", script, re.DOTALL) if found[0] == ";"]
    return list(filter(_says_something, (script[start:end] for start, end in pairwise([0, *ends, len(script)]))))


def _says_something(statement: str) -> bool:
    return bool(re.sub(r"--[^\n]*|/\*.*?\*/|;", "", statement, flags=re.DOTALL).strip())


def _on_server(url: str, query: str, values: dict[str, Any], timeout: float) -> Sequence[dict[str, Any]]:
    require_for_side("sql", "sqlalchemy", "A database URL")
    import sqlalchemy

    scheme, rest = url.split("://", 1)
    seconds = math.ceil(timeout)
    patience = {
        "postgresql+psycopg": {"connect_timeout": seconds, "options": f"-c statement_timeout={seconds * 1000}"},
        "mysql+pymysql": {"connect_timeout": seconds, "read_timeout": seconds},
    }
    driver = _DRIVERS.get(scheme.removesuffix("+asyncpg"), scheme)
    try:
        options = patience.get(driver, {})
        engine = sqlalchemy.create_engine(f"{driver}://{rest}", poolclass=sqlalchemy.NullPool, connect_args=options)
        connection = engine.connect()
    except (ImportError, ValueError, sqlalchemy.exc.ArgumentError) as error:
        raise SideError(f"The database URL cannot be used: {error}. Fix it, or install its driver.") from None
    except sqlalchemy.exc.DBAPIError as error:
        raise ActionFailed(f"The database cannot be reached: {error.orig}") from None
    # SQLAlchemy would take a colon inside quotes for a parameter, and miss a parameter before a cast.
    escaped = re.sub(_QUOTED, lambda m: " ::" if m[0] == "::" else m[0].replace(":", "\\:"), query, flags=re.DOTALL)
    rows: Sequence[Any] = []
    try:
        with connection, connection.begin():
            for statement in _server_statements(escaped):
                result = connection.execute(sqlalchemy.text(statement), values)
                rows = result.mappings().fetchmany(limits.ROWS + 1) if result.returns_rows else []
            return [dict(row) for row in rows]
    except sqlalchemy.exc.StatementError as error:
        if getattr(error, "connection_invalidated", False) or "statement timeout" in str(error.orig):
            raise ActionFailed(f"The query did not finish: {error.orig}") from None
        raise _Rejected(str(error.orig).strip()) from None


ACTIONS = (Sql,)
