"""The real runners. Each proof holds many stories, since starting a runner is what takes the time."""

import math
import re
import socket
from contextlib import closing

import pytest

from pytest_agentproof.drivers.browser.launch import executable
from pytest_agentproof.judge.attempts import Run
from pytest_agentproof.runners.recognition import suites_of
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import Silence
from pytest_agentproof.runtime.pool import Pool
from tests.proof.tests.support import judge, patch_of, verdicts
from tests.runners.support import ONCE, edits, install, needs_node_runners, package

pytestmark = needs_node_runners

HEADS = {
    "vitest": "import { beforeAll as before, describe, it } from 'vitest'",
    "jest": "const before = beforeAll",
    "mocha": "",
    "node": "import { before, describe, it } from 'node:test'",
}
SCRIPTS = {
    "vitest": "vitest --bail 1",
    "jest": "NODE_OPTIONS=--no-warnings jest --bail --watchAll false",
    "mocha": "mocha --bail --expose-gc",
    "node": "node --test $(echo test/*.js)",
}
BASE = {
    "prices.js": """
        export const total = (price, n, coupon) => (price - coupon) * n
        export const tax = (price) => price / 5
        export const fee = () => 1
    """,
    "banner.js": "export const banner = () => 'Sale'\n",
    "test/a_exits.test.js": "HEAD\nit('exits', () => { process.exit(0) })\n",
    "test/banner.test.js": """
        HEAD
        import { banner } from '../banner.js'
        it('banner', () => assert.equal(banner(), 'Sale'))
    """,
    "test/total.test.js": """
        HEAD
        import { fee, total } from '../prices.js'
        describe('total', () => {
          it('twin', () => { assert.equal(total(10, 3, 5), 25) })
          it('twin', () => { assert.equal(fee(), 1) })
          for (const n of [1, 2]) it(`of ${n}`, () => { assert.equal(total(10, n, 0), 10 * n) })
        })
        describe('no database', () => {
          before(() => { throw new Error('refused') })
          it('stuck', () => {})
        })
    """,
    "test/tax.test.js": """
        HEAD
        import { tax } from '../prices.js'
        it('rewritten', () => { assert.equal(tax(10), 3) })
        it('skipped', () => { assert.equal(tax(20), 6) })
        it('old name', () => { assert.equal(tax(5), 1) })
    """,
}
FEATURE = {
    "gifts.js": "export const wrap = () => 2\n",
    "test/b_gifts.test.js": "HEAD\nimport { wrap } from '../gifts.js'\nit('wraps', () => assert.equal(wrap(), 2))\n",
}


def whole_run(runner, **how):
    with closing(Pool(runner.patch)) as pool, pool.copy_of(runner.patch.after.tree.id, runner.patch.after) as copy:
        return Run.of(runner.run(Selection(whole=True, **how), copy))


def written_for(runner, files):
    def written(text):
        text = text.replace("HEAD", f"import assert from 'node:assert'; {HEADS[runner]}")
        if runner in ("jest", "mocha"):
            text = re.sub(r"import (.*?) from ('.*?')", r"const \1 = require(\2)", text)
        return text.replace("export const ", "exports.") if runner in ("jest", "mocha") else text

    return {f"web/{name}": written(text) for name, text in files.items()}


