import html
import json
import quopri
import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.secrets import secrets_among
from pytest_agentproof.record.steps import Loaded
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord

ESCAPINGS = [
    ascii,
    lambda text: repr(text.encode()),
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text).replace("/", "\\/").replace("<", "\\u003C"),
    lambda text: quote(quote(text)),
    lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: quopri.encodestring(text.encode()).decode().replace("=\n", ""),
    lambda text: "".join(chr(byte) if byte < 128 else f"\\{byte:03o}" for byte in text.encode()),
    lambda text: text.encode().decode("latin-1"),
    lambda text: unicodedata.normalize("NFD", text),
]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("aZ7 /<&äßÉж密🔑", min_size=1, max_size=8))
def test_a_secret_is_masked_however_a_program_escapes_it(middle):
    secret = f"open{middle}sesame"
    mask = Masker([secret])
    for escape in ESCAPINGS:
        assert mask(escape(f"A{secret}B")) == escape("AxB").replace("x", "***")
    assert mask("open sesame, opensesame") == "open sesame, opensesame" or middle == " "


TOKEN = "tok_live_Zk3Qp9Lx7Vb2Nw8Rt5Yh1Jd6"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"assert '{TOKEN[:12]}...{TOKEN[-13:]}' == 'x'", "assert '***...***' == 'x'"),
        (f"got {TOKEN[:5]}…", "got ***…"),
        (f"- {TOKEN[11:19]}\n+ other", "- ***\n+ other"),
        ("a tok_live_ key on localhost:5432, and so on...", "a tok_live_ key on localhost:5432, and so on..."),
    ],
)
def test_pieces_of_a_secret_are_masked_unless_they_are_everyday_words(text, masked):
    assert Masker([TOKEN, "postgres://me:pw@localhost:5432/shop"])(text) == masked


@pytest.mark.parametrize(
    ("name", "value", "found"),
    [
        ("API_TOKEN", TOKEN, [TOKEN]),
        ("GITHUB_TOKEN_READ_ONLY", TOKEN, [TOKEN]),
        ("PGPASSWORD", "swordfish", ["swordfish"]),
        ("AWS_SECRET_ACCESS_KEY", "/Zk3Qp9Lx7Vb2/Nw8Rt5Yh1Jd6", ["/Zk3Qp9Lx7Vb2/Nw8Rt5Yh1Jd6"]),
        ("DATABASE_URL", "postgres://shop:s3cr3t-pw@db/shop", ["s3cr3t-pw"]),
        ("MIRROR", "https://host/simple?page=123456&api_key=hunter22", ["hunter22"]),
        ("SLACK_WEBHOOK_URL", "https://host/services/Zk3Qp9Lx7Vb2Nw8R", ["Zk3Qp9Lx7Vb2Nw8R"]),
        ("DATABASE_URL", "postgres://postgres:postgres@db/shop", []),
        ("DB_PASSWORD", "in-the-repository", []),
        ("USE_TOKEN", "true", []),
        ("TOKEN_REFRESH", "enabled", []),
        ("MAX_TOKENS", "1000000", []),
        ("SSH_KEY", "/home/me/.ssh/id_ed25519", []),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Zk3Qp9Lx7Vb2/agent.1", []),
        ("GITHUB_SHA", "4f1c9e07b2aa4f1c9e07", []),
    ],
)
def test_a_variable_is_a_secret_by_its_name_and_its_value(name, value, found):
    assert list(secrets_among([(name, value)], "in-the-repository".__eq__)) == found


def test_tests_that_differ_only_in_a_secret_stay_apart():
    @dataclass(frozen=True)
    class Run:
        statuses: dict

    ids = [f"t[{TOKEN}]", "t[hunter22]"]
    mask = Masker([], [TOKEN, "hunter22"])
    tests = mask([OrdinaryTestRecord(id=name, verdict="held") for name in ids])
    edit = mask(Edit(digest="hunter22", subject=ids[1], kind="changed", field="code"))
    assert [test.id for test in tests] == ["t[***]", "t[***] #2"]
    assert (edit.subject, edit.digest) == (tests[1].id, "hunter22")
    assert mask(Run(dict.fromkeys(ids, TOKEN))) == Run({"t[***]": "***", "t[***] #2": "***"})


def test_a_loaded_file_that_was_clean_is_masked_once_its_name_is_a_secret():
    mask, reply = Masker(["sesame"]), Loaded(name="/reset/a1b2c3", sha256=None)
    assert mask(reply) == reply
    mask.learn("a1b2c3")
    assert mask(reply).name == mask(reply).name == "/reset/***"


def test_only_declared_secrets_are_masked_in_what_is_compared():
    assert Masker(["hunter22"], [TOKEN]).for_comparing(f"hunter22 {TOKEN}") == f"*** {TOKEN}"


def test_a_run_publishes_nothing_of_the_environments_and_env_files_secrets(workspace):
    test = "import os, pytest, m\n\n@pytest.mark.parametrize('token', [os.environ['API_TOKEN']])\n"
    test += "def test_it(token):\n    assert m.key(token) == 'x'\n"
    workspace.write(
        {"m.py": "def key(token):\n    return 'x'\n", "test_m.py": test, ".gitignore": "*.local\n"}
    ).commit()
    workspace.env["API_TOKEN"] = TOKEN
    workspace.write({".env": "OWNER=somebody\n", "api/.env.local": "export SIGNER='Hq4Wm8Zt2Kc6Xe9' # ours\n"})
    run = workspace.edit("m.py", "'x'", "token * 2 + ' Hq4Wm8Zt2Kc6Xe9'").check()
    files = [file.read_text() for file in (workspace.root / ".agentproof").rglob("*") if file.is_file()]
    assert [(test["id"], test["verdict"]) for test in run.report["tests"]] == [("test_m.py::test_it[***]", "regressed")]
    assert re.findall("Zk3Qp|h1Jd6|Hq4Wm|somebody", "".join([run.text, *files])) == []
