"""Share contracts out over worker processes. Running this module starts one worker."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from pytest_agentproof.check.handover import EVENTS, ChildProof, Handover, follow, relay, sealed_environ
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.events import CONTRACTS, ContractJudged, Event, Progressed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import collect_garbage_rarely, term_as_interrupt
from pytest_agentproof.proof.session import Session


def prove_in_workers(session: Session) -> Iterator[Event]:
    """Prove the contracts in workers, each with its own copies. If a worker crashes, its contracts count as not run."""
    names, count = list(session.cases), min(session.options.workers, len(session.cases))
    handover = Handover(location=session.patch.location, options=session.options).model_dump_json()
    waiting, children = set(names), []
    with ExitStack() as stack:
        for number in range(count):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentproof-worker-")))
            work = [handover, str(session.folder), names[number::count]]
            (folder / "work.json").write_text(json.dumps(work), encoding="utf-8")
            command = [sys.executable, "-P", "-m", __name__, str(folder)]
            children.append(stack.enter_context(closing(ChildProof(command, folder, folder, sealed_environ()))))
        for event in follow(children):
            if isinstance(event, ContractJudged) and event.is_final:
                waiting.discard(event.contract.id)
            is_progress = isinstance(event, Progressed)
            yield (
                Progressed(title=CONTRACTS, done=len(names) - len(waiting), total=len(names)) if is_progress else event
            )
        for position, name in enumerate(names):
            if name in waiting:
                said = session.patch.mask(children[position % count].output)[-1500:]
                yield session.prover.not_run(
                    session.cases[name], f"The worker process ended before this contract finished. {said}".strip()
                )


def _work(folder: Path) -> None:
    written, evidence, names = json.loads((folder / "work.json").read_bytes())
    handover = Handover.model_validate_json(written)
    handover.take_over()
    patch = Patch(Repository.around(Path(handover.location.top)), handover.location, vocabulary())
    with term_as_interrupt(), Session(patch, handover.options, Path(evidence), handover.environ) as session:
        for event in session.prover.prove_all([session.cases[name] for name in names]):
            relay(event, folder / EVENTS)


if __name__ == "__main__":
    collect_garbage_rarely()
    with suppress(KeyboardInterrupt):
        _work(Path(sys.argv[1]))
