"""Pairing, and which flaws are the patch's, on surveys that are written out here."""

import pytest

from pytest_agentproof.judge.pages.changes import changes, may_be_noise, without_noise, words_of
from pytest_agentproof.judge.pages.damage import causes, gist, new_flaws
from pytest_agentproof.judge.pages.elements import Element, Rect, Survey
from pytest_agentproof.judge.pages.flaws import flaws
from pytest_agentproof.judge.pages.pairing import pair

WHITE = (255, 255, 255, 255)


def box(*children, tag="div", left=0, top=0, width=100, text="", **facts):
    rect = Rect(left, top, left + width, top + 20)
    element = Element(tag, rect, text=text, text_box=rect if text else None, children=list(children), **facts)
    for child in children:
        child.parent = element
    return element


def page(*children):
    root = box(*children, tag="html", width=390)
    elements = [root, *root.descendants()]
    return Survey(elements, 390, scrolls=(0, max(each.box.right for each in elements) - 390))


def row(name, *classes):
    return box(box(tag="b", text=name), box(tag="button", text="Delete", classes=classes), tag="li", classes=classes)


def test_rows_keep_their_buttons_through_a_wrapper_a_new_order_and_new_class_names():
    before, after = page(row("Tea", "x1"), row("Milk", "x1")), page(box(row("Milk", "y2"), row("Tea", "y2")))
    pairs = pair(before, after)
    assert [pairs[each].parent.words for each in after.elements if each.tag == "button"] == [
        "Milk Delete",
        "Tea Delete",
    ]
    assert changes(before, after) == []


def test_a_new_row_takes_no_icon_from_the_others():
    def links(*names):
        return page(*(box(box(tag="img", classes=["icon"]), tag="a", text=name) for name in names))

    after = links("Juice", "Tea", "Milk")
    pairs = pair(links("Tea", "Milk"), after)
    assert [pairs[it].parent.text for it in after.elements if it.tag == "img" and it in pairs] == ["Tea", "Milk"]
    assert after.elements[2] not in pairs


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        pytest.param([box(text="A")], [box(text="A", width=500)], ["A"], id="newly too wide"),
        pytest.param([box(text="A", width=400)], [box(text="A", width=500)], [], id="already too wide"),
        pytest.param([box(text="A", width=500)], [box(box(text="A", width=500), width=500)], [], id="only wrapped"),
        pytest.param(
            [box(text="A"), box(text="B", left=100)],
            [box(text="A", width=500), box(text="B", left=500)],
            ["A"],
            id="the cause, and not what it pushed",
        ),
        pytest.param([box(text="A")], [box(text="A", left=-500)], ["A"], id="pushed off to the left"),
        pytest.param([box(text="A")], [box(text="A", left=-500, position="absolute")], [], id="put into a drawer"),
        pytest.param([], [box(text="A", colour=WHITE)], ["A"], id="new and white on white"),
        pytest.param([], [box(text="A", colour=WHITE, has_picture=True)], [], id="white on a picture"),
        pytest.param(
            [box(text="A", colour=WHITE)],
            [box(text="A", colour=WHITE), box(text="B", colour=WHITE)],
            [],
            id="one more of what was already wrong",
        ),
    ],
)
def test_damage_is_what_the_patch_did(before, after, named):
    before, after = page(*before), page(*after)
    pairs = pair(before, after)
    assert [it.element.words for it in causes(new_flaws(flaws(before), flaws(after), pairs), pairs)] == named


def test_the_cells_of_a_table_that_leaves_its_box_are_one_cause():
    def card(width):
        rows = [box(box(tag="td", text=text, width=width), tag="tr", width=width) for text in "ABC"]
        return page(box(box(*rows, tag="table", width=width), width=200, has_outline=True))

    before, after = card(200), card(300)
    pairs = pair(before, after)
    assert [it.element.words for it in causes(new_flaws(flaws(before), flaws(after), pairs), pairs)] == ["A"]


def test_a_block_that_moves_is_one_change():
    before, after = (page(box(box(text="A", top=top), box(text="B", top=top), top=top)) for top in (0, 50))
    assert [(each.kind, each.new.words) for each in changes(before, after)] == [("moved", "A B")]


def test_what_is_pushed_past_the_end_of_a_survey_is_not_removed():
    before, after = page(box(text="A"), box(tag="p", text="B")), page(box(tag="h1", text="New"), box(text="A"))
    before.is_whole = after.is_whole = False
    assert [(each.kind, each.new.text) for each in changes(before, after)] == [("added", "New")]


def test_a_new_element_is_judged_unless_it_may_lie_past_the_end_of_the_other_survey():
    before, after = page(box(text="A")), page(box(tag="h1", text="New"), box(text="A"), box(tag="p", text="B"))
    before.is_whole = False
    assert [each.text for each in after.as_far_as(before, pair(before, after))] == ["", "New", "A"]


def test_what_a_wandering_tile_holds_is_noise():
    def board(title, tile, left):
        heading, inner = box(tag="h1", text=title, path="/h1"), box(text=tile, left=left, path="/div/div/div")
        return page(heading, box(box(inner, left=left, path="/div/div"), path="/div", top=50))

    before, after = (board("Old", "2", 0), board("Old", "2", 100)), (board("New", "4", 0), board("New", "4", 0))
    assert [each.after for each in without_noise(changes(before[0], after[0]), before, after)] == ["New"]


@pytest.mark.parametrize(
    ("texts", "is_doubted"),
    [
        pytest.param(["Tea", "Milk", "7", "Open on Sundays"], False, id="the patch's own words"),
        pytest.param(["Tea", "Milk", "7", "Open on Mondays"], True, id="other words"),
        pytest.param(["Milk", "Tea", "7"], True, id="another order"),
        pytest.param(["Tea", "Milk", "9"], True, id="a number that the patch happens to have"),
    ],
)
def test_only_what_the_patch_does_not_spell_out_may_be_noise(texts, is_doubted):
    before, after = (page(*(box(tag="p", text=text) for text in each)) for each in (["Tea", "Milk", "7"], texts))
    assert may_be_noise(before, after, words_of("<p>Open on Sundays</p> <hr size=7> <hr size=9>")) is is_doubted


def test_an_error_is_the_same_in_another_build():
    assert gist("GET /assets/logo-BxYzQwEr.png gives 404") == gist("GET /assets/logo-a8Kd_2Lp.png gives 404")
    assert gist("logs No stock") != gist("logs No price")
