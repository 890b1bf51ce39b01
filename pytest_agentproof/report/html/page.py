"""The templates, and what they are given."""

import base64
import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from pytest_agentproof.excerpt import json_type
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import (
    advice,
    diagnosis,
    edits,
    findings,
    glossary,
    headline,
    hunks,
    outline,
    overview,
    pairs,
    plain,
    tests,
)
from pytest_agentproof.report.blocks import Room
from pytest_agentproof.report.html import curl, drawing, exchanges, listings, transcript
from pytest_agentproof.report.html.attachments import Attachments

_TEMPLATES = Path(__file__).parent / "templates"
DETAIL_BUDGET = 24_000_000
"""Characters of contracts' steps, most urgent first. Later contracts keep their row, and report.json has the rest."""
HELD_IN_FULL = 20
"""So many held contracts get a table of their steps. Later ones get the same facts as text, which is cheaper."""
_BADGE = re.compile(r'<span class="(?:badge|mark) (\w+)" title="([^"]+)">([^<]+)</span>')
_ROOM = Room(entries=sys.maxsize, stories=sys.maxsize, lines=200, width=4000, is_page=True)


def render(report: Report, folder: Path) -> str:
    """Render the page. `folder` is the run's folder, where its pictures are."""
    return "".join(parts(report, folder))


def parts(report: Report, folder: Path) -> Iterator[str]:
    """The page piece by piece, for a caller that would rather not hold it twice."""
    badges: set[tuple[str, ...]] = set()
    pieces = from_template(
        "page.html",
        report=report,
        opening=list(outline.opening(report, _ROOM)),
        sections={section.key: section for section in outline.sections(report, _ROOM)},
        notable_tests=[*tests.entries(report, _ROOM, blocking=True), *tests.entries(report, _ROOM, blocking=False)],
        chips=[
            (f"{n:,} {verdict}", f"[data-verdict={verdict}]") for verdict, n in overview.counts(report.judged).items()
        ],
        attachments=Attachments(folder),
        frames=listings.Frames(report),
        one_sided=overview.added_or_removed(report),
        budget=DETAIL_BUDGET,
        held_in_full=HELD_IN_FULL,
        badges=badges,
    )
    # The legend comes last, so by then `badges` has each one that the page shows.
    for piece in pieces:
        badges.update(_BADGE.findall(piece))
        yield piece


def from_template(name: str, **values: object) -> Iterator[str]:
    """A page with the style and the script inside it, and a security policy that allows nothing else."""
    style, script = ((_TEMPLATES / file).read_text(encoding="utf-8") for file in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; img-src data: file: 'self'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return _environment().get_template(name).generate(values, style=Markup(style), script=Markup(script), policy=policy)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


class _BesideTheSource(jinja2.FileSystemBytecodeCache):
    """Caches compiled templates, since compiling takes longer than a small run's page. A read-only install has none."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        bytecode_cache=_BesideTheSource(str(_TEMPLATES.parent / "__pycache__"), f"%s.jinja-{jinja2.__version__}.pyc"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    modules = [advice, curl, diagnosis, drawing, edits, exchanges, findings, glossary, headline, hunks, listings]
    modules += [overview, pairs, plain, tests, transcript]
    jinja.globals |= {module.__name__.rpartition(".")[2]: module for module in modules}
    jinja.filters |= {"link": _link, "value": plain.spread, "json_type": json_type, "counted": plain.counted}
    jinja.filters |= {"unescaped": lambda text: Markup(text).unescape()}
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja


def _visible(value: Any) -> Any:
    """Spell out control characters, so that none hides or reorders what a reviewer reads."""
    return plain.readable(value) if type(value) is str and not value.isprintable() else value


def _link(anchor: str) -> str:
    return "#" + quote(anchor, safe="/[]", errors="backslashreplace")
