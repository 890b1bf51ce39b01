import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.agent import logfile
from pytest_agentproof.agent.diagnosis import MOST_EVENTS, diagnose_log
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.record.base import Json, Record
from pytest_agentproof.report import doctor
from tests.agent.logs import call, diagnose, edit, fired, run, simple, tool_result, tool_use, write_lines

ENTRIES = simple(edit("é.py"), run("pytest", 1, "a\u2028b"), "All tests pass.")
LINES = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in ENTRIES)
DOCUMENT = json.dumps(ENTRIES[0] | {"events": ENTRIES[1:]}, indent=2, ensure_ascii=False)


def read(folder, content):
    (folder / "log.jsonl").write_bytes(content)
    return diagnose_log(folder / "log.jsonl")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", [LINES, LINES.replace("\n", "\r\n\r\n"), DOCUMENT, json.dumps(ENTRIES, indent=1)])
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, text, encoding, streamed):
    expected = diagnose(tmp_path, ENTRIES)
    if streamed:
        monkeypatch.setattr(logfile, "_LARGEST_IN_MEMORY", 200)
    assert read(tmp_path, text.encode(encoding)) == expected


def test_broken_lines_are_counted_and_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(logfile, "LONGEST_LINE", 1000)
    diagnosis = read(tmp_path, f'of a line"}}\n{LINES}{"[" * 5000}\n{{"type": "call", "id'.encode())
    assert len(diagnosis["calls"]) == 2
    assert diagnosis["skipped"] == {
        "line that is not a JSON object": 1,
        "line of over 1,000 characters": 1,
        "cut-off last line": 1,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "log.jsonl is empty"),
        (b"Dear diary,\n", "log.jsonl:1:1: this is not JSON"),
        (DOCUMENT.replace('"cwd"', "cwd").encode(), "log.jsonl:3:3: this is not JSON"),
        (b'{"hello": 1}', "log.jsonl:1: this is JSON, but not an agent's log: its first object has the keys 'hello'"),
        (b"[1, 2]", "no JSON object"),
        (b"[" * 100_000, "cannot be read"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not JSON"),
        (gzip.compress(LINES.encode(), mtime=0), "compressed.*gunzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_log_is_refused_with_the_place_and_cause(tmp_path, content, message):
    with pytest.raises(Unreadable, match=message):
        read(tmp_path, content)


def test_a_folder_stands_for_its_newest_log(tmp_path):
    with pytest.raises(Unreadable, match="no agent's log in it"):
        diagnose_log(tmp_path)
    write_lines(tmp_path / "run.jsonl", ENTRIES)
    (tmp_path / "settings.json").write_text("{}")
    assert diagnose_log(tmp_path)["log"] == "run.jsonl"


def test_a_long_run_keeps_every_call_and_the_events_that_findings_cite(tmp_path):
    reads = [call("read_file", {"path": f"{n}.py"}, output="x" * 3000 * (n < 5)) for n in range(5000)]
    diagnosis = diagnose(tmp_path, simple(*reads[:2500], run("pytest", 1, "1 failed"), *reads[2500:], "Tests pass."))
    events = {event["number"]: event for event in diagnosis["timeline"]}
    assert (len(diagnosis["calls"]), len(events), fired(diagnosis, "unsupported-claim")) == (
        5001,
        MOST_EVENTS,
        [["c2500"]],
    )
    assert events[2501]["output"] == "1 failed"
    assert len(events[1]["output"]) <= 2000


def test_half_an_emoji_can_be_stored_in_a_report(tmp_path):
    class Holder(Record):
        agent: Json

    entries = simple(run("echo \ud83d", 1, "cut \ud83d"), "Tests pass \ud83d")
    diagnosis = read(tmp_path, "\n".join(map(json.dumps, entries)).encode())
    assert "cut \\\\ud83d" in Holder(agent=diagnosis).model_dump_json()


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=4,
)
CODEX_CALL = {
    "type": "function_call",
    "call_id": "c",
    "name": "shell",
    "arguments": {"command": ["ls"], "workdir": "."},
}
ATIF_CALL = {"tool_call_id": "c", "function_name": "edit", "arguments": {"path": "a"}}
SPAN = {"spanId": "a", "name": "execute_tool sh", "attributes": [{"key": "input.value", "value": {"intValue": "1"}}]}
WELL_FORMED = [
    ENTRIES,
    [tool_use("t", "Bash", {"command": "ls"}, 1), tool_result("t", "Exit code 1", 2, error=True, toolUseResult={})],
    [{"type": "response_item", "payload": CODEX_CALL}, {"type": "session_meta", "payload": {"cwd": "/"}}],
    [{"schema_version": "ATIF-v1.7", "agent": {}, "steps": [{"source": "agent", "tool_calls": [ATIF_CALL]}]}],
    [{"resourceSpans": [{"scopeSpans": [{"spans": [SPAN | {"startTimeUnixNano": 1, "status": {"code": 2}}]}]}]}],
]


def damaged(data, value):
    """With one value, at any depth, replaced."""
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 7)) == 7:
        return data.draw(ANY_JSON)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = damaged(data, copy[key])
    return copy


@given(st.sampled_from(WELL_FORMED), st.data())
def test_no_damage_to_a_log_gives_a_traceback(tmp_path_factory, entries, data):
    changed = damaged(data, entries)
    content = "\n".join(map(json.dumps, changed)) if isinstance(changed, list) else json.dumps(changed)
    try:
        diagnosis = read(tmp_path_factory.getbasetemp(), content.encode())
    except Unreadable as refusal:
        assert "log.jsonl" in str(refusal)  # noqa: PT017
    else:
        assert diagnosis["summary"] in doctor.in_terminal(diagnosis, width=80)
        assert diagnosis["summary"] in doctor.in_markdown(diagnosis)


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", 1e308])
def test_a_time_outside_the_calendar_is_unknown(tmp_path, time):
    [event] = diagnose(tmp_path, simple(run("pytest", time=time)))["timeline"]
    assert event.get("time") is None
