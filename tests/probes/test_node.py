"""Node processes resolve to their side's code, and say what they loaded."""

import shutil

import pytest

from tests.runtime.sides import contents, digest, run, sources

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed.")
LINK = "link: [node_modules]"


def prices(number):
    return {
        "packages/prices/index.cjs": f"exports.price = {number};\n",
        "packages/prices/index.mjs": f"export const price = {number};\n",
    }


@pytest.fixture
def monorepo(workspace):
    """As npm links a workspace. `shelf` is a dependency that itself imports the workspace's package."""
    workspace.write({
        ".gitignore": "node_modules/\n",
        "packages/prices/package.json": '{"exports": {"import": "./index.mjs", "require": "./index.cjs"}}',
        "common.cjs": "console.log(require('@shop/prices').price);\n",
        "module.mjs": "import { price } from '@shop/prices';\nconsole.log(price);\n",
        "node_modules/shelf/index.js": "console.log(require('@shop/prices').price);\n",
        "node_modules/shelf/index.mjs": "console.log((await import('@shop/prices')).price);\n",
        "node_modules/.vite/deps.js": "// compiled from the patch",
        **prices(1),
    }).commit().write(prices(2))  # fmt: skip
    (workspace.root / "node_modules/@shop").mkdir()
    (workspace.root / "node_modules/@shop/prices").symlink_to("../../packages/prices")
    return workspace


@pytest.mark.parametrize(("entry", "kind"), [("common.cjs", "cjs"), ("module.mjs", "mjs")])
def test_a_linked_workspace_package_is_the_sides_own(monorepo, sides, entry, kind):
    before, after = (run(side(LINK), "node", entry) for side in (sides.before, sides.after))
    assert (before.stdout, after.stdout, before.wrong_code, after.wrong_code) == ("1", "2", "", "")
    package = f"packages/prices/index.{kind}"
    assert sources(before).items() >= {entry: digest(monorepo.read(entry)), package: digest(prices(1)[package])}.items()
    assert not [item for item in before.loaded if "node_modules" in item.name]


def test_a_dependency_that_imports_the_workspace_gets_the_side_too(monorepo, sides):
    before = sides.before(LINK)
    for code in ("require('shelf')", "import('shelf/index.mjs')"):
        done = run(before, "node", "-e", code)
        assert (done.stdout, done.wrong_code) == ("1", "")


def test_workers_and_children_stay_on_their_side(monorepo, sides):
    code = """
        const { execFileSync, execSync } = require("node:child_process");
        execFileSync(process.execPath, ["-e", "require('shelf')"], { env: {}, stdio: "inherit" });
        execSync(`NODE_OPTIONS=--no-warnings node -e "require('shelf')"`, { stdio: "inherit" });
        new (require("node:worker_threads").Worker)("./node_modules/shelf/index.mjs");
    """
    done = run(sides.before(LINK), "node", "-e", code)
    assert (done.stdout.split(), done.wrong_code) == (["1"] * 3, "")


def test_a_module_that_only_the_patch_has_is_missing_from_the_base(monorepo, sides):
    monorepo.write({"added.cjs": "console.log('patched');\n"})
    done = sides.before(LINK).run(["node", str(monorepo.root / "added.cjs")], timeout=60)
    assert (done.exit_code, done.stdout) == (1, "")


def test_caches_in_node_modules_are_neither_borrowed_nor_written(monorepo, sides):
    theirs = contents(monorepo.root / "node_modules")
    run(sides.before(LINK), "sh", "-c", "mkdir node_modules/.vite && touch node_modules/.vite/deps.js")
    assert contents(monorepo.root / "node_modules") == theirs


def test_a_deployed_copy_with_another_version_is_named(monorepo, sides):
    deployed = shutil.copytree(monorepo.root, monorepo.outside / "deployed", symlinks=True)
    monorepo.write(prices(3))
    done = run(sides.after(LINK), "node", deployed / "module.mjs")
    assert f"{deployed}/packages/prices/index.mjs was loaded from outside" in done.wrong_code


def test_a_program_may_register_a_loader_of_its_own(monorepo, sides):
    """As tsx and ts-node do."""
    monorepo.write({
        "loader.mjs": "export const resolve = async (specifier, context, next) => next(specifier, context);\n",
        "register.mjs": "import { register } from 'node:module';\nregister('./loader.mjs', import.meta.url);\n",
    })  # fmt: skip
    after = sides.after(LINK)
    for option in ("--import=./register.mjs", "--loader=./loader.mjs"):
        done = run(after, "node", option, "module.mjs")
        assert (done.stdout, sources(done)["packages/prices/index.mjs"]) == (
            "2",
            digest(prices(2)["packages/prices/index.mjs"]),
        )


def test_a_failed_import_throws_the_same_error_as_without_the_probe(monorepo, sides):
    """pnpm 11 imports its optional settings, and goes on only after a native error."""
    said = "console.log(error.code, require('node:util').types.isNativeError(error))"
    done = run(sides.after(LINK), "node", "--eval", f"import('./absent.mjs').catch((error) => {said})")
    assert done.stdout.split() == ["ERR_MODULE_NOT_FOUND", "true"]
