"""Whatever starts Python in a side runs that side's code, and says what it loaded."""

import os
import py_compile
import shutil
import sys
import venv
from pathlib import Path
from subprocess import DEVNULL

import pytest

from tests.runtime.sides import digest, run, sources

SETTINGS = "python: .venv/bin/python"
MAIN = """
    def main():
        try:
            from tally.added import RATE
        except ImportError:
            RATE = None
        from tally.changed import VERSION
        print(RATE, VERSION)
"""
# As setuptools' finder does, it supplies the package's modules too, wherever the package itself was found.
FINDER = """
import os, sys
from importlib import util

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        first, *rest = name.split(".")
        stem = os.path.join({package!r}, *rest)
        files = [file for file in (os.path.join(stem, "__init__.py"), stem + ".py") if os.path.exists(file)]
        return util.spec_from_file_location(name, files[0]) if first == "tally" and files else None

sys.meta_path.append(Finder)
"""


def by_path(site, package):
    """uv, Poetry, hatch and flit; setuptools for a src folder."""
    (site / "tally.pth").write_text(f"{package.parent}\n")


def by_finder(site, package):
    """setuptools for a flat project; hatch and PDM through `editables`."""
    (site / "tally_finder.py").write_text(FINDER.format(package=str(package)))
    (site / "tally.pth").write_text("import tally_finder\n")


def by_links(site, package):
    """setuptools in strict mode."""
    farm = site.parents[3] / "build" / "__editable__.tally" / "tally"
    farm.mkdir(parents=True)
    for file in package.glob("*.py"):
        (farm / file.name).symlink_to(file)
    by_path(site, farm)


def by_copy(site, package):
    shutil.copytree(package, site / "tally")
    (site / "tally-1.dist-info").mkdir()
    (site / "tally-1.dist-info" / "RECORD").write_text("".join(f"tally/{f.name},,\n" for f in package.glob("*.py")))


def from_another_clone(site, package):
    by_finder(site, shutil.copytree(package, site.parents[4] / "clone" / "tally"))


def install(workspace, how=by_path, folder="src/tally"):
    """The patch adds one module and changes another. The install is made after it, and so has both."""
    workspace.write({".gitignore": ".venv/\nbuild/\n__pycache__/\n", "pyproject.toml": '[project]\nname = "tally"\n'})
    workspace.write({f"{folder}/__init__.py": MAIN, f"{folder}/changed.py": "VERSION = 1\n"}).commit()
    workspace.write({f"{folder}/added.py": "RATE = 7\n", f"{folder}/changed.py": "VERSION = 2\n"})
    environment = workspace.root / ".venv"
    venv.create(environment, symlinks=True)
    site = next(environment.glob("lib/*/site-packages"))
    how(site, workspace.root / folder)
    script = environment / "bin" / "tally"
    script.write_text(f"#!/bin/sh\n'''exec' \"{environment}/bin/python\" \"$0\"\n' '''\nimport tally\ntally.main()\n")
    script.chmod(0o755)
    return site


@pytest.mark.parametrize("folder", ["tally", "src/tally"])
@pytest.mark.parametrize("how", [by_path, by_finder, by_links, by_copy, from_another_clone])
def test_a_console_script_runs_its_own_side_however_the_project_is_installed(workspace, sides, how, folder):
    install(workspace, how, folder)
    before, after = (run(side(SETTINGS), workspace.root / ".venv/bin/tally") for side in (sides.before, sides.after))
    assert (before.stdout, before.wrong_code) == ("None 1", "")
    assert (after.stdout, after.wrong_code) == ("7 2", "")
    assert sources(before)[f"{folder}/changed.py"] == digest("VERSION = 1\n")
    assert sources(after)[f"{folder}/added.py"] == digest("RATE = 7\n")


def test_children_stay_on_their_side_however_they_are_started(workspace, sides):
    install(workspace, by_finder)
    workspace.write({"parent.py": """
        import multiprocessing, os, subprocess, sys

        def work():
            import tally
            tally.main()

        if __name__ == "__main__":
            child = [sys.executable, "-c", "import tally; tally.main()"]
            subprocess.run(child, env={}, cwd="/")
            subprocess.run(child, env={**os.environ, "PYTHONPATH": "elsewhere"})
            os.system("PYTHONPATH=elsewhere tally")
            for method in ("spawn", "forkserver"):
                worker = multiprocessing.get_context(method).Process(target=work)
                worker.start()
                worker.join()
            os.execve(sys.executable, child, {})
    """})  # fmt: skip
    workspace.git("add", "parent.py")
    workspace.git("commit", "-qm", "Parent")
    done = run(sides.before(SETTINGS), "python", "parent.py")
    assert (done.stdout.split("\n"), done.wrong_code) == (["None 1"] * 6, "")


