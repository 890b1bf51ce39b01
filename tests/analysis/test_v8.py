import base64
import json
import string
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.analysis.strength import sourcemaps
from pytest_agentproof.analysis.strength.v8 import Counted
from tests.analysis.sources import source_of

DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
ORIGINAL = "const RATE: number = 5;\nfunction used() {\n  return RATE;\n}\nfunction unused() {\n  return 2;\n}\n"
BUNDLE = "function a(){return 5}function b(){return 2}a();"


def encoded(*numbers):
    digits = []
    for value in (abs(number) << 1 | (number < 0) for number in numbers):
        while value > 31:
            digits.append(value & 31 | 32)
            value >>= 5
        digits.append(value)
    return "".join(DIGITS[digit] for digit in digits)


MAP = {
    "sources": ["../src/m.ts"],
    "mappings": ",".join(encoded(column, 0, line, 0) for column, line in ((0, 1), (13, 1), (9, 2), (13, 1))),
}


@given(st.lists(st.integers(-(2**31), 2**31)))
def test_numbers_come_back_as_they_were_written(numbers):
    assert sourcemaps.numbers(encoded(*numbers)) == numbers


def counted(folder, source, beside=""):
    ranges = [{"startOffset": 22, "endOffset": 44, "count": 0}, {"startOffset": 0, "endOffset": 48, "count": 1}]
    (folder / "a.script").write_text(json.dumps({"url": "http://app/bundle.js", "source": source, "map": beside}))
    (folder / "1.counts").write_text(json.dumps([{"script": "a", "ranges": ranges}]))
    (folder / "2.counts").write_text('[{"script": "a", "ran')
    return Counted(folder)


@pytest.mark.parametrize("form", ["beside", "inline", "in sections"])
def test_a_bundle_is_followed_to_its_source(tmp_path, form):
    text = json.dumps(
        {"sections": [{"offset": {"line": 0, "column": 0}, "map": MAP}]} if form == "in sections" else MAP
    )
    inline = f"\n//# sourceMappingURL=data:application/json;base64,{base64.b64encode(text.encode()).decode()}"
    run = counted(tmp_path, BUNDLE + inline) if form == "inline" else counted(tmp_path, BUNDLE, text)
    assert run.lines(source_of(ORIGINAL, path="src/m.ts")) == {1, 2, 3}
    assert run.lines(source_of(ORIGINAL, path="src/other.ts")) is None


def tree_with_bundle(text):
    return SimpleNamespace(named=lambda name: [name], read=lambda names: dict.fromkeys(names, text.encode()))


def test_a_bundle_without_a_map_may_hide_any_file(tmp_path):
    run, source = counted(tmp_path, BUNDLE), source_of(ORIGINAL, path="src/m.ts")
    assert run.lines(source) is None
    assert run.may_hide(source, tree_with_bundle("another();"))
    assert not counted(tmp_path, BUNDLE).may_hide(source, tree_with_bundle(BUNDLE))
