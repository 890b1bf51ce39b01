"""Mail, workers, vendors, the clock, factories and streams, each as a contract that must hold or must not."""

import shutil

import pytest
from hypothesis import given, strategies

from pytest_agentproof.drivers.listen import data_of_events
from tests.harness import Workspace
from tests.language import files_with, run_once, trouble

KEY = "sécret-" + "k" * 80
SETTINGS = """
    services:
      mail: {stub: smtp}
      pay:
        hosts: [api.pay.example, "*.cdn.pay.example"]
        stub: {POST /charges: {body: paid}}
      chat: {start: python server.py chat}
    app:
      start: python server.py
      clock: true
      workers: [python server.py work]
      env: {SITE: "${{ url }}", SMTP: "${{ mail.port }}", JOB: "${{ state }}/job", KEY: "${{ secrets.KEY }}"}
    timeouts: {action: 20s, check: 10s}
"""
HOLD = {
    "mail": """
        when:
          - post: /signup
          - received: mail
            save: {link: "$[0].links[0]"}
            then:
              messages:
                - from: club@example.org
                  to: [jo@example.org, log@example.org]
                  subject: Grüße
                  text: {$starts_with: Grüße.}
                  html: {$contains: "&amp;"}
                  links: [{$ends_with: "&b=2"}, "https://x.example/off"]
                  attachments: [{filename: orders.csv, content_type: text/csv, body: "id\\n7"}]
          - get: ${{ link }}
            then: {body: 105}
          - {listen: "ws://127.0.0.1:${{ chat.port }}/", then: {messages: [session=1]}}
          - {advance: 2h}
          - {get: /header/cookie, then: {body: ""}}
    """,
    "worker-and-clock": """
        given: {clock: "2031-03-09T23:00:00", timezone: Europe/Berlin}
        when:
          - {get: /today, then: {body: 2031-03-09}}
          - post: /enqueue
          - advance: 1h
          - {received: mail, then: {messages: []}}
          - advance: 2d
          - {received: mail, eventually: 20s, then: {messages: [{subject: Reminder}]}}
          - {get: /today, then: {body: 2031-03-11}}
          - {call: "server:today", then: {returns: "2031-03-11"}}
    """,
    "vendor": """
        when:
          - {get: /pay/proxy, then: {body: paid}}
          - {get: /pay/plain, then: {body: paid}}
          - {get: /pay/direct, then: {body: paid}}
          - {post: "https://api.pay.example/charges", then: {body: paid}}
          - received: pay
        then: {requests: {$length: 4, $each: {path: /charges, headers: {host: {$ends_with: pay.example}}}}}
    """,
    "vendor-with-no-app": "when: {call: 'server:charge', args: [proxy]}\nthen: {returns: paid}",
    "page": """
        given: {clock: "2031-03-09T22:00:00Z"}
        when:
          - {goto: /, then: {element: time, text: {$starts_with: "2031-03-09T22:0"}}}
          - {advance: 100s, then: [{element: p, text: {$gte: 100}}, {element: h1, text: fresh}]}
          - {advance: 40d, then: {element: h1, text: expired}}
          - {reload: true, then: {element: time, text: {$starts_with: "2031-04-18T22:0"}}}
          - evaluate: "fetch('https://api.pay.example/charges', {method: 'POST'}).then(reply => reply.text())"
        then: {returns: paid}
    """,
    "streams": """
        when:
          - {listen: /events, then: {messages: [one, "two\\nlines"]}}
          - {listen: /events, save: {last: "$[2]"}, then: {path: "$[2]", is: "${{ last }}"}}
          - {listen: /private, then: {status: 401}}
          - listen: ${{ chat.url }}
            send: [hi, {a: 1}]
        then: {messages: [stranger, HI, '{"A": 1}']}
    """,
    "bodies": """
        given: {headers: {Content-Type: application/json}}
        when:
          - {post: /header/content-type, files: {a: client.js}, then: {body: {$contains: boundary=}}}
          - post: /header/content-type
            files: {a: client.js}
            headers: {content-type: multipart/form-data}
            then: {body: {$contains: boundary=}}
          - {post: /header/content-type, form: {a: b}, then: {body: application/x-www-form-urlencoded}}
          - {get: /brotli, then: {json: {n: 7}}}
    """,
    "factory": """
        given:
          env: {DJANGO_SETTINGS_MODULE: site_settings}
          steps:
            - {call: "django.core.management:call_command", args: [migrate, contenttypes]}
            - call: django.contrib.contenttypes.models:ContentType.objects.create
              kwargs: {app_label: club, model: member}
              save: {id: $.id}
        when: {call: "django.contrib.contenttypes.models:ContentType.objects.filter", kwargs: {id: "${{ id }}"}}
        then: {returns: [{app_label: club, model: member}]}
    """,
}
if shutil.which("node"):
    HOLD["node"] = """
        given: {clock: "2031-03-09T22:00:00Z"}
        when:
          - {run: node client.js pay, then: {stdout: paid}}
          - run: node client.js wait &
          - {wait: 0, eventually: 20s, then: {file: "${{ state }}/job.waiting", exists: true}}
          - advance: 3h
          - {wait: 0, eventually: 20s, then: {file: "${{ state }}/job.fired", exists: true}}
          - run: node client.js today
        then: [{stdout: 2031-03-10 0 true}, {file: "${{ state }}/job.cleared", exists: false}]
    """