@pytest.mark.parametrize("how", [by_path, by_copy])
def test_in_a_namespace_an_isolated_interpreter_runs_the_sides_code(workspace, sides, how):
    install(workspace, how)
    before = sides.before(SETTINGS)
    done = run(before, "python", "-I", "-c", "import tally; tally.main()")
    if before.supervisor.shield.is_refused:
        pytest.skip("This system allows no mount namespace.")
    assert (done.stdout, done.wrong_code) == ("None 1", "")
    assert "src/tally/changed.py" in {each.source for each in done.loaded}
    assert not list(workspace.root.glob(".venv/**/agentproof.pth"))


def test_an_interpreter_that_ignores_the_probe_makes_the_side_unknown(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_NAMESPACE", "off")
    install(workspace)
    before = sides.before(SETTINGS)
    assert "Leave out -I and -E" in run(before, "python", "-I", "-c", "import tally").wrong_code
    assert "Leave out -I and -E" in run(before, workspace.root / ".venv/bin/python", "-E", "-c", "pass").wrong_code
    assert not run(before, "python", "-c", "pass", "-I").wrong_code
    starting = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:], '-c', ''])"
    assert run(before, "python", "-c", starting, "-I").wrong_code
    assert run(before, "python", "-c", starting, "-ImShop", "-S").wrong_code
    assert run(before, "python", "-W", "error", "-I", "-c", "pass").wrong_code
    assert not run(before, "echo", "python", "-I").wrong_code
    assert not run(before, "python", "-IS", "-c", "pass").wrong_code
    assert not run(before, "python", "-c", starting, "-I", "-S").wrong_code


def test_an_existing_sitecustomize_still_runs(workspace, sides):
    (install(workspace) / "sitecustomize.py").write_text("import builtins\nbuiltins.GREETING = 'hello'\n")
    if Path(os.__file__).with_name("sitecustomize.py").exists():
        pytest.skip("This interpreter's own sitecustomize hides that of a virtual environment.")
    code = "import sitecustomize, tally; print(GREETING, sitecustomize.builtins.GREETING); tally.main()"
    assert run(sides.before(SETTINGS), "python", "-c", code).stdout == "hello hello\nNone 1"


