"""The lines of a page are counted in a contract's first attempt, and that decides nothing."""

import itertools

import pytest

from pytest_agentproof.analysis.strength.reach import Reach
from pytest_agentproof.analysis.strength.trials import MutantResult, Trials
from pytest_agentproof.drivers.browser.coverage import Coverage

PAGE = '<!doctype html><link rel="stylesheet" href="s.css"><script src="s.js"></script><button>Go</button>'
SCRIPT = """
    onclick = () => {
      if (location.search === "?tea")
        document.title = 'tea' + 1;
      else if (location.search === "?never")
        document.title = 'never' + 1;
      else
        document.title = 'other' + 1;
    };
"""
STYLE = "button { color: red }\ndialog { color: red }\n"
MISSED = {("site/s.js", 5), ("site/s.css", 2)}


def site(workspace, *names):
    workspace.write({"contracts/agentproof.yaml": "app: {static: site}", "site/index.html": PAGE})
    workspace.write({"site/s.js": SCRIPT.replace("'", '"'), "site/s.css": ""})
    for name in names:
        steps = f"when: [{{goto: '/?{name}'}}, {{click: button}}]\nthen: {{title: {name}1}}\n"
        workspace.require(name, steps)
    return workspace.commit().write({"site/s.js": SCRIPT, "site/s.css": STYLE})


def missed(run):
    assert not run.report["strength"]["unmeasured"]
    return {(gap["path"], gap["line"]) for gap in run.report["strength"]["gaps"] if gap["kind"] == "not_run"}


@pytest.fixture
def no_rerun(monkeypatch):
    monkeypatch.setattr(Reach, "_run_again", lambda _, wanted, __: pytest.fail(f"{wanted} ran again"))


@pytest.mark.usefixtures("no_rerun")
def test_each_contract_gets_its_own_lines_and_keeps_them_when_it_is_reused(workspace, monkeypatch):
    tried = {}

    def fate(_, ids, _path, content):
        tried[content] = ids
        return MutantResult("killed")

    monkeypatch.setattr(Trials, "fate", fate)
    site(workspace, "other", "tea")
    workspace.require("new", "when: {get: /new.txt}\nthen: {body: New.}").write(
        {"site/new.txt": "New.", "README.md": "Shop."}
    )
    run = workspace.prove_here(serial=True, pages="off")
    assert missed(run) == MISSED, run.text
    assert sorted(tried.values()) == [["other"], ["tea"]]

    workspace.write({"README.md": "Tea."})
    run = workspace.prove_here(serial=True, pages="off")
    assert all(each["after"]["reused"] for each in run.report["contracts"])
    assert missed(run) == MISSED, run.text


@pytest.mark.usefixtures("no_rerun")
def test_a_worker_tells_the_lines(workspace):
    run = site(workspace, "other", "tea").prove_here(workers=2, pages="off")
    assert missed(run) == MISSED, run.text


def test_counting_ends_once_every_changed_line_has_run(workspace, monkeypatch):
    watch, watched = Coverage.watch, []
    monkeypatch.setattr(Coverage, "watch", lambda self, page: watched.append(self.kinds) or watch(self, page))
    site(workspace, "other", "tea").commit().write({"site/s.css": STYLE.replace("red", "blue", 1)})
    run = workspace.prove_here(serial=True, pages="off")
    assert (watched, missed(run)) == ([{"style"}], set())


@pytest.mark.parametrize(("failures", "verdict"), [(99, "held"), (1, "flaky")])
def test_a_failure_is_excused_only_if_counting_always_causes_it(workspace, monkeypatch, failures, verdict):
    watch, calls = Coverage.watch, itertools.count()

    async def breaking(self, page, **options):
        if next(calls) < failures:
            await page.add_init_script("throw new Error('counted')")
        await watch(self, page, **options)

    monkeypatch.setattr(Coverage, "watch", breaking)
    run = site(workspace, "tea").prove_here(pages="off")
    assert run.verdicts == {"tea": verdict}, run.text
    assert not run.report["strength"]["gaps"]


def test_a_line_that_runs_as_a_pop_up_opens_is_not_said_never_to_have_run(workspace):
    page = '<!doctype html><script src="s.js"></script><a href="/?new" target="_blank">Open</a>'
    script = "if (location.search)\n  document.title = 'Tae';\n"
    workspace.write({"contracts/agentproof.yaml": "app: {static: site}", "site/index.html": page, "site/s.js": script})
    workspace.require("opens", "when: [{goto: /}, {click: a}]\nthen: {element: a, count: 1}").commit()
    run = workspace.edit("site/s.js", "Tae", "Tea").prove_here(pages="off")
    assert (run.verdicts, run.report["strength"]["gaps"]) == ({"opens": "held"}, [])
