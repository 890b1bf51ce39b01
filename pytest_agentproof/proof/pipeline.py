"""A proof, from top to bottom."""

from collections.abc import Sequence

from pytest_agentproof.analysis.explain import explain
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import matches
from pytest_agentproof.proof.changed_files import changed_files
from pytest_agentproof.proof.contracts.edits import edits_of
from pytest_agentproof.proof.contracts.prover import Proved
from pytest_agentproof.proof.ignored_files import lacking_in_run
from pytest_agentproof.proof.progress import progress
from pytest_agentproof.proof.session import Session
from pytest_agentproof.proof.silenced import silenced
from pytest_agentproof.proof.strength import strength_of
from pytest_agentproof.proof.tests.judging import Findings
from pytest_agentproof.proof.tests.suites import judge_tests
from pytest_agentproof.record.report import Environment, Gate, Report, Result
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.python.runner import PythonRunner


def prove(session: Session, proved: Sequence[Proved] | None = None) -> Report:
    """`proved` has the contracts, where pytest has run them as its items. The result is for `decided` to fill in."""
    patch, options, prover = session.patch, session.options, session.prover

    # Contracts: both sides, confirmation, and the earlier versions of those that changed or went.
    proved = _prove_contracts(session) if proved is None else proved
    contracts = prover.with_vacuous_families(each.contract for each in proved)
    narrowed = bool(options.only) or len(proved) < len(session.cases)
    originals = {key: run for each in proved for key, run in each.originals.items()}
    if not narrowed and (options.shard or (1, 1))[0] == 1:
        originals |= prover.removed_originals()
    edits = [*edits_of(prover.history, originals, session.folder), *(edit for each in proved for edit in each.edits)]
    session.contracts.fixtures = {each.contract.id: each.fixtures for each in proved}
    session.contracts.stop_instances()

    # Ordinary tests, in every runner.
    tests = judge_tests(
        session.pool, options, "off" if narrowed else session.depth.tests, session.key, session.announce
    )

    # Further questions, each of which runs those checks on other trees.
    known = {
        each.id: (session.contracts, session.contracts.test_of(each.id)) for each in contracts if not each.held_out
    }
    checks = Checks(session.pool, {**known, **tests.ran})
    changes = changed_files(patch, contracts, tests)
    strength = strength_of(session, checks, proved, tests, changes, contracts, partial=narrowed or tests.partial)
    hunks = explain(checks, [*contracts, *tests.tests], changes, options, session.announce) if options.explain else ()
    differences, unpinned = None, list[Edit]()
    if session.depth.differences != "off" and not tests.partial:
        from pytest_agentproof.analysis.differences.compare import compare

        differences, unpinned = compare(
            checks, session.contracts, [*contracts, *tests.tests], changes, session.depth, session.announce
        )

    report = Report(
        result=Result.FAILED,
        partial=narrowed or options.shard is not None or tests.partial,
        command=options.command,
        project=patch.project,
        before=patch.location.before,
        after=patch.location.after,
        options=options.model_copy(update={"url": None}),
        gate=_gate(session),
        environment=_environment(session, proved, tests),
        contracts=tuple(contracts),
        tests=tests.tests,
        edits=(*edits, *tests.edits, *unpinned),
        changes=changes,
        hunks=hunks,
        strength=strength,
        differences=differences,
        builds={side: outputs for each in proved for side, outputs in each.builds.items()} | session.pool.builds,
        notes=(*tests.notes, *silenced(patch, session.pool.python), *lacking_in_run(patch, contracts, tests.tests)),
    )
    return patch.mask(report)


def _prove_contracts(session: Session) -> list[Proved]:
    proved: list[Proved] = []
    with progress(session.announce, lambda: f"contracts: {len(proved):,} of {len(session.cases):,}"):
        proved += session.prover.prove_all(session.cases.values())
    return proved


def _environment(session: Session, proved: Sequence[Proved], tests: Findings) -> Environment:
    suites = {runner for runner, _ in tests.ran.values() if isinstance(runner, PythonRunner)}
    used = {runner.interpreter or session.interpreter for runner in suites}
    has_python = any(path.endswith(".py") for path in session.patch.after.tree.files(session.patch.project))
    used |= {session.interpreter} if has_python and (proved or not tests.ran) else set()
    found = [] if session.patch.after.settings.config.python else [each for each in used if each.reason]
    facts = {
        "browser": max((each.browser for each in proved), default=""),
        "interpreters": tuple(sorted(each.described(session.patch.root) for each in found)),
    }
    return session.environment.model_copy(update=facts)


def _gate(session: Session) -> Gate:
    patch = session.patch
    return Gate(
        require_proof=session.options.require or _requires_proof(patch),
        merge_queue=patch.location.merge_queue,
        shard=session.options.shard,
        expected=len(session.contracts.cases),
        approvers=patch.policy.approvers,
        policy=session.policy,
    )


def _requires_proof(patch: Patch) -> bool:
    demand = patch.policy.require_proof
    return any(demand if isinstance(demand, bool) else matches(c.path, demand, patch.project) for c in patch.changes)
