"""syrupy comes with this plugin. It works for those who use it, and leaves other projects alone."""

import pytest

OWN = """
    import pytest

    def pytest_addoption(parser):
        parser.addoption("--snapshot-update", action="store_true")
        parser.addoption("--update-snapshots", action="store_true")

    @pytest.fixture
    def snapshot(request):
        return request.config.getoption("--snapshot-update")
"""


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [(["-p", "agentproof", "--update-snapshots"], False), (["-p", "syrupy", "--snapshot-update"], True)],
    ids=["loaded after us", "loaded before us"],
)
def test_a_projects_own_snapshots_and_options_are_its_own(workspace, arguments, wanted):
    test = f"def test_a(snapshot): assert snapshot is {wanted}"
    workspace.write({"conftest.py": OWN, "test_a.py": test, "__snapshots__/page.txt": "mine"})
    done = workspace.run("pytest", "-W", "error", *arguments)
    assert (done.code, "snapshot report" in done.text) == (0, False), done.text
    assert workspace.read("__snapshots__/page.txt") == "mine"


def test_a_project_that_uses_it_still_writes_snapshots_and_hears_of_unused_ones(workspace):
    test = """
        from syrupy.extensions.json import JSONSnapshotExtension

        def test_a(snapshot): assert snapshot.use_extension(JSONSnapshotExtension) == 1
        def test_b(snapshot): assert snapshot.use_extension(JSONSnapshotExtension) == 2
    """
    assert workspace.write({"test_a.py": test}).run("pytest", "--snapshot-update").code == 0
    workspace.edit("test_a.py", "def test_b", "def b").run("pytest", "-n1").assert_refused(1, "1 snapshot unused")
