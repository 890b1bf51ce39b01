"""Whole proofs in a real browser. Each holds many cases, since a proof of a page takes seconds."""

import json
from types import SimpleNamespace

import pytest

PAGE = """<!doctype html><meta charset=utf-8><meta name=viewport content="width=device-width">
<link rel=stylesheet href=style.css>
<main>{}</main>
<p id=clock></p><script>clock.textContent = `${{Math.random()}} ${{Date.now()}}`</script>
<p class=old>Never readable</p>
"""
STYLE = ".old { color: #fefefe; }\n.card { border: 1px solid; padding: 8px; }\n"
NEIGHBOURS = """
<div class=tags><i>New</i> <i>Sale</i> <i>Last few</i></div>
<div style="position: relative"><div class=hero style="position: absolute; inset: 0; background: navy"></div>
  <h2 style="position: relative; color: white">Welcome</h2></div>
<div class=card><a class=wide href=#a>Ask us</a></div>
<p class=cut>Terms apply to every order</p>
<div style="position: relative"><button>Pay</button><div class=over></div></div>
<div id=host></div>
<script>host.attachShadow({mode: "open"}).innerHTML = "<b style='color: var(--ink)'>Total</b>"</script>
<iframe srcdoc="<link rel=stylesheet href=style.css><p class=framed>In a frame</p>"></iframe>
<input type=submit value=Send>
<p class=desktop>Only at a desk</p>
"""
DAMAGING = """.wide {
  display: block;
  width: 900px;
}
.cut { width: 60px; overflow: hidden; white-space: nowrap; }
.over { position: absolute; inset: 0; }
#host { --ink: white; }
.framed { color: #fafafa; }
input { color: white; background: white; }
.hero { display: none; }
/* Only pixels show that these tags are readable. They must not stand in for the white text that is not. */
.tags { position: relative; z-index: 0; color: white; }
.tags::before { content: ""; position: absolute; inset: 0; z-index: -1; background: navy; }
@media (min-width: 800px) { .desktop { margin-left: 1400px; width: 200px; } }
"""
HARMLESS = """
<span style="position: absolute; width: 1px; height: 1px; overflow: hidden; clip: rect(0 0 0 0)">Read aloud</span>
<a href=#main style="position: absolute; left: -9999px">Skip</a>
<nav style="position: fixed; top: 0; left: 100%; width: 200px; background: gold"><a href=#x>In a drawer</a></nav>
<div style="max-height: 0; overflow: hidden"><a href=#y>In a closed menu</a></div>
<div class=card style="overflow: auto"><p style="width: 2000px; background: gold">In a box that scrolls</p></div>
<p style="width: 50px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis">Ends in an ellipsis</p>
<div style="position: relative"><div style="position: absolute; inset: 0; background: black"></div>
  <p style="position: relative; color: white">White over a dark sibling</p></div>
<div style="display: flex; width: 200px; overflow: hidden">
  <p style="flex: 0 0 150px; height: 80px">The first slide</p>
  <p style="flex: 0 0 150px; height: 80px">The second slide</p>
</div>
<dialog id=ask><button>Agree</button></dialog><script>ask.showModal()</script>
"""


def with_site(workspace):
    return workspace.write({"contracts/agentproof.yaml": "app: {static: site}\n", "site/style.css": STYLE}).require(
        "opens", "given: {viewport: 390x700}\nwhen: {goto: /}\nthen: {element: main, count: 1}\n"
    )


@pytest.fixture
def site(workspace):
    return with_site(workspace)


@pytest.fixture(scope="module")
def damaged(new_workspace):
    """The hook's two replies to a patch that does every kind of damage, and the one proof behind them."""
    site = with_site(new_workspace()).write({"contracts/data/kit.css": ""})
    site.edit("contracts/opens.yaml", "390x700", "390x700, routes: {/kit.css: {file: kit.css}}")
    site.write({"site/index.html": PAGE.format(NEIGHBOURS)}).commit()
    site.write({"site/style.css": STYLE + DAMAGING})
    site.edit(
        "site/index.html", "</main>", "<img src=gone.png alt=Logo><script>console.error('No stock')</script></main>"
    )
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s", "cwd": str(site.root)})
    replies = [json.loads(site.agentproof("hook", "claude-code", stdin=event).stdout) for _ in range(2)]
    [folder] = site.root.glob(".agentproof/runs/*")
    report = json.loads((folder / "report.json").read_bytes())
    damage = [each for each in report["pages"]["found"] if each["damage"]]
    return SimpleNamespace(replies=replies, folder=folder, report=report, damage=damage)


def test_the_hook_tells_the_agent_of_damage_once_and_then_the_person(damaged):
    first, second = damaged.replies
    assert 'link "Ask us" (.wide)' in first["reason"]
    assert "reason" not in second
    assert "damages a page" in second["systemMessage"]


