import pytest

from pytest_agentproof.agent.recording.exchange import Exchange, ModelRequest
from pytest_agentproof.agent.recording.matching import Fit, Miss, RequestMatcher

SYSTEM = "You are a careful coding agent who reads before editing and who runs the tests after each change. "


def asking(task="Fix the coupon.", result=None, *, system=SYSTEM, call="t1", **fields):
    messages = [{"role": "user", "content": task}]
    if result is not None:
        messages += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": call, "name": "bash", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": result}]},
        ]
    body = {"model": "m", "system": system, "tools": [{"name": "bash"}], "messages": messages} | fields
    return ModelRequest("POST", "/v1/messages", body=body)


def chatting(*texts):
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]
    return ModelRequest("POST", "/v1/chat/completions", body={"model": "m", "messages": messages})


def matcher(*requests):
    return RequestMatcher(Exchange(number, request) for number, request in enumerate(requests, 1))


@pytest.mark.parametrize(
    ("recorded", "now", "fit"),
    [
        (asking(metadata={"user_id": "a"}), asking(metadata={"user_id": "b"}), Fit.EXACT),
        (asking("Go."), asking([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]), Fit.EXACT),
        (
            asking(system=[{"type": "text", "text": "x-anthropic-billing-header: 1"}, {"type": "text", "text": "S"}]),
            asking(system=[{"type": "text", "text": "x-anthropic-billing-header: 2"}, {"type": "text", "text": "S"}]),
            Fit.EXACT,
        ),
        (asking(result="ok in 0.12s /tmp/tmpab1/x"), asking(result="ok in 3.40s /tmp/tmpzz9/x"), Fit.NOISE),
        (asking("It is 2026-01-05T10:00:00Z. Go."), asking("It is 2026-03-07T11:30:01Z. Go."), Fit.NOISE),
        (asking("Monday, January 5, 2026. Go."), asking("Saturday, March 7, 2026. Go."), Fit.NOISE),
        (
            asking("<system-reminder>a</system-reminder>Go."),
            asking("<system-reminder>b</system-reminder>Go."),
            Fit.NOISE,
        ),
        (asking(result="3 passed"), asking(result="1 failed"), Fit.STRUCTURE),
        (asking(system=SYSTEM + "On Linux."), asking(system=SYSTEM + "On Darwin."), Fit.STRUCTURE),
        (chatting("Go.", "```bash\nls\n```", "a.py"), chatting("Go.", "```bash\nls\n```", "b.py"), Fit.STRUCTURE),
    ],
)
def test_what_may_differ(recorded, now, fit):
    match = matcher(recorded).take(now)
    assert (match.fit, match.difference is None) == (fit, fit is Fit.EXACT)


@pytest.mark.parametrize(
    ("recorded", "now", "named"),
    [
        (
            asking("Fix issue 12."),
            asking("Fix issue 13."),
            'turn 2 (user) was "Fix issue 12." and is now "Fix issue 13."',
        ),
        (asking("Mark 3 as done."), asking("Mark 4 as done."), "turn 2 (user)"),
        (asking(), asking(model="other"), 'model was "m" and is now "other"'),
        (asking(), asking(stream=True), "stream was absent and is now true"),
        (asking(temperature=1), asking(temperature=True), "temperature was 1"),
        (asking(), asking(tools=[{"name": "edit"}]), 'tools[0] was "bash"'),
        (asking(), asking(system="Write a title."), "turn 1 (system)"),
        (asking(result="ok"), asking(result="ok", call="t9"), '"bash t1" and is now "bash t9"'),
        (asking(), asking(result="ok"), "turn 3 was absent"),
        (asking([{"type": "image", "source": "AA"}]), asking([{"type": "image", "source": "BB"}]), "[image"),
        (chatting("Go.", "Delete it?", "yes"), chatting("Go.", "Delete it?", "no"), '"yes" and is now "no"'),
        (asking(), chatting("Go."), "no call left for POST /v1/chat/completions"),
    ],
)
def test_another_question_gets_no_answer(recorded, now, named):
    assert named in matcher(recorded).take(now).reason


def test_an_inexact_match_names_its_field():
    match = matcher(asking(result="3 passed")).take(asking(result="1 failed"))
    assert str(match.difference) == 'messages[2].content[0].content was "3 passed" and is now "1 failed"'


def test_identical_requests_get_their_replies_in_order_and_once():
    shelf = matcher(asking(), asking())
    assert [shelf.take(asking()).exchange.number for _ in range(2)] == [1, 2]
    assert shelf.take(asking()) == Miss("it repeats call 2, whose reply has been given already")


def test_subagents_may_come_in_any_order():
    def turns(task, took):
        return [asking(task), asking(task, f"took {took}s")]

    shelf = matcher(*turns("Read a.py", 0.1), *turns("Read b.py", 0.2))
    arrivals = [*turns("Read b.py", 0.1), *turns("Read a.py", 0.2)]
    assert [shelf.take(request).exchange.number for request in arrivals] == [3, 4, 1, 2]
    assert shelf.unused == []


def test_the_closest_of_several_fits_is_taken():
    shelf = matcher(asking(result="read a.py: 4 lines"), asking(result="read b.py: 9 lines"))
    assert shelf.take(asking(result="read b.py: 10 lines")).exchange.number == 2


def test_a_side_request_may_be_made_any_number_of_times():
    models = ModelRequest("GET", "/v1/models")
    shelf = RequestMatcher([Exchange(0, models)])
    assert [shelf.take(models).fit for _ in range(3)] == [Fit.EXACT] * 3
