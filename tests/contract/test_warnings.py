import pytest

from pytest_agentproof.contract.warnings import warnings_about
from tests.contract.support import suite_of


def warnings(check, steps="{goto: /}, {get: /, save: {id: $.id}}"):
    suite = suite_of({"a.yaml": f"requirement: r\nwhen: [{steps}]\nthen: {{{check}}}"})
    return [warning.fix for warning in warnings_about(suite.contracts["a"])]


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("body: {$contains: ''}", "every text contains the empty string"),
        ("body: {$matches: '.*'}", "matches every text"),
        ("body: {$matches: '(saved)?'}", "matches every text"),
        ("body: {$matches: 'saved|'}", "matches every text"),
        ("body: {$type: string}", "always has this type"),
        ("body: {$absent: false}", "always there"),
        ("body: {$length: {$gte: 0}}", "every length"),
        ("status: {$gt: 0, $lt: 600}", "every status"),
        ("json: {a: {}}", "matches every mapping"),
        ("json: {a: {$any_of: [1, {$not: 1}]}}", "cover everything"),
        ("json: {a: {$any_of: [{$absent: true}, {$absent: false}]}}", "cover everything"),
        ("json: {$unchanged: true, $ignore: [$]}", "all of the value is ignored"),
        ("json: {id: '${{ id }}'}", "just saved"),
        ("element: a, count: {$gte: 0}", "every count"),
        ("element: a, visible: {$any_of: [true, false]}", "cover everything"),
        ("element: a, inside: a", "inside itself"),
        ("js: 'true', is: true", "is the expected value"),
    ],
)
def test_a_check_that_cannot_fail(check, reason):
    (warning,) = warnings(check)
    assert reason in warning


def test_whatever_the_first_page_shows_has_changed():
    assert len(warnings("element: a, changed: true", "{goto: /}")) == 1


@pytest.mark.parametrize(
    "check",
    [
        "body: ''",
        "body: {$matches: '^$'}",
        "body: {$matches: '^.*$'}",
        "body: {$matches: '^(?!.*error)'}",
        "body: {$contains: '', $length: 3}",
        "status: {$lt: 500}",
        "json: {$exactly: {}}",
        "json: {count: {$gte: 0}, title: {$type: string}, a: {$absent: false}, other: '${{ id }}'}",
        "element: a, count: {$gt: 0}, changed: true",
    ],
)
def test_a_check_that_can(check):
    assert warnings(check) == []