WRONG = {
    "denial": ("when: {listen: /events}\nthen: {messages: {$not: {$contains: error}}}", "failed", "'error']"),
    "endless": ("when: {get: /events, timeout: 1s}\nthen: {status: 200}", "blocked", "Use `listen: /events`"),
    "no-stream": ("when: {listen: /}\nthen: {messages: []}", "blocked", "not an event stream"),
    "refused": ("when: {listen: /private}\nthen: {messages: []}", "failed", "status = 401"),
    "worker-dies": (
        "when: [{run: 'echo x > $JOB'}, {advance: 1h}, {get: /, eventually: 20s}]\nthen: {status: 201}",
        "error",
        "The worker `python server.py work` exited with 1.",
    ),
}
DJANGO = """
    import os
    INSTALLED_APPS = ["django.contrib.contenttypes"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["JOB"]}}
"""


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("club")).add_app("members")
    workspace.env["KEY"] = KEY
    return workspace.write({"contracts/agentproof.yaml": SETTINGS, "site_settings.py": DJANGO})


@pytest.fixture(scope="module")
def sides(club):
    return run_once(club, HOLD | {name: body for name, (body, _, _) in WRONG.items()})


@pytest.mark.parametrize("name", HOLD)
def test_it_holds(sides, name):
    assert sides[name]["outcome"] == "passed", trouble(sides[name]) + sides[name]["log"]


@pytest.mark.parametrize("name", WRONG)
def test_it_does_not(sides, name):
    _, outcome, words = WRONG[name]
    assert (sides[name]["outcome"], words in trouble(sides[name])) == (outcome, True), trouble(sides[name])


def test_a_mail_is_evidence_without_its_secrets(club, sides):
    shown = sides["mail"]["steps"][1]["output"]["stdout"]
    assert "Subject: Grüße" in shown
    assert "Your key: ***" in shown
    assert files_with(club, KEY[:20]) == []


@given(
    strategies.lists(strategies.text("ab :\u2028\n")),
    strategies.sampled_from(["\n", "\r", "\r\n"]),
    strategies.integers(1, 9),
)
def test_events_do_not_depend_on_how_the_stream_is_cut(messages, end, size):
    stream = "".join("".join(f"data: {line}{end}" for line in each.split("\n")) + end for each in messages)
    assert list(data_of_events(stream[n : n + size] for n in range(0, len(stream), size))) == messages
