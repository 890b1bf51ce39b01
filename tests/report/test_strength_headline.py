import pytest

from pytest_agentproof.record.options import Options
from pytest_agentproof.report.strength import headline
from tests.report import samples


@pytest.mark.parametrize("tests", ["changed", "affected"])
def test_gaps_say_when_a_test_that_did_not_run_may_close_them(tests):
    report = samples.everything().model_copy(update={"options": Options(tests=tests)})
    assert ("only changed tests ran" in headline(report)) == (tests == "changed")
