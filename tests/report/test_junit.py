from xml.etree import ElementTree

import pytest

from pytest_agentproof.record.verdicts import OrdinaryTestRecord
from pytest_agentproof.report import junit
from tests.report import samples


def outcomes(report):
    cases = ElementTree.fromstring(junit.render(report)).iter("testcase")
    return {(case.get("classname"), case.get("name")): [child.tag for child in case] for case in cases}


def test_each_contract_and_test_is_a_case_named_as_pytest_would():
    contracts = [samples.coupon(), samples.coupon("tax", "regressed", 25, 15), samples.coupon("later", "pending")]
    tests = [OrdinaryTestRecord(id="tests/test_a.py::TestCart::test_sum[a::b]", verdict="held", after="passed")]
    assert outcomes(samples.report(contracts=contracts, tests=tests)) == {
        ("contracts.cart.yaml", "coupon"): [],
        ("contracts.cart.yaml", "tax"): ["failure"],
        ("contracts.cart.yaml", "later"): ["skipped"],
        ("tests.test_a.TestCart", "test_sum[a::b]"): [],
    }


@pytest.mark.parametrize(
    ("report", "failed"),
    [
        (samples.needs_approval(), {"shipping", "edits"}),
        (samples.needs_approval(edits=[samples.edit(approved=True)]), set()),
        (samples.report("needs_approval", **samples.known_failures()), {"test_0"}),
        (samples.report("unproven", **samples.known_failures(approved=True)), set()),
        (samples.report("failed"), {"require-proof"}),
    ],
)
def test_whatever_blocks_is_a_failure(report, failed):
    assert {name for (_, name), tags in outcomes(report).items() if tags == ["failure"]} == failed


def test_any_text_gives_xml_that_parses():
    text = junit.render(samples.saying("\x00\x1b[2J]]></failure>\uffff"))
    assert ElementTree.fromstring(text).find("testsuite").get("failures") == str(text.count("<failure "))
