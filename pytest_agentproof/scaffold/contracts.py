"""The contracts folder of a project: settings, a first contract, and the schemas that editors read."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.schema import contract_schema, settings_schema
from pytest_agentproof.contract.writing import as_yaml
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.scaffold import node, python
from pytest_agentproof.scaffold.proposal import Proposal
from pytest_agentproof.scaffold.survey import ProjectSurvey, may_hold_the_product
from pytest_agentproof.scaffold.writer import Draft

SCHEMAS = ".schema"

_EXAMPLE = Proposal(
    "no kind of project that it knows",
    "example",
    {
        "requirement": "An example to replace. A command prints what it should.",
        "when": [{"run": "git --version"}],
        "then": [{"stdout": {"$starts_with": "git version"}}],
    },
    advice=("If the project has a server, say how to start it in `app.start`.",),
)
_SETTINGS_EXAMPLE = """\
# Contracts that only `run` commands and `call` functions need no settings. For a server:
# app:
#   start: python -m myapp --port ${{ port }}
"""
_NETWORK = """
# Pages reach only this machine, and hosts that you list, as in `external: [cdn.example.com]`.
network: local
"""
_PERHAPS_NEEDED = re.compile(r"(.*/)?(\.env(\.local|\.development|\.test)?|\.flaskenv|local_settings\.py)")
# BASE_DIR / "logs" / "app.log", os.path.join(basedir, "data", "db"), path.join(__dirname, "uploads")
_BELOW_A_FOLDER = re.compile(
    r"""(?i:dir|root|dirname|path)\s*[,/]\s*["'](?P<name>\w[\w-]*)(?:(?P<holds>/\w|["']\s*[,/]\s*["'])|/?["'])"""
)
_MOST_FOLDERS = 50


def recognise(survey: ProjectSurvey) -> Proposal:
    back_end = python.django(survey) or python.flask_or_fastapi(survey)
    if apps := list(filter(None, [back_end, node.front_end(survey), node.node_server(survey)])):
        first = _with_ignored_folders(survey, apps[0]) if apps[0].name == "app-answers" else apps[0]
        second = [each for each in apps[1:] if each.settings["app"].get("cwd") != first.settings["app"].get("cwd")]
        also = [f"There is also {each.kind}. To run both, put the back end under `services`." for each in second[:1]]
        assets = _advice_on_assets(survey, first) if back_end and not also else []
        return replace(first, advice=(*first.advice, *also, *assets))
    # A page in a library is its documentation.
    site = node.static_site(survey)
    library = python.command(survey) or python.library(survey) or node.node_library(survey)
    if site and (library is None or survey.has("index.html")):
        return site
    return library or _EXAMPLE


def add_contracts(draft: Draft, survey: ProjectSurvey, layout: Layout) -> Proposal | None:
    """Add the first files, and return what the project was recognised as. None if it has contracts already."""
    folder = survey.root / layout.folder
    # Thousands of lines that follow the installed version: each checkout makes its own.
    draft.files[folder / SCHEMAS / ".gitignore"] = "*\n"
    draft.files |= {folder / SCHEMAS / name: text for name, text in _schemas().items()}
    if any(layout.role(path) in (Role.SETTINGS, Role.CONTRACT) for path in survey.files):
        return None
    proposal = recognise(survey)
    written = as_yaml(proposal.settings) if proposal.settings else _SETTINGS_EXAMPLE
    perhaps = [path for path in survey.ignored if _PERHAPS_NEEDED.fullmatch(path)][:20]
    settings = "".join([written, _NETWORK, *_suggested_copies(perhaps)])
    draft.files[survey.root / layout.settings] = _with_schema("settings", settings)
    draft.files[folder / f"{proposal.name}.yaml"] = _with_schema("contract", as_yaml(proposal.contract))
    draft.advice += proposal.advice
    if perhaps:
        draft.advice.append(
            f"Git ignores {', '.join(perhaps[:3])}, and a proof runs in copies without such files. "
            f"See `copy` in {layout.settings}."
        )
    return proposal


@cache
def _schemas() -> dict[str, str]:
    actions = vocabulary()
    schemas = {"contract.json": contract_schema(actions), "settings.json": settings_schema(actions)}
    return {name: json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}


def _with_schema(name: str, text: str) -> str:
    hint = "`agentproof guide` explains every key. In a new checkout, `agentproof init` writes that schema."
    return f"# yaml-language-server: $schema={SCHEMAS}/{name}.json\n# {hint}\n{text}"


def _with_ignored_folders(survey: ProjectSurvey, server: Proposal) -> Proposal:
    """Create the ignored folders that the code names. That goes in `build`, since tests get no `prepare`."""
    settings = dict(server.settings)
    app = settings.pop("app")
    folders = _folders_named_in_code(survey, app.get("cwd", ""))
    if not folders:
        return server
    make = shlex.join(["mkdir", "-p", *folders])
    build = [make, settings["build"]] if "build" in settings else make
    return replace(server, settings=settings | {"build": build, "app": app})


def _folders_named_in_code(survey: ProjectSurvey, home: str) -> list[str]:
    """Ignored folders that the code names. They are made empty, since the checkout's may hold somebody's data."""
    code = "\n".join(survey.texts(rf"^{re.escape(posixpath.join(home, ''))}.*\.(py|[cm]?js|ts)$").values())
    named = {
        folder
        for found in _BELOW_A_FOLDER.finditer(code)
        if may_hold_the_product(found["name"])
        and (folder := posixpath.join(home, found["name"]))
        and (found["holds"] or (survey.root / folder).is_dir())
    }
    absent = [folder for folder in sorted(named) if not any(path.startswith(f"{folder}/") for path in survey.files)]
    return [folder for folder in absent[:_MOST_FOLDERS] if survey.ignores(f"{folder}/")]


def _advice_on_assets(survey: ProjectSurvey, server: Proposal) -> list[str]:
    """Advise building a Python app's scripts and styles. It starts without them, so no error would tell."""
    package = next((each for each in node.packages(survey) if "build" in each.scripts), None)
    if package is None:
        return []
    settings = package.settings(build=True)
    link = [f"link: [{', '.join(settings['link'])}]"] if "link" in settings else []
    build = " && ".join(filter(None, [server.settings.get("build"), settings["build"]]))
    heading = f"If its pages need what {package.manifest} builds, run `{package.install}` and put in the settings:"
    return ["\n".join([heading, *link, f"build: {build}"])]


def _suggested_copies(paths: list[str]) -> Iterator[str]:
    """Yield a `copy` setting that is commented out, since a .env may lead to real services."""
    if paths:
        yield "\n# Ignored files that both sides get a copy of.\n# copy:\n"
        yield "# Uncomment what the project needs, unless it leads to real data or services.\n"
        yield from (f"#   {as_yaml([path])}" for path in paths)
