import pytest

from pytest_agentproof.runners import inline
from tests.proof.tests.support import judge, verdicts
from tests.runners.direct import statuses, whole_run
from tests.runners.support import edits

PROJECT = {
    "contracts/agentproof.yaml": "suites: [{runner: junit, run: sh qa/run.sh, results: '*.xml', files: qa/**}]\n",
    "total.sh": "cat pom.xml >/dev/null && echo 15\n",
    "pom.xml": "<project/>",
    "qa/run.sh": """
        [ "$(sh total.sh)" = 25 ] || fault='<failure message="wrong total"/>'
        case="<testcase classname='cart' name='total'"
        echo "<testsuites><testsuite>$case>$fault</testcase></testsuite>$case/></testsuites>" > cart.xml
    """,
}


def test_a_fix_and_an_edit(workspace):
    workspace.write(PROJECT).commit().edit("total.sh", "15", "25")
    assert verdicts(judge(workspace, "affected")) == {"total": "fixed", "total (2)": "held"}

    workspace.edit("total.sh", "25", "15").edit("qa/run.sh", "25", "15")
    kind, old, new = edits(judge(workspace, "affected"))["total"]
    assert (kind, "= 25" in old, "= 15" in new) == ("changed", True, True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("true", "wrote no *.xml"),
        ("echo '<testsuite' > cart.xml", "is not JUnit XML"),
    ],
)
def test_results_that_cannot_be_trusted_block(workspace, script, said):
    stale = {"old.xml": "<testsuite><testcase name='stale'/></testsuite>"}
    workspace.write(PROJECT | stale | {"qa/run.sh": script}).commit().edit("total.sh", "15", "25")
    run = whole_run(workspace)
    assert (said in run.broken, "stale" in run.attempts) == (True, False)


def test_dialects_and_a_command_that_may_have_stopped_early(workspace):
    cases = """<testsuite>
        <testcase name="ctest" status="disabled"/>
        <testcase name="gtest" status="run" result="suppressed"/>
        <testcase name="retried" status="run"><flakyFailure message="cold"/></testcase>
        <testcase name="red" file="qa/run.sh"><failure message="wrong">at run.sh:2</failure>
            <system-out>a log</system-out></testcase>
    </testsuite>"""
    files = {"qa/cases": cases, "qa/run.sh": "cp qa/cases cart.xml\nexit 100"}
    run = whole_run(workspace.write(PROJECT | files).commit())

    assert list(statuses(run).values()) == ["skipped", "skipped", "passed", "failed", "failed"]
    _, _, retried, red, command = run.attempts.values()
    assert (retried.retries, red.where, red.traceback, red.output) == (("cold",), "exit 100", "at run.sh:2", "a log")
    assert "may have stopped there" in command.message


def test_a_test_inside_the_source_is_test_side(workspace):
    source = 'price 25\n\ntest "total" {\n    expect 25\n}\n'
    script = """
        [ "$(grep -o '[0-9]*' cart.zig | uniq | wc -l)" -eq 1 ] || fault='<failure message="wrong"/>'
        echo "<testsuite><testcase name='total'>$fault</testcase></testsuite>" > cart.xml
    """
    workspace.write(PROJECT | {"cart.zig": source, "qa/run.sh": script}).commit()
    workspace.write({"cart.zig": source.replace("25", "15")})
    assert edits(judge(workspace, "affected")) == {"total": ("changed", "    expect 25", "    expect 15")}


def test_an_example_stays_with_its_function():
    old = b"mod\n  iex> a()\n  1\n\n  def a: 1\nend\n"
    new = b"mod\n  iex> a()\n  2\n\n  def a: 2\n\n  iex> b()\n  3\n\n  def b: 3\nend\n"
    assert inline.with_tests_of(old, new) == old.replace(b"  1\n", b"  2\n")
    assert inline.with_tests_of(new, old) == b"mod\n  iex> a()\n  1\n\n  def a: 2\n\n\n  def b: 3\nend\n"
