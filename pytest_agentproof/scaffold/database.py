"""Giving a Python app a database of the proof's own. Migrations run only on one that is certain to be that."""

import re
from dataclasses import dataclass, field
from typing import Any

from pytest_agentproof.scaffold.survey import ProjectSurvey

_NEW_FILE = "sqlite:///${{ state }}/db.sqlite3"
_FILE_BEATS_ENVIRONMENT = re.compile(r"\b(override|overwrite)\s*=\s*True")
_FROM_ENVIRONMENT = r"""os\.(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w+)"""
_READS_A_URL = re.compile(r"\b(?:dj_database_url\.(?:config|parse)|env\.db(?:_url)?)\(([^)]*)")
_CLIENTS = re.compile(
    r"(?m)^\s*(?:from|import) (?:flask_)?(?:sqlalchemy|sqlmodel|psycopg2?|asyncpg|pymysql|pymongo|peewee|tortoise)\b"
)
_NOT_OUR_OWN = (
    "The app will use the database that its settings name. Unless that is a SQLite file in the checkout, "
    "give the proof its own with `services` and `app.env` before a contract writes to it."
)


@dataclass(frozen=True)
class Database:
    app: dict[str, Any] = field(default_factory=dict)
    """Keys for the app's settings."""
    advice: tuple[str, ...] = ()


def django_settings(survey: ProjectSurvey) -> str:
    return _code(survey, r"settings(/\w+|_\w+)?\.py$")


def for_django(survey: ProjectSurvey) -> Database:
    settings = django_settings(survey)
    migrate = "python manage.py migrate --noinput"
    readers = _READS_A_URL.findall(settings)
    if readers and all(map(_names_database_url, readers)) and not _FILE_BEATS_ENVIRONMENT.search(settings):
        return Database({"prepare": [migrate], "env": {"DATABASE_URL": _NEW_FILE}})
    engines = {engine.strip("\"' ") for engine in re.findall(r"""ENGINE["']\s*:\s*([^,\n]+)""", settings)}
    in_checkout = re.search(r"""NAME["']\s*:\s*(str\(|os\.path\.join\()?BASE_DIR\b""", settings)
    if engines == {"django.db.backends.sqlite3"} and in_checkout and not readers:
        return Database({"prepare": [migrate]})
    # Should a variable choose another engine, that one finds no database under this name.
    names = set(re.findall(rf"""["']NAME["']\s*:\s*+(?:{_FROM_ENVIRONMENT}|(?!["']django\.))""", settings))
    if (
        "django.db.backends.sqlite3" in engines
        and len(names) == 1
        and all(names)
        and not readers
        and not _FILE_BEATS_ENVIRONMENT.search(settings)
    ):
        return Database({"prepare": [migrate], "env": {names.pop(): "${{ state }}/db.sqlite3"}})
    if "DATABASES" not in settings:
        return Database()
    then = "Pages may fail while the database has no tables. Once the proof has its own database, add to `app`:"
    return Database(advice=(_NOT_OUR_OWN, f"{then}\nprepare: {migrate}"))


def _names_database_url(arguments: str) -> bool:
    """Whether a call reads DATABASE_URL, which is the default of dj-database-url and django-environ."""
    return bool(re.search(r"""["']DATABASE_URL["']""", arguments)) or not re.search(
        r"^\s*(?!\w+\s*=)\S|\b(env|var|url)\s*=", arguments
    )


def for_flask_or_fastapi(survey: ProjectSurvey, flask: str | None) -> Database:
    """Choose the proof's database. `flask` is the app's `flask` command, or None for FastAPI."""
    code = _code(survey, r"(^|/)(?!test|conftest)\w+\.py$")
    if flask and (variable := _variable_that_decides(code)):
        migrates = "flask_migrate" in code and any(path.endswith("migrations/env.py") for path in survey.files)
        return Database(({"prepare": [f"{flask} db upgrade"]} if migrates else {}) | {"env": {variable: _NEW_FILE}})
    return Database(advice=(_NOT_OUR_OWN,) if _CLIENTS.search(code) else ())


def _variable_that_decides(code: str) -> str | None:
    """The variable that every Flask-SQLAlchemy configuration reads first, if the app can run on SQLite."""
    if (
        "sqlite:" not in code
        or _FILE_BEATS_ENVIRONMENT.search(code)
        or re.search(r"\.from_(\w*file|\w*env\w*)\(", code)
    ):
        return None
    names = set(re.findall(rf"""SQLALCHEMY_DATABASE_URI(?:["']\]?)?\s*[=:]\s*(?:{_FROM_ENVIRONMENT})?""", code))
    return names.pop() or None if len(names) == 1 else None


def _code(survey: ProjectSurvey, pattern: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(survey.texts(pattern).values()))
