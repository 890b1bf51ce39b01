"""However a file was saved, it reads like the clean one; whatever it holds, it is read or refused."""

import random
import re

import pytest

from pytest_agentproof.contract import limits, meaning
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.reading import read_documents
from pytest_agentproof.contract.warnings import warnings_about
from tests.contract.support import refusal_of, suite_of
from tests.language import PROJECT

CONTRACT = "requirement: Café\nwhen:\n  - run: |\n      echo né\n      ls\n\nthen: {stdout: né}\n"
SETTINGS = "app:\n  start: serve é\n\n  env: {DEBUG: True}\n"
WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "cr": lambda text: text.replace("\n", "\r"),
    "converted twice": lambda text: text.replace("\n", "\r\r\n"),
    "no final newline": str.rstrip,
    "markers": lambda text: f"%YAML 1.2\n---\n{text}...\n---\n# nothing\n",
    "indented": lambda text: re.sub("(?m)^", "    ", text),
    "pasted from a page": lambda text: re.sub("(?m)^ +", lambda indent: "\xa0" * len(indent[0]), text),
    "tab on an empty line": lambda text: text.replace("\n\n", "\n\t\n"),
    "ctrl-z": lambda text: f"{text}\x1a",
}


@pytest.mark.parametrize("way", WAYS)
def test_it_reads_like_the_clean_file(way):
    clean = suite_of({"a.yaml": CONTRACT, "agentproof.yaml": SETTINGS})
    saved = suite_of({"a.YML": WAYS[way](CONTRACT), "agentproof.yml": WAYS[way](SETTINGS)})
    assert saved.mistakes == ()
    assert meaning.of_contract(saved.contracts["a"]) == meaning.of_contract(clean.contracts["a"])
    assert (saved.contracts["a"].requirement, saved.settings.config) == ("Café", clean.settings.config)


def test_another_encoding_is_named_and_not_guessed():
    assert refusal_of({"a.yaml": CONTRACT.encode("cp1252")}).startswith("contracts/a.yaml:1:17: this is not UTF-8 text")


def test_an_id_from_a_file_name_is_the_same_on_macos():
    assert list(suite_of({"Cafe\u0301.yaml": CONTRACT}).contracts) == ["Café"]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[no, on, Yes, 12:30, 2026-01-02]", ["no", "on", "Yes", "12:30", "2026-01-02"]),
        ("[1_000, .inf, 1e999]", ["1_000", ".inf", "1e999"]),
        ("[010, 0o10, 0x10, 1e3, -.5, TRUE, ~, '1']", [10, 8, 16, 1000.0, -0.5, True, None, "1"]),
        ("{on: 1, true: 2, 200: 3, 1.50: 4}", {"on": 1, "true": 2, "200": 3, "1.50": 4}),
        ("[&a {x: 1, y: 1}, &b {z: 1}, {y: 2, <<: [*a, *b]}]", [{"x": 1, "y": 1}, {"z": 1}, {"x": 1, "y": 2, "z": 1}]),
        ("{'<<': 1}", {"<<": 1}),
        ("a: 1 #one\nb: x # two\nc: x#3", {"a": 1, "b": "x", "c": "x#3"}),
    ],
)
def test_scalars_follow_yaml_1_2(written, value):
    assert read_documents(written.encode(), "")[0].value == value


def test_a_null_that_was_typed_is_no_slip():
    assert refusal_of({"a.yaml": "requirement: r\nwhen: {post: /, json: {a: &n null, b: ~}}\nthen: {json: *n}"}) == ""


def test_a_key_whose_entries_are_commented_out_says_nothing():
    assert refusal_of({"agentproof.yaml": "link:\napp:\n  env:\n    # A: b\n", "a.yaml": f"given:\n{CONTRACT}"}) == ""


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("contracts/deep/a.YAML", Role.CONTRACT),
        ("contracts/deep/agentproof.yaml", Role.CONTRACT),
        ("src/a.contract.yml", Role.CONTRACT),
        ("contracts/data/a.contract.yaml", Role.DATA),
        ("contracts/__snapshots__/a/b.json", Role.SNAPSHOT),
        ("contracts/.#a.yaml", None),
        ("contracts/notes.md", None),
        ("src/a.yaml", None),
    ],
)
def test_which_files_are_contracts(path, role):
    assert Layout().role(path) is role


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
DEEP_BY_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("#" * (limits.FILE_BYTES + 1), "larger than 5 MB", id="size"),
        pytest.param("[" * 300_000, "more than 100 levels", id="nesting"),
        pytest.param(DEEP_BY_ALIASES, "more than 100 levels", id="nesting by aliases"),
        pytest.param(BOMB, "more than 500,000 values", id="aliases"),
        pytest.param(f"a: &a {'x' * 10**6}\nb: [{'*a,' * 100}]", "more than 500,000 values", id="aliases of text"),
        pytest.param("a: 1\n" * 100_000, "given twice", id="mistakes"),
        pytest.param(CONTRACT.replace("né}", f"{{$matches: {'a' * 10_001}}}}}"), "10,000 characters", id="pattern"),
        pytest.param("a: &a [*a]", "no anchor '&a' before this", id="circle"),
        pytest.param(bytes(range(256)), "a.yaml:1:", id="binary"),
    ],
)
def test_what_is_past_a_limit_is_refused(text, words):
    assert words in refusal_of({"a.yaml": text})


def test_too_many_plain_values_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 1000)  # reading half a million takes seconds
    assert "more than 1,000 values" in refusal_of({"a.yaml": f"[{'1,' * 1000}]"})


_SLIPS = [*"{}[]:,-#&*!|>'\"\t\n ?", "${{", "}}", "null", "[]", "{}", "1", "true", "${{ url }}", "$not", "<<: ", "\n  "]


def damaged(text, chance):
    """With a few of its words dropped, swapped, or replaced by something that YAML gives a meaning."""
    words = re.findall(r"\{[^{}\n]*\}|[\w$./-]+|\s+|.", text) if chance.random() < 0.5 else re.split(r"(\W)", text)
    for _ in range(chance.randint(1, 3)):
        words[chance.randrange(len(words))] = chance.choice(["", chance.choice(words), chance.choice(_SLIPS)])
    return "".join(words)


def samples():
    texts = {file.name: file.read_text(encoding="utf-8") for file in sorted(PROJECT.glob("contracts/*.y*ml"))}
    return [(name, part) for name, text in texts.items() for part in re.split(r"\n---\n|\n\n(?=- id)", text)]


def load_damaged(seed, originals):
    chance = random.Random(seed)
    name, text = chance.choice(originals)
    suite = suite_of({"agentproof.yaml": dict(originals)["agentproof.yaml"], name: damaged(text, chance)})
    for contract in suite.contracts.values():
        assert meaning.of_contract(contract)
        assert all(warning.at.line for warning in warnings_about(contract))
        assert all(isinstance(check.label + step.title, str) for step in contract.steps for check in step.checks)
        assert all(case.snapshots is not None for case in contract.cases)
    return suite


def test_a_damaged_file_is_read_or_refused_at_a_line():
    originals = samples()
    mistakes = [mistake for seed in range(500) for mistake in load_damaged(seed, originals).mistakes]
    assert len(mistakes) > 200
    assert all(re.match(r"contracts/\w+\.ya?ml:\d+:\d+: ", str(mistake)) for mistake in mistakes)