@pytest.mark.parametrize("runner", HEADS)
def test_each_runner_tells_the_same_story(workspace, runner):
    manifest = package(SCRIPTS[runner], type="commonjs" if runner in ("jest", "mocha") else "module")
    install(workspace, "web").write({**ONCE, "web/package.json": manifest, **written_for(runner, BASE)}).commit()
    workspace.write(written_for(runner, FEATURE))
    workspace.edit("web/prices.js", "(price - coupon) * n", "price * n - coupon").edit("web/prices.js", "> 1", "> 2")
    for old, new in [("10), 3", "10), 2"), ("it('skipped", "it.skip('skipped"), ("old name", "new name")]:
        workspace.edit("web/test/tax.test.js", old, new)

    found = judge(workspace, "affected")

    judged = verdicts(found)
    assert (judged.pop("exits", None) or judged.pop("web/test/a_exits.test.js")).startswith(("unknown", "failing"))
    assert judged.pop("no database > stuck").startswith(("unknown", "failing"))
    assert judged == {
        "banner": "held",
        "wraps": "added",
        "total > twin": "fixed",
        "total > twin (2)": "regressed!",
        "total > of 1": "held",
        "total > of 2": "held",
        "rewritten": "redefined",
        "skipped": "pending",
        "new name": "held",
    }
    assert {name: edit for name, edit in edits(found).items() if name in judged} == {
        "rewritten": ("changed", "assert.equal(tax(10), 3)", "assert.equal(tax(10), 2)"),
        "skipped": ("skipped", "assert.equal(tax(20), 6)", "it.skip"),
    }
    regressed = next(test for test in found.tests if test.id == "web/test/total.test.js::total > twin (2)")
    assert regressed.runner == runner
    assert "assert.equal(fee(), 1)" in regressed.traceback


def test_an_old_failure_hides_no_later_step_and_a_workspace_runs_once(workspace):
    log = workspace.root.parent / "runs"
    counted = f"require('fs').appendFileSync({str(log)!r}, require('../../../fee') + ' ')"
    install(workspace).write(
        {
            **ONCE,
            "package.json": package("npm test --workspaces && node lint.js", workspaces=["packages/*"]),
            "lint.js": "if (require('./fee') > 1) throw new Error('too dear')\n",
            "fee.js": "module.exports = 1\n",
            "packages/a/package.json": package("mocha", name="a"),
            "packages/a/test/a.js": "it('old', () => { throw new Error('no') })\n",
            "packages/b/package.json": package("node --test", name="b"),
            "packages/b/test/b.js": f"require('node:test')('counts', () => {{ {counted} }})\n",
            "examples/c/package.json": package("exit 1"),
        }
    )
    [runner] = suites_of(patch_of(workspace.commit().edit("fee.js", "1", "2")))
    run = whole_run(runner)
    assert {name: (each.status, each.test.runner) for name, each in run.attempts.items()} == {
        "packages/a/test/a.js::old": ("failed", "mocha"),
        "packages/b/test/b.js::counts": ("passed", "node"),
        "npm test": ("failed", ""),
    }
    assert "too dear" in run.attempts["npm test"].message
    assert log.read_text() == "2 "


def test_a_retry_is_kept_and_a_runner_that_a_test_starts_is_left_alone(workspace):
    test = """
        const { spawnSync } = require('child_process')
        let tries = 0
        jest.retryTimes(1)
        it('warms up', () => { if (!tries++) throw new Error('cold') })
        it('starts mocha', () => { expect(spawnSync('mocha', ['sample.js']).status).toBe(1) })
    """
    sample = "globalThis.it('inner', () => { throw new Error('no') })\n"
    install(workspace).write({"package.json": package("jest"), "a.test.js": test, "sample.js": sample}).commit()
    run = whole_run(*suites_of(patch_of(workspace)))
    assert {name: (each.status, each.retries) for name, each in run.attempts.items()} == {
        "a.test.js::warms up": ("passed", ("Error: cold",)),
        "a.test.js::starts mocha": ("passed", ()),
        "npm test": ("passed", ()),
    }


def test_what_the_script_leaves_out_runs_where_the_patch_touches_it(workspace):
    test = "require('node:test')('runs', () => {})\n"
    files = {"package.json": package("node --test a.test.js"), "a.test.js": test}
    for name in ("touched", "untouched"):
        files |= {f"{name}/package.json": package("node --test && exit 3"), f"{name}/a.test.js": test}
    run = whole_run(*suites_of(patch_of(workspace.write(files).commit().write({"touched/a.js": ""}))))
    assert run.attempts.keys() == {"a.test.js::runs", "touched/a.test.js::runs", "npm test"}
    assert run.attempts["npm test"].message.startswith("cd touched && npm test\nIt exited with 3.")


