"""Whether a server that we did not start is running the patch."""

import re
from collections.abc import Sequence

from pytest_agentproof.excerpt import shown
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.record.steps import Loaded
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.provenance import Versions

_COMMIT = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])")
_MOST_IDS = 5


def unverified(url: str, copy: Copy, versions: Versions, loaded: Sequence[Loaded], patch: Patch) -> str:
    """Why nothing shows that the server runs the patch. Empty if its files' bytes show it, or it names the commit."""
    by_bytes = versions.unverified(loaded)
    if not (path := copy.config.app.identity):
        return by_bytes
    import httpx

    try:
        reply = httpx.get(httpx.URL(url).join(path), trust_env=network.local_port(url) is None, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return by_bytes and f"The build is unverified: app.identity ({path}) does not answer: {error}. Fix it."
    if reply.is_success and any(_has_the_code(patch, word) for word in _ids_in(reply.text, copy)):
        return ""
    commit = copy.spec.commit
    if patch.location.after.dirty and not _has_the_code(patch, commit):
        return (
            by_bytes and f"{by_bytes} app.identity can name a commit, but not uncommitted work: commit and deploy it."
        )
    # A server that names another commit is not the patch, whichever of its files are current.
    return (
        f"The build is unverified: {path} answers {shown(reply.text, 80)}, not the commit {commit[:7]}. "
        "Wait for the deployment, and run again."
    )


def _ids_in(text: str, copy: Copy) -> list[str]:
    """The few words of a reply that are likeliest to be a commit's id. A whole page has many that look like one."""
    words = dict.fromkeys(_COMMIT.findall(text.lower()))
    return sorted(words, key=lambda word: not copy.spec.commit.startswith(word))[:_MOST_IDS]


def _has_the_code(patch: Patch, word: str) -> bool:
    """Whether this commit differs from the patch in nothing but contracts, which no deployment needs."""
    commit = patch.repository.commit(word)
    if not commit or not commit.startswith(word):
        return False
    return all(map(patch.role, patch.repository.changes(commit, patch.after.tree.id)))
