"""Whatever an app, a contract or a patch says is shown, and never obeyed."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_agentproof.record.report import Report
from pytest_agentproof.report import agent, document, failure, html, markdown, plain, terminal
from tests.report import samples

PIECES = [
    *("<img src=x onerror=alert(1)>", "</noscript>", "</script>", "</details>", "<!--", '" onclick="x', "&amp;"),
    *("`", "```", "|", "\\", "\\|", "*a*", "_a_", "[a](b)", "![a](b)", "# ", "- ", "1. ", "~~a~~", "    "),
    *(
        "\n",
        "\r",
        "\x1b[2J",
        "\x1b]8;;x\x07",
        "\u202e",
        "\u2028",
        "\x85",
        "\x00",
        "::error::x",
        "##[error]x",
        " ",
        "界",
    ),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NOWHERE = Path(__file__).parent / "no such run"


class Structure(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *(f"{tag} {name}" for name, _ in attrs)}


def logs(report):
    yield terminal.render(report, evidence="x", width=60, color=False)
    yield agent.render(report, evidence="x")
    yield from map(failure.render, report.contracts)


@settings(max_examples=30)
@given(texts)
def test_in_a_terminal_and_a_ci_log(text):
    for log in logs(samples.saying(text)):
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e]|##\\[", log)
        assert not any(line.lstrip().startswith("::") for line in log.splitlines())


@settings(max_examples=15)
@given(texts)
def test_in_the_page(text):
    page = html.render(samples.saying(text), NOWHERE)
    assert Structure(page).names <= Structure(html.render(samples.saying("a`b`"), NOWHERE)).names | {"div data-line"}
    assert page.count("</noscript>") == page.count("<noscript>") - 1  # page.js names it once
    assert not re.search("[\x00\x1b\u202e]", page)


@settings(max_examples=30)
@given(texts)
def test_in_markdown(text):
    page = GITHUB.render(markdown.render(samples.saying(text)))
    harmless = GITHUB.render(markdown.render(samples.saying("a")))
    assert Structure(page).names <= Structure(harmless).names
    assert [page.count(tag) for tag in ("<td>", "<h3>", "<strong>", "</details>")] == [
        harmless.count(tag) for tag in ("<td>", "<h3>", "<strong>", "</details>")
    ]


@given(texts | st.text(max_size=12))
def test_markdown_shows_the_very_words(text):
    def shown(written):
        return "".join(child.content for token in GITHUB.parse(written) for child in token.children or ())

    assert shown(markdown.code(text)) == plain.one_line(text)
    assert re.sub("[` ]", "", shown(markdown.prose(text))) == re.sub("[` ]", "", plain.one_line(text))


@pytest.mark.parametrize("text", ["@someone", "#12", "https://example.invalid", "www.example.invalid", ":tada:", "$x$"])
def test_what_github_would_link_or_draw_goes_in_a_code_span(text):
    [line] = (token for token in GITHUB.parse(markdown.prose(f"See {text} now")) if token.children)
    assert [child.content for child in line.children if child.type == "code_inline"] == [text.removesuffix(":")]


@given(st.text(), st.integers(1, 30))
def test_clipped_text_fits(text, limit):
    clipped = plain.clip(text, limit)
    assert plain.cells(clipped) <= limit
    assert text.startswith(clipped.removesuffix("…"))


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("reply", "kept"), [({"\udc80": "\ud800"}, '"\\\\udc80": "\\\\ud800"'), (nested(400), "nested too deep")]
)
def test_a_reply_that_json_cannot_hold_does_not_lose_the_report(reply, kept):
    report = samples.report(contracts=[samples.coupon("coupon", "regressed", 25, reply)])
    written = document.render(report)
    assert kept in written
    assert Report.model_validate_json(written).contracts[0].verdict == "regressed"
    assert all(text.encode() for text in (*logs(report), markdown.render(report), html.render(report, NOWHERE)))
