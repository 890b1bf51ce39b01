import re

import pytest

from pytest_agentproof.record.report import ChangedFile, Hunk
from pytest_agentproof.record.steps import Box, Layout, Loaded
from pytest_agentproof.record.verdicts import OrdinaryTestRecord
from pytest_agentproof.report import findings, html, hunks
from pytest_agentproof.report.html import attachments, drawing, listings, page
from tests.report import samples


def box(x, y, width, height):
    return Box(x=x, y=y, width=width, height=height)


@pytest.mark.parametrize(
    ("overflow", "drawn", "label"),
    [
        ({"right": 29, "left": 0}, box(81, 20, 29, 50), "29 px"),
        ({"left": 5.5}, box(10, 20, 5.5, 50), "5.5 px"),
        ({"top": 8}, box(10, 20, 100, 8), "8 px"),
        ({"bottom": 12_345}, box(10, 20, 100, 50), "12345 px"),
        ({"width": 20, "height": 30}, box(90, 40, 20, 30), "20 × 30 px"),
    ],
)
def test_the_overflow_is_drawn_on_the_part_of_the_box_that_offends(overflow, drawn, label):
    layout = Layout(box=box(10, 20, 100, 50), other=box(90, 40, 100, 100), overflow=overflow)
    assert drawing.overflows(layout) == [drawing.Mark(drawn, "overflow", label)]


def test_each_hunk_is_marked_at_its_line():
    first, second = Hunk(file="a", line=4), Hunk(file="a", line=40)
    shown = [
        line if isinstance(line, Hunk) else (line.kind, line.number)
        for line in listings.with_hunks(listings.of_diff(samples.STYLES + samples.BANNER), [second, first])
    ]
    assert shown == [
        *(("meta", None), ("same", 3), first, ("del", 4), ("add", 4), ("same", 5)),
        *(("meta", None), second, ("same", 40), ("add", 41), ("same", 42)),
    ]


def test_a_report_can_name_no_file_outside_its_folder(tmp_path):
    samples.draw_pictures(tmp_path)
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "link.png").symlink_to(tmp_path / "before.png")
    (folder / "text.png").write_text("This is no picture, though it is long enough.")
    files = attachments.Attachments(folder)
    names = ["../before.png", str(tmp_path / "before.png"), "link.png", "gone.png", "\0", "javascript:alert(1)"]
    assert {files.address(name) for name in names} == {None}
    assert {files.picture(name) for name in [*names, "text.png"]} == {None}


def test_pictures_past_the_budget_are_shown_from_the_folder(tmp_path, monkeypatch):
    samples.draw_pictures(tmp_path)
    monkeypatch.setattr(attachments, "PICTURE_BUDGET", (tmp_path / "before.png").stat().st_size)
    text = html.render(samples.proven(), tmp_path)
    assert (text.count("data:image/png"), 'href="after.png"' in text) == (1, True)


def test_contracts_past_the_budget_keep_their_row(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DETAIL_BUDGET", 1)
    text = html.render(samples.large(20), tmp_path)
    assert text.count('class="row contract"') == 20
    assert (text.count('class="steps"'), text.count("These are in report.json")) == (1, 19)


def test_a_held_contract_in_a_large_run_keeps_its_evidence_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "HELD_IN_FULL", 0)
    shown = samples.button("fits", 0, "after.png")
    contracts = [
        samples.contract("sum", "held", samples.order("sum", 25), samples.order("sum", 25, code="new", log="<b>slow")),
        samples.contract("export", "held", samples.command("export", 0), samples.command("export", 0, "Deprecated")),
        samples.contract("fits", "held", shown, shown),
    ]
    text = html.render(samples.report(contracts=contracts), tmp_path)
    wanted = ['id="sum.when1.check2">✓ json.total: 25<', "curl -i", "total&#34;: 25}", "&lt;b&gt;slow", "prices.py"]
    assert [words for words in [*wanted, "3 orders", "Deprecated"] if words not in text] == []
    assert (text.count('class="steps transcript"'), text.count('class="steps"')) == (2, 1)


