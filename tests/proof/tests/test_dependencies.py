"""The base runs with the packages that it declares. They come from a folder of wheels and tarballs."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

TEST = "import coins\ndef test_old(): assert coins.VERSION == 1\ndef test_new(): assert coins.VERSION == 2"
LOCK = '[[package]]\nname = "coins"\nversion = "{}"\nsource = {{ registry = "wheels" }}\n'


def wheel(folder, version):
    with zipfile.ZipFile(folder / f"coins-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr("coins.py", f"VERSION = {version}")
        info = f"coins-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: coins\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return archive.filename


def outcomes(done):
    return {test["id"].rpartition("::")[2]: test["verdict"] for test in done.report["tests"]}


@pytest.fixture
def bumped(workspace):
    """Its environment has the patch's version, as a CI job's has."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace.root / ".venv"], check=True)
    shutil.unpack_archive(wheel(workspace.outside, 2), next(workspace.root.glob(".venv/lib/*/site-packages")), "zip")
    workspace.env.pop("VIRTUAL_ENV", None)
    links = str(workspace.outside)
    workspace.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": links, "UV_OFFLINE": "1", "UV_FIND_LINKS": links}
    return workspace.write({".gitignore": ".venv\n__pycache__", "test_coins.py": TEST})


def test_a_bump_in_a_lock_file_is_regressed_or_fixed(bumped):
    wheel(bumped.outside, 1)
    done = bumped.write({"uv.lock": LOCK.format(1)}).commit().write({"uv.lock": LOCK.format(2)}).check_here()
    assert outcomes(done) == {"test_old": "regressed", "test_new": "fixed"}, done.text
    assert "the base gets its own packages" in done.text


def test_only_requirements_that_are_in_use_are_installed(bumped):
    """The name of a group is no package, and the docs' packages are on neither side."""
    wheel(bumped.outside, 1)
    groups = '[dependency-groups]\ntest = ["coins=={0}"]\ndocs = ["absent=={0}"]\ndev = [{{include-group = "{1}"}}]'
    bumped.write({"pyproject.toml": groups.format(1, "docs")}).commit()
    done = bumped.write({"pyproject.toml": groups.format(2, "test")}).check_here()
    assert outcomes(done) == {"test_old": "regressed", "test_new": "fixed"}, done.text


def test_packages_that_cannot_be_installed_excuse_nothing(bumped):
    done = bumped.write({"requirements.txt": "coins==1"}).commit().write({"requirements.txt": "coins==2"}).check_here()
    done.assert_refused(1, "could not be given its own packages", "the patch may be the cause after all")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")
def test_a_bump_of_a_node_package_is_regressed(workspace):
    def install(version):
        files = {"package.json": json.dumps({"name": "coins", "version": f"{version}.0.0"})}
        files["index.js"] = f"exports.version = {version}"
        workspace.write({f"../package/{name}": text for name, text in files.items()})
        tarball = shutil.make_archive(workspace.outside / f"coins{version}", "gztar", workspace.outside, "package")
        assert workspace.run("npm", "install", tarball).code == 0

    workspace.env |= {"npm_config_offline": "true", "npm_config_cache": str(workspace.outside / "npm")}
    test = "require('node:test')('old', () => require('assert').equal(require('coins').version, 1))"
    workspace.write({".gitignore": "node_modules", "package.json": '{"scripts": {"test": "node --test"}}'})
    install(1)
    absolute = str(workspace.outside / "coins")
    workspace.write({"a.test.js": test}).edit("package.json", "../coins", absolute)
    workspace.edit("package-lock.json", "../coins", absolute).commit()
    install(2)
    assert outcomes(done := workspace.check_here()) == {"old": "regressed"}, done.text
