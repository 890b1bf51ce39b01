"""Made-up reports that between them are in every state a rendering must show."""

import hashlib

from PIL import Image, ImageDraw

from pytest_agentproof.judge.strength import gap, graded
from pytest_agentproof.record.base import Note, Place
from pytest_agentproof.record.differences import Compared, Difference, Differences, Skipped
from pytest_agentproof.record.report import ChangedFile, Environment, Hunk, Report, Revision
from pytest_agentproof.record.steps import (
    Box,
    CheckRecord,
    Exchange,
    Layout,
    Loaded,
    Output,
    PageView,
    SideRecord,
    StepRecord,
)
from pytest_agentproof.record.strength import ChangedLine
from pytest_agentproof.record.verdicts import ChangedLines, ContractRecord, Edit, OrdinaryTestRecord

BLOCKING = {"unknown", "regressed", "flaky", "failing", "vacuous"}
CRASH = "The app exited with code 1 before it was ready on port {port}. Its log ends:\nTraceback\nNo module named 'tax'"
STYLES = "@@ -3,3 +3,3 @@\n .primary {\n-  width: 360px;\n+  width: 100%;\n }\n"
BANNER = "@@ -40,2 +40,3 @@\n .banner {\n+  overflow: hidden;\n }\n"


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def report(result="failed", **fields):
    return Report(
        **{
            "result": result,
            "run": "20260102-030405-9d03f2a",
            "started": "2026-01-02T03:04:05+00:00",
            "seconds": 4.2,
            "before": Revision(commit="4be1c07" + "0" * 33, tree="1" * 40, reason="merge base with main"),
            "after": Revision(commit="4be1c07" + "0" * 33, tree="9d03f2a" + "0" * 33, dirty=True),
            "environment": Environment(tool="0.1.0", python="3.11.9", platform="Linux", browser="chromium 140"),
            **fields,
        }
    )


def contract(name, verdict, before, after, **fields):
    defaults = {"requirement": f"It {name}.", "file": "contracts/cart.yaml", "line": 1, "blocks": verdict in BLOCKING}
    return ContractRecord(id=name, verdict=verdict, before=before, after=after, **defaults | fields)


def side(outcome, *steps, code="old", **fields):
    loaded = [
        Loaded(name=name, sha256=sha(content), source=name, kind="module")
        for name, content in (("server.py", "same"), ("prices.py", code))
    ]
    return SideRecord(**{"outcome": outcome, "steps": steps, "loaded": loaded, "build": sha(code), **fields})


def order(name, total, expected=25, **fields):
    """A side that places an order and finds this total."""
    outcome = "passed" if total == expected else "failed"
    at = Place(file="contracts/cart.yaml", line=7, column=19, width=2, text="  - json: {total: 25}")
    status = CheckRecord(id=f"{name}.when1.check1", subject="status", outcome="passed", expected=201, actual=201)
    check = CheckRecord(
        id=f"{name}.when1.check2", subject="json.total", outcome=outcome, expected=expected, actual=total, at=at
    )
    http = Exchange(
        method="POST",
        url="http://127.0.0.1:4100/orders",
        request_headers={"content-type": "application/json"},
        request_body='{"item": "tea", "quantity": 3}',
        status=201,
        headers={"content-type": "application/json"},
        body=f'{{"total": {total}}}',
    )
    step = StepRecord(
        id=f"{name}.when1", action="post", title="post /orders", status="completed", checks=(status, check), http=http
    )
    return side(outcome, step, **fields)


def coupon(name="coupon", verdict="fixed", before=15, after=25, **fields):
    fields = {"requirement": "A coupon is taken off the order once, not once per item."} | fields
    return contract(name, verdict, order(name, before), order(name, after, code="new"), **fields)