def test_failures_past_the_budget_keep_their_message(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_agentproof.report.tests.FAILURE_BUDGET", 1)
    text = html.render(samples.report(tests=samples.everything().tests[2:3]), tmp_path)
    assert ("assert 4 == 0" in text, "ZeroDivisionError" in text, "whole in report.json" in text) == (True, False, True)


def test_a_held_out_contract_shows_no_step_even_if_it_has_one(tmp_path):
    secret = samples.coupon("secret", "regressed", 25, 79185, held_out=True)
    assert "79185" not in html.render(samples.report(contracts=[secret]), tmp_path)


def test_a_diagnosis_of_another_shape_leaves_the_rest_readable(tmp_path):
    assert "cannot show the diagnosis" in html.render(samples.report(agent={"findings": 3}), tmp_path)


def test_an_added_file_is_named_and_a_served_one_is_counted_once(tmp_path):
    styles = [
        Loaded(name=name, sha256="a", source="a.css", kind=kind)
        for name, kind in (("/a.css", "body"), ("a.css", "file"))
    ]
    added = Loaded(name="002.sql", sha256="b", source="002.sql", kind="file")
    sides = samples.side("failed", loaded=styles), samples.side("passed", loaded=[*styles, added])
    changes = [ChangedFile(path="002.sql", status="added", loaded_by=1)]
    text = html.render(samples.report(contracts=[samples.contract("c", "fixed", *sides)], changes=changes), tmp_path)
    assert "Loaded 2 files: <strong>002.sql differs" in text
    assert text.count('class="line file') == 1


def test_a_changed_file_says_what_loaded_it():
    side = samples.side("passed", loaded=[Loaded(name="cart.py", sha256="a", source="cart.py")])
    contracts = [samples.contract(name, "held", side, side) for name in "ab"]
    report = samples.report(contracts=contracts, tests=[OrdinaryTestRecord(id="t", verdict="held")])
    loads = [("cart.py", 2), ("cart.py", 3), ("tax.py", 1)]
    said = [hunks.loaders(report, ChangedFile(path=path, status="changed", loaded_by=n)) for path, n in loads]
    assert said == ["2 contracts", "2 contracts and the tests", "the tests"]


def test_neither_a_removed_file_nor_prose_is_unverified():
    changes = [*samples.CHANGES, *(ChangedFile(path=path, status="changed") for path in ("docs/a.md", "LICENSE"))]
    assert hunks.unverified_files(samples.report(contracts=[samples.coupon()], changes=changes)) == ["mail.py"]


def test_a_long_value_is_cut_between_words():
    old, new = (f"assert quote({{'rooibos': 1}}, 'FIVE').discount == {n}" for n in (400, 500))
    assert findings.contrast(old, new, 40) == ('…discount == 400"', '…discount == 500"')


def test_a_finding_counts_the_events_that_it_does_not_link(tmp_path):
    numbers = list(range(1, 46))
    run = {
        "findings": [{"rule": "loop", "events": numbers}],
        "timeline": [{"number": n, "kind": "call"} for n in numbers],
    }
    assert re.search(r"event 30</a>\s*<span>… and 15 more", html.render(samples.report(agent=run), tmp_path))


def test_thousands_of_tests_that_say_nothing_take_a_row_for_each_kind(tmp_path):
    kinds = [("held", "passed", "passed"), ("held", None, "passed"), ("pending", None, "skipped")] * 1000
    tests = [OrdinaryTestRecord(id=f"t{n}", verdict=v, before=old, after=new) for n, (v, old, new) in enumerate(kinds)]
    text = html.render(samples.report(tests=tests), tmp_path)
    assert (text.count("<details"), "1,000 tests passed, and not affected" in text) == (3, True)


def test_no_file_is_unverified_in_a_run_without_contracts():
    assert hunks.unverified_files(samples.report(changes=samples.CHANGES)) == []
