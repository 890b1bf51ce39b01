"""Recognising Django, Flask, FastAPI, a command and a library from their source. Nothing is imported."""

import ast
import posixpath
import re
import shlex
import shutil
import sysconfig
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import util
from pathlib import PurePosixPath
from typing import Any

from pytest_agentproof.scaffold import database
from pytest_agentproof.scaffold.proposal import PORT, Proposal, helps, loads, server
from pytest_agentproof.scaffold.survey import ProjectSurvey, folder_of

_ENTRY_NAMES = ("wsgi", "asgi", "app", "main", "__init__", "server")
_NOT_THE_LIBRARY = ("setup", "conftest", "noxfile", "tasks", "fabfile", "docs", "doc")
_PLAIN_ROUTE = re.compile(r"""^\s*@app\.(?:get|route)\(\s*["'](/[\w./-]*)["']\s*\)""", re.MULTILINE)
_DEFAULT_SETTINGS = re.compile(r"""setdefault\(\s*["']DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)["']\s*,?\s*\)""")
_VARIABLE = re.compile(r"""(?:env|config)[\w.]*[(\[]\s*["']([A-Z_]+)["'](?:\s*,\s*(?:default=)?["']([^"']*))?""")
_OWN_ADDRESS = re.compile(r"http://(localhost|127\.0\.0\.1):8000/?")
_INSTALL_IT = "Install the project first, so that there is a `{}` command: python -m pip install -e ."
_KNOWS_HELP = re.compile(r"(?m)^\s*(?:from|import) (?:argparse|optparse|click|typer|docopt|cyclopts|fire)\b")


def django(survey: ProjectSurvey) -> Proposal | None:
    manage = next((path for path in survey.named("manage.py") if "django" in survey.text(path).lower()), None)
    if manage is None:
        return None
    start = f"python manage.py runserver 127.0.0.1:{PORT} --noreload"
    data = database.for_django(survey)
    app: dict[str, Any] = {"start": start, **data.app, **_working_in(folder_of(manage))}
    # pytest-django exports the tests' settings, and manage.py's default gives way to whatever is exported.
    if len(modules := set(_DEFAULT_SETTINGS.findall(survey.text(manage)))) == 1:
        app["env"] = {"DJANGO_SETTINGS_MODULE": modules.pop(), **app.get("env", {})}
    addresses, services = _django_addresses(database.django_settings(survey))
    app |= {"env": app.get("env", {}) | addresses} if addresses else {}
    proposal = server(f"a Django project ({manage})", app, "/", data.advice)
    return replace(proposal, settings=({"services": services} if services else {}) | proposal.settings)