def test_each_kind_of_damage_is_named(damaged):
    damage = damaged.damage
    assert sorted((each["kind"], each["element"], each["width"]) for each in damage) == [
        ("clipped", 'paragraph "Terms apply to every order" (.cut)', 390),
        ("covered", 'button "Pay"', 390),
        ("error", 'image "Logo"', 390),
        ("error", "the page", 390),
        ("overflow", 'link "Ask us" (.wide)', 390),
        ("overflow", 'paragraph "Only at a desk" (.desktop)', 1280),
        ("unreadable", 'b "Total"', 390),
        ("unreadable", 'field "Send"', 390),
        ("unreadable", 'heading "Welcome"', 390),
        ("unreadable", 'paragraph "In a frame" (.framed)', 390),
    ]


def test_damage_waits_for_a_person(damaged):
    report, damage = damaged.report, damaged.damage
    assert (report["result"], report["contracts"][0]["verdict"]) == ("needs_approval", "held")
    assert {edit["digest"] for edit in report["edits"]} == {each["digest"] for each in damage}


def test_damage_comes_with_its_style_rule_and_pictures(damaged):
    folder = damaged.folder
    wide = next(each for each in damaged.damage if "Ask us" in each["element"])
    assert (wide["after"], wide["rule"]) == ("527 px past the right edge", ".wide { display: block; width: 900px }")
    assert (wide["at"]["file"], wide["at"]["line"]) == ("site/style.css", 4)
    assert [(folder / wide["images"][side]).is_file() for side in ("before", "after")] == [True, True]
    assert f'id="/page/{wide["digest"]}"' in (folder / "report.html").read_text(encoding="utf-8")


def test_what_pages_hide_on_purpose_is_no_damage_and_noise_is_no_change(site):
    site.write({"site/index.html": PAGE.format("<ul><li class=a1>Tea<li class=a1>Milk</ul><h1>Shop</h1>")}).commit()
    rebuilt = '<div><ul><li class=b2>Tea<li class=b2>Milk</ul></div><h1 style="color: green">Shop</h1>'
    run = site.write({"site/index.html": PAGE.format(rebuilt + HARMLESS)}).check_here()
    found = run.report["pages"]["found"]
    assert (run.result, run.report["pages"]["compared"]) == ("unproven", 2), run.text
    assert [(each["kind"], each["element"]) for each in found if each["kind"] != "added"] == [
        ("style", 'heading "Shop"')
    ]
    assert not [each for each in found if "Tea" in each["element"] or "#clock" in each["element"]]


def test_a_page_that_the_patch_hides_from_the_survey_waits_for_a_person(site):
    site.write({"site/index.html": PAGE.format("")}).commit()
    run = site.write({"site/index.html": PAGE.format("<script>getComputedStyle = null</script>")}).check_here()
    [edit] = run.report["edits"]
    assert (run.result, run.verdicts["opens"]) == ("needs_approval", "held"), run.text
    assert "/ could not be surveyed on the after side" in edit["new"]
    assert "could not be surveyed" in run.text


def test_a_removed_image_is_damage_although_a_pending_contract_never_asked_for_it(site):
    image = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    page = '<!doctype html><img loading=lazy src=map.svg alt=Map width=50 style="display: block; margin-top: 20000px">'
    site.write({"site/index.html": page, "site/map.svg": image})
    site.write({"contracts/agentproof.yaml": "app: {static: site}\ntimeouts: {check: 0.1s}\n"})
    site.edit("contracts/opens.yaml", "when:", "pending: It has no main yet.\nwhen:").commit()
    (site.root / "site/map.svg").unlink()
    run = site.prove_here(strength="off")
    assert [(each["element"], each["after"]) for each in run.report["pages"]["found"]] == [
        ('image "Map"', "broken image: /map.svg")
    ], run.text


def test_damage_that_cannot_be_looked_at_again_waits_for_a_person(site):
    starts_once = f"mkdir {site.outside}/started-$(cat side) && exec python -m http.server -b 127.0.0.1 -d site"
    site.write({"contracts/agentproof.yaml": f"app: {{start: '{starts_once} ${{{{ port }}}}'}}\n", "side": "before"})
    site.write({"site/index.html": PAGE.format("<b>Total</b>")}).commit()
    run = site.write({"side": "after", "site/style.css": STYLE + "b { color: white }"}).check_here("--strength=off")
    assert run.result == "needs_approval", run.text
    assert run.report["edits"][0]["new"].startswith('seemed damaged (b "Total": #ffffff on #ffffff')


