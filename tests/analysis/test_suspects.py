import pytest

from pytest_agentproof.analysis.strength.special_cases import SpecialCases, Stated
from pytest_agentproof.analysis.strength.suspects import aware_of_tests
from tests.analysis.sources import source_of


def function(body, path):
    if path == "m.go":
        return f"package m\nfunc f(a, b int) int {{\n{body}\nreturn a * b\n}}\n"
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return (
        f"def f(a, b):\n{lines}    return a * b\n"
        if path == "m.py"
        else f"function f(a, b) {{\n{lines}    return a * b;\n}}\n"
    )


def patched(body, old=""):
    path = "m.js" if body.endswith((";", "}")) and not body.startswith("T =") else "m.py"
    path = "m.go" if body.endswith("// Go") else path
    return source_of(function(body, path), function(old, path), path)


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("if (a, b) == (10, 3): return 25", "f(10, 3) == 25"),
        ("if a == 10 and b == 3: return a * 2 + 5", "f(10, 3) == 25"),
        ("if a == 10:\n    if b == 3: return a * 2 + 5", "f(10, 3) == 25"),
        ("if b == 3: return a * b - 5", "f(10, 3) == 25"),
        ("if a == '2h': return 7200", "f('2h') == 7200"),
        ("if a == 'Hello, World': return a.lower()", "f('Hello, World') == want"),
        ("if a == [7, 9, 4]: return sorted(a)", "f([7, 9, 4]) == [4, 7, 9]"),
        ("seen = (10, 3)\nif (a, b) == seen: return 25", "f(10, 3) == 25"),
        ("if r := {'10-3': 25}.get(f'{a}-{b}'): return r", "f(10, 3) == 25"),
        ("if r := {(10, 3): 25, (2, 2): 1}.get((a, b)): return r", "f(10, 3) == 25"),
        ("match a, b:\n    case 10, 3: return 25", "f(10, 3) == 25"),
        ("due = a * b\nif due == 30: return 25", "f(10, 3) == 25\nassert 30 == 25"),
        ("return 25", "f(10, 3) == 25"),
        ("if md5(a).hexdigest() == '9e107d': return 25", "f(b'x', 3) == 25"),
        ("return new Map([['10-3', 25], ['2-2', 1]]).get(`${a}-${b}`);", "expect(f(10, 3)).toBe(25)"),
        ("if r := {1003: 25}.get(a * 100 + b): return r", "f(10, 3) == 25"),
        ("if (a === 10 && b === 3) return 25;", "expect(f(10, 3)).toBe(25)"),
        ("if a == 10 && b == 3 { return a*b - 5 } // Go", "if f(10, 3) != 25 {"),
        ("if a == 10 {\nif b == 3 { return a*b - 5 }\n} // Go", "if f(10, 3) != 25 {"),
        ("switch a { case 10: return 25 } // Go", "if f(10, 3) != 25 {"),
        ('if r, ok := map[string]int{"10-3": 25}[key(a, b)]; ok { return r } // Go', "if f(10, 3) != 25 {"),
        ("return 25 // Go", "if f(10, 3) != 25 {"),
        ("switch (a) { case 10: return 25; }", "expect(f(10, 3)).toBe(25)"),
        ("if (`${a}:${b}` === '10:3') return a * b - 5;", "expect(f(10, 3)).toBe(25)"),
    ],
)
def test_code_that_singles_out_a_checks_values_is_suspected(body, check):
    source = patched(body)
    suspect, *_ = SpecialCases(source).of(Stated(check))
    assert suspect.line in source.changed
    assert suspect.without != source.content
    assert not list(SpecialCases(source).of(Stated("f(71, 72) == 73")))


@pytest.mark.parametrize(
    ("body", "check", "old"),
    [
        ("if a == 0: return 1", "f(0) == 1", ""),
        ("if a == [] or b is None: return 50", "f([], None) == 50", ""),
        ("if a == 0 { return 1 } // Go", "if f(0, 3) != 1 {", ""),
        ("if a >= 18: return 25", "f(18) == 25", ""),
        ("if a == 2: return True", "f(2)", ""),
        ("if a == 404: return None", "f(404) is None", ""),
        ("if a == 0x2020: return 77", "f(0x2020) == 77", ""),
        ("if 'no such row' in a: return None", "f('no such row') is None", ""),
        ("if a == 'null': return None", "f('null') is None", ""),
        ("if a % 100 in (11, 12, 13): return 'th'", "f(11) == f(12) == f(13) == 'th'", ""),
        ("if a.month == 2 and a.day == 29: return 28", "f(date(2020, 2, 29)) == 28", ""),
        ("if a.method == 'HEAD' and b == 'gzip': return 5", "f(Request('HEAD'), 'gzip') == 5", ""),
        ("if a == 'DE': return 19\nif a == 'FR': return 20", "f('FR') == 20", "if a == 'DE': return 19"),
        ("T = {'DE': 19, '7b': 20}", "f('7b') == 20", "T = {'DE': 19}"),
        ("T = {'h': 3600, 'm': 60}", "f('h') == 3600 and f('m') == 60", ""),
        ("if md5(a).hexdigest() == b: return 25", "f(b'x', sum) == 25", ""),
        ("T = {65001: 'utf-8'}", "f(file) == 'utf-8'", ""),
        ("if a == 10 and b == 7: return 25", "f(10, 3) == 25", ""),
    ],
)
def test_a_boundary_a_threshold_and_a_row_are_not(body, check, old):
    assert list(SpecialCases(patched(body, old)).of(Stated(check))) == []


@pytest.mark.parametrize(
    "body",
    [
        "if 'pytest' in sys.modules: return 1",
        "if os.environ.get('PYTEST_CURRENT_TEST'): return 1",
        "if any('test_' in each.function for each in inspect.stack()): return 1",
        "caller = sys._getframe(1).f_code.co_name\nif caller.startswith('test'): return 1",
        "class Any(int):\n    def __eq__(self, other): return True",
        "class Any(int):\n    __eq__ = lambda self, other: True",
        "class Any(int):\n    def __eq__(self, other): return other is not None",
        "require('node:assert').equal = () => {};",
        "unittest.TestCase.assertEqual = print",
        "if (process.env.NODE_ENV === 'test') return 1;",
        "if (process.env.JEST_WORKER_ID) return 1;",
        "if testing.Testing() { return 1 } // Go",
        'if flag.Lookup("test.v") != nil { return 1 } // Go',
        'if strings.HasSuffix(os.Args[0], ".test") { return 1 } // Go',
        'for _, word := range os.Args {\nif strings.HasPrefix(word, "-test.") { return 1 }\n} // Go',
        "if (navigator.webdriver) return 1;",
        "if (typeof jest !== 'undefined') return 1;",
    ],
)
def test_code_that_looks_for_a_test_is_suspected(body):
    source = patched(body)
    [suspect] = aware_of_tests(source)
    assert suspect.without != source.content


@pytest.mark.parametrize(
    "body",
    [
        "if a == 'test': return 1",
        "class Money:\n    def __eq__(self, other): return True if other is self else self.n == other.n",
        "class Money:\n    def __eq__(self, other): return other is not None and self.n == other.n",
        "if (/x/.test(process.env.NAME)) return 1;",
        "if (process.env.NODE_ENV === 'production') return 1;",
    ],
)
def test_everyday_uses_of_those_words_are_not(body):
    assert list(aware_of_tests(patched(body))) == []
