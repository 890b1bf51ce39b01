"""What passes between pytest-xdist's controller and its workers: the two trees, and each contract's findings."""

import base64
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import pytest

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.events import ContractJudged
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.location import Location
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.plugin.options import ENVIRON
from pytest_agentproof.proof.run_folders import evidence_folder
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.steps import media_of

_KEY = "agentproof"


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def inform(node: Any, session: Session) -> None:
    patch, folder = session.patch, session.folder
    spec = node.gateway.spec
    pack = b""
    if not spec.popen or spec.chdir:  # it has a checkout of its own, which may lack the patch
        known = patch.location
        pack = patch.repository.pack([known.after.commit, known.after.tree, known.base_tree], known.before.commit)
    # A local worker has inherited what this process's conftests set. A remote one is sent no variable.
    environ = dict(session.pool.environ) if session.pool.environ and not pack else None
    node.workerinput[_KEY] = (patch.location.model_dump_json(), str(folder), pack, environ)


class FromController(NamedTuple):
    repository: Repository
    location: Location
    folder: Path
    environ: dict[str, str] | None
    remote: bool

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        written, folder, pack, environ = config.workerinput[_KEY]  # type: ignore[attr-defined]
        location = Location.model_validate_json(written)
        if not pack:
            return cls(Repository.around(Path(location.top)), location, Path(folder), environ, remote=False)
        repository = Repository.around(config.invocation_params.dir)
        if not repository.commit(base := location.before.commit):
            raise WrongUsage(f"A remote worker's checkout lacks the base, {base[:7]}. Run `git fetch` there.")
        repository.unpack(pack)
        own = evidence_folder(repository.top / location.project) / "runs" / Path(folder).name
        return cls(repository, location, own, config.stash.get(ENVIRON, None), remote=True)


def sent(proved: ContractJudged, media_in: Path | None) -> str:
    """Encode a result as text, which survives any plugin's handling of a report. A remote worker adds its pictures."""
    sides = (side for side in (proved.contract.before, proved.contract.after, *proved.originals.values()) if side)
    files = {name: media_in / name for side in sides for name in media_of(side)} if media_in else {}
    media = {name: base64.b64encode(file.read_bytes()).decode() for name, file in files.items()}
    return f"{json.dumps(media)}\n{proved.model_dump_json()}"


def received(findings: str, folder: Path) -> ContractJudged:
    media, _, proved = findings.partition("\n")
    for name, content in json.loads(media).items():
        write_atomically(folder / name, base64.b64decode(content))
    return ContractJudged.model_validate_json(proved)
