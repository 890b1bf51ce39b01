import subprocess

import pytest

from pytest_agentproof.contract import pipes
from pytest_agentproof.contract.warnings import warnings_about
from tests.contract.support import suite_of


def warnings(body):
    return [w.problem for w in warnings_about(suite_of({"a.yaml": f"requirement: r\n{body}"}).contracts["a"])]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("when: {run: a}\nthen: {stdout: {$not: {$contains: “error”}}}", "YAML does not treat curly"),
        ("when: {goto: /}\nthen: {element: {text: ‘Oops’}, count: 0}", "YAML does not treat curly"),
        ("cases: {a: {word: „x“}}\nwhen: {run: a}\nthen: {stdout: '${{ word }}'}", "YAML does not treat curly"),
        ("when: {run: grep “an error” log}\nthen: {exit_code: 1}", "a shell does not treat curly"),
        ("when: {run: python tool.py | tail -1}\nthen: {stdout: a}", "exit code of `python tool.py`"),
        ("when: {call: 'a:b', args: [01234]}\nthen: {returns: 1}", "reads 01234 as the number 1234"),
        ("when: {post: /, json: {phone: +491701234567}}\nthen: {status: 200}", "as the number 491701234567"),
        ("when: {get: /}\nthen: {json: {zip: {$not: 01234}}}", "reads 01234"),
        ("cases: {a: {zip: 01234}}\nwhen: {call: 'a:b', args: ['${{ zip }}']}\nthen: {returns: 1}", "reads 01234"),
    ],
)
def test_a_slip_is_warned_of(body, words):
    (warning,) = warnings(body)
    assert words in warning


@pytest.mark.parametrize(
    "body",
    [
        "when: {run: a}\nthen: [{stdout: '“quoted”'}, {stderr: He said “no”.}, {stdout: 007}]",
        "when: {run: \"echo 'a | “b”' | python tool.py || true\"}\nthen: {stdout: a}",
        "when: {post: /, form: {zip: 01234}}\nthen: {json: {a: 0, b: 0.5, zip: '01234'}}",
        "cases: {a: {zip: 01234}}\nwhen: {get: '/${{ zip }}'}\nthen: {body: '${{ zip }}'}",
    ],
)
def test_what_is_kept_as_written_is_no_slip(body):
    assert warnings(body) == []


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("echo a 2>&1 | cat | cat", ["echo a 2>&1", "cat"]),
        ("false || echo 'a|b' \\| \"|\" # a | b", []),
        ("true && x=1; if echo a | grep -q a; then ! echo b |\n cat; fi", ["echo a", "echo b"]),
        ("echo $(echo a | cat) b | cat", ["echo a", "echo $(echo a | cat) b"]),
        ("set -e; (false; echo a) | cat", ["(false; echo a)"]),
        ("for x in a b; do echo $x; done | cat", []),
        ("case a in a|b) echo a;; esac", []),
        ("cat <<END\na | b\nEND", []),
    ],
)
def test_a_line_that_reports_its_pipes_does_the_same(line, commands, tmp_path):
    report = tmp_path / "report"
    report.touch()
    plain, reporting = (
        subprocess.run(["sh", "-c", f"FILE='{report}'\n{each}"], capture_output=True)
        for each in (line, pipes.reporting(line, "FILE"))
    )
    assert [writer.command for writer in pipes.writers(line)] == commands
    assert (reporting.returncode, reporting.stdout, reporting.stderr) == (plain.returncode, plain.stdout, b"")
    assert len(report.read_text().splitlines()) == len(commands)
