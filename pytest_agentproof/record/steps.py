"""What one contract did on one side: whether each action ran, whether each check held, and what was loaded."""

from enum import StrEnum
from functools import lru_cache
from typing import Literal

from pytest_agentproof.record.base import Json, Place, Record

_Kind = Literal["body", "module", "file"]


class Status(StrEnum):
    """Whether an action ran. It says nothing about the result."""

    COMPLETED = "completed"
    FAILED = "failed"
    NOT_RUN = "not_run"


class CheckOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not_run"


class Outcome(StrEnum):
    """`failed`: a check did not hold. `blocked`: an action did not complete. `error`: nothing is known."""

    PASSED = "passed"
    FAILED = "failed"
    BLOCKED = "blocked"
    ERROR = "error"


class Box(Record):
    """CSS pixels from the viewport's top left corner."""

    x: float
    y: float
    width: float
    height: float


class Layout(Record):
    box: Box
    other: Box | None = None
    """The container of `inside`, or the neighbour of `clear_of`."""
    overflow: dict[str, float] = {}
    """Pixels past each edge (left, top, right, bottom); for `clear_of`, the overlap's width and height."""


class CheckRecord(Record):
    id: str
    """Stable across runs and sides, such as `coupon.when1.check2`."""
    subject: str
    """What was looked at, such as `json.total` or `.primary inside .card`."""
    outcome: CheckOutcome
    expected: Json = None
    actual: Json = None
    missing: bool = False
    """Nothing was there: `actual` is then no null that was observed."""
    detail: str = ""
    """The finding in words, where the values do not say it: `29 px past right`."""
    implicit: bool = False
    at: Place | None = None
    layout: Layout | None = None
    images: dict[str, str] = {}
    """For a screenshot check: `expected`, `actual` and `difference`, as paths in the run's folder."""


class Exchange(Record):
    """An HTTP request and its reply. Long bodies are cut."""

    method: str
    url: str
    request_headers: dict[str, str] = {}
    request_body: str = ""
    form: dict[str, tuple[str, ...]] = {}
    """The text fields of a multipart request."""
    files: dict[str, tuple[str, ...]] = {}
    """The files of a multipart request, by field, as paths from the project's root."""
    status: int | None = None
    headers: dict[str, str] = {}
    body: str = ""
    redirects: tuple[str, ...] = ()
    """Each hop that was followed, as `302 /next`."""


class Output(Record):
    """A command and what it printed. Long output is cut."""

    command: str
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""


class Routed(Record):
    """A request of the page that `given.routes` or `network: local` took."""

    method: str
    name: str
    """Its path on the app, or its URL without the query."""
    action: Literal["answered", "blocked", "delayed"]
    route: str = ""
    """The key in `given.routes`. Empty where `network: local` blocked it."""
    is_code: bool = False
    """It asked for a page, a script or a stylesheet."""


class PageView(Record):
    """The page after a step."""

    url: str
    width: int = 0
    height: int = 0
    screenshot: str | None = None
    """The viewport in CSS pixels, as a path in the run's folder."""
    console_errors: tuple[str, ...] = ()
    page_errors: tuple[str, ...] = ()
    routed: tuple[Routed, ...] = ()
    """Those that are new in this step."""
    missing_styles: tuple[str, ...] = ()
    """The stylesheets that did not arrive in this step, unless a route of the contract saw to that."""


class StepRecord(Record):
    id: str
    """Stable across runs and sides, such as `coupon.given1` or `coupon.when2`."""
    action: str
    title: str = ""
    """The step's `name`, or its action as written: `post /orders`."""
    status: Status
    error: str = ""
    """Why the action did not complete."""
    checks: tuple[CheckRecord, ...] = ()
    at: Place | None = None
    seconds: float = 0
    scripted: bool = False
    """The step ran the contract's own JavaScript in the page, which a user could not do."""
    http: Exchange | None = None
    output: Output | None = None
    page: PageView | None = None


class Loaded(Record):
    name: str
    """The URL path of a body, or the path of a module or file."""
    sha256: str | None
    """Of the bytes. Null where a body could not be read: unknown stays unknown."""
    source: str | None = None
    """The side's file with these very bytes, from the repository's top."""
    kind: _Kind = "body"

    def __reduce__(self) -> tuple[object, ...]:
        return shared_loaded, (self.name, self.sha256, self.source, self.kind)


@lru_cache(maxsize=2**14)
def shared_loaded(name: str, sha256: str | None, source: str | None, kind: _Kind) -> Loaded:
    """Every run lists the same hundreds of modules, and one object for each is quick to unpickle and to compare."""
    return Loaded(name=name, sha256=sha256, source=source, kind=kind)


class SideRecord(Record):
    outcome: Outcome
    """Of the run that `steps` shows."""
    runs: tuple[Outcome, ...] = ()
    """The outcome of every run, confirming ones included."""
    error: str = ""
    """For `error`: what went wrong, and what to do next."""
    reused: bool = False
    build: str = ""
    """One digest over `loaded`."""
    loaded: tuple[Loaded, ...] = ()
    inherited: tuple[Loaded, ...] = ()
    """Files that a reused app read for earlier contracts alone. This one may have used them from a cache."""
    loaded_is_incomplete: bool = False
    """Its code started a program, or read source as text, so it may have used other files too."""
    steps: tuple[StepRecord, ...] = ()
    log: str = ""
    """The end of what the app and its services printed during this contract."""
    trace: str | None = None
    video: str | None = None

    @property
    def unstable(self) -> bool:
        return len(set(self.runs)) > 1


def media_of(record: SideRecord) -> list[str]:
    """The screenshots, trace and video that a record refers to, as paths in the run's folder."""
    screenshots = [step.page.screenshot for step in record.steps if step.page]
    compared = [path for step in record.steps for check in step.checks for path in check.images.values()]
    return [path for path in (record.trace, record.video, *screenshots, *compared) if path]
