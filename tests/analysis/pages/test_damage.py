"""Whole proofs in a real browser. Each holds many cases, since a proof of a page takes seconds."""

import json

import pytest

PAGE = """<!doctype html><meta charset=utf-8><meta name=viewport content="width=device-width">
<link rel=stylesheet href=style.css>
<main>{}</main>
<p id=clock></p><script>clock.textContent = `${{Math.random()}} ${{Date.now()}}`</script>
<p class=old>Never readable</p>
"""
STYLE = ".old { color: #fefefe; }\n.card { border: 1px solid; padding: 8px; }\n"
NEIGHBOURS = """
<div class=card><a class=wide href=#a>Ask us</a></div>
<p class=cut>Terms apply to every order</p>
<div style="position: relative"><button>Pay</button><div class=over></div></div>
<div id=host></div>
<script>host.attachShadow({mode: "open"}).innerHTML = "<b style='color: var(--ink)'>Total</b>"</script>
<iframe srcdoc="<link rel=stylesheet href=style.css><p class=framed>In a frame</p>"></iframe>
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


@pytest.fixture
def site(workspace):
    workspace.compares_pages = True
    return workspace.write({"contracts/agentproof.yaml": "app: {static: site}\n", "site/style.css": STYLE}).require(
        "opens", "given: {viewport: 390x700}\nwhen: {goto: /}\nthen: {element: main, count: 1}\n"
    )


def test_each_kind_of_damage_is_named_and_waits_for_a_person(site):
    site.write({"site/index.html": PAGE.format(NEIGHBOURS)}).commit()
    site.write({"site/style.css": STYLE + DAMAGING})
    site.edit(
        "site/index.html", "</main>", "<img src=gone.png alt=Logo><script>console.error('No stock')</script></main>"
    )
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s", "cwd": str(site.root)})
    first, second = (json.loads(site.agentproof("hook", "claude-code", stdin=event).stdout) for _ in range(2))
    assert 'link "Ask us" (.wide)' in first["reason"]
    assert "reason" not in second
    assert "damages a page" in second["systemMessage"]

    [folder] = site.root.glob(".agentproof/runs/*")
    report = json.loads((folder / "report.json").read_bytes())
    damage = [each for each in report["pages"]["found"] if each["damage"]]
    assert sorted((each["kind"], each["element"], each["width"]) for each in damage) == [
        ("clipped", 'paragraph "Terms apply to every order" (.cut)', 390),
        ("covered", 'button "Pay"', 390),
        ("error", 'image "Logo"', 390),
        ("error", "the page", 390),
        ("overflow", 'link "Ask us" (.wide)', 390),
        ("overflow", 'paragraph "Only at a desk" (.desktop)', 1280),
        ("unreadable", 'b "Total"', 390),
        ("unreadable", 'paragraph "In a frame" (.framed)', 390),
    ]
    assert (report["result"], report["contracts"][0]["verdict"]) == ("needs_approval", "held")
    assert {edit["digest"] for edit in report["edits"]} == {each["digest"] for each in damage}
    wide = next(each for each in damage if "Ask us" in each["element"])
    assert (wide["after"], wide["rule"]) == ("527 px past the right edge", ".wide { display: block; width: 900px }")
    assert (wide["at"]["file"], wide["at"]["line"]) == ("site/style.css", 4)
    assert [(folder / wide["images"][side]).is_file() for side in ("before", "after")] == [True, True]
    assert f'id="/page/{wide["digest"]}"' in (folder / "report.html").read_text(encoding="utf-8")


def test_what_pages_hide_on_purpose_is_no_damage_and_noise_is_no_change(site):
    site.write({"site/index.html": PAGE.format("<ul><li class=a1>Tea<li class=a1>Milk</ul><h1>Shop</h1>")}).commit()
    rebuilt = '<div><ul><li class=b2>Tea<li class=b2>Milk</ul></div><h1 style="color: green">Shop</h1>'
    run = site.write({"site/index.html": PAGE.format(rebuilt + HARMLESS)}).check()
    found = run.report["pages"]["found"]
    assert (run.result, run.report["pages"]["compared"]) == ("unproven", 2), run.text
    assert [(each["kind"], each["element"]) for each in found if each["kind"] != "added"] == [
        ("style", 'heading "Shop"')
    ]
    assert not [each for each in found if "Tea" in each["element"] or "#clock" in each["element"]]
