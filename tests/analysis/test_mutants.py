import pytest

from pytest_agentproof.analysis.strength.mutants import mutants_of
from tests.analysis.sources import source_of

PYTHON = '''
    """About."""
    import os
    if TYPE_CHECKING:
        Kind = int

    @cache
    def f(a,
          b):
        """Says."""
        # why
        size: int
        try:
            return g(
                a,
            )
        except KeyError:
            pass
        else:
            raise NotImplementedError
'''
TYPESCRIPT = """
    import { a } from "./a";
    interface Row {
      size: number;
    }
    export type Rows = Row[];
    export function f(
      rows: Rows,
    ): number {
      // why
      if (rows) {
        return 1;
      } else {
        return;
      }
    }
    export { f as g };
"""
STYLE = "/* why */\n@media print {\n  .a {\n    color: red;\n  }\n}\n@font-face {\n  font-family: x;\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [("m.py", PYTHON, [2, 6, 13, 16]), ("m.ts", TYPESCRIPT, [1, 6, 7, 10, 11, 13]), ("m.css", STYLE, [3, 4])],
    ids=["python", "typescript", "css"],
)
def test_only_lines_that_can_run_count(path, text, lines):
    assert [each.line for each in source_of(text, path=path).statements] == lines


def mutated(body, path="m.py", old=""):
    frame = "def f(a, b):\n    {}\n" if path == "m.py" else "function f(a, b) {{\n    {}\n}}\n"
    return [each.text.strip() for each in mutants_of(source_of(frame.format(body), frame.format(old or "a"), path))]


@pytest.mark.parametrize(
    ("path", "line", "wrong"),
    [
        ("m.py", "return a >= 18", "return a > 18"),
        ("m.py", "return a or []", "return a and []"),
        ("m.py", "return getattr(a, 'n', 0)", "return None"),
        ("m.py", "return a == 18", "return a <= 18"),
        ("m.py", "return a == 0", "return a != 0"),
        ("m.py", "return a is not None", "return a is None"),
        ("m.py", "return a not in b", "return a in b"),
        ("m.py", "return a and b", "return b"),
        ("m.py", "return a is None or b", "return a is None"),
        ("m.py", "return (a\n and b)", "return (True"),
        ("m.py", "return isinstance(a, (str, bytes))", "return isinstance(a, (str,))"),
        ("m.py", "a = b.replace('x', 'y')", "a = b"),
        ("m.py", "return re.match('yes|no', a)", "return re.match('yes', a)"),
        ("m.py", r"return g(r'[\w|\]]+\|x')", r"return g(r'[\w|]+\|x')"),
        ("m.py", "return g(r'(?<![a-z])x')", "return g(r'x')"),
        ("m.py", "return g(r'[a-z0-9]')", "return None"),
        ("m.py", "return a if b else b", "return a if not (b) else b"),
        ("m.py", "return a + '=' + b", "return None"),
        ("m.py", "size = a.size", "size = None"),
        ("m.py", "a = g(b)", "pass"),
        ("m.js", "return /^(on|off)$/.test(a);", "return /^(on)$/.test(a);"),
        ("m.js", "return ['x', 'y'].includes(a);", "return ['x'].includes(a);"),
        ("m.py", "return a * b", "return a / b"),
        ("m.py", "return 'n' + a", "return None"),
        ("m.py", "return min(a, b)", "return max(a, b)"),
        ("m.py", "return a.strip()", "return a"),
        ("m.py", "return g(a, 3)", "return g(a, 4)"),
        ("m.py", "if a: return", "if not (a): return"),
        ("m.py", "if a < 0: return 0", "if a >= 0: return 0"),
        ("m.py", "return 0 if a < b else a - b", "return 0 if a >= b else a - b"),
        ("m.py", "a.append(b)", "pass"),
        ("m.py", "raise ValueError(f'{a + 1} is no size')", "pass"),
        ("m.js", "return a === b;", "return a !== b;"),
        ("m.js", "return !a;", "return a;"),
        ("m.js", "a.push(b);", "{}"),
        ("m.ts", "return g<number>(a) as 1;", "return undefined;"),
    ],
)
def test_a_line_gets_one_mutant(path, line, wrong):
    assert mutated(line, path) == [wrong]


def test_the_part_of_a_line_that_is_new_is_the_one_made_wrong():
    assert mutated("return a > 1 and b.strip()", old="return a > 1 and b") == ["return a > 1"]
    assert mutated("return a in (3, 4, 5)", old="return a in (3, 5)") == ["return a in (3, 5)"]
    assert mutated("return g(r'[a-z%!]')", old="return g(r'[a-z!]')") == ["return g(r'[a-z!]')"]
    assert mutated("g(a > 1, b - 2)", old="g(a > 1, b)") == ["g(a > 1, b + 2)"]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("m.py", "logger.info('%s', a + 1)"),
        ("m.py", "if a > 3: print(a)"),
        ("m.py", "time.sleep(a * 2)"),
        ("m.py", "message = 'x' * 2"),
        ("m.py", "assert a > 0"),
        ("m.js", "console.log(a + 1);"),
        ("m.py", "rows = g(a)\n    log.info(rows[0])"),
    ],
)
def test_logging_messages_and_what_would_only_crash_are_left_alone(path, line):
    assert mutated(line, path) == []
