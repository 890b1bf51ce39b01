import shutil

import pytest

from pytest_agentproof.runners.cargo.file import RustFile
from tests.proof.tests.support import judge, verdicts
from tests.runners.direct import statuses, whole_run
from tests.runners.support import ONCE, edits

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="install Rust")
MANIFEST = {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'}
LIB = """\
/// ```
/// assert_eq!(shop::total(2, 2, 0), 5);
/// ```
pub fn total(price: i32, n: i32, coupon: i32) -> i32 { (price - coupon) * n }

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn coupon() { assert_eq!(total(10, 3, 5), 25); }
    #[test]
    fn rewritten() { assert_eq!(total(1, 1, 0), 2); }
}
"""


@needs_cargo
def test_tests_inside_the_source_are_test_side(workspace):
    workspace.write(ONCE | MANIFEST | {"src/lib.rs": LIB}).commit()
    for old, new in [
        ("(price - coupon) * n }", "price * n - coupon }\npub fn label() -> char { 'a' }"),
        ("0), 2); }", "0), 1); }\n    #[test]\n    fn labels() { assert_eq!(label(), 'a'); }"),
        ("0), 5)", "0), 4)"),
    ]:
        workspace.edit("src/lib.rs", old, new)

    found = judge(workspace, "affected")

    shown = verdicts(found)
    assert [shown[name] for name in ("coupon", "labels", "rewritten")] == ["fixed", "added", "redefined"]
    assert {name: (kind, old[-6:], new[-6:]) for name, (kind, old, new) in edits(found).items()} == {
        "rewritten": ("changed", "0), 2)", "0), 1)"),
        "total (doc)": ("changed", "), 5);", "), 4);"),
    }


@needs_cargo
def test_a_crash_hides_no_later_test(workspace):
    tests = """
        #[test] fn exits() { std::process::exit(0) }
        #[test] fn exits_not() {}
        #[test] fn wrong() {
            println!("a log");
            assert_eq!(1, 2);
        }
    """
    files = {"src/main.rs": "fn main() {}\n#[cfg(test)] mod checks;", "src/checks.rs": tests}
    run = whole_run(workspace.write(MANIFEST | files).commit())
    assert statuses(run) == {"exits": "failed", "exits_not": "passed", "wrong": "failed", "cargo test": "passed"}
    wrong = run.attempts["src/checks.rs::wrong"]
    assert (wrong.where, wrong.output, wrong.message[-8:]) == ("assert_eq!(1, 2);", "a log", "right: 2")


def test_an_example_inside_a_macro_is_test_side():
    old, new = (RustFile(b"wrap! {\n/// ```\n/// f(%d)\n/// ```\nfn f() { %d }\n}" % (n, n)) for n in (1, 2))
    assert old.test_text != new.test_text
    assert new.with_tests_of(old) == new.content.replace(b"f(2)", b"f(1)")


def test_each_side_gets_the_tests_of_the_other():
    old = RustFile(b"//! Shop.\nmod a {\n/// ```\n/// f(1)\n/// ```\nfn f() { 1 }\n#[test] fn old() {}\n}\nfn g() {}")
    new = RustFile(b"//! ```\n//! g()\n//! ```\nmod a {\nfn f() { 2 }\n}\nfn g() {}\n#[cfg(test)] mod t { fn x() {} }")
    for source, tests, body in [(old, new, b"{ 1 }"), (new, old, b"{ 2 }")]:
        mixed = RustFile(source.with_tests_of(tests))
        assert (mixed.test_text, body in mixed.content) == (tests.test_text, True)
    assert (old.shared_text, new.shared_text) == ("", "#[cfg(test)] mod t { fn x() {} }")
