"""Digests that name edits, so that an approval covers those edits and no others."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from pytest_agentproof.record.verdicts import Edit

DIGEST_LENGTH = 16


def digest(*parts: object) -> str:
    """A short hash of JSON data. An edit's digest covers its subject, field, old value and new value."""
    canonical = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(canonical.encode()).hexdigest()[:DIGEST_LENGTH]


def approval_of(edits: Iterable[Edit]) -> str | None:
    digests = sorted({edit.digest for edit in edits})
    return digest("approval", digests) if digests else None


def approve(edits: Iterable[Edit], granted: Mapping[str, str]) -> tuple[Edit, ...]:
    """Mark the edits that `granted` covers. It maps each quoted digest to who quoted it."""
    edits = tuple(edits)
    for_all = granted.get(approval_of(edits) or "")
    approvers = [granted.get(edit.digest, for_all) for edit in edits]
    return tuple(
        edit if by is None else edit.model_copy(update={"approved": True, "approved_by": by})
        for edit, by in zip(edits, approvers, strict=True)
    )