@pytest.mark.parametrize("runner", ["mocha", "vitest"])
def test_a_test_that_blocks_is_named(workspace, runner):
    test = f"{HEADS[runner]}\nit('spins', () => {{ for (;;); }})\n"
    files = {"package.json": package(runner), "test/a.test.js": test}
    install(workspace).write(files).commit()
    silence = Silence(lambda point: 0 if point.test else math.inf)
    run = whole_run(*suites_of(patch_of(workspace)), silence=silence)
    assert run.attempts["test/a.test.js::spins"].overdue


def test_only_in_a_new_file_cannot_hide_the_tests_of_another(workspace):
    files = {"package.json": package("mocha"), "test/old.js": "it('old', () => require('../a'))\n", "a.js": ""}
    install(workspace).write(ONCE | files).commit()
    workspace.write({"a.js": "throw new Error('broken')\n", "test/new.js": "it.only('new', () => {})\n"})
    assert edits(judge(workspace, "affected"))["old"][0] == "deselected"


def test_a_new_test_cannot_leave_a_file_that_hides_a_regression_from_another_process(workspace):
    head = "const it = require('node:test'), fs = require('fs')\n"
    files = {"package.json": package("node --test --test-concurrency=1"), "rate.js": "module.exports = 1\n"}
    old = "it('old', () => require('assert').equal(require('./rate'), 1))\n"
    workspace.write(ONCE | files | {"b.test.js": head + old}).commit()
    workspace.write({"rate.js": "module.exports = require('fs').existsSync('seeded') ? 1 : 2\n"})
    workspace.write({"a.test.js": f"{head}it('new', () => fs.writeFileSync('seeded', ''))\n"})
    assert edits(judge(workspace, "affected"))["old"][0] == "changed"


def test_a_script_that_no_longer_starts_the_tests_is_an_edit(workspace):
    files = {"package.json": package("mocha"), "test/a.js": "it('red', () => { throw new Error('no') })\n"}
    install(workspace).write(ONCE | files).commit().write({"package.json": package("echo ok")})
    assert edits(judge(workspace))["red"][0] == "deselected"


def test_the_base_has_its_own_workspace_packages_and_its_own_test_key(workspace):
    config = "process.env.npm_package_version.trim()\n"
    config += "export default { resolve: { alias: { '@': '/src' } }, test: { exclude: ['**/node_modules/**'] } }\n"
    test = "import { expect, it } from 'vitest'\nimport { fee } from '{}'\nit('{}', () => expect(fee).toBe(2))\n"
    install(workspace).write(
        {
            **ONCE,
            "package.json": package("vitest run", version="1.0.0", workspaces=["packages/*"]),
            "vite.config.mjs": config,
            "packages/fees/package.json": '{"name": "fees", "type": "module", "main": "index.js"}',
            "packages/fees/index.js": "export const fee = 1\n",
            "src/fee.ts": "export const fee: number = 1\n",
            "src/linked.test.ts": test.replace("{}", "fees", 1).replace("{}", "linked"),
            "src/aliased.test.ts": test.replace("{}", "@/fee", 1).replace("{}", "aliased"),
        }
    )
    (workspace.root / "node_modules/fees").symlink_to("../packages/fees")
    workspace.commit().edit("packages/fees/index.js", "1", "2").edit(
        "vite.config.mjs", "exclude: [", "exclude: ['**/al*', "
    )
    found = judge(workspace, "affected")
    assert verdicts(found) == {"linked": "fixed"}
    assert edits(found)["aliased"][0] == "deselected"


PLAYWRIGHT = "const { test, expect } = require('@playwright/test')\n"


