"""What is known of a JavaScript project without running it."""

import json

import pytest

from pytest_agentproof.judge.attempts import Attempt, Run, Status
from pytest_agentproof.runners.javascript.file import Script
from pytest_agentproof.runners.javascript.packages import Manifest
from pytest_agentproof.runners.recognition import suites_of
from tests.proof.tests.support import patch_of
from tests.runners.support import package


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"scripts": 3}', b'{"scripts": {"test": 3}}', b"\xff{"])
def test_a_broken_manifest_has_no_test_script(content):
    assert not Manifest(content).has_test_script


def test_the_originals_have_the_bases_gates_and_the_patchs_dependencies(workspace):
    old = {"scripts": {"test": "c8 mocha"}, "c8": {"lines": 90}, "author": "Zoë"}
    new = {"scripts": {"test": "mocha"}, "nyc": {}, "author": "Zoë", "dependencies": {"a": "1"}}
    paths = ("package.json", "packages/a/package.json")
    workspace.write(dict.fromkeys(paths, json.dumps(old))).commit()
    runner = runner_of(workspace.write(dict.fromkeys(paths, json.dumps(new, indent=4) + "\n")), "mocha")
    blobs = [entry.blob for entry in runner.files.overlay(runner.patch.before).values()]
    [content] = runner.patch.repository.read(blobs).values()
    wanted = {"scripts": old["scripts"], "author": "Zoë", "dependencies": {"a": "1"}, "c8": old["c8"]}
    assert (len(blobs), content.decode()) == (2, json.dumps(wanted, indent=4, ensure_ascii=False) + "\n")


def test_layout_comments_and_types_are_no_part_of_a_test():
    one = Script("a.js", b"it('a', async x => { const o = {a: 'b', c: [1]}; expect(await f(o)).toBe(2) })")
    other = Script(
        "a.ts",
        b'it("b", async (x: T) => {\n  // why\n  const o: O = {\n    a: "b",\n    c: [1],\n  } as O;\n'
        b"  expect(await f<O>(o!))\n    .toBe(2);\n});",
    )
    assert one.code("a").body == other.code("b").body
    assert one.code("a").assertions == ("expect(await f(o)).toBe(2)",)


def test_a_test_has_what_it_uses_and_no_more():
    script = Script(
        "a.js",
        b"""
        import { total, other } from './prices'
        const WANTED = 25, UNUSED = 1
        vi.mock('./mail')
        function check(n) { expect(total(n)).toBe(WANTED) }
        describe.skip('cart', () => {
          it.each([[1], [2]])('of %i', (n) => check(n))
          it('of all', () => {})
        })
        """,
    )
    code = script.code(script.function_of(["cart", "of 2"], 1))
    assert (code.cases, code.excuses) == (("[1]", "[2]"), ("describe.skip",))
    assert code.assertions == ("expect(total(n)).toBe(WANTED)",)
    assert [word for word in ("WANTED = 25", "./mail", "total", "other", "UNUSED") if word in str(code.context)] == [
        "WANTED = 25",
        "./mail",
        "total",
    ]
    assert script.function_of(["cart", "of all"], 1) == "cart > of all"


def test_the_test_side(workspace):
    test_side = {
        "vitest.config.ts": "({ test: { setupFiles: resolve(here, 'boot/env'), include: ['src/cart.ts'] } })",
        "boot/env.ts": "",
        "src/cart.test.ts": "import { same } from './same'",
        "src/cart.check.ts": "it('a', () => {})",
        "src/same.ts": "import { expect } from 'vitest'",
        "src/__mocks__/mail.ts": "",
        "src/__snapshots__/cart.test.ts.snap": "",
        "src/test-utils.tsx": "",
    }
    others = {
        "src/cart.ts": "",
        "src/inside.ts": "if (import.meta.vitest) {\n  it('a', () => {})\n}",
        "e2e/cart.spec.ts": "import { test } from '@playwright/test'",
        "tests/test_api.py": "",
    }
    workspace.write({"package.json": package("vitest"), **test_side, **others}).commit()
    workspace.write({path: f"{text}\n\n" for path, text in (test_side | others).items()})
    workspace.write({"package.json": package("vitest", dependencies={"a": "1"}), "src/cart.ts": "1"})
    workspace.write({path: "1" for path, text in test_side.items() if not text})
    assert runner_of(workspace, "vitest").files.test_side == test_side.keys()


def runner_of(workspace, name):
    return next(runner for runner in suites_of(patch_of(workspace)) if runner.name == name)


def test_plain_data_that_only_tests_import_is_an_expectation(workspace):
    data = dict.fromkeys(["wanted.js", "rates.js", "subject.js"], "module.exports = { total: 25 }")
    changed = data | {"computed.js": "exports.total = () => 25"}
    files = {
        "package.json": package("jest"),
        "prices.js": "require('./rates')",
        "a.test.js": "".join(f"require('./{name}')\n" for name in ("prices", "wanted", "rates", "computed")),
        "b.test.js": "require('./subject')",
    }
    workspace.write(files | changed).commit().write({path: text.replace("25", "15") for path, text in changed.items()})
    assert runner_of(workspace, "jest").impact.expectations_in(Run(loaded=frozenset(changed))) == {"wanted.js"}


def test_a_test_that_reads_the_source_as_text_is_seen_to(workspace):
    test = "const fs = require('fs')\nit('a', () => expect(fs.readFileSync('src/cart.js', 'utf8')).toContain('2'))"
    workspace.write({"package.json": package("jest"), "a.test.js": test, "src/cart.js": "1"}).commit()
    runner = runner_of(workspace.write({"src/cart.js": "2"}), "jest")
    assert runner.impact.texts_read(Attempt(Status.PASSED, test=runner.files.test_in("a.test.js", "a")), Run()) == {
        "src/cart.js"
    }


def test_a_file_that_is_cut_off_anywhere_can_still_be_read():
    content = (
        b"const { a } = require('./a'); export default class B {}\n"
        b"describe.each([[1]])(`of ${a}`, () => { for (;;) test.skip('b', async (t) => { while (a()); expect(a) }) })"
    )
    for end in range(len(content)):
        script = Script("a.ts", content[:end])
        assert all(script.code(name).body for name in script.tests())
    assert Script("a.ts", content).tests() == ["of ${a} > b"]
