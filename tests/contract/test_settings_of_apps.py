import pytest

from pytest_agentproof.contract.diff import settings_differences
from tests.contract.support import refusal_of, suite_of
from tests.contract.test_schema import complaints

BASE = "services: {pay: {stub: {/: {}}%s}%s}\napp: {start: serve%s}"


@pytest.mark.parametrize(
    ("additions", "field"),
    [
        ((", hosts: [api.pay.example]", "", ""), "services.pay.hosts"),
        (("", ", mail: {stub: smtp}", ""), "services.mail"),
        (("", "", ", workers: [work]"), "app.workers"),
        (("", "", ", clock: true"), "app.clock"),
    ],
)
def test_an_addition_fits_the_schema_and_is_an_edit(additions, field):
    old, new = (suite_of({"agentproof.yaml": BASE % each}).settings for each in (("", "", ""), additions))
    assert [(each.field, each.addition) for each in settings_differences(old, new)] == [(field, False)]
    assert complaints("settings", BASE % additions) == []


def test_a_stub_for_mail_receives_no_requests():
    contract = "requirement: r\nwhen: {received: mail}\nthen: {requests: []}"
    assert "check 'messages'" in refusal_of({"agentproof.yaml": "services: {mail: {stub: smtp}}", "a.yaml": contract})


def test_pages_are_required_unless_the_policy_says_otherwise():
    policies = (
        suite_of({"agentproof.yaml": text}).settings.config.policy for text in ("{}", "policy: {pages: report}")
    )
    assert [policy.pages for policy in policies] == ["require", "report"]
