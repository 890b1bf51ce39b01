"""The page in Chromium, for what the contracts in contracts/report/ cannot see."""

import io
import json
import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.finder import chosen_log
from pytest_agentproof.record.report import ChangedFile
from pytest_agentproof.record.verdicts import OrdinaryTestRecord
from pytest_agentproof.report import doctor, html
from tests.report import samples


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page that has been moved away from its run's folder, and checks that it needed nothing else."""
    complaints = []

    def show(report, anchor="", **options):
        (tmp_path / "run").mkdir()
        samples.draw_pictures(tmp_path / "run")
        alone = tmp_path / "report.html"
        alone.write_text(html.render(report, tmp_path / "run"), encoding="utf-8")
        page = chromium.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
        page.goto(alone.as_uri() + anchor)
        return page

    yield show
    for context in chromium.contexts:
        context.close()
    assert complaints == []


def open_everything(page):
    for _ in ("rows", "what they hold"):
        page.evaluate("""async () => {
            document.querySelectorAll('details').forEach(row => row.open = true);
            await new Promise(done => setTimeout(done, 50));
        }""")
        expect(page.locator("noscript")).to_have_count(0)


def test_ids_are_unique_and_every_link_leads_somewhere(show):
    page = show(samples.everything())
    open_everything(page)
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    links = page.eval_on_selector_all("a[href^='#']", "all => all.map(a => decodeURIComponent(a.hash.slice(1)))")
    assert len(ids) == len(set(ids))
    assert {"plain.when1", "plain.when1.check2", "/hunk/site/styles.css:40", "/event/7"} <= set(links) <= set(ids)


def test_long_and_odd_text_fits_a_phone(show):
    page = show(
        samples.saying("<img src=x onerror=alert(1)></noscript>" + "w" * 200), viewport={"width": 320, "height": 640}
    )
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("img[src=x]").count() == 0


def test_it_reads_without_scripts(show):
    page = show(samples.everything(), java_script_enabled=False)
    page.locator("#plain > summary").click()
    expect(page.locator("[id='plain.when1.check2']")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_hidden()


def test_a_link_reaches_a_check_among_thousands_that_were_never_built(show):
    odd = "prix [é 100%]"
    contracts = (*samples.large(2000).contracts, samples.coupon(odd, "held", 25))
    page = show(samples.report(contracts=contracts), "#prix%20[%C3%A9%20100%25].when1.check2")
    expect(page.locator(f"[id='{odd}.when1.check2']")).to_be_in_viewport()
    assert page.locator(".steps").count() == 4


def test_a_link_to_a_contract_that_is_filtered_out_clears_the_filter(show):
    page = show(samples.everything())
    page.get_by_role("button", name="2 held").click()
    expect(page.locator(".contract:visible")).to_have_count(1)
    page.locator(".blocking").get_by_role("link", name="tax").click()
    expect(page.locator("#tax pre").first).to_contain_text("No module named 'tax'")
    expect(page.locator("#tax")).to_be_in_viewport()


def test_the_slider_uncovers_each_side(show):
    page = show(samples.proven())
    slider, picture = page.get_by_role("slider"), page.locator(".slider svg").first
    looks = []
    for key in ("Home", "End"):
        slider.press(key)
        with Image.open(io.BytesIO(picture.screenshot())) as seen:
            red, green, _ = seen.convert("RGB").getpixel((seen.width * 362 // 390, seen.height * 210 // 500))
        looks.append(red > green + 50)
    assert looks == [False, True]


def test_a_redefined_contract_leads_to_the_originals_failing_step(show):
    page = show(samples.wider_phone())
    expect(page.locator(".to-approve")).to_contain_text("at 390x500 (.primary inside .card: 29 px past right)")
    page.locator("#fits > summary").click()
    expect(page.locator("#fits .given")).to_contain_text("430x932")
    page.get_by_role("link", name="See the edit").click()
    expect(page.locator(".target .outcome.failed")).to_contain_text("29 px past right")
    expect(page.locator(".target .mark-text")).to_have_text("29 px")


def test_a_redefined_test_waits_for_its_edit(show):
    test = OrdinaryTestRecord(id="test_a.py::test_b[1]", verdict="redefined")
    page = show(samples.needs_approval(contracts=(), tests=[test], edits=[samples.edit(subject="test_a.py::test_b")]))
    page.keyboard.press("/")
    page.keyboard.type("test_b[1]")
    page.get_by_role("link", name="Waits for approval").click()
    expect(page.locator("[id^='/edit/'].target")).to_be_visible()


def test_the_opening_leads_to_the_failing_step_and_the_agents_findings(show):
    page = show(samples.everything())
    expect(page.locator(".attention")).to_contain_text("said that the tests pass")
    page.locator(".blocking").get_by_role("link", name="export").click()
    expect(page.locator("[id='export.when1'] .outcome.failed").last).to_be_in_viewport()
    page.reload()
    expect(page.locator("[id='export.when1'] a").first).to_be_focused()


def test_a_search_finds_any_text_and_outlives_a_reload(show):
    page = show(samples.everything())
    found = page.locator(".filters ~ section > .row:visible > summary")
    for words, row in [
        ("overflow: hidden", "site/styles.css"),
        ("/menu.js 404", "It menu."),
        ("test_sum", "1 test passed"),
        ("shop export", "It export."),
    ]:
        page.get_by_role("searchbox").fill(words)
        expect(found).to_have_text([re.compile(re.escape(row))])
    page.get_by_role("button", name="Switch between").click()
    page.reload()
    expect(found).to_have_count(1)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_the_doctors_page_filters_a_long_run_and_opens_a_linked_event(chromium, tmp_path):
    said = ({"type": "message", "role": "agent", "text": f"Step {n}."} for n in range(1, 2504))
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, [{"agentproof_log": 1}, *said])))
    (tmp_path / "doctor.html").write_text(doctor.in_html(diagnose_log(tmp_path / "log.jsonl")), encoding="utf-8")
    with chromium.new_page() as page:
        page.goto((tmp_path / "doctor.html").as_uri() + "#/event/9")
        expect(page.locator("[id='/event/9'] pre")).to_be_in_viewport()
        page.keyboard.press("/")
        page.keyboard.insert_text("2503.")
        expect(page.locator(".event:visible")).to_have_count(1)
        expect(page.locator("h2 small")).to_have_text("2,503 events, of which 1,000 are on this page")


