"""pytest-playwright is optional. It works for those who use it, and leaves other projects alone."""

import pytest

OWN_OPTIONS = """
    import pytest

    def pytest_addoption(parser):
        parser.addoption("--browser", default="lynx")
        parser.addoption("--output", default="reports")
        parser.addoption("--device", dest="accelerator")
        parser.addoption("--base-url", default="http://own.invalid")

    @pytest.fixture
    def browser(request):
        return request.config.getoption("--browser")

    @pytest.fixture
    def base_url():
        return "own"
"""
OWN_TEST = """
    import os, pytest

    @pytest.mark.parametrize("page", [1])
    def test_own(browser, page, base_url, request):
        assert (request.node.name, browser, base_url) == ("test_own[1]", os.environ["WANTED"], "own")
        assert request.config.getoption("--output") == "reports"
"""
KEPT = {"test-results/old.xml": "<testsuite/>", "reports/old.txt": "old"}


def kept(workspace):
    return [name for name in KEPT if (workspace.root / name).exists()]


@pytest.mark.parametrize(
    ("folder", "arguments", "wanted"),
    [
        ("tests", ["-p", "agentproof", "--browser", "links", "--device=gpu"], "links"),
        ("tests", ["-p", "playwright"], "lynx"),
        ("found/by/collection", [], "lynx"),
    ],
    ids=["loaded after us", "loaded before us", "a late conftest"],
)
def test_a_projects_own_options_fixtures_and_folders_are_its_own(workspace, folder, arguments, wanted):
    workspace.write({f"{folder}/conftest.py": OWN_OPTIONS, f"{folder}/test_own.py": OWN_TEST, **KEPT})
    workspace.env["WANTED"] = wanted
    done = workspace.run("pytest", "-W", "error", *arguments)
    assert (done.code, kept(workspace)) == (0, list(KEPT)), done.text


def test_a_plain_run_keeps_test_results_and_its_ids(workspace):
    test = "import pytest\n@pytest.mark.parametrize('context', [1])\ndef test_a(context): pass"
    done = workspace.write({"test_a.py": test, **KEPT}).run("pytest", "-v")
    assert ("test_a[1] PASSED" in done.stdout, kept(workspace)) == (True, list(KEPT)), done.text


def test_a_project_that_uses_it_loses_nothing(workspace):
    test = """
        def test_a(playwright, output_path, browser_name, base_url, browser_type_launch_args):
            assert (base_url, browser_type_launch_args) == ("http://a.invalid", {"headless": False})
    """
    options = ["--browser", "firefox", "--browser", "webkit", "--headed", "--base-url", "http://a.invalid"]
    done = workspace.write({"test_a.py": test, **KEPT}).run("pytest", "-v", *options)
    assert ("test_a[webkit] PASSED" in done.stdout, "2 passed" in done.stdout) == (True, True), done.text
    assert kept(workspace) == ["reports/old.txt"]


def test_check_applies_fixtures_that_extend_the_originals(workspace):
    conftest = """
        import pytest

        def pytest_addoption(parser):
            parser.addoption("--browser", default="lynx")

        @pytest.fixture(scope="session")
        def browser_type_launch_args(browser_type_launch_args):
            return {**browser_type_launch_args, "args": ["--js-flags=--expose-gc"]}

        @pytest.fixture(scope="session", name="browser_context_args")
        def phone(browser_context_args, playwright):
            return {**browser_context_args, **playwright.devices["Pixel 5"]}
    """
    workspace.write({"contracts/conftest.py": conftest, "contracts/agentproof.yaml": "app: {static: .}"})
    workspace.require("fits", "when: {goto: /}\nthen: {js: '[screen.width, typeof gc]', is: [393, function]}")
    done = workspace.write({"index.html": "<title>a</title>"}).commit().check()
    assert done.verdicts == {"fits": "held"}, done.text
    workspace.run("pytest", "contracts", "-p", "no:playwright").assert_refused(1, "leave out -p no:playwright")


def test_contracts_have_its_options_and_fixtures_without_it(workspace):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def browser_context_args(browser_context_args):
            return {**browser_context_args, "locale": "de-DE"}
    """
    workspace.write({"contracts/conftest.py": conftest, "contracts/agentproof.yaml": "app: {static: .}"})
    workspace.require("fits", "when: {goto: /}\nthen: {js: '[screen.width, navigator.language]', is: [393, de-DE]}")
    workspace.write({"index.html": "<title>a</title>"}).commit()
    done = workspace.run("pytest", "contracts", "-p", "no:playwright", "--device", "Pixel 5", "--slowmo=1")
    assert (done.code, "1 passed" in done.stdout) == (0, True), done.text


def test_a_test_can_run_pytest_and_soft_assertions_are_still_collected(workspace):
    test = """
        from playwright._impl._assertions import _record_soft_or_raise

        def test_nested(pytester):
            pytester.makepyfile("def test_inner(): pass")
            pytester.runpytest().assert_outcomes(passed=1)

        def test_soft():
            _record_soft_or_raise(AssertionError("softly"), is_soft=True)  # as expect.soft does, with no browser
    """
    done = workspace.write({"test_a.py": test}).run("pytest", "-p", "pytester")
    done.assert_refused(1, "test_soft - AssertionError: softly", "1 failed, 1 passed")
