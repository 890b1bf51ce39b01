import pytest

from pytest_agentproof.contract.loading import load_settings
from pytest_agentproof.contract.source import Mistake, Mistakes
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.runners.recognition import suites_of
from pytest_agentproof.runners.unjudged import notes_on
from pytest_agentproof.runtime.pool import Pool
from tests.proof.tests.support import judge, patch_of
from tests.runners.support import edits, package

SETTINGS = "contracts/agentproof.yaml"
JEST = {"web/package.json": package("jest"), "web/a.test.js": "it('a', () => { expect(1).toBe(2) })"}
PYTEST = {"tests/test_a.py": ""}
OWN_INI = PYTEST | {"tests/pytest.ini": "[pytest]"}
E2E = {"package.json": '{"scripts": {"e2e": "playwright test"}}', "e2e/a.spec.js": "import '@playwright/test'"}
GRUNT = {"package.json": package("grunt test", devDependencies={"grunt": "*"})}
BOTH = {"package.json": package("jest && playwright test")}
EXAMPLE = {"examples/a/go.mod": "", "examples/a/a_test.go": ""}
COMMANDS = "suites: [{runner: command, run: make lint}, {runner: command, run: make}]"
DJANGO = {"manage.py": "import django", "shop/tests.py": "def test_a(): pass"}


def suites(workspace):
    return sorted(f"{runner.name} {runner.suite.folder}".strip() for runner in suites_of(patch_of(workspace)))


@pytest.mark.parametrize(
    ("base", "patch", "found"),
    [
        (JEST | {"tests/test_a.py": ""}, {"web/package.json": None}, ["jest web", "pytest"]),
        (JEST, {SETTINGS: "suites: []"}, ["jest web"]),
        (JEST | {SETTINGS: "suites: []"}, {SETTINGS: None}, []),
        (JEST | {SETTINGS: "suites: [{runner: go, cwd: ./api/}]"}, {SETTINGS: "suites: []"}, ["go api"]),
        ({"test/fixtures/app/package.json": package("jest"), "go.mod": "", "a_test.go": ""}, {}, ["go"]),
        ({"a.test.mjs": "import 'node:test'"}, {}, ["node"]),
        (JEST | {"package.json": package("turbo test", devDependencies={"jest": "*"})}, {}, ["jest"]),
        (JEST, {"web/package.json": package("vitest")}, ["jest web"]),
        ({"package.json": package("ava")}, {}, ["npm"]),
        ({"package.json": package('echo "Error: no test specified" && exit 1')}, {}, []),
        (PYTEST | GRUNT, {}, ["pytest"]),
        (PYTEST | GRUNT, {"a.js": ""}, ["npm", "pytest"]),
        (PYTEST | GRUNT | {"node_modules/grunt/a.js": "", ".gitignore": "node_modules"}, {}, ["npm", "pytest"]),
        (PYTEST | E2E, {}, ["pytest"]),
        (PYTEST | E2E, {"e2e/a.spec.js": "import '@playwright/test'\n\n"}, ["playwright", "pytest"]),
        (PYTEST | EXAMPLE, {}, ["pytest"]),
        (PYTEST | EXAMPLE, {"examples/a/a.go": ""}, ["go examples/a", "pytest"]),
        (JEST | EXAMPLE, {}, ["go examples/a", "jest web"]),
        (JEST | {"demo/package.json": package("jest", dependencies={"jest": "*"})}, {}, ["jest web"]),
        (JEST | {SETTINGS: COMMANDS}, {SETTINGS: COMMANDS.replace("lint", "types")}, ["command"] * 3),
        (BOTH | {SETTINGS: "suites: [{runner: jest}, {runner: playwright}]"}, {}, ["jest"]),
        (OWN_INI, {}, ["pytest"]),
        (OWN_INI | {"pytest.ini": "[pytest]\ntestpaths = tests"}, {}, ["pytest"]),
        (OWN_INI | {"pytest.ini": "[pytest]\ntestpaths = src"}, {}, ["pytest", "pytest tests"]),
        ({f"api/{path}": text for path, text in (OWN_INI | {"setup.py": ""}).items()}, {}, ["pytest api"]),
        (PYTEST | {"pytest.ini": "[pytest]\ntestpaths = .", "shop/setup.py": "import pytest"}, {}, ["pytest"]),
        (DJANGO, {}, ["django"]),
        (DJANGO | {"pytest.ini": "[pytest]"}, {}, ["pytest"]),
        (DJANGO | {"pytest.ini": "[pytest]"}, {"pytest.ini": None}, ["django", "pytest"]),
    ],
)
def test_the_base_decides(workspace, base, patch, found):
    assert suites(workspace.write(base).commit().write(patch | {"new.txt": ""})) == found


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("[{runner: jst}]", "jest"),
        ("[{runner: junit, run: make}]", "needs 'run' and 'results'"),
        ("[{runner: go, results: a.xml}]", "is for junit"),
        ("[{runner: go, cwd: ../other}]", "not a folder inside"),
        ("[{runner: junit, run: make, results: ../*.xml}]", "not a path inside"),
        ("[{runner: junit, run: make, results: out/**.xml}]", "for folders only"),
        ('[{runner: go, run: go test -run "a}]', "not closed"),
        ("[{runner: go}, {runner: go, cwd: ./}]", "two go suites"),
    ],
)
def test_a_wrong_suite_is_refused(written, said):
    with pytest.raises((Mistake, Mistakes), match=said):
        load_settings(f"suites: {written}".encode(), SETTINGS, vocabulary())