def test_on_the_doctors_page_a_finding_leads_to_an_event_that_was_filtered_out(chromium):
    with chromium.new_page(viewport={"width": 1100, "height": 300}) as page:
        page.set_content(doctor.in_html(diagnose_log(chosen_log(None, "failure"))))
        page.get_by_role("button", name="Messages").click()
        expect(page.locator(".event:visible")).to_have_count(3)
        page.get_by_role("link", name="event 4").first.click()
        expect(page.locator(".target")).to_be_in_viewport()
        expect(page.locator(".target").get_by_text("1 failed, 2 passed")).to_be_visible()


def painted(page, colour):
    text = "at => at.startContainer.data.slice(at.startOffset, at.endOffset)"
    return page.evaluate(f"name => [...CSS.highlights.get(name)].map({text})", colour)


def test_a_traceback_leads_to_the_changed_words_of_the_patch(show):
    diff = '@@ -2 +2 @@\n-    return "🛒", sum(items)\n+    return "🛒", sum(items) / len(items)\n'
    changes = [ChangedFile(path="cart.py", status="changed", diff=diff)]
    page = show(samples.report(tests=samples.everything().tests[2:3], changes=changes))
    page.get_by_role("link", name="the patch changed this line").click()
    expect(page.locator(".target")).to_have_text('return "🛒", sum(items) / len(items)')
    assert ("".join(painted(page, "add")).strip(), "return" in painted(page, "keyword")) == ("/ len(items)", True)


def test_a_search_marks_its_match_among_the_tests_that_passed(show):
    tests = [OrdinaryTestRecord(id=f"a.py::test_{n}", verdict="held") for n in range(2000)]
    page = show(samples.report(tests=tests))
    page.get_by_role("searchbox").fill("TEST_1999")
    expect(page.locator(".names > :visible")).to_have_text(["a.py::test_1999"])
    assert painted(page, "match") == ["test_1999"]


def test_a_screenshot_opens_at_full_size(show):
    page = show(samples.proven())
    page.locator(".shot.after svg").click()
    assert page.get_by_role("dialog").locator("svg").bounding_box()["width"] == 390
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_two_replies_are_a_diff_and_every_badge_is_in_the_legend(show):
    page = show(samples.everything())
    open_everything(page)
    expect(page.locator("#coupon .diff .add")).to_have_text('"total": 25')
    legend = set(page.locator("[id='/legend'] dt").all_text_contents())
    assert set(page.locator(".badge, .mark").all_text_contents()) - legend == {"unsupported-claim"}
