"""From the contracts' verdicts to the report: pages, ordinary tests, strength, explanations and differences."""

from collections.abc import Sequence

from pytest_agentproof.analysis.explain import explain
from pytest_agentproof.events import ContractJudged
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.verdicts import result
from pytest_agentproof.paths import matches
from pytest_agentproof.proof.changed_files import changed_files
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.ignored_files import lacking_in_run
from pytest_agentproof.proof.pages import pages_of
from pytest_agentproof.proof.session import Session
from pytest_agentproof.proof.silenced import silenced
from pytest_agentproof.proof.tests.suites import judge_tests
from pytest_agentproof.record.report import ChangedFile, Environment, Gate, Report
from pytest_agentproof.record.strength import Strength
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.python.runner import PythonRunner


def run_tests_and_analyses(session: Session, proved: Sequence[ContractJudged]) -> Report:
    """Make the report, given the contracts' verdicts. Its result is that with no edit approved."""
    patch, options, announce = session.patch, session.options, session.events.announce
    narrowed = bool(options.only) or len(proved) < len(session.cases)
    is_first_shard = (options.shard or (1, 1))[0] == 1
    found, pages, damage = Findings(partial=narrowed), None, Findings()
    if session.has_contracts:
        session.contract_runner.fixtures = {each.contract.id: each.fixtures for each in proved}  # for every further run
        pages, damage = pages_of(session, proved)  # first, while the contracts' apps still run
        found += session.prover.findings(proved, with_removed=is_first_shard and not narrowed)
        session.contract_runner.stop_instances()  # the suites run in the same copies
    mode = "off" if narrowed else session.depth.tests
    tests = judge_tests(session.pool, options, mode, session.environment_key, session.events)
    found += tests + damage

    # Further questions, each of which runs those checks on other trees.
    checks, changes = Checks(session.pool, found.ran), changed_files(patch, found)
    strength = _strength(session, checks, proved, found, changes)
    hunks = explain(checks, found.judged, changes, options, announce) if options.explain else ()
    differences = None
    if session.depth.differences != "off" and not tests.partial:
        from pytest_agentproof.analysis.differences.compare import compare

        differences, unpinned = compare(
            checks, session.contract_runner, found.judged, found.runs, changes, session.depth, announce
        )
        found += Findings(edits=tuple(unpinned))

    gate, partial = _gate(session), found.partial or options.shard is not None
    report = Report(
        result=result(found.judged, found.edits, gate, partial=partial),
        partial=partial,
        command=options.command,
        project=patch.project,
        before=patch.location.before,
        after=patch.location.after,
        options=options.model_copy(update={"url": None}),
        gate=gate,
        environment=_environment(session, proved, tests),
        contracts=found.contracts,
        tests=found.tests,
        edits=found.edits,
        changes=changes,
        hunks=hunks,
        strength=strength,
        differences=differences,
        pages=pages,
        builds={side: outputs for each in proved for side, outputs in each.builds.items()} | session.pool.builds,
        notes=(
            *session.pool.changed_in_checkout(),
            *found.notes,
            *silenced(patch, session.pool.python),
            *lacking_in_run(patch, found.contracts, found.tests),
        ),
    )
    return patch.mask(report)


def _strength(
    session: Session, checks: Checks, proved: Sequence[ContractJudged], found: Findings, changes: Sequence[ChangedFile]
) -> Strength:
    paths = [each.path for each in changes if each.role == "implementation"]
    for applies, reason in (
        (session.depth.strength == "off", "Strength is turned off."),
        (not paths, "The patch changes no source."),
        (found.partial, "A partial run is not measured."),
        (not found.judged and not session.options.shard, "No contract or test ran."),
        (any(each.blocks for each in found.judged), "A run that fails is not measured."),
        (session.options.url, "Lines cannot be seen in a server that was started elsewhere."),
    ):
        if applies:
            return Strength(reason=reason)
    from pytest_agentproof.proof.strength import strength_of  # slow to import

    return strength_of(session, checks, proved, found, paths)


def _environment(session: Session, proved: Sequence[ContractJudged], tests: Findings) -> Environment:
    suites = {runner for runner, _ in tests.ran.values() if isinstance(runner, PythonRunner)}
    used = {runner.interpreter or session.interpreter for runner in suites}
    has_python = any(path.endswith(".py") for path in session.patch.after.tree.files(session.patch.project))
    used |= {session.interpreter} if has_python and (proved or not tests.ran) else set()
    found = [] if session.patch.after.settings.config.python else [each for each in used if each.reason]
    facts = {
        "browser": max((each.browser for each in proved), default=""),
        "interpreters": tuple(sorted(each.described(session.patch.root) for each in found)),
    }
    if any(runner.interpreter for runner in suites):  # the key does not cover a folder's own environment
        facts["key"] = ""
    return session.environment.model_copy(update=facts)


def _gate(session: Session) -> Gate:
    patch = session.patch
    return Gate(
        require_proof=session.options.require or _requires_proof(patch),
        merge_queue=patch.location.merge_queue,
        shard=session.options.shard,
        expected=len(session.all_cases),
        approvers=patch.policy.approvers,
        ask_to_compare=patch.policy.ask_to_compare,
        policy=session.policy,
    )


def _requires_proof(patch: Patch) -> bool:
    demand = patch.policy.require_proof
    return any(demand if isinstance(demand, bool) else matches(c.path, demand, patch.project) for c in patch.changes)