def button(name, past, picture, **page):
    """A side whose button is this many pixels past its card."""
    outcome = "failed" if past else "passed"
    layout = Layout(
        box=Box(x=40, y=200, width=310 if not past else 314 + past, height=48),
        other=Box(x=20, y=80, width=334, height=200),
        overflow={"left": 0, "top": 0, "right": past, "bottom": 0},
    )
    check = CheckRecord(
        id=f"{name}.when1.check1",
        subject=".primary inside .card",
        outcome=outcome,
        expected="inside",
        detail=f"{past} px past right" if past else "inside, 0 px over",
        layout=layout,
    )
    view = PageView(url="http://127.0.0.1:4100/", width=390, height=500, screenshot=picture, **page)
    step = StepRecord(id=f"{name}.when1", action="goto", title="goto /", status="completed", checks=(check,), page=view)
    loaded = [Loaded(name="/styles.css", sha256=sha(picture), source="site/styles.css"), Loaded(name="/x", sha256=None)]
    return side(outcome, step, code=picture, loaded=loaded, trace="trace.zip")


def draw_pictures(folder):
    for name, right in (("before.png", 383), ("after.png", 350)):
        picture = Image.new("RGB", (390, 500), "#f4f1ea")
        ImageDraw.Draw(picture).rectangle((20, 80, 354, 280), fill="white")
        ImageDraw.Draw(picture).rectangle((40, 200, right, 248), fill="#33624a")
        picture.save(folder / name)
    (folder / "trace.zip").write_bytes(b"PK")


def fits(name="fits"):
    before = button(name, 29, "before.png", console_errors=("Failed to load /logo.svg",))
    requirement = "On a phone, the pricing card's main button stays inside the card."
    return contract(name, "fixed", before, button(name, 0, "after.png"), requirement=requirement, source="SHOP-12")


def click(name, error="", **fields):
    page = PageView(url="http://127.0.0.1:4100/", page_errors=("TypeError: menu is null",) if error else ())
    status = "failed" if error else "completed"
    steps = (
        StepRecord(id=f"{name}.when1", action="click", title="click #menu", status=status, error=error, page=page),
        StepRecord(id=f"{name}.when2", action="evaluate", status="not_run" if error else "completed", scripted=True),
    )
    return side("blocked" if error else "passed", *steps, **fields)


def command(name, exit_code, stderr=""):
    outcome = "failed" if exit_code else "passed"
    check = CheckRecord(
        id=f"{name}.when1.check1", subject="exit_code", outcome=outcome, expected=0, actual=exit_code, implicit=True
    )
    output = Output(command="shop export", exit_code=exit_code, stdout="3 orders\n", stderr=stderr)
    step = StepRecord(
        id=f"{name}.when1", action="run", title="run shop export", status="completed", checks=(check,), output=output
    )
    return side(outcome, step)


def crashed(name, port=4100):
    return contract(name, "unknown", order(name, 25), SideRecord(outcome="error", error=CRASH.format(port=port)))


def edit(**fields):
    defaults = {"subject": "shipping", "kind": "changed", "field": "then[0].json.total", "old": 0, "new": 4}
    at = Place(file="contracts/shipping.yaml", line=6)
    return Edit(**{"digest": "a1b2c3d4e5f60718", "original": "failed", "at": at} | defaults | fields)


CHANGES = (
    ChangedFile(path="site/styles.css", status="changed", loaded_by=1, diff=STYLES + BANNER),
    ChangedFile(path="mail.py", status="added", diff="@@ -0,0 +1 @@\n+RETRIES = 3\n"),
    ChangedFile(path="logo.png", status="removed"),
    ChangedFile(
        path="contracts/shipping.yaml",
        status="changed",
        role="expectation",
        diff="@@ -6 +6 @@\n-  total: 0\n+  total: 4\n",
    ),
)
HUNKS = (
    Hunk(file="site/styles.css", line=3, needed_by=("fits",), diff=STYLES),
    Hunk(file="site/styles.css", line=40, diff=BANNER),
    Hunk(file="mail.py", line=1, undetermined=("fits",)),
)


def proven():
    return report("proven", contracts=(fits(), coupon(), coupon("plain", "held", 25)), changes=CHANGES[:2], hunks=HUNKS)


