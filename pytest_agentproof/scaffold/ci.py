"""The files that make the proof a required check on GitHub or GitLab."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pytest_agentproof.contract.project import Layout
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.scaffold import dependencies, gitlab, node
from pytest_agentproof.scaffold.node import Package
from pytest_agentproof.scaffold.source import InstallSource
from pytest_agentproof.scaffold.survey import ProjectSurvey
from pytest_agentproof.scaffold.writer import Draft

SERVICES = ("github", "gitlab")

_OWNER = re.compile(r"@?[\w.-]+(/[\w.-]+)*|[^@\s]+@[^@\s]+")
_DEBIAN_PACKAGES = {"go.mod": "golang-go", "Cargo.toml": "cargo", "pom.xml": "maven default-jdk-headless"}
_BY_PREFERENCE = [f"3.{minor}" for minor in (*range(12, 20), *range(11, 7, -1))]


def add_ci(
    draft: Draft,
    survey: ProjectSurvey,
    layout: Layout,
    service: str,
    source: InstallSource | None,
    owners: Sequence[str],
) -> None:
    top = survey.top or survey.root
    project = "/".join(survey.root.relative_to(top).parts)
    # Each project of a larger repository is a check of its own.
    job = re.sub(r"[^A-Za-z0-9_]+", "-", f"agentproof-{project}").strip("-")
    packages = node.packages(survey)
    python = python_version(survey)
    setup, interpreter = dependencies.for_python(survey)
    facts: dict[str, object] = {
        "job": job,
        "project": project,
        "source": source,
        "python": python,
        "python_suits_the_tool": int(python.split(".")[1]) >= 11,
        "interpreter": interpreter,
        "node": bool(packages),
        "node_file": _node_version_file(survey, packages, top),
        "submodules": (top / ".gitmodules").is_file(),
        "lfs": bool(survey.git.ask("ls-files", "--cached", "--others", "--exclude-standard", ":(top,attr:filter=lfs)")),
        "setup": [*setup, *dependencies.for_node(packages), *dependencies.for_go_and_cargo(survey)],
        "toolchains": [package for manifest, package in _DEBIAN_PACKAGES.items() if survey.named(manifest)],
    }
    guarded = {"github": _github, "gitlab": _gitlab}[service](draft, top, job, facts)
    settings = [posixpath.join("/", project, path) for path in (layout.settings, layout.conftest)]
    _code_owners(draft, top, service, [*guarded, *settings], owners)
    if source is None:
        draft.advice.append(
            "The tool's own git address is not known here. In the new job, fill in AGENTPROOF_REPOSITORY (the address) "
            "and AGENTPROOF_COMMIT, or remove the new files and run this again with --source URL@COMMIT."
        )


def render(template: str, **facts: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        variable_start_string="{=",  # the services have the usual braces
        variable_end_string="=}",
        comment_start_string="{##",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {"yaml": lambda text: json.dumps(text, ensure_ascii=False), "shell": shlex.quote}
    return templates.get_template(template).render(facts)


def _github(draft: Draft, top: Path, job: str, facts: dict[str, object]) -> list[str]:
    draft.files[top / f".github/workflows/{job}.yml"] = render("github.yml.jinja", **facts)
    draft.files[top / f".github/workflows/{job}-approval.yml"] = render("github-approval.yml.jinja", job=job)
    draft.advice.append(
        f"Once it has run, require the status check `{job}` and a review from code owners: Settings > Rules > Rulesets."
    )
    return ["/.github/"]


def _gitlab(draft: Draft, top: Path, job: str, facts: dict[str, object]) -> list[str]:
    included, main = f".gitlab/{job}.yml", top / gitlab.MAIN
    files = gitlab.configuration(top)
    draft.files[top / included] = render("gitlab.yml.jinja", stage=gitlab.stage(files), **facts)
    draft.files[main] = f"include:\n  - local: {included}\n"
    if main.is_file() and included.encode() not in main.read_bytes():
        draft.advice.append(f"Add to .gitlab-ci.yml:\n{draft.files[main].rstrip()}")
    for name in gitlab.without_merge_request_rule(files):
        draft.advice.append(
            f"The workflow rules in {name} may start no pipeline for a merge request, and then the check never runs. "
            f"Put this first under `workflow: rules`:\n{gitlab.MERGE_REQUEST_RULE}"
        )
    draft.advice.append('Turn on "Pipelines must succeed": Settings > Merge requests.')
    # An included file is merged with the others, so it can redefine the job.
    others = [f"/{name}" for name in files if not name.startswith((gitlab.MAIN, ".gitlab/"))]
    return [f"/{gitlab.MAIN}", "/.gitlab/", *others]


def _code_owners(draft: Draft, top: Path, service: str, paths: list[str], owners: Sequence[str]) -> None:
    if wrong := [owner for owner in owners if not _OWNER.fullmatch(owner)]:
        raise WrongUsage(f"--owner takes @NAME, @ORGANISATION/TEAM or an e-mail address, which {wrong[0]!r} is not.")
    names = " ".join(owner if "@" in owner else f"@{owner}" for owner in owners)
    # Only the first of these files is read, so a new one could hide the one in use.
    own = f".{service}/CODEOWNERS"
    places = (own, "CODEOWNERS", "docs/CODEOWNERS") if service == "github" else ("CODEOWNERS", "docs/CODEOWNERS", own)
    existing = next((place for place in places if (top / place).exists()), None)
    itself = [f"/{existing}"] if existing not in (None, own) else []
    patterns = [re.sub(r"([ #*?\[\]\\])", r"\\\1", path) for path in (*paths, *itself)]
    lines = [f"{pattern} {names or '@OWNER'}" for pattern in patterns]
    if existing is None:
        heading = (
            "# A pull request can edit the check that judges it, unless a change to these needs an owner's review."
        )
        draft.files[top / own] = "\n".join([heading, *(line if names else f"# {line}" for line in lines), ""])
        if not names:
            draft.advice.append(f"In {own}, put a reviewer or team for @OWNER and uncomment the lines.")
        return
    owned = [line.split()[0] for line in (top / existing).read_text("utf-8", "replace").splitlines() if line.strip()]
    if missing := [line for line in lines if line.split()[0] not in owned]:
        draft.advice.append("\n".join([f"Add to the end of {existing}:", *missing]))


def python_version(survey: ProjectSurvey) -> str:
    if pinned := re.match(r"\d+\.\d+", survey.text(".python-version")):
        return pinned[0]
    stated = str(survey.table("pyproject.toml", "project").get("requires-python", ""))
    try:
        allowed = SpecifierSet(stated)
    except InvalidSpecifier:
        raise Unreadable(f'pyproject.toml: requires-python is {stated!r}. Write it like ">=3.10".') from None
    # CI installs the newest release of a minor version, unless it is told the whole number.
    exact = (each.version for each in allowed if each.version.count(".") == 2 and "*" not in each.version)
    fitting = [*(minor for minor in _BY_PREFERENCE if f"{minor}.99" in allowed), *allowed.filter(exact)]
    return fitting[0] if fitting else _BY_PREFERENCE[0]


def _node_version_file(survey: ProjectSurvey, packages: list[Package], top: Path) -> str | None:
    """The file that names the version of Node, from the repository's top."""
    folders = [*(survey.root / package.folder for package in packages), survey.root, top] if packages else []
    for folder in folders:
        for name in (".node-version", ".nvmrc", ".tool-versions"):
            text = survey.text(os.path.relpath(folder / name, survey.root))
            if re.search(r"(?m)^node(js)?\s" if name == ".tool-versions" else r"\S", text):
                return (folder / name).relative_to(top).as_posix()
    engines = (survey.root / each.manifest for each in packages if "node" in survey.table(each.manifest, "engines"))
    return next((manifest.relative_to(top).as_posix() for manifest in engines), None)
