"""What a project needs that git ignores, and that the copies of a proof therefore lack."""

import posixpath
import re
import shlex
from dataclasses import replace

from pytest_agentproof.scaffold import node
from pytest_agentproof.scaffold.proposal import Proposal
from pytest_agentproof.scaffold.survey import ProjectSurvey, may_hold_the_product

# BASE_DIR / "logs" / "app.log", os.path.join(basedir, "data", "db"), path.join(__dirname, "uploads")
_BELOW_A_FOLDER = re.compile(
    r"""(?i:dir|root|dirname|path)\s*[,/]\s*["'](?P<name>\w[\w-]*)(?:(?P<holds>/\w|["']\s*[,/]\s*["'])|/?["'])"""
)
_MOST_FOLDERS = 50


def with_its_folders(survey: ProjectSurvey, server: Proposal) -> Proposal:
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


def built_assets(survey: ProjectSurvey, server: Proposal) -> list[str]:
    """Advise building a Python app's scripts and styles. It starts without them, so no error would tell."""
    package = next((each for each in node.packages(survey) if "build" in each.scripts), None)
    if package is None:
        return []
    settings = package.settings(build=True)
    link = [f"link: [{', '.join(settings['link'])}]"] if "link" in settings else []
    build = " && ".join(filter(None, [server.settings.get("build"), settings["build"]]))
    heading = f"If its pages need what {package.manifest} builds, run `{package.install}` and put in the settings:"
    return ["\n".join([heading, *link, f"build: {build}"])]