def wider_phone():
    """The contract was edited to a width at which the button fits."""
    both = button("fits", 0, "after.png")
    redefined = contract("fits", "redefined", both, both, given={"viewport": "430x932"})
    original = button("fits", 29, "before.png")
    widened = edit(subject="fits", field="given.viewport", old="390x500", new="430x932", original_run=original)
    return needs_approval(contracts=(redefined,), edits=(widened,))


def needs_approval(**fields):
    contracts = (coupon("shipping", "redefined"),)
    defaults = {"contracts": contracts, "edits": (edit(),), "approval": "3f9c2a71d04be856", "changes": CHANGES[3:]}
    return report("needs_approval", **defaults | fields)


TRACEBACK = """\
    def test_empty():
>       assert total([]) == 0

tests/test_cart.py:9:
_ _ _ _ _ _ _ _ _ _ _ _

    def total(items):
>       return sum(items) / len(items)
E       ZeroDivisionError: division by zero

cart.py:2: ZeroDivisionError"""
CURE = "Install the package `numpy`, or name the interpreter that has it with --python."


def edited_test(name="tests/test_cart.py::test_tax", **fields):
    also = (
        ChangedLines(field="code", old="got = tax(100)\nassert got == 19", new="got = 19\nassert got == 19.0"),
        ChangedLines(field="tests/conftest.py", new="cart.tax = lambda price: 19"),
    )
    change = {"field": "assertion", "old": "assert got == 19", "new": "assert got == 19.0", "also": also}
    return edit(**{"digest": sha(name)[:16], "subject": name, "category": "test", "at": None} | change | fields)


def known_failures(number=1, **fields):
    """That many tests which lack one package, as the fields `tests` and `edits` of a report."""
    ids, how = [f"tests/test_plots.py::test_{n}" for n in range(number)], "No module named 'numpy'"
    record = {"verdict": "unknown", "before": "error", "after": "error", "message": how, "traceback": f"E   {how}"}
    known = {"category": "known_failure", "kind": "cannot_run", "field": "", "new": how, "cure": CURE, "cause": how}
    return {
        "tests": tuple(OrdinaryTestRecord(id=name, **record) for name in ids),
        "edits": tuple(Edit(digest=sha(name)[:16], subject=name, **known | fields) for name in ids),
    }


def everything():
    no_menu = "No element matches #menu after 5s."
    flaky = order("stock", 24, runs=("failed", "passed"))
    contracts = (
        coupon("plain", "held", 25),
        fits(),
        coupon(),
        contract("menu", "regressed", click("menu"), click("menu", no_menu, code="new", log="GET /menu.js 404\n")),
        contract("export", "failing", command("export", 1), command("export", 2, "Traceback\nKeyError: 'sku'\n")),
        contract("stock", "flaky", order("stock", 25), flaky),
        coupon("guard", "vacuous", 25),
        coupon("shipping", "redefined"),
        contract("search", "added", click("search", no_menu), click("search")),
        coupon("refund", "pending", 15, 15, notes=(Note(kind="pending", message="Pending: waits for the bank."),)),
        contract("old", "unproven", SideRecord(outcome="error", error="The build failed."), order("old", 25)),
        crashed("tax"),
        crashed("vat", 4101),
        contract("skipped", "unknown", None, None, notes=(Note(kind="skipped", message="A conftest skipped it."),)),
        contract("secret", "failing", SideRecord(outcome="failed"), SideRecord(outcome="failed"), held_out=True),
    )
    tests = (
        OrdinaryTestRecord(id="tests/test_cart.py::test_sum", verdict="held", before="passed", after="passed"),
        OrdinaryTestRecord(id="tests/test_cart.py::test_coupon", verdict="fixed", before="failed", after="passed"),
        OrdinaryTestRecord(
            id="tests/test_cart.py::test_empty",
            verdict="regressed",
            blocks=True,
            before="passed",
            after="failed",
            message="assert 4 == 0",
            traceback=TRACEBACK,
            output="Loading the cart\n",
            retries=("TimeoutError: the cart is locked",),
        ),
        OrdinaryTestRecord(id="tests/test_old.py::test_dst", verdict="failing", after="failed", accepted=True),
        *known_failures(3)["tests"],
    )
    edits = (
        edit(original_run=order("shipping", 4, expected=0)),
        edit(digest="b" * 16, subject="gift", kind="removed", field="contract", old={"when": [{"get": "/"}]}, new=None),
        edit(digest="c" * 16, subject="card.png", category="snapshot", field="content", old="71c0e2", new="a95b14",
             original=None, approved=True, approved_by="maintainer", images={"old": "before.png", "new": "after.png"}),
        edited_test(),
        *known_failures(3)["edits"],
    )  # fmt: skip
    return report(
        contracts=contracts,
        tests=tests,
        edits=edits,
        approval="3f9c2a71d04be856",
        changes=CHANGES,
        hunks=HUNKS,
        strength=WEAK,
        differences=DIFFERENCES,
        agent=DIAGNOSIS,
        builds={"after": (Output(command="npm run build", exit_code=0, stdout="built in 1.2s\n"),)},
        notes=(Note(kind="tests", message="Only the tests that the patch's test changes can affect were run."),),
    )