def _django_addresses(settings: str) -> tuple[dict[str, str], dict[str, Any]]:
    """The variables that give Django its own address and its mail server's, and a stub for that server."""
    defaults = dict(_VARIABLE.findall(settings))
    env = {name: "127.0.0.1" for name in defaults if name.endswith("ALLOWED_HOSTS")}
    env |= {name: "${{ url }}" for name, default in defaults.items() if _OWN_ADDRESS.fullmatch(default)}
    if not {"EMAIL_HOST", "EMAIL_PORT"} <= defaults.keys() or not util.find_spec("aiosmtpd"):
        return env, {}
    return env | {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": "${{ mail.port }}"}, {"mail": {"stub": "smtp"}}


def flask_or_fastapi(survey: ProjectSurvey) -> Proposal | None:
    named = re.search(r"""(?m)^(?:export )?FLASK_APP\s*=\s*["']?([\w./]+)""", survey.text(".flaskenv"))
    chosen = named[1].removesuffix(".py").replace(".", "/") + ".py" if named else None
    entry = min(_entries(survey), key=lambda each: (each.path != chosen, each.rank()), default=None)
    if entry is None:
        return None
    folder, module = _import_path(survey, entry.path)
    # An installed package's own files are found from the root, and an uninstalled one's from beside it.
    source = "src" if posixpath.basename(folder) == "src" else ""
    routes = _PLAIN_ROUTE.findall(survey.text(entry.path))
    if entry.framework == "Flask":
        target = shlex.quote(f"{posixpath.join(source, module)}:{entry.name}")
        flask = f"python -m flask --app {target}"
        start = f"{flask} run --no-reload --port {PORT}"
    else:
        flask = None
        options = [*(["--factory"] if entry.factory else []), *(["--app-dir", source] if source else [])]
        start = f"python -m uvicorn {shlex.join([f'{module}:{entry.name}', *options])} --port {PORT}"
        routes.append("/openapi.json")
    data = database.for_flask_or_fastapi(survey, flask)
    app = {"start": start} | data.app | _working_in(folder_of(folder) if source else folder)
    path = "/" if "/" in routes or not routes else routes[0]
    proposal = server(f"a {entry.framework} app ({entry.path})", app, path, data.advice)
    return replace(proposal, may_touch_real_data=bool(data.advice))


def command(survey: ProjectSurvey) -> Proposal | None:
    """Recognise a command that parses its options. Any other might take `--help` as a request to do its work."""
    scripts = survey.table("pyproject.toml", "project", "scripts")
    for name, target in (scripts or survey.table("pyproject.toml", "tool", "poetry", "scripts")).items():
        module = re.escape(str(target).partition(":")[0].replace(".", "/"))
        if any(map(_KNOWS_HELP.search, survey.texts(rf"^(src/|lib/)?{module}(/__init__)?\.py$").values())):
            missing = () if shutil.which(name, path=sysconfig.get_path("scripts")) else (_INSTALL_IT.format(name),)
            return helps(f"a command-line tool ({name} in pyproject.toml)", name, missing)
    return None


def library(survey: ProjectSurvey) -> Proposal | None:
    """Recognise a library: the package that has the distribution's name, or else the first."""
    pattern = re.compile(r"(src/|lib/)?(?!test)([^\W\d]\w*)(/__init__)?\.py")
    found = [match for match in map(pattern.fullmatch, survey.product) if match and match[2] not in _NOT_THE_LIBRARY]
    declared = survey.table("pyproject.toml", "project") or survey.table("pyproject.toml", "tool", "poetry")
    name = re.sub(r"[-.]", "_", str(declared.get("name", ""))).lower()
    packaged = bool(declared) or survey.has("setup.py") or survey.has("setup.cfg")
    # Importing a loose script would run it.
    found = [match for match in found if match[3] or match[2].lower() == name or (packaged and len(found) == 1)]
    best = min(found, key=lambda match: (match[2].lower() != name, not match[3]), default=None)
    if best is None:
        return None
    step = {"run": ["python", "-c", f"import {best[2]}"]} | _working_in((best[1] or "").rstrip("/"))
    return loads(f"a Python library ({best[0]})", best[2], step, {})


def _working_in(folder: str) -> dict[str, Any]:
    return {"cwd": folder} if folder else {}


@dataclass(frozen=True)
class _Entry:
    framework: str
    path: str
    name: str
    factory: bool

    def rank(self) -> tuple[object, ...]:
        stem = PurePosixPath(self.path).stem
        depth = self.path.count("/") - (stem == "__init__")
        return stem not in _ENTRY_NAMES, depth, self.factory, self.name != "app", self.path


def _entries(survey: ProjectSurvey) -> Iterator[_Entry]:
    """Every app that is made at a module's top, and every function that makes one from no arguments."""
    texts = survey.texts(r"(^|/)(?!test_|conftest)\w+\.py$")
    makers = {"Flask": "Flask", "FastAPI": "FastAPI"}
    for path, statement in _statements(texts, makers):
        if isinstance(statement, ast.FunctionDef) and (framework := _made_in(statement, ("Flask", "FastAPI"))):
            makers[statement.name] = framework
            if len(statement.args.posonlyargs + statement.args.args) == len(statement.args.defaults):
                yield _Entry(framework, path, statement.name, factory=True)
    for path, statement in _statements(texts, makers):
        match statement:
            case ast.Assign([ast.Name(name), *_], ast.Call() as call) | ast.AnnAssign(
                ast.Name(name), _, ast.Call() as call
            ) if _callee(call) in makers:
                yield _Entry(makers[_callee(call)], path, name, factory=False)


def _statements(texts: dict[str, str], makers: dict[str, str]) -> Iterator[tuple[str, ast.stmt]]:
    calls = [f"{name}(" for name in makers]
    for path, text in texts.items():
        if any(call in text for call in calls):
            try:
                with warnings.catch_warnings(action="ignore"):
                    module = ast.parse(text)
            except (SyntaxError, ValueError, RecursionError):  # perhaps for a newer Python
                continue
            yield from ((path, statement) for statement in module.body)


def _made_in(function: ast.FunctionDef, frameworks: tuple[str, ...]) -> str | None:
    called = (_callee(node) for node in ast.walk(function) if isinstance(node, ast.Call))
    returns = any(isinstance(node, ast.Return) and node.value for node in function.body)
    return next((name for name in called if name in frameworks), None) if returns else None


def _callee(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _import_path(survey: ProjectSurvey, path: str) -> tuple[str, str]:
    """The folder from which the file is imported, and its dotted name from there."""
    folder = folder_of(path)
    name = re.escape(posixpath.basename(folder))
    # A package without __init__.py shows in how the file imports its neighbours.
    if folder and re.search(rf"(?m)^\s*(from \.|(from|import) {name}\.)", survey.text(path)):
        folder = folder_of(folder)
    while folder and survey.has(f"{folder}/__init__.py"):
        folder = folder_of(folder)
    module = posixpath.relpath(path, folder or ".").removesuffix(".py").removesuffix("/__init__")
    return folder, module.replace("/", ".")
