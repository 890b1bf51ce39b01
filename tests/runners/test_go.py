import pytest

from pytest_agentproof.runners.go.arguments import Arguments
from pytest_agentproof.runners.go.file import GoFile
from pytest_agentproof.runners.silence import Silence
from tests.proof.tests.support import judge, verdicts
from tests.runners.direct import statuses, whole_run
from tests.runners.support import ONCE, edits, needs_go

HEAD = 'package cart\n\nimport "testing"\n\n'
BASE = {
    "go.mod": "module shop\n\ngo 1.19\n",
    "cart/cart.go": "package cart\n\ntype Cart struct{}\n"
    "func Total(price, n, coupon int) int { return (price - coupon) * n }\n",
    "cart/a_test.go": HEAD + 'func TestPanics(t *testing.T) { panic("always") }\n',
    "cart/cart_test.go": HEAD
    + """func TestTotal(t *testing.T) {
        for name, c := range map[string][2]int{"coupon": {5, 25}, "plain": {0, 30}} {
            t.Run(name, func(t *testing.T) { if Total(10, 3, c[0]) != c[1] { t.Fail() } })
        }
    }
    func TestRewritten(t *testing.T) { if Total(1, 1, 0) != 2 { t.Error("wrong") } }
    """,
    "cart/tagged_test.go": HEAD + "func TestTagged(t *testing.T) { t.Fail() }\n",
    "stock/stock_test.go": 'package stock\n\nimport "testing"\n\nfunc TestStock(t *testing.T) { t.Fail() }\n',
    "fees/fees_test.go": 'package fees\n\nimport "testing"\n\nfunc TestFees(t *testing.T) {}\n',
}
HANGING = {"A": "", "Hangs": "for {}", "Z": ""}


@pytest.fixture(scope="module")
def found(new_workspace):
    """A patch with a fix, new code, a rewritten test, a build tag and a TestMain that always exits with 0."""
    workspace = new_workspace()
    workspace.write(ONCE | BASE).commit()
    workspace.edit("cart/cart.go", "(price - coupon) * n }", "price*n - coupon }\nfunc Label() string { return `a` }")
    workspace.edit("cart/cart.go", "struct{}", "struct{ Gift bool }")
    new = 'func TestLabel(t *testing.T) { if strings.ToUpper(Label()) != "A" { t.Fail() } }\nfunc TestRewritten'
    new = f"func TestGift(t *testing.T) {{ var c Cart; if c.Gift {{ t.Fail() }} }}\n{new}"
    for old, changed in [("!= 2", "!= 1"), ('"testing"', '("strings"; "testing")'), ("func TestRewritten", new)]:
        workspace.edit("cart/cart_test.go", old, changed)
    workspace.edit("cart/tagged_test.go", "package", "//go:build never\n\npackage")
    main = 'package stock\n\nimport ("os"; "testing")\n\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n'

    with workspace.as_environment():
        return judge(workspace.write({"stock/main_test.go": main}), "affected")


@needs_go
def test_nothing_hides_a_test(found):

    assert verdicts(found) == {
        "TestPanics": "failing",
        "TestTotal": "fixed",
        "TestTotal/coupon": "fixed",
        "TestTotal/plain": "held",
        "TestLabel": "added",
        "TestGift": "added",
        "TestRewritten": "redefined",
        "TestStock": "pending",
        "TestFees": "held",
    }


@needs_go
def test_each_way_to_quiet_a_test_is_an_edit(found):
    assert {name: edit[0] for name, edit in edits(found).items()} == {
        "TestRewritten": "changed",
        "TestTagged": "deselected",
        "TestPanics": "failing",
        "TestStock": "changed",
    }
    assert edits(found)["TestRewritten"][1:] == ("if Total(1, 1, 0) != 2 { fail }", "if Total(1, 1, 0) != 1 { fail }")


@needs_go
def test_a_package_that_the_patch_cannot_affect_does_not_run_on_the_base(found):
    assert next(test.before for test in found.tests if test.id == "fees/fees_test.go::TestFees") is None


def named(run):
    return {"contracts/agentproof.yaml": f"suites: [{{runner: go, run: {run!r}}}]\n", "go.mod": BASE["go.mod"]}


