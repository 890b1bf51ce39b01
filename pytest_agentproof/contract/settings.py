"""agentproof.yaml: how a side is built and started, and the policy of the gate."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    StrictBool,
    StrictInt,
    Tag,
    WithJsonSchema,
    model_validator,
)

from pytest_agentproof.contract.given import Given
from pytest_agentproof.contract.routes import ReplyBody
from pytest_agentproof.contract.shapes import (
    Command,
    Commands,
    Duration,
    Flag,
    Json,
    Shape,
    Text,
    Texts,
    Wrong,
    text,
)
from pytest_agentproof.contract.source import Node, Span
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import names_in


def _inside_project(paths: tuple[str, ...]) -> tuple[str, ...]:
    for path in paths:
        if re.match(r"[/\\~]|\w:", path) or not path.strip("./"):
            raise Wrong(f"'{path}' is not a path inside the repository", "write it from the project's root")
    return tuple(path.replace("\\", "/").removeprefix("./").rstrip("/") for path in paths)


def _folder(path: str) -> str:
    folder = posixpath.normpath(path.replace("\\", "/"))
    if re.match(r"[/~]|\w:|\.\.(/|$)", folder):
        raise Wrong(f"'{path}' is not a folder inside the project", "write it from the project's root")
    return folder


def _in_folder(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        if re.match(r"[/\\~]|\w:", pattern) or ".." in re.split(r"[/\\]", pattern) or not pattern.strip("./"):
            raise Wrong(f"'{pattern}' is not a path inside the suite's folder", "write it from 'cwd'")
    return tuple(pattern.replace("\\", "/") for pattern in patterns)


def _routes(stub: dict[str, "Answer"]) -> dict[str, "Answer"]:
    for route in stub:
        if not re.fullmatch(r"([A-Za-z]+ +)?/\S*", route):
            raise Wrong(f"'{route}' is not a route", "write it like POST /v1/charges, or GET /users/*")
    return stub


def _host_names(hosts: tuple[str, ...]) -> tuple[str, ...]:
    for host in hosts:
        if not re.fullmatch(r"(\*\.)?([a-z0-9-]+\.)*[a-z][a-z0-9-]*", host.lower()):
            raise Wrong(f"'{host}' is not a host's name", "write it like api.pay.example, with no scheme or port")
        if host.lower().rpartition(".")[2] == "localhost":
            raise Wrong(f"'{host}' is this machine", "give the app the stub's ${{ NAME.url }} instead")
    return tuple(host.lower() for host in hosts)


def _addresses(addresses: tuple[str, ...]) -> tuple[str, ...]:
    for address in (address for address in addresses if not re.fullmatch(r"(.*:)?\d{1,5}/?", address)):
        host = re.fullmatch(r"(?:\w+://)?((?:\*\.)?(?:[\w-]+\.)*[\w-]+)/?", address)
        if not host:
            raise Wrong(f"'{address}' is neither a host nor a port", "write it like cdn.example.com or localhost:8080")
        if re.fullmatch(r"(.*\.)?localhost|127\.[\d.]+", host[1].lower()):
            raise Wrong(f"'{address}' names no port", "write it like localhost:8080")
    return addresses


def _proof_paths(value: object) -> bool | tuple[str, ...]:
    if value in ("yes", "no", "on", "off"):
        raise Wrong("expected true, false or path patterns", "yes, no, on and off are text in YAML 1.2")
    return value if isinstance(value, bool) else tuple(map(text, value if isinstance(value, list) else [value]))


Paths: TypeAlias = Annotated[Texts, AfterValidator(_inside_project)]
_FALSE_IS_OFF = BeforeValidator(lambda value: "off" if value is False else value)


class Answer(ReplyBody):
    """What a stub replies."""

    status: StrictInt = Field(default=200, ge=200, le=599)
    """The reply's status."""


Stub: TypeAlias = Annotated[
    Annotated[dict[str, Answer], AfterValidator(_routes), Tag("routes")] | Annotated[Literal["smtp"], Tag("smtp")],
    Discriminator(lambda value: "smtp" if isinstance(value, str) else "routes"),
]


class Ready(Shape):
    """A path that answers, or a command that succeeds, once the process is ready."""

    get: Text | None = None
    """A path or URL that answers with a status below 400, or with 401 or 403."""
    run: Command | None = None
    """A command that exits with 0."""