def test_bytecode_that_claims_to_be_current_is_not_used(workspace, sides):
    workspace.write({".gitignore": "", "price.py": "print('stale')\n"})
    py_compile.compile(workspace.root / "price.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    workspace.write({"price.py": "print('first')\n"}).commit()
    with sides.after() as side:
        assert run(side, "python", "-c", "import price").stdout == "first"
    workspace.write({"price.py": "print('later')\n"})
    assert run(sides.after(), "python", "-c", "import price").stdout == "later"


def test_the_app_sees_no_sign_of_pytest(workspace, sides):
    workspace.commit()
    code = "import os, sys; print([name for name in (*sys.modules, *os.environ) if 'pytest' in name.lower()])"
    assert "PYTEST_CURRENT_TEST" in os.environ
    assert run(sides.after(), "python", "-c", code).stdout == "[]"


def test_what_is_recorded_is_what_ran_and_not_what_lies_there_afterwards(workspace, sides):
    program = "open('page.html').read()\nopen(__file__, 'w').write('# gone')\n"
    workspace.write({"app.py": program, "page.html": "<p>", "unused.py": ""}).commit()
    done = run(sides.after(), "python", "app.py")
    assert {(item.name, item.sha256) for item in done.loaded} == {
        ("app.py", digest(program)),
        ("page.html", digest("<p>")),
    }


def test_project_code_from_outside_the_copy_is_named(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_NAMESPACE", "off")
    workspace.write({".gitignore": "build/\n", "app.py": "", "page.html": "old"}).commit()
    workspace.write({"app.py": "pass\n", "page.html": "new", "build/app.py": ""})
    before, read = sides.before(), "import sys; open(sys.argv[1])"
    for named, words in (
        ("app.py", [workspace.root / "app.py"]),
        ("build/app.py", [workspace.root / "build/app.py"]),
        ("page.html", ["-c", read, workspace.root / "page.html"]),
    ):
        assert f"{named} was loaded from outside" in run(before, "python", *words).wrong_code


def test_ignored_tools_and_files_are_no_project_code(workspace, sides):
    workspace.write({".gitignore": ".tools/\n.env\nvendor/\n"}).commit()
    workspace.write({".tools/lint.py": "", ".env": "A=1", "vendor/library.py": ""})
    side = sides.after("copy: [.env]\nlink: [vendor]")
    workspace.write({".env": "A=2"})
    for words in (
        [workspace.root / ".tools/lint.py"],
        ["-c", "import sys; open(sys.argv[1])", workspace.root / ".env"],
        ["-c", "import vendor.library"],
    ):
        assert run(side, "python", *words).wrong_code == ""


def test_a_pythonpath_into_the_checkout_is_moved_onto_the_side(workspace, sides, monkeypatch):
    workspace.write({"lib/price.py": "print(1)\n"}).commit().write({"lib/price.py": "print(2)\n"})
    code = f"import sys; sys.path.insert(0, {str(workspace.root / 'lib')!r}); import price"
    assert run(sides.before(), sys.executable, "-c", code).stdout == "1"
    monkeypatch.setenv("PYTHONPATH", str(workspace.root / "lib"))
    assert run(sides.before(), sys.executable, "-c", "import price").stdout == "1"


def test_an_ignored_module_is_missed_by_name_until_it_is_carried(workspace, sides):
    install(workspace)
    workspace.write({".gitignore": ".venv/\n_version.py\n", "src/tally/_version.py": "print('v1')\n"})
    side = sides.after(SETTINGS)
    log, command = side.new_log(), ["python", "-c", "import tally._version"]
    child = side.supervisor.start(command, cwd=side.root, env=side.environment({}, log), stdout=DEVNULL, stderr=DEVNULL)
    assert child.popen.wait(60) == 1
    assert side.loads(log).absent == ("src/tally/_version.py",)
    carrying = sides.after(f"{SETTINGS}\ncopy: [src/tally/_version.py]")
    assert run(carrying, "python", "-c", "import tally._version").stdout == "v1"


def test_an_import_hook_that_comes_first_does_not_load_the_installed_copy(workspace, sides):
    site = install(workspace, by_copy)
    hook = "import sys, importlib.machinery as m; sys.meta_path.insert(0, m.PathFinder); import tally; tally.main()"
    side = sides.before(SETTINGS)
    done = run(side, "python", "-c", hook)
    assert (done.stdout, done.wrong_code) == ("None 1", "")
    assert "is an installed copy" in run(side, "python", site / "tally/changed.py").wrong_code


def test_project_code_that_a_pth_file_imported_before_the_probe_is_named(workspace, sides):
    (install(workspace) / "z.pth").write_text("import tally.changed\n")
    assert "was loaded from outside" in run(sides.before(SETTINGS), "python", "-c", "pass").wrong_code


def test_a_compiled_module_is_recorded(workspace, sides):
    compiled = Path(getattr(pytest.importorskip("_bisect"), "__file__", None) or pytest.skip("It is built in here."))
    workspace.write({f"fast/{compiled.name}": compiled.read_bytes()}).commit()
    done = run(sides.after(), "python", "-c", "import fast._bisect")
    assert sources(done) == {f"fast/{compiled.name}": digest(compiled.read_bytes())}


def test_a_deployed_copy_with_another_version_is_named_and_a_namesake_is_not(workspace, sides):
    workspace.write({"app.py": "import shop.price\n", "shop/price.py": "PRICE = 1\n"}).commit()
    deployed = shutil.copytree(workspace.root, workspace.outside / "deployed")
    workspace.write({"shop/price.py": "PRICE = 2\n"})
    assert run(sides.before(), "python", deployed / "app.py").wrong_code == ""
    after = sides.after()
    assert f"{deployed}/shop/price.py was loaded from outside" in run(after, "python", deployed / "app.py").wrong_code
    (workspace.outside / "app.py").write_text("'another program'")
    assert run(after, "python", workspace.outside / "app.py").wrong_code == ""


def test_the_module_that_maturin_writes_is_no_stale_copy_unless_it_has_more(workspace, sides):
    workspace.write({".gitignore": ".venv/\n", "pyproject.toml": '[project]\nname = "fares"\n'}).commit()
    venv.create(workspace.root / ".venv", symlinks=True)
    site = next(workspace.root.glob(".venv/lib/*/site-packages")).relative_to(workspace.root)
    text = 'from .fares import *\n\n__doc__ = fares.__doc__\nif hasattr(fares, "__all__"):\n    __all__ = fares.__all__'
    workspace.write({f"{site}/fares/__init__.py": text, f"{site}/fares-1.dist-info/RECORD": "fares/__init__.py,,\n"})
    side = sides.after(SETTINGS)
    assert run(side, "python", "-c", "import importlib.util as u; u.find_spec('fares')").wrong_code == ""
    workspace.write({f"{site}/fares/__init__.py": f"{text}\nRATE = 3"})
    done = run(side, "python", "-c", "import importlib.util as u; u.find_spec('fares')")
    assert "is an installed copy" in done.wrong_code