def test_a_runner_that_is_not_installed(workspace):
    found = judge(workspace.write(JEST | {"yarn.lock": ""}).commit().edit("web/a.test.js", "2", "1"))
    assert edits(found)["a"] == ("changed", "expect(1).toBe(2)", "expect(1).toBe(1)")
    assert found.edits[0].cause.endswith("jest is not installed. Run `yarn install` in web/, and run again.")

    found = judge(workspace.commit().write({"web/a.js": ""}).commit().write({"web/a.js": "1"}), "affected")
    assert [(edit.subject, edit.kind) for edit in found.edits] == [("cd web && npm test", "cannot_run")]


def test_what_no_suite_runs_is_named_with_the_line_to_add(workspace):
    files = {
        "spec/cart_spec.rb": "describe Cart",
        "Makefile": "test: lint\n\tpytest\n",
        "api/go.mod": "",
        "api/a.go": "",
    }
    plain = {"api/Makefile": "test:\n\t@go test -v ./...\n"}
    patch = patch_of(workspace.write(PYTEST | files | plain).commit().write({"a.py": ""}))
    tests, command = (note.message for note in notes_on(patch, suites_of(patch)))
    assert tests.startswith("The tests in spec/cart_spec.rb were not run")
    assert command.startswith("`make test` was not run, only `pytest`.")
    assert 'suites: [{runner: pytest, run: make test}, {runner: go, cwd: "api"}]' in command


@pytest.mark.parametrize(
    ("settings", "is_borrowed"),
    [("", True), ("setup: uv sync", True), ("setup: make deps", False), ("app: {start: npm i && npm start}", False)],
)
def test_node_modules_is_borrowed_unless_a_command_may_write_there(workspace, settings, is_borrowed):
    workspace.write(JEST | {SETTINGS: settings, ".gitignore": "node_modules", "web/node_modules/a/b.js": ""}).commit()
    patch = patch_of(workspace)
    assert Pool(patch).links(patch.after) == ("web/node_modules",) * is_borrowed


def test_each_language_has_only_its_own_test_side(workspace):
    own = {"pytest": "tests/rows.json", "jest": "test/rows.json", "go": "api/test/rows.json"}
    tests = {"tests/test_a.py": "", "test/a.test.js": "", "api/test/a_test.go": "", "api/go.mod": ""}
    workspace.write({"package.json": package("jest"), **tests}).commit().write(dict.fromkeys(own.values(), "[]"))
    found = {runner.name: runner.files.test_side for runner in suites_of(patch_of(workspace))}
    assert (found["jest"], found["go"]) == ({own["jest"]}, {own["go"]})
    assert own["go"] not in found["pytest"]