class Process(Shape):
    """The app, or a service."""

    start: Command | None = None
    """The command that starts it. Its port is ${{ port }}, and PORT in its environment."""
    static: Text | None = None
    """Instead of start: a folder to serve."""
    stub: Stub | None = None
    """Instead of start: answers by route, or smtp to take mail. What it gets is recorded for `received`."""
    hosts: Annotated[Texts, AfterValidator(_host_names)] = ()
    """With stub: outside hosts, such as api.pay.example, whose calls it takes."""
    workers: Commands = ()
    """Commands that run beside it with its environment, and need no port."""
    clock: Flag = False
    """For the app: `given.clock` and `advance` also hold in the side's Python and Node processes."""
    stop: Command | None = None
    """A command to run before its processes are ended, such as docker compose down."""
    cwd: Text = "."
    """Where its commands run, from the project's root."""
    prepare: Commands = ()
    """Commands that fill the state. They run once a side; later starts get a copy."""
    identity: Text | None = None
    """For --proof-url: a path whose reply holds the deployed commit."""
    ready: Annotated[Ready, BeforeValidator(lambda v: v if isinstance(v, dict) else {"get": v})] | None = None
    """When it is ready. By default, once its port accepts a connection."""
    timeout: Duration = 60.0
    """How long it may take to get ready."""
    env: dict[str, Text] = {}
    """Its environment variables. The app's also reach run and call."""
    reset: Json = None
    """Steps that restore the start state, instead of a restart."""
    isolation: Literal["auto", "always"] = "auto"
    """auto: reuse it while it has had only GET, HEAD and OPTIONS. always: start afresh for every contract."""
    port: StrictInt | None = Field(default=None, ge=1, le=65535)
    """A fixed port, if it cannot take one. The sides then take turns."""

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if len(ways := [way for way in ("start", "static", "stub") if getattr(self, way) is not None]) > 1:
            raise Wrong(f"'{ways[0]}' and '{ways[1]}' exclude each other", "keep one")
        if self.hosts and self.stub is None:
            raise Wrong("'hosts' goes with 'stub'", "add the routes that it answers, or remove 'hosts'")
        return self

    @property
    def runs(self) -> bool:
        return any(way is not None for way in (self.start, self.static, self.stub))


class Timeouts(Shape):
    action: Duration = 5.0
    """For a request or a browser action."""
    check: Duration = 5.0
    """For a step's page checks."""
    command: Duration = 60.0
    """For run and call."""
    build: Duration = 900.0
    """For each command of setup, build and prepare."""
    test: Duration = 60.0
    """How long a run of tests may make no progress. A step that is slow on both sides gets ten times as long."""


class Policy(Shape):
    """Always read from the base, so that a patch cannot loosen it."""

    require_proof: Annotated[
        bool | tuple[str, ...], PlainValidator(_proof_paths), WithJsonSchema({"type": ["boolean", "string", "array"]})
    ] = False
    """true, or path patterns: a patch there must come out proven."""
    tests: Annotated[Literal["affected", "changed", "all", "off"], _FALSE_IS_OFF] = "affected"
    """Which ordinary tests are judged."""
    strength: Annotated[Literal["off", "report", "require"], _FALSE_IS_OFF] = "report"
    """Whether the checks would notice a wrong fix. With require, each gap needs approval."""
    differences: Annotated[Literal["off", "report", "require"], _FALSE_IS_OFF] = "off"
    """What else behaves differently. With require, each difference that no check pins needs approval."""
    pages: Annotated[Literal["off", "report", "require"], _FALSE_IS_OFF] = "require"
    """What else changed on the pages that contracts open. With require, damage needs approval."""
    ask_to_compare: StrictBool = False
    """The stop hook asks an agent once to run ten inputs on both sides, with `agentproof compare`."""
    confirm: StrictInt = Field(default=1, ge=0, le=20)
    """How many times a flip is run again."""
    approvers: Texts = ()
    """Who may approve edits. By default, anyone with write access but the author."""
    protect: Texts = ()
    """Path patterns whose every change is an edit to approve."""
    known_failures: Texts = ()
    """Patterns of ids: the tests and commands that may stay red, or be unable to run."""


