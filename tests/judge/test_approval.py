from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.judge.approval import approval_of, approve, digest
from pytest_agentproof.proof.approving import with_approvals
from pytest_agentproof.record.verdicts import Edit
from tests.report import samples


def edit(new):
    return Edit(digest=digest("cart", "total", 25, new), subject="cart", kind="changed", field="total", old=25, new=new)


def approvers(edits, granted):
    return [each.approved and each.approved_by for each in approve(edits, granted)]


def test_digests_never_change_since_people_have_quoted_them():
    assert digest("cart", "total", {"b": 1, "a": [2]}) == "7e73b574a213d62d"
    assert approval_of([edit(15)]) == "f1015cc7c40b38f8"


def test_a_digest_tells_values_and_their_places_apart():
    assert len({digest(*parts) for parts in [("a", 1), ("a", "1"), ("a", True), (1, "a"), ("a1",), ("a", None)]}) == 6


def test_an_edits_own_digest_approves_it_alone():
    assert approvers([edit(1), edit(2)], {edit(2).digest: "reviewer"}) == [False, "reviewer"]


def test_a_digest_typed_in_capitals_approves_its_edit_and_is_not_called_stale():
    report = samples.report("needs_approval", edits=(edit(1), edit(2)))
    found = with_approvals(report, [edit(1).digest.upper()], ask_forge=False)
    assert ([each.approved for each in found.edits], found.notes) == ([True, False], ())


def test_with_no_edit_there_is_nothing_to_quote():
    assert approval_of([]) is None


@given(st.lists(st.integers(), min_size=2, unique=True), st.randoms())
def test_the_overall_digest_fits_those_edits_in_any_order_and_no_others(values, random):
    edits = list(map(edit, values))
    granted = {approval_of(edits): "reviewer"}
    random.shuffle(edits)
    assert set(approvers(edits, granted)) == {"reviewer"}
    assert set(approvers(edits[1:], granted)) == set(approvers([*edits, edit("more")], granted)) == {False}
