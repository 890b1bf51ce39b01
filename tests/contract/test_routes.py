import pytest

from pytest_agentproof.contract import diff
from pytest_agentproof.contract.routes import matching
from pytest_agentproof.contract.warnings import warnings_about
from tests.contract.support import refusal_of, suite_of


def written(given="{}", step="{goto: /}"):
    return {"a.yaml": f"requirement: r\ngiven: {given}\nwhen: {step}\nthen: {{status: 200}}"}


def contract(*parts):
    return suite_of(written(*parts)).contracts["a"]


@pytest.mark.parametrize(
    ("method", "path", "route"),
    [
        ("GET", "/api/cart", "get /api/cart"),
        ("PUT", "/api/cart", "/api/c*"),
        ("GET", "/api/x", "/*"),
        ("GET", "x", None),
    ],
)
def test_an_exact_route_wins_and_then_the_longest(method, path, route):
    assert matching(["/*", "/api/c*", "get /api/cart"], method, [path]) == route


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{}", "{routes: {/a.js: block}}"),
        ("{routes: {/a: {delay: 1s}}}", "{routes: {/a: {delay: 1s, status: 200}}}"),
        ("{routes: {/a: {delay: 1s}}}", "{routes: {/a: {delay: 1s, json: null}}}"),
        ("{}", "{permissions: camera}"),
    ],
)
def test_a_new_or_changed_route_is_an_edit(old, new):
    assert [each.addition for each in diff.contract_differences(contract(old), contract(new))] == [False]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (written("{routes: {api/cart: block}}"), "'api/cart' is not a route"),
        (written("{routes: {/a: abort}}"), "expected an answer or the word block"),
        (written("{routes: {/a: {staus: 500}}}"), "did you mean 'status'?"),
        (written("{permissions: [notification]}"), "did you mean 'notifications'?"),
        (written("{}", "[{tab: last}, {goto: /}]"), "write newest, first or a number from 0"),
        ({"agentproof.yaml": "external: [localhost]"}, "names no port"),
        ({"agentproof.yaml": "external: [cdn.example.com/a.js]"}, "neither a host nor a port"),
    ],
)
def test_a_mistake_is_named(files, words):
    assert words in refusal_of(files)


def test_routes_without_a_page_are_warned_of():
    (warning,) = warnings_about(contract("{routes: {/a: block}}", "{get: /a}"))
    assert "'routes' does nothing" in str(warning)