def test_a_menu_that_now_closes_on_resizing_is_still_compared_and_the_findings_are_kept(workspace):
    page = """<!doctype html><input id=who aria-label=Name>
        <button onclick="menu.hidden = false; who.value = ''">Menu</button>
        <a id=menu hidden href=#help onclick="note.hidden = false">Help</a><p id=note hidden>Ask us</p>"""
    workspace.write({"contracts/agentproof.yaml": "app: {static: site}\ntimeouts: {action: 2s}\n"})
    steps = "[{goto: /}, {fill: input, with: Al}, {click: button}, {click: a}, {hover: p}]"
    workspace.require("helps", f"when: {steps}\nthen: {{element: p, visible: true}}\n")
    workspace.write({"site/index.html": page}).commit()
    patch = "<script>onresize = () => { menu.hidden = true }</script>"
    patch += "<style>p:not(:hover), input { color: white }</style>"
    workspace.write({"site/index.html": page + patch})
    first, second = (workspace.prove_here(strength="off") for _ in range(2))
    typed, damage = (each for each in first.report["pages"]["found"] if each["damage"])
    assert (typed["kind"], typed["element"]) == ("unreadable", 'field "Name" (#who)'), first.text
    assert (damage["kind"], damage["element"]) == ("unreadable", 'paragraph "Ask us" (#note)'), first.text
    assert second.report["pages"] == first.report["pages"]
    assert (workspace.root / ".agentproof/runs" / second.report["run"] / damage["images"]["after"]).is_file()


def test_a_link_and_a_button_that_no_contract_clicks_are_tried_under_differences(workspace):
    server = """
        from flask import Flask
        app = Flask(__name__)
        app.get("/", endpoint="home")(lambda: '''<a href=/help>Help</a> <a href=/old>Old</a>
            <a href="mailto:a@b">Mail</a> <button onclick="confirm('Sure?') && this.remove()">Delete</button>''')
        app.get("/help", endpoint="help")(lambda: "Ask us")
        app.get("/old", endpoint="old")(lambda: 1 / 0)
    """
    settings = "app: {start: 'python -m flask --app server run --port ${{ port }}'}\n"
    workspace.write({"server.py": server, "contracts/agentproof.yaml": settings})
    workspace.require("opens", "when: {goto: /}\nthen: {element: button, count: 1}\n").commit()
    workspace.edit("server.py", '"Ask us"', "missing").edit("server.py", "this.remove()", "this.erase()")
    found = workspace.check_here("--differences=report").report["differences"]["found"]
    assert {each["input"]: each["after"] for each in found if each["kind"] == "raises"} == {
        'click link "Help" on /': "GET /help gives 500",
        'click button "Delete" on /': "throws TypeError: this.erase is not a function",
    }


def test_pixels_are_compared_with_the_base_and_a_cdn_is_answered_from_files(workspace):
    links = "".join(f"<link rel=stylesheet href=https://cdn.example/{name}.css>" for name in ("kit", "fonts"))
    settings = "app: {static: site}\nnetwork: local\ntimeouts: {check: 0.3s}\n"
    settings += "services: {kit: {stub: {GET /kit.css: {file: contracts/data/kit.css}}}}\n"
    page = f"{links}<style>h2 {{ color: red }} h3 {{ color: red }}</style><h1>One</h1><h2>Two</h2><h3>Three</h3>"
    workspace.write({"contracts/agentproof.yaml": settings, "site/index.html": page})
    workspace.write({"contracts/data/kit.css": "h1 { color: rgb(1, 2, 3) }"}).require(
        "looks",
        """
        given: {routes: {"https://cdn.example/kit.css": {file: contracts/data/kit.css}}}
        when:
          - get: ${{ kit.url }}/kit.css
            then: {body: {$contains: rgb}, headers: {content-type: text/css}}
          - goto: /
        then:
          - {element: h1, css: {color: "rgb(1, 2, 3)"}}
          - {element: h2, screenshot: {$unchanged: true}, css: {$unchanged: true}}
          - {element: h3, screenshot: {$unchanged: true}}
        """,
    ).commit()
    run = workspace.edit("site/index.html", "red } h3 { color: red", "#f00 } h3 { color: blue").check_here()
    [edit] = run.report["edits"]
    assert (run.result, edit["old"]) == ("needs_approval", "as on the base"), run.text
    assert "pixels differ" in edit["new"]
    [note] = run.contract("looks")["notes"]
    assert "lacked the stylesheet https://cdn.example/fonts.css," in note["message"]


def test_controls_past_the_limit_are_said_to_be_untested(site):
    site.write({"site/index.html": PAGE.format("<button>Buy</button>" * 401)}).commit()
    pages = (
        site.write({"site/style.css": f"{STYLE}button {{ color: navy; }}"}).check_here("--strength=off").report["pages"]
    )
    assert pages["skipped"] == ["/ has too many controls, so its last ones may be covered unnoticed"]
