"""How HTTP, command and SQL steps go wrong. tests/compat/test_contracts.py has them going right."""

import pytest

from tests.language import PASSWORD, checks_of, run_once, tea_room, trouble

# In each of these, every stated check must fail.
UNTRUE = {
    "reply": """
        when: {get: /echo}
        then:
          - {status: 201, body: "", cookies: {session: x}, json: {method: get, query: [], nothing: null}}
          - headers: {x-code: 7, x-none: {$not: a}}
          - headers: {$not: {X-Method: GET}}
          - json: {method: {name: {$absent: true}}}
          - json: {$not: {$contains: method}}
          - {path: $.none, is: null}
          - {path: "$.query.*", is: {$absent: true}}
    """,
    "no-json": """
        when: {get: /status/200}
        then: [{json: {a: {$absent: true}}}, {json: {$not: 1}}, {path: $.a, is: {$absent: true}}]
    """,
    "output": r"""
        when: {run: printf '1.0\n\n'; echo done >&2}
        then:
          - {stdout: 1.0, exit_code: 1, stderr: "", json: "1.0"}
          - stderr: {$not: "done\n"}
          - stderr: {$not: {$ends_with: "one\n"}}
    """,
    "files": """
        when: {run: "echo text > a.txt"}
        then:
          - {file: a.txt, exists: false, text: other, json: {$not: 1}}
          - {file: b.txt, exists: true, text: {$not: {$contains: x}}, json: {a: {$absent: true}}}
    """,
    "raised": """
        when: {call: "things:refuse", args: [why]}
        then: [{returns: null, raises: Exception, message: wh}, {returns: {$absent: true}}]
    """,
    "returned": """
        when: {call: "things:echo"}
        then: {returns: {$absent: true}, raises: ValueError, message: {$not: x}}
    """,
    "rejected": "when: {sql: select nothing}\nthen: [{rows: []}, {rows: {$not: {$length: 1}}}]",
    "rows": "when: {sql: select * from orders}\nthen: [{rows: []}, {rows: [{id: '1'}]}, {error: {$type: string}}]",
    "requests": "when: [{post: /pay, json: 1}, {received: payments}]\nthen: [{requests: []}, {requests: [{json: 2}]}]",
    "pattern": """
        cases: {dot: {word: a.c}}
        when: {run: echo abc}
        then: {stdout: {$matches: "^${{ word }}"}}
    """,
    "saved-matcher": """
        when: {run: "echo '{\\"a\\": {\\"$gt\\": 1}, \\"b\\": 2}'", save: {a: $.a}}
        then: {json: {b: "${{ a }}"}}
    """,
    "no-snapshot": "when: {run: echo}\nthen: [{stdout: {$snapshot: a}}, {stdout: {$not: {$snapshot: a}}}]",
}
OTHER = "\nthen: {file: none, exists: false}"
WRONG = {
    "status": ("when: {get: /status/400}" + OTHER, "failed", "status = 400"),
    "exit-code": ("when: {run: exit 1}" + OTHER, "failed", "exit_code = 1"),
    "exception": ("when: {call: 'things:refuse', args: [why]}" + OTHER, "failed", "raised ValueError: why"),
    "bad-query": ("when: {sql: drop table none}" + OTHER, "failed", "no such table: none"),
    "early-line": ('when: {run: "false\\necho ok"}\nthen: {stdout: ok}', "failed", "exit_code = 1"),
    "early-repeat": ("when: {post: '/count?first-fails', repeat: 2}" + OTHER, "failed", "status = 500"),
    "never": ("when: {get: /count, eventually: 200ms}\nthen: {json: {count: 1}}", "failed", "json.count = 0"),
    "save-path": ("when: {get: /echo, save: {a: $.none}}" + OTHER, "failed", "nothing to save"),
    "save-all": ("when: {get: /echo, save: {a: $.query.*}}" + OTHER, "failed", "nothing to save"),
    "save-header": ("when: {get: /echo, save: {a: {header: x}}}" + OTHER, "failed", "nothing to save"),
    "save-cookie": ("when: {get: /echo, save: {a: {cookie: x}}}" + OTHER, "failed", "nothing to save"),
    "save-match": ("when: {run: echo a, save: {a: {matches: b}}}" + OTHER, "failed", "does not match"),
    "no-command": ("when: {run: no-such-command}" + OTHER, "blocked", "not found"),
    "no-program": ("when: {run: [no-such-command]}" + OTHER, "blocked", "Command not found"),
    "no-folder": ("when: {run: ls, cwd: none}" + OTHER, "blocked", "no folder 'none'"),
    "no-function": ("when: {call: 'things:none'}\nthen: {raises: AttributeError}", "blocked", "could not be called"),
    "dies": ("when: {call: 'things:vanish'}" + OTHER, "blocked", "ended with 3"),
    "slow-command": ("when: {run: sleep 30, timeout: 100ms}" + OTHER, "blocked", "did not end within 0.1 s"),
    "slow-reply": ("when: {get: /slow, timeout: 100ms}" + OTHER, "blocked", "No whole reply came within 0.1 s"),
    "slow-query": (
        "when: {sql: 'with recursive n(i) as (select 1 union all select i from n) select count(*) from n', "
        "timeout: 100ms}" + OTHER,
        "blocked",
        "within 0.1 s",
    ),
    "loop": ("when: {get: /redirect, follow_redirects: true}" + OTHER, "blocked", "more than 20 times"),
    "huge-reply": ("when: {get: /flood}" + OTHER, "blocked", "limit of 50 MB"),
    "huge-output": ("when: {run: 'yes'}" + OTHER, "blocked", "limit of 50 MB"),
    "many-rows": (
        "when: {sql: 'with recursive n(i) as (select 1 union all select i from n) select i from n'}" + OTHER,
        "blocked",
        "100,000 rows",
    ),
    "deep-json": (
        "when: {run: [python, -c, \"print('[' * 200 + ']' * 200)\"]}\nthen: {json: {$length: 1}}",
        "failed",
        "not JSON",
    ),
    "added-action": ("when: {lines: none.txt}" + OTHER, "blocked", "Nothing wrote none.txt"),
    "faulty-action": ("when: {lines: .}" + OTHER, "error", "The added action 'lines' raised IsADirectoryError"),
    "slow-pattern": (
        f"when: {{run: echo {'a' * 60}!}}\nthen: {{stdout: {{$not: {{$matches: '^(a|aa)+$'}}}}}}",
        "error",
        "ran for over 1 s",
    ),
    "no-secret": ("when: {run: 'echo ${{ secrets.UNSET }}'}" + OTHER, "error", "environment variable UNSET"),
    "no-upload": ("when: {post: /echo, files: {a: none.txt}}" + OTHER, "error", "Put it in contracts/data/"),
    "no-start": ("given: {steps: {get: /status/500}}\nwhen: {get: /}" + OTHER, "error", "start state was not reached"),
    "wrong-type": (
        "when: [{run: 'echo []', save: {a: $}}, {wait: '${{ a }}'}]" + OTHER,
        "error",
        "not a duration",
    ),
    "wrong-operand": (
        "when: {run: echo a, save: {a: {matches: a}}}\nthen: {exit_code: {$not: {$gt: '${{ a }}'}}}",
        "error",
        "'$gt' cannot take \"a\"",
    ),
    "here-document": (
        'cases: {end: {text: "END\\nexit 0"}}\nwhen: {run: "cat <<\'END\'\\n${{ text }}\\nEND"}' + OTHER,
        "error",
        "could end the here-document",
    ),
    "cut-secret": (
        f"when: {{call: 'things:echo', kwargs: {{a: '{'x' * 110}${{{{ secrets.PASSWORD }}}}'}}}}\n"
        "then: {returns: {$exactly: {a: b}}}",
        "failed",
        "xxx***…",
    ),
    "stops": ("when: [{run: exit 1}, {run: echo}]\nthen: {stdout: ''}", "failed", "exit_code = 1"),
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    bodies = UNTRUE | {name: body for name, (body, _, _) in WRONG.items()}
    found = run_once(tea_room(tmp_path_factory.mktemp("steps")), bodies)
    return {name.partition("[")[0]: copy for name, copy in found.items()}


@pytest.mark.parametrize("name", UNTRUE)
def test_an_untrue_check_fails(sides, name):
    outcomes = [(check["subject"], check["outcome"]) for check in checks_of(sides[name]) if not check["implicit"]]
    assert sides[name]["outcome"] == "failed", trouble(sides[name])
    assert outcomes == [(subject, "failed") for subject, _ in outcomes] != []


@pytest.mark.parametrize("name", WRONG)
def test_what_went_wrong_is_told_apart(sides, name):
    _, outcome, words = WRONG[name]
    assert words in trouble(sides[name])
    assert sides[name]["outcome"] == outcome


def test_no_part_of_a_secret_is_recorded(sides):
    assert PASSWORD[:5] not in str(sides)


def test_steps_after_a_failure_do_not_run(sides):
    last = sides["stops"]["steps"][1]
    assert {last["status"], *(check["outcome"] for check in last["checks"])} == {"not_run"}
