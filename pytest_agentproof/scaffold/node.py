"""Recognising what a package.json starts, and a site that needs no build."""

import json
import posixpath
import re
import shlex
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from pytest_agentproof.scaffold.proposal import PORT, Proposal, loads, page, server
from pytest_agentproof.scaffold.survey import ProjectSurvey, folder_of

_LOOPBACK = f"--host 127.0.0.1 --port {PORT}"
_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
_SITE_FOLDERS = ("", "site", "public", "www", "web", "html", "static", "src", "app", "docs")


@dataclass(frozen=True)
class _Tool:
    name: str
    program: str
    serve: str
    built: bool = True
    """The tool serves the build's output, which is what users get, and can be compared byte for byte."""


_TOOLS = (
    _Tool("a Next.js app", "next", f"start --hostname 127.0.0.1 --port {PORT}"),
    _Tool("a Nuxt app", "nuxt", "preview"),
    _Tool("an Astro site", "astro", f"preview {_LOOPBACK}"),
    _Tool("a Vite app", "vite", f"preview {_LOOPBACK} --strictPort"),
    _Tool("an Angular app", "ng", f"serve {_LOOPBACK}", built=False),
    _Tool("a Create React App project", "react-scripts", "start", built=False),
)


@dataclass(frozen=True)
class Package:
    survey: ProjectSurvey
    manifest: str

    @property
    def folder(self) -> str:
        return folder_of(self.manifest)

    @property
    def scripts(self) -> dict[str, str]:
        return {name: str(line) for name, line in self.survey.table(self.manifest, "scripts").items()}

    @property
    def has_dependencies(self) -> bool:
        return any(self.survey.table(self.manifest, key) for key in ("dependencies", "devDependencies"))

    @property
    def lock(self) -> str | None:
        """The lock file beside the manifest, or in the root of a workspace."""
        paths = (posixpath.join(folder, name) for folder in (self.folder, "") for name in _INSTALLS)
        return next((path for path in paths if path in self.survey.files), None)

    @property
    def install(self) -> str:
        """The shell line that installs the dependencies, from the project's root."""
        if self.lock is None:
            return from_folder(self.folder, "npm install")
        return from_folder(folder_of(self.lock), _INSTALLS[posixpath.basename(self.lock)])

    def settings(self, *, build: bool) -> dict[str, Any]:
        holders = dict.fromkeys([folder_of(self.lock or self.manifest), self.folder])
        folders = [posixpath.join(folder, "node_modules") for folder in holders]
        link = list(filter(self.survey.has, folders)) or folders[:1]
        return {
            **({"link": link} if self.has_dependencies else {}),
            **({"build": from_folder(self.folder, "npm run build")} if build and "build" in self.scripts else {}),
        }

    def advice(self) -> tuple[str, ...]:
        missing = not any(map(self.survey.has, self.settings(build=False).get("link", ["."])))
        return (f"Install the packages first: {self.install}",) if missing else ()

    def app(self, start: str, **more: Any) -> dict[str, Any]:
        return {"start": start, **({"cwd": self.folder} if self.folder else {}), **more}


def packages(survey: ProjectSurvey) -> list[Package]:
    return [Package(survey, path) for path in survey.named("package.json") if not path.startswith(("docs/", "doc/"))]


def front_end(survey: ProjectSurvey) -> Proposal | None:
    for package in packages(survey):
        lines = " ".join(package.scripts.get(name, "") for name in ("dev", "start", "serve", "preview", "build"))
        for tool in _TOOLS:
            if re.search(rf"(^|[\s;&]){tool.program}(\s|$)", lines) and _has_pages(package, tool):
                return _served_by(package, tool)
    return None


def _has_pages(package: Package, tool: _Tool) -> bool:
    """Whether the package is an app. Vite builds libraries too."""
    pages = [path for path in package.survey.product if path.endswith(("index.html", "src/app.html"))]
    return tool.program != "vite" or any(path.startswith(package.folder) for path in pages)