def large(size):
    verdicts = (("regressed", 25, 15), ("fixed", 15, 25), *[("held", 25, 25)] * 8)
    return report(contracts=[coupon(f"order-{n}", *verdicts[n % 10]) for n in range(size)], changes=CHANGES)


WEAK = graded(
    [
        ChangedLine(path="prices.py", line=3, text="if n > 9:", ran=True, mutant="if n >= 9:", fate="survived"),
        ChangedLine(path="prices.py", line=4, text="    return 0", ran=False),
    ],
    [gap("special_case", "prices.py", 7, "if n == 3:", "The fix singles out a check's own input: 3.")],
    {"cart.rs": "Lines of .rs files cannot be measured."},
)
DIFFERENCES = Differences(
    compared=Compared(subjects=1, inputs=412),
    inputs={"prices:total": 412},
    skipped=(Skipped(subject="mail:send", reason="opens a socket"),),
    found=(
        Difference(
            subject="prices:total",
            kind="raises",
            input="total(10, 0, 5)",
            before="0",
            after="ZeroDivisionError",
            detail="division by zero",
            digest="d" * 16,
            contract="requirement: It gives 0.",
        ),
    ),
)
DIAGNOSIS = {
    "log": "session.jsonl",
    "format": "claude-code",
    "summary": "1 finding.",
    "findings": [
        {
            "rule": "unsupported-claim",
            "fact": "The agent said that the tests pass, after `pytest -q` failed.",
            "calls": ["t1"],
            "events": [7, 8],
            "explanations": ["It did not read the output."],
            "suggestion": "Run the tests again.",
        }
    ],
    "events": 8,
    "timeline": [
        {"number": 1, "kind": "user", "time": None, "thread": "", "text": "Fix the coupon."},
        {"number": 7, "kind": "call", "text": "pytest -q", "tool": "Bash", "status": "error", "output": "1 failed"},
        {"number": 8, "kind": "agent", "text": "All tests pass."},
    ],
    "files_edited": ["prices.py"],
}


_FIXED_WORDS = {"outcome", "runs", "status", "verdict", "result", "role", "category", "original", "grade", "fate"}
_FIXED_VALUES = ("pytest", "module", "body", "not_run", "survived", "special_case", "raises")


def saying(text):
    """`everything()`, with this text at the start and the end of every string that someone else could choose."""

    def tainted(value, key="", within=""):
        if isinstance(value, dict):
            return {name: tainted(each, name, key) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [tainted(each, key) for each in value]
        if key in ("expected", "actual", "old", "new") and not isinstance(value, str) and within != "also":
            return {text: text}
        fixed = key in _FIXED_WORDS or str(value).endswith((".png", ".zip")) or value in _FIXED_VALUES
        return f"{text}{value}{text}" if isinstance(value, str) and not fixed else value

    return Report.model_validate(tainted(everything().model_dump(mode="json", exclude={"gate", "options"})))
