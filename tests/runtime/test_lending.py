"""A side runs whatever the checkout can, and never a build of other sources."""

import contextlib
import json
import os
import shutil
import sysconfig

import pytest

from pytest_agentproof.runtime import ignored
from pytest_agentproof.runtime.confinement import confined, why_unavailable
from pytest_agentproof.runtime.pool import Pool
from pytest_agentproof.runtime.products import Products
from tests.proof.tests.support import patch_of
from tests.runtime.sides import contents, run

SOURCE = """
    #include <Python.h>
    static PyObject *rate(PyObject *self, PyObject *_) { return PyLong_FromLong(2); }
    static PyMethodDef methods[] = {{"rate", rate, METH_NOARGS, 0}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", 0, -1, methods};
    PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""
COMPILE = [
    "gcc",
    "-shared",
    "-fPIC",
    f"-I{sysconfig.get_path('include')}",
    "src/shop/_fast.c",
    "-o",
    "src/shop/_fast.so",
]
BACKEND = f"""
    import subprocess, zipfile

    def build_wheel(folder):
        subprocess.run({COMPILE[:-1]!r} + ["made.so"], check=True)
        with zipfile.ZipFile(folder + "/shop.whl", "w") as wheel:
            wheel.write("made.so", "shop/_fast.so")
