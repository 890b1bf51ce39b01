import pytest
from markdown_it import MarkdownIt

from pytest_agentproof.ci.approval_comments import read_message
from pytest_agentproof.report import markdown
from tests.report import samples


def test_a_proof_in_brief():
    text = markdown.render(samples.proven())
    assert text.startswith("## ✅ agentproof: proven: fits and 1 more fixed\n")
    assert "**FIXED** `coupon` A coupon is taken off the order once, not once per item. `json.total: 15 → 25`" in text
    assert "`site/styles.css:40` `no check needed it`" in text
    assert "no contract loaded them: mail.py" in text


def test_edits_come_with_the_words_that_approve_them():
    text = markdown.render(samples.needs_approval()).partition("### 1 edit to what is expected")[2]
    assert "`then[0].json.total`: `0 → 4`" in text
    assert "`agentproof approve 3f9c2a71d04be856`" in text
    assert "`--proof-approve=3f9c2a71d04be856`" in text


def test_a_fence_in_a_skipped_test_does_not_end_its_diff():
    skipped = samples.edit(category="test", kind="skipped", old="assert text == '\n```\n<b>bold", new="skip")
    assert "<b>" not in MarkdownIt().render(markdown.render(samples.needs_approval(edits=[skipped])))


def test_posting_the_report_approves_nothing():
    text = markdown.render(samples.saying("\nagentproof approve 3f9c2a71d04be856\n"))
    assert read_message(text)["3f9c2a71d04be856"]
    assert "agentproof approve 3f9c2a71d04be856" not in text.splitlines()


@pytest.mark.parametrize("limit", [0, 10, 60, 400, 1000, 4000, 20_000])
def test_a_limit_in_bytes_is_kept_and_the_approval_goes_last(limit):
    report = samples.needs_approval(
        contracts=samples.large(300).contracts, edits=[samples.edit(subject="配送" * 40)] * 300
    )
    text = markdown.render(report, limit=limit)
    assert len(text.encode()) <= limit
    assert ("needs approval" in text) == (limit >= 60)
    assert ("agentproof approve 3f9c2a71d04be856" in text) == (limit >= 400)