def _served_by(package: Package, tool: _Tool) -> Proposal:
    settings = package.settings(build=tool.built)
    if tool.built:
        settings.setdefault("build", from_folder(package.folder, f"npx --no {tool.program} build"))
    advice = package.advice()
    if tool.program == "next":  # its bundler refuses a node_modules that is a link to somewhere else
        settings.pop("link", None)
        settings = {"setup": package.install, "setup_inputs": [package.lock or package.manifest], **settings}
        advice = ()
    quiet = {"env": {"BROWSER": "none", "HOST": "127.0.0.1"}} if PORT not in tool.serve else {}
    # A development server listens at once, and keeps the first request waiting while it compiles.
    patient = {} if tool.built else {"ready": "/", "timeout": "3m"}
    serve = f"npx --no -- {tool.program} {tool.serve}"
    # Source maps tell which changed lines of a bundle ran. npm hands the option to the script's last command.
    script = package.scripts.get("build")
    if tool.program == "vite" and re.search(r"vite build[^&|;]*$", script or "vite build"):
        line = "npm run build -- --sourcemap" if script else "npx --no -- vite build --sourcemap"
        settings["build"] = from_folder(package.folder, line)
    if tool.program == "vite" and _loads_from_its_deployment(package):
        settings["build"] = from_folder(package.folder, "npx --no -- vite build --sourcemap --base /")
        serve += " --base /"
    settings["app"] = package.app(serve, **quiet, **patient)
    return page(f"{tool.name} ({package.manifest})", settings, advice=advice)


def _loads_from_its_deployment(package: Package) -> bool:
    """Whether Vite's `base` is a whole URL, so that the built page would run the published scripts."""
    configs = package.survey.texts(rf"^{re.escape(posixpath.join(package.folder, 'vite.config.'))}\w+$")
    return any(re.search(r"""\bbase\s*:.*["'`](https?:)?//""", text) for text in configs.values())


def node_server(survey: ProjectSurvey) -> Proposal | None:
    for package in packages(survey):
        script = next((name for name in ("start", "serve", "dev") if name in package.scripts), None)
        if script is None:
            continue
        line = package.scripts[script]
        named = re.findall(r"[\w./-]+", line)
        source = " ".join([line, *(survey.text(posixpath.join(package.folder, name)) for name in named)])
        fixed = re.search(r"(?:\.listen\(|\bport\s*[=:]|--port[ =]|\s-p )\s*(\d{4,5})\b", source, re.IGNORECASE)
        takes_port = re.search(r"env\.PORT|\$\{?PORT", source) and "PORT=" not in line
        app = package.app(f"npm run {script}", **({"port": int(fixed[1])} if fixed and not takes_port else {}))
        unsure = "If the server does not listen on $PORT, add `${{ port }}` to `app.start`, or set `app.port`."
        advice = (*package.advice(), *(() if fixed or takes_port else (unsure,)))
        found = server(f"a Node app (`{script}` in {package.manifest})", app, "/", advice)
        return replace(found, settings=package.settings(build=script == "start") | found.settings)
    return None


def node_library(survey: ProjectSurvey) -> Proposal | None:
    manifest = survey.table("package.json")
    name = str(manifest.get("name") or "The package")
    if "exports" in manifest and "name" in manifest:
        script = f"import({json.dumps(name)})"
    elif "main" in manifest or ("package.json" in survey.files and survey.has("index.js")):
        script = "import(require('url').pathToFileURL(require.resolve('./')))"
    else:
        return None
    package = Package(survey, "package.json")
    found = loads("a Node library (package.json)", name, {"run": ["node", "-e", script]}, package.settings(build=True))
    return replace(found, advice=package.advice())


def static_site(survey: ProjectSurvey) -> Proposal | None:
    pages = [path for path in survey.product if path.lower().endswith((".html", ".htm"))]
    pages = [path for path in pages if folder_of(path) in _SITE_FOLDERS]
    first = min(pages, key=lambda path: (not _is_index(path), _SITE_FOLDERS.index(folder_of(path))), default=None)
    if first is None:
        return None
    path = "/" if _is_index(first) else f"/{quote(posixpath.basename(first))}"
    return page(f"a static site ({first})", {"app": {"static": folder_of(first) or "."}}, path)


def _is_index(path: str) -> bool:
    return posixpath.basename(path) == "index.html"


def from_folder(folder: str, line: str) -> str:
    return f"cd {shlex.quote(folder)} && {line}" if folder else line