"""
RATE = "import sys; sys.path.append('src'); import shop._fast; print(shop._fast.rate())"
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.fixture
def both(workspace, sides):
    """Makes the two sides of a new proof."""
    with contextlib.ExitStack() as stack:

        def make():
            stack.close()
            pool = stack.enter_context(contextlib.closing(Pool(patch_of(workspace))))
            return pool.cached_copy(pool.patch.before), pool.cached_copy(pool.patch.after)

        yield make


def test_tests_get_ignored_files_but_no_environment_cache_or_expectation(workspace, both, monkeypatch):
    monkeypatch.setattr(ignored, "MOST_BYTES", 100)
    needed = {".env": "KEY=1", "data/rows.csv": "rows", "build/lib/libshop.so": "!"}
    others = dict.fromkeys(
        ["env/pyvenv.cfg", "out/CACHEDIR.TAG", "conftest.py", "report/results.xml", "build/CMakeCache.txt"], ""
    )
    others["models/large"] = "x" * 100
    settings = "suites: [{runner: junit, run: 'true', results: report/*.xml, files: [spec]}]"
    workspace.write({".gitignore": "\n".join([*needed, *others]), "contracts/agentproof.yaml": settings}).commit()
    workspace.write({**needed, **others, "new": ""})
    before, after = both()
    theirs = contents(workspace.root / "data")
    for side in (before, after, before):
        script = "cat .env data/rows.csv build/lib/* models/*; echo >data/rows.csv; rm .env; test -d models || exit 1; "
        script += "ls -d env out conftest.py report build/CM* || true"
        assert run(side, "sh", "-c", script).stdout == "KEY=1rows!"
        side.undo_writes()
        assert not (side.root / "data").exists()  # contracts do not see it
    assert contents(workspace.root / "data") == theirs
    run(after, "true")
    after.close()
    assert b"KEY=1" not in contents(after.folder.path).values()


def test_tests_get_a_submodules_ignored_files_with_their_secrets_masked(workspace, both):
    workspace.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(workspace.commit().root), "lib")
    files = {"lib/_version.py": "1.0 ", "lib/.env": "KEY=Hq4Wm8Zt2Kc6Xe9"}
    workspace.commit().write({".git/modules/lib/info/exclude": "_version.py\n.env\n", **files, "new": ""})
    for side in both():
        printed = run(side, "cat", *files).stdout
        assert (printed, side.spec.products.patch.mask(printed)) == ("".join(files.values()), "1.0 KEY=***")


BUILDS_ITSELF = {"pyproject.toml": "[build-system]\nbuild-backend = 'backend'\n", "backend.py": BACKEND}


@pytest.fixture
def native(workspace):
    return workspace.write({".gitignore": "*.so\n", "src/shop/__init__.py": "", "src/shop/_fast.c": SOURCE}).commit()


def rates(both):
    return [(done := run(side, "python", "-c", RATE)).wrong_code or done.stdout for side in both()]


def change_after_building(native):
    native.run(*COMPILE)
    os.utime(native.root / "src/shop/_fast.so", (1, 1))
    native.edit("src/shop/_fast.c", "(2)", "(3)")


@needs_gcc
def test_an_extension_serves_both_sides_while_its_sources_are_the_same(native, both):
    native.write({"src/shop/__init__.py": "# unrelated\n"}).run(*COMPILE)
    assert rates(both) == ["2", "2"]


@needs_gcc
def test_an_extension_that_is_older_than_its_source_is_the_wrong_code(native, both):
    change_after_building(native)
    assert "src/shop/_fast.so is older than src/shop/_fast.c. Add `build:" in rates(both)[1]


@needs_gcc
def test_the_patchs_build_of_an_extension_does_not_serve_the_base(native, both):
    native.edit("src/shop/_fast.c", "(2)", "(3)").run(*COMPILE)
    before, after = rates(both)
    assert ("_fast.so is the checkout's build" in before, after) == (True, "3")


@needs_gcc
def test_each_side_rebuilds_an_outdated_extension_with_the_projects_backend(native, both):
    change_after_building(native.write(BUILDS_ITSELF).commit())
    assert rates(both) == ["2", "3"]


@needs_gcc
def test_each_side_builds_a_declared_extension_that_the_checkout_lacks(native, both):
    native.write({**BUILDS_ITSELF, "setup.py": "ext_modules = []"}).commit().edit("src/shop/_fast.c", "(2)", "(3)")
    assert rates(both) == ["2", "3"]


def test_a_shared_cargo_folder_becomes_each_sides_own(workspace, both, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(workspace.outside / "target"))
    workspace.commit().write({"new": ""})
    for side in both():
        assert run(side, "printenv", "CARGO_TARGET_DIR").stdout.startswith(str(side.folder.path))


def test_each_side_builds_a_changed_workspace_package_and_has_its_own_file_dependency(workspace, both):
    rates = {"name": "rates", "main": "dist/index.js", "scripts": {"build": "mkdir dist && cp src/index.js dist/"}}
    workspace.write(
        {
            ".gitignore": "node_modules\ndist\n",
            "package.json": json.dumps({"dependencies": {"rates": "*", "fees": "file:./fees"}}),
            "rates/package.json": json.dumps(rates),
            "fees/package.json": '{"name": "fees"}',
            **dict.fromkeys(["rates/src/index.js", "rates/dist/index.js"], "module.exports = 1"),
            **dict.fromkeys(["fees/index.js", "node_modules/fees/index.js"], "module.exports = 10"),
        }
    ).commit()
    (workspace.root / "node_modules/rates").symlink_to("../rates")

    def seen():
        made = both()
        done = [run(side, "node", "-p", "require('rates') + require('fees')") for side in made]
        return [each.wrong_code or each.stdout for each in done], [len(side.builds) for side in made]

    workspace.write({"rates/test/a.js": ""})
    assert seen() == (["11", "11"], [0, 0])
    os.utime(workspace.root / "rates/dist/index.js", (1, 1))
    workspace.edit("rates/src/index.js", "1", "2").edit("fees/index.js", "10", "20")
    assert seen() == (["11", "22"], [1, 1])
    workspace.edit("rates/src/index.js", "2", "3")
    assert seen() == (["11", "23"], [0, 1])


def test_no_secret_of_a_file_that_is_not_committed_is_shown_or_stays_in_the_cache(workspace, sides):
    settings = {".gitignore": "var/\nkeys/\n", "contracts/agentproof.yaml": "link: [keys]"}
    files = {".env": "KEY=Hq4Wm8Zt2Kc6Xe9", "var/app.json": '{"api_key": "Hq4Wm8Lp3"}', "keys/db_password": "Hq4Wm8Ru7"}
    workspace.write(settings).commit().write({**files, "var/large": bytes(2**21)})
    with contextlib.closing(Pool(patch := patch_of(workspace))) as pool:
        printed = run(pool.cached_copy(patch.after), "cat", *files).stdout
        assert (printed, patch.mask(printed)) == ("".join(files.values()), 'KEY=***{"api_key": "***"}***')
    stored = patch.repository.git.raw("cat-file", "--batch-all-objects", "--batch")
    assert b"Hq4Wm8" not in b"".join([stored, *contents(workspace.outside / "cache").values()])
    workspace.write({".env": "KEY=Hq4Wm8Zt2Kc6Xe0"})
    assert patch.repository.working_tree() != patch.after.tree.id


@pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable())
def test_setup_runs_again_after_confined_code_has_changed_its_output(workspace, sides):
    workspace.commit()
    settings = "setup: mkdir vendor && echo whole >vendor/library"
    with sides.after(settings) as side, confined(side):
        run(side, "sh", "-c", "echo damaged >vendor/library")
    with sides.after(settings) as side, confined(side):
        assert run(side, "cat", "vendor/library").stdout == "whole"
    assert sides.after(settings).builds == []


@pytest.mark.parametrize(
    ("user", "unused"),
    [("test.js", []), ("test-d/a.ts", []), ("src/a.spec.ts", []), ("serve.py", []), ("scripts/size.js", ["dist"])],
)
def test_outdated_output_is_built_only_if_a_test_names_it(workspace, user, unused):
    manifest = json.dumps({"main": "dist/index.js", "scripts": {"build": "cp -r src dist"}})
    workspace.write({".gitignore": "dist", "package.json": manifest, user: "load('./dist/index.js')"})
    workspace.write(dict.fromkeys(["src/index.js", "dist/index.js"], "1")).commit().write({"src/index.js": "2"})
    assert Products(patch_of(workspace)).unused == unused