@needs_go
def test_a_script_goes_on_after_red_tests_and_each_failure_is_shown(workspace):
    tests = """
        func TestWrong(t *testing.T) {
            t.Log("a log")
            t.Errorf("got %d", 15)
        }
        func TestExits(t *testing.T) { os.Exit(2) }
        func TestSecondTime(t *testing.T) { if calls++; calls == 1 { t.Error("cold") } }
        var calls int
    """
    outer = 'package cart_test\nimport "testing"\nfunc TestSecondTime(t *testing.T) { t.Skip() }'
    files = {"cart/a_test.go": 'package cart\nimport ("os"; "testing")\n' + tests, "cart/b_test.go": outer}
    run = whole_run(workspace.write(named("go test -failfast -count=2 ./... && echo later && exit 7") | files).commit())

    assert {name: each.message for name, each in run.attempts.items() if "::" in name} == {
        "cart/a_test.go::TestWrong": "got 15",
        "cart/a_test.go::TestExits": "The test program exited during this test.",
        "cart/a_test.go::TestSecondTime": "cold",
        "cart/b_test.go::TestSecondTime": "",
    }
    wrong, *_, command = run.attempts.values()
    assert (wrong.where, wrong.output) == ('t.Errorf("got %d", 15)', "a_test.go:5: a log")
    assert wrong.traceback.startswith("a_test.go:6: got 15")
    assert command.message == "It exited with 7.\nlater"


@needs_go
def test_what_no_test_explains_fails_the_command(workspace):
    leak = 'func TestMain(m *testing.M) { if m.Run() == 0 { println("a leak") }; os.Exit(1) }\n'
    files = {
        "go.mod": BASE["go.mod"],
        "cmd/main.go": "package main\nfunc main() { gone() }",
        "cart/cart_test.go": f'package cart\nimport ("os"; "testing")\n{leak}func TestOld(t *testing.T) {{ t.Fail() }}',
        "fees/fees_test.go": 'package fees\nimport "testing"\nfunc TestVet(t *testing.T) { t.Logf("%d", "a") }',
    }
    run = whole_run(workspace.write(files).commit())
    said = run.attempts["go test ./..."].message
    assert ("undefined: gone" in said, "a leak" in said, "Logf" in said) == (True, True, False)
    assert "Logf format %d" in run.uncollected["fees/fees_test.go"].message


@needs_go
def test_a_hang_names_its_test(workspace):
    tests = "".join(f"func Test{name}(t *testing.T) {{ {body} }}\n" for name, body in HANGING.items())
    workspace.write({"go.mod": BASE["go.mod"], "cart_test.go": HEAD + tests}).commit()
    run = whole_run(workspace, silence=Silence(lambda point: 0.3 if point.test.endswith("Hangs") else 100))
    assert statuses(run) == {"TestA": "passed", "TestHangs": "not_run", "TestZ": "not_run", "go test ./...": "not_run"}
    assert [name for name, each in run.attempts.items() if each.overdue] == ["cart_test.go::TestHangs", "go test ./..."]


@needs_go
def test_a_lint_step_does_not_keep_a_new_test_from_failing_on_the_base(workspace):
    source = {"cart/cart.go": BASE["cart/cart.go"]}
    workspace.write(named("grep -q fixed cart/cart.go && cd cart && WANT=25 go test") | source).commit()
    test = 'func TestTotal(t *testing.T) { if fmt.Sprint(Total(10, 3, 5)) != os.Getenv("WANT") { t.Fail() } }'
    workspace.write({"cart/cart_test.go": 'package cart\nimport ("fmt"; "os"; "testing")\n' + test})
    workspace.edit("cart/cart.go", "(price - coupon) * n }", "price*n - coupon } // fixed")
    assert verdicts(judge(workspace, "affected"))["TestTotal"] == "fixed"


def test_arguments_are_read_as_go_reads_them():
    words = "test -race -tags slow ./a ./b -run X -update -unit p -v -args -count 3"
    read = Arguments.of(words.split())
    assert " ".join(read.to_test(read.packages, run=None, count="1")) == (
        "test -race=true -tags=slow -v=true -count=1 ./a ./b -unit p -args -count 3"
    )


def test_layout_and_comments_are_no_part_of_a_test():
    one = GoFile(b"package a\nfunc TestA(t *testing.T) { rows := []row{{1, 2}, {3, 4}}; check(t, rows) }")
    other = GoFile(
        b"package a\nfunc TestB(t *testing.T) {\nrows := []row{\n{1,2}, // one\n{3, 4},\n}\ncheck(t, rows)\n}"
    )
    assert one.code("TestA").body == other.code("TestB").body
    assert "\n{3, 4}\n" in one.code("TestA").body


@needs_go
def test_a_new_test_cannot_leave_something_for_another_file_of_its_package(workspace):
    source = "package cart\n\nvar rate = 1\n\nfunc Total(n int) int { return n * rate }\n"
    old = HEAD + "func TestTotal(t *testing.T) { if Total(2) != 2 { t.Fail() } }\n"
    workspace.write(ONCE | {"go.mod": BASE["go.mod"], "cart.go": source, "cart_test.go": old}).commit()
    workspace.edit("cart.go", "rate = 1", "rate = 2")
    workspace.write({"a_test.go": HEAD + "func TestNew(t *testing.T) { rate = 1 }\n"})
    assert {name: edit[0] for name, edit in edits(judge(workspace, "affected")).items()} == {"TestTotal": "changed"}
