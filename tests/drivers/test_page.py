"""How browser steps and page checks go wrong. tests/compat/test_contracts.py has them going right."""

import pytest
from PIL import Image

from tests.language import checks_of, run_once, tea_room, trouble

# In each of these, every stated check must fail.
UNTRUE = {
    "page": """
        when: {goto: "/?a=1"}
        then:
          - {status: 201, url: /, title: Tea, console_errors: {$length: 1}, page_errors: {$length: 1}}
          - url: "/?a=1#top"
          - {js: "1", is: "1"}
          - {js: missing.value, is: {$not: 1}}
    """,
    "elements": """
        when: {goto: /}
        then:
          - {element: h1, text: Tea, visible: false, count: 2, value: {$not: x}, aria: heading, checked: false}
          - {element: h1, text: {$not: "Tea  room"}}
          - {element: "#code", text: 7, attributes: {id: other, title: ""}}
          - {element: "#hidden", visible: true}
          - {element: "#name", value: new, enabled: false}
          - {element: "#gift", checked: true}
          - {element: li, text: [Green, Black]}
          - {element: "#fits", css: {width: 41px, colour: {$not: red}}}
          - {element: "#fits", css: {$not: {width: 40px}}}
          - {element: {text: Green, within: form}, count: 1}
    """,
    "missing": """
        when: {goto: /}
        then:
          - {element: "#none", text: {$not: x}, enabled: false, checked: false, attributes: {id: {$absent: true}}}
          - {element: "#none", inside: body, clear_of: h1, changed: true, screenshot: none, box: {x: {$not: 1}}}
          - {element: "a[", count: 0, visible: false}
    """,
    "several": "when: {goto: /}\nthen: {element: li, text: Green, visible: true, inside: body}",
    "layout": """
        when: {goto: /}
        then:
          - {element: "#sticks-out", inside: "#card", box: {right: {$lte: 300}}}
          - {element: "#overlaps", clear_of: "#fits"}
          - {element: "#hidden", inside: body, clear_of: h1}
          - {element: "#flat", inside: "#card"}
          - {element: "#faded", inside: "#card"}
          - {element: h1, clear_of: "#hidden"}
    """,
    "small-screen": "given: {viewport: 250x450}\nwhen: {goto: /}\nthen: {element: '#card', inside: viewport}",
    "still": "when: [{goto: /}, {click: text=Complain}]\nthen: {element: canvas, changed: true}",
    "drawn": "when: [{goto: /}, {click: text=Draw}]\nthen: {element: canvas, changed: false}",
    "ambiguous-before": """
        when: [{goto: /}, {evaluate: "teas.innerHTML = '<li>Green'"}]
        then: {element: li, changed: true}
    """,
    "logged-earlier": "when: [{goto: /}, {click: text=Complain}, {hover: h1}]\nthen: {console_errors: []}",
    "never-opened": "when: {get: /}\nthen: [{element: h1, count: 0, visible: false}, {console_errors: []}]",
}
OPEN = "when: [{goto: /}, %s]\nthen: {title: Tea room}"
WRONG = {
    "status": ("when: {goto: /status/500}\nthen: {title: ''}", "failed", "status = 500"),
    "throws": (OPEN % "{click: text=Throw}", "failed", "ReferenceError: missing is not defined"),
    "throws-later": (
        OPEN % "{evaluate: 'void setTimeout(() => missing(), 100)'}, {wait: 400ms}, {hover: h1}",
        "failed",
        "ReferenceError",
    ),
    "save-element": (OPEN % "{hover: h1, save: {a: {element: '#none'}}}", "failed", "no element matches #none"),
    "save-js": (OPEN % "{hover: h1, save: {a: {js: window.none}}}", "failed", "nothing to save"),
    "no-element": (OPEN % "{click: '#none', timeout: 200ms}", "blocked", "No element matches #none"),
    "two-elements": (OPEN % "{click: li}", "blocked", "resolved to 3 elements"),
    "disabled": (OPEN % "{click: text=Pay, timeout: 1s}", "blocked", "If it is only slow, raise"),
    "no-field": (OPEN % "{fill: h1, with: x}", "blocked", "not an <input>"),
    "no-box": (OPEN % "{check: h1}", "blocked", "Not a checkbox"),
    "no-option": (OPEN % "{select: '#size', with: Huge, timeout: 1s}", "blocked", "Timeout"),
    "no-key": (OPEN % "{press: Entr}", "blocked", "Unknown key"),
    "no-target": (OPEN % "{drag: '#puck', to: '#none', timeout: 1s}", "blocked", "No element matches #none"),
    "script": (OPEN % "{evaluate: missing()}", "blocked", "ReferenceError"),
    "no-file": (OPEN % "{upload: {label: List}, with: none.txt}", "error", "Put it in contracts/data/"),
    "no-device": ("given: {device: iPhone13}\n" + OPEN % "{back: true}", "error", "iPhone 13"),
    "no-zone": ("given: {timezone: Mars, clock: 2030-01-01}\n" + OPEN % "{back: true}", "error", "no time zone"),
    "secret": (
        OPEN % "{fill: '#name', with: '${{ secrets.PASSWORD }}', then: {element: '#name', box: {x: -1}, value: ''}}",
        "failed",
        "#name value = '***'",
    ),
    "late-cookie": (
        "given: {cookies: {a: '${{ a }}'}}\n" + OPEN % "{get: /echo, save: {a: $.method}}",
        "error",
        "saved after the first browser step",
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tea_room(tmp_path_factory.mktemp("page")).edit("contracts/agentproof.yaml", "check: 15s", "check: 0")


@pytest.fixture(scope="module")
def sides(project):
    return run_once(project, UNTRUE | {name: body for name, (body, _, _) in WRONG.items()})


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


def test_a_layout_check_records_both_boxes_and_each_edge(sides):
    check = checks_of(sides["layout"])[0]
    assert check["detail"] == "29 px past right"
    assert check["layout"] == {
        "box": {"x": 289, "y": 410, "width": 40, "height": 40},
        "other": {"x": 200, "y": 400, "width": 100, "height": 100},
        "overflow": {"left": 0, "top": 0, "right": 29, "bottom": 0},
    }
    assert "overlaps by 20 × 10 px" in trouble(sides["layout"])


def test_a_field_that_holds_a_secret_is_covered_in_the_picture(project, sides):
    step = sides["secret"]["steps"][1]
    box = step["checks"][0]["layout"]["box"]
    (file,) = project.root.glob(f".agentproof/runs/*/{step['page']['screenshot']}")
    with Image.open(file) as picture:
        field = picture.convert("RGB").crop((box["x"] + 2, box["y"] + 2, box["x"] + 60, box["y"] + box["height"] - 2))
    assert [colour for _, colour in field.getcolors()] == [(255, 0, 255)]


def test_several_matches_are_listed(sides):
    assert "3 elements match li: <li> Green, <li> Black, <li> Black and white" in trouble(sides["several"])


def test_a_console_error_is_shown_at_the_step_that_logged_it(sides):
    assert [step["page"]["console_errors"] for step in sides["logged-earlier"]["steps"]] == [[], ["out of tea"], []]


def test_a_flood_in_the_console_hides_no_later_error_and_a_trace_with_a_secret_is_not_kept(workspace):
    workspace.env["MAPS_API_KEY"] = "Zk3Qp9Lx7Vb2Nw8R"
    flood = "<script>for (let n = 0; n < 200000; n++) { console.log(n); console.error('flood') }</script>"
    page = f"<button onclick=\"console.error('later')\">Go</button>{flood}"
    workspace.write(
        {"contracts/agentproof.yaml": "app: {static: .}", "index.html": page, "key.html": "Zk3Qp9Lx7Vb2Nw8R"}
    )
    steps = (
        "when: [{goto: /, then: {console_errors: {$length: 200}}}, {click: button}]\nthen: {console_errors: [later]}"
    )
    workspace.require("floods", steps).require("leaks", "when: {goto: /key.html}\nthen: {title: ''}").commit()
    run = workspace.prove("--tracing=on")
    assert run.verdicts == {"floods": "held", "leaks": "held"}, run.text
    assert [bool(run.contract(name)["after"]["trace"]) for name in ("floods", "leaks")] == [True, False]
    assert not list(workspace.root.glob(".agentproof/runs/*/contracts/leaks*/*.zip"))
