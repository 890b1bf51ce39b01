"""A missing ignored file is the usual reason why an app runs in the checkout and not in a proof."""

import re
from collections.abc import Iterator, Sequence

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.steps import Outcome, SideRecord, Status
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord
from pytest_agentproof.runtime.borrowing import matching
from pytest_agentproof.runtime.products import Products

_MISSING = re.compile(
    r"No such file|ENOENT|No module named|Cannot find (module|package)|(?:command|:) not found|can't open"
    r"|unable to open|TemplateDoesNotExist|TemplateNotFound|ImproperlyConfigured|KeyError: '[A-Z_]+'"
)


def lacking_in_run(
    patch: Patch, contracts: Sequence[ContractRecord], tests: Sequence[OrdinaryTestRecord]
) -> Iterator[Note]:
    sides = [contract.after for contract in contracts if contract.blocks and contract.after]
    could_not_run = any(map(may_lack_a_file, sides))
    failures = [side.model_dump_json(include={"steps", "log"}) for side in sides if side.outcome is not Outcome.PASSED]
    if could_not_run or failures:
        yield from lacking(patch, could_not_run=could_not_run, said="\n".join(failures))
    elif red := [test for test in tests if test.blocks and test.after in (Outcome.FAILED, Outcome.ERROR)]:
        yield from lacking(patch, could_not_run=True, said="\n".join(test.message for test in red), in_tests=True)


def may_lack_a_file(side: SideRecord) -> bool:
    """Whether a side could not start, or failed later with an error that points to a missing file."""
    if side.outcome is not Outcome.ERROR:
        return False
    ran = [step for step in side.steps if step.status is not Status.NOT_RUN]
    said = [text for step in ran for text in (step.error, step.output.stderr if step.output else "")]
    return not ran or any(map(_MISSING.search, [side.error, side.log, *said]))


def lacking(patch: Patch, *, could_not_run: bool, said: str = "", in_tests: bool = False) -> Iterator[Note]:
    """Yield notes on the ignored files that a failing run may have lacked. `said` is the text of its errors."""
    config, settings = patch.after.settings.config, patch.after.expectations.layout.settings
    for key, patterns in (("link", config.link), ("copy", config.copy_)):
        if absent := [pattern for pattern in patterns if not any(matching(patch.root, [pattern]))]:
            message = (
                f"'{key}' names {listed(absent, 5)}, which this checkout does not have. "
                "If the app needs that, install or build the project here first."
            )
            yield Note(kind="ignored-file", message=message)
    left_out = _left_out(patch, in_tests=in_tests) if could_not_run or said else []
    named = [path for path in left_out if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", said)]
    if left_out := named or (left_out if could_not_run else []):
        message = (
            f"The private copies leave out these files, which git ignores: {listed(left_out, 5)}. "
            f"If a check needs one, make it in `build` in {settings}, or name it there, "
            f"as in `{'link' if left_out[0].endswith('/') else 'copy'}: [{left_out[0].rstrip('/')}]`."
        )
        yield Note(kind="ignored-file", message=message)


def _left_out(patch: Patch, *, in_tests: bool) -> list[str]:
    config, products = patch.after.settings.config, Products(patch)
    borrowed = list(matching(patch.root, (*config.link, *config.copy_)))
    paths = [*products.unused, *products.ignored.too_large, *([] if in_tests else products.for_tests)]
    return [
        f"{path}/" if (patch.root / path).is_dir() else path
        for path in sorted(filter(None, map(patch.inside, paths)), key=lambda path: (path.count("/"), path))
        if not any((patch.root / path).is_relative_to(each) for each in borrowed)
    ]
