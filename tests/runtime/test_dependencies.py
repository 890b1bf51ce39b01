"""Only a change to what a project depends on makes one shared environment unfair to the base."""

from pytest_agentproof.git.dependencies import changed_manifests

PROJECT = '[project]\nversion = "{}"\ndependencies = [{}]\n'
PACKAGE = '{{"version": "{}", "devDependencies": {{"vite": "{}"}}}}'
DIFFERENT = {
    "a/pyproject.toml": (PROJECT.format(1, '"httpx"'), PROJECT.format(1, '"httpx>=1"')),
    "b/pyproject.toml": ('[tool.poetry.dependencies]\na = "1"', '[tool.poetry.dependencies]\na = "2"'),
    "a/package.json": (PACKAGE.format(1, 5), PACKAGE.format(1, 6)),
    "a/requirements/test.txt": ("a==1", "a==2"),
    "a/setup.py": ("setup(install_requires=['a'])", "setup(install_requires=['a', 'b'])"),
    "a/setup.cfg": ("[options]\ninstall_requires = a", "[options]\ninstall_requires = b"),
    "a/uv.lock": ("version = 1", "version = 2"),
}
SAME = {
    "pyproject.toml": (PROJECT.format(1, '"a", "b"'), PROJECT.format(2, '"b", "a"') + "[tool.ruff]\nfix = true"),
    "package.json": (PACKAGE.format(1, 5), PACKAGE.format(2, 5)),
    "requirements.txt": ("a==1\nb==1", "# Pinned.\nb==1  # for now\na==1\n"),
    "setup.py": ("setup(version='1', install_requires=['a'])", "setup(version='2', install_requires=['a'])"),
    "c/package.json": ('{"packageManager": "pnpm@10"}',) * 2,
    "c/package-lock.json": ("1", "2"),
    "docs/requirements.md": ("Fast", "Faster"),
}


def test_versions_comments_order_and_tool_settings_are_no_change_of_dependencies(workspace, sides):
    both = {**DIFFERENT, **SAME}
    workspace.write({name: old for name, (old, _) in both.items()}).commit()
    workspace.write({name: new for name, (_, new) in both.items()})
    repository = sides.repository
    tree = repository.working_tree()
    assert set(changed_manifests(repository, repository.changes("HEAD", tree), tree)) == set(DIFFERENT)