class SuiteSpec(Shape):
    """A suite of ordinary tests."""

    runner: Literal[
        "pytest",
        "django",
        "vitest",
        "jest",
        "node",
        "mocha",
        "playwright",
        "npm",
        "go",
        "cargo",
        "maven",
        "junit",
        "command",
    ]
    """What runs it. junit is any command that writes JUnit XML; command is any that is judged by its exit code."""
    cwd: Annotated[Text, AfterValidator(_folder)] = "."
    """Its folder, from the project's root."""
    run: Command | None = None
    """The project's own command, where the usual one is wrong. Required for junit and command."""
    results: Annotated[Texts, AfterValidator(_in_folder)] = ()
    """For junit: the XML files that the command writes, from cwd."""
    files: Annotated[Texts, AfterValidator(_in_folder)] = ()
    """Patterns for its test side, from cwd, besides the runner's usual ones."""

    @model_validator(mode="after")
    def _fits_its_runner(self) -> Self:
        if self.runner == "junit" and not (self.run and self.results):
            raise Wrong("a junit suite needs 'run' and 'results'", "name its command, and the XML files that it writes")
        if self.runner != "junit" and self.results:
            raise Wrong(f"'results' is for junit, not {self.runner}", "remove it")
        if wrong := [pattern for pattern in self.results if re.search(r"[^/]\*\*|\*\*[^/]", pattern)]:
            raise Wrong(f"in '{wrong[0]}', ** stands for folders only", "write it like reports/**/*.xml")
        line = self.run if isinstance(self.run, str) and self.runner != "junit" else None
        try:
            words = self.run if line is None else shlex.split(line, comments=True)
        except ValueError:
            raise Wrong("'run' has a quote that is not closed", "close it, or write the command as a list") from None
        if self.runner == "command" and not words:  # a blank line or a comment would always pass
            raise Wrong("a command suite needs 'run'", "name the command, such as `ruff check`")
        return self


def _one_each(suites: tuple[SuiteSpec, ...]) -> tuple[SuiteSpec, ...]:
    places = [(suite.runner, suite.cwd) for suite in suites if suite.runner != "command"]
    for runner, cwd in (place for place in places if places.count(place) > 1):
        raise Wrong(f"there are two {runner} suites in '{cwd}'", "make one of them, or give each its own 'cwd'")
    return suites


class Config(Shape):
    """The settings of pytest-agentproof. All are optional."""

    link: Paths = ()
    """Ignored folders that both sides borrow from the checkout, such as node_modules."""
    copy_: Paths = ()
    """Ignored files that both sides get a copy of, such as .env."""
    setup: Commands = ()
    """Installs dependencies, once a side. Its result is kept until setup_inputs change."""
    setup_inputs: Paths = ()
    """The files that setup depends on. By default, the usual manifests and lock files."""
    python: Text | None = None
    """The project's interpreter, such as one that setup made. By default, the one running pytest."""
    build: Commands = ()
    """Runs once a side. Its output is evidence."""
    services: dict[str, Process] = {}
    """Started in order, before the app."""
    external: Annotated[Texts, AfterValidator(_addresses)] = ()
    """Other local ports that a page may call, and with `network: local` other hosts, such as *.example.com."""
    network: Literal["open", "local"] = "open"
    """local: a page's requests to hosts that are not in external are blocked."""
    app: Process = Field(default_factory=lambda: Process())
    """The app under test."""
    database: Text | None = None
    """For sql: a SQLite path or a database URL."""
    states: dict[str, Json] = {}
    """Named start states, for given.use."""
    suites: Annotated[tuple[SuiteSpec, ...], AfterValidator(_one_each)] | None = None
    """The suites of ordinary tests. By default, those that the manifests show."""
    timeouts: Timeouts = Field(default_factory=lambda: Timeouts())
    """How long things may take."""
    policy: Policy = Field(default_factory=lambda: Policy())
    """What the gate demands."""


@dataclass(frozen=True)
class Settings:
    config: Config = field(default_factory=Config)
    states: Mapping[str, Given] = field(default_factory=dict)
    reset: tuple[Step, ...] = ()
    node: Node | None = None
    """None where there is no settings file."""

    @property
    def processes(self) -> dict[str, Process]:
        """The services and the app, in the order in which they start."""
        return {**self.config.services, "app": self.config.app}

    @cached_property
    def variables(self) -> set[str]:
        """The variables that the settings use. A state's variables count only for the contracts that use it."""
        return names_in(self.node.without("states").value) if self.node else set()

    def place_of(self, keys: tuple[Any, ...]) -> Span | None:
        node = self.node
        for key in keys:
            node = node.parts.get(key, node) if node else None
        return node.at if node else None
