"""Values that real libraries have: how they are described, and one random step from them."""

import json
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import pytest_agentproof
from pytest_agentproof.analysis.differences.changes import ChangedModule, Source
from pytest_agentproof.analysis.differences.comparing import manner
from pytest_agentproof.analysis.differences.mutating import Mutator
from pytest_agentproof.analysis.differences.neighbours import Hints


@pytest.fixture(scope="module")
def probe():
    return SimpleNamespace(**runpy.run_path(str(Path(pytest_agentproof.__file__).parent / "probes/python_values.py")))


class Node:
    def __init__(self, others):
        self.others = others


def test_a_graph_is_described_in_proportion_to_its_size(probe):
    nodes = [Node([]) for _ in range(30)]
    for node in nodes:
        node.others += nodes
    assert len(json.dumps(probe.described(nodes[0]))) < 100_000


def test_a_shared_part_is_described_like_its_copy(probe):
    part = Node([1])
    assert probe.described([part, part]) == probe.described([Node([1]), Node([1])])


def test_a_secret_is_neither_mutated_nor_borrowed_from():
    value = {"token": "hunter2-swordfish", "names": ["some words"]}
    mutator = Mutator(
        Hints(is_secret=lambda text: "hunter2-swordfish" in text), [value], [value["token"]], random.Random(0)
    )
    texts = {json.dumps(mutator.mutated(value)).replace("hunter2-swordfish", "") for _ in range(2000)}
    assert len(texts) > 100
    assert not any("hunter" in text or "swordfish" in text for text in texts)


def test_every_cell_of_a_table_is_mutated():
    table, mutator = [["a"] * 7] * 7, Mutator(Hints(), [], [], random.Random(0))
    tables = [mutator.mutated(table) for _ in range(1000)]
    assert any(len(each) == len(each[3]) == 7 and each[3][3] != "a" for each in tables if len(each) > 3)


def test_constants_of_the_edit_come_first():
    code = "def f(n):\n    a = 1\n    b = 2\n    return n > 3\n"
    module = ChangedModule("a.py", Source(code.encode()), Source(code.replace(">", ">=").encode()))
    assert (module.constants(["f"]), module.edited_lines("f")) == ([3, 1, 2], {4})


def test_differences_are_grouped_by_their_manner():
    manners = [manner({"a": old}, {"a": new}, ("a",)) for old, new in ((1, 2), (3, 4), (True, None), (False, None))]
    assert [manners.index(each) for each in manners] == [0, 0, 2, 3]