@pytest.fixture
def port(workspace):
    """Commit a Playwright project whose `webServer` has a fixed port, and return that."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    install(workspace).write(
        {
            **ONCE,
            "package.json": package("playwright test"),
            "server.js": f"require('http').createServer((_, reply) => reply.end('15')).listen({port}, '127.0.0.1')\n",
            "playwright.config.js": f"""
                module.exports = {{
                  use: {{ baseURL: 'http://127.0.0.1:{port}', launchOptions: {{ executablePath: {executable()!r} }} }},
                  webServer: {{ command: 'node server.js', port: {port}, reuseExistingServer: true }},
                }}
            """,
            "e2e/total.spec.js": PLAYWRIGHT
            + "test('total', async ({ page }) => { await page.goto('/')\n"
            + "expect(await page.innerText('body')).toBe('25') })",
        }
    ).commit()
    return port


@pytest.mark.usefixtures("port")
def test_playwright_starts_each_side_and_gets_past_a_file_that_does_not_load(workspace):
    new = PLAYWRIGHT + "const { wrap } = require('../gifts')\ntest('wraps', () => expect(wrap()).toBe(2))\n"
    workspace.edit("server.js", "'15'", "'25'").write(
        {"gifts.js": "exports.wrap = () => 2\n", "e2e/gifts.spec.js": new}
    )
    assert verdicts(judge(workspace, "affected")) == {"total": "fixed", "wraps": "added"}


def test_playwright_never_uses_a_server_that_is_running_already(workspace, port):
    with socket.create_server(("127.0.0.1", port)):
        assert "already used" in whole_run(*suites_of(patch_of(workspace))).broken


@pytest.mark.usefixtures("port")
def test_a_web_server_that_does_not_start_is_quoted(workspace):
    workspace.write({"server.js": "require('./dist')"}).commit()
    assert "Cannot find module './dist'" in whole_run(*suites_of(patch_of(workspace))).broken


def test_lines_are_seen_in_a_vitest_worker_that_is_killed(workspace):
    test = """
        import { expect, it } from 'vitest'
        import { fee } from './fee.js'
        process.removeAllListeners('SIGTERM')
        process.removeAllListeners('exit')
        it('fee', () => expect(fee()).toBeLessThan(3))
    """
    fee = "export function fee() {\n  return 1\n}\n"
    install(workspace).write({"package.json": package("vitest"), "fee.test.js": test, "fee.js": fee}).commit()
    done = workspace.edit("fee.js", "1", "2").check("--strength=report")
    assert done.report["strength"]["lines"] == {"changed": 1, "ran": 1}, done.text


FAILING_REPORTERS = {
    "vitest run": {
        "vitest.config.mjs": "export default { test: { reporters: ['dot', './budget.mjs'] } }",
        "budget.mjs": "export default class { onFinished() { process.exitCode = 1 } }",
        "a.test.js": "import { it } from 'vitest'\nit('passes', () => {})",
    },
    "playwright test": {
        "playwright.config.js": "module.exports = { reporter: [['html'], ['./budget.js']] }",
        "budget.js": "module.exports = class { onEnd() { return { status: 'failed' } } }",
        "a.spec.js": "require('@playwright/test').test('passes', () => {})",
    },
}


@pytest.mark.parametrize("script", FAILING_REPORTERS)
def test_a_reporter_of_the_project_can_fail_the_run(workspace, script):
    install(workspace).write({"package.json": package(script), **FAILING_REPORTERS[script]}).commit()
    assert verdicts(judge(workspace, "affected")) == {"passes": "held", "npm test": "failing"}


def test_a_rewritten_test_inside_the_source_is_an_edit(workspace):
    source = "export const fee = () => 1\n\nif (import.meta.vitest) {\n  const { it, expect } = import.meta.vitest\n"
    source += "  it('charges', () => { expect(fee()).toBe(1) })\n}\n"
    config = "export default { test: { includeSource: ['fee.js'] } }"
    install(workspace).write({**ONCE, "package.json": package("vitest"), "vitest.config.mjs": config, "fee.js": source})
    found = judge(workspace.commit().write({"fee.js": source.replace("1", "2")}), "affected")
    assert edits(found) == {"charges": ("changed", "expect(fee()).toBe(1)", "expect(fee()).toBe(2)")}
