"""Where a CI job can get this tool. It is on no package index, and an address is never made up."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pytest_agentproof import installation
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.command import Git

_ADDRESS = re.compile(
    r"(?:git\+)?(?:(?P<scheme>https?|ssh)://(?:[^/]*@)?|[\w.-]+@(?=[\w.-]+:))"
    r"(?P<host>[\w.-]+)(?:(?(scheme)(?P<port>:\d+)?/|:))(?P<path>[\w./~-]+?)(?:\.git)?/?@(?P<ref>\w[\w./-]*)",
    re.ASCII,
)


@dataclass(frozen=True)
class InstallSource:
    url: str
    """An HTTP address without credentials, since a runner has no SSH key and the workflow is committed."""
    ref: str

    @property
    def on_github(self) -> str | None:
        """The action as a workflow's `uses:` names it, or None if the tool is not on GitHub."""
        found = re.fullmatch(r"https://github\.com/([^/]+/[^/]+)\.git", self.url)
        return f"{found[1]}@{self.ref}" if found else None


def find_source(given: str | None) -> InstallSource | None:
    """The given source, or else the repository that the tool was installed from, directly or through a clone."""
    if given is not None:
        if source := _parse(given):
            return source
        raise WrongUsage("--source takes a git address and a commit or tag, as in https://HOST/OWNER/NAME.git@COMMIT.")
    origin = installation.origin() or ""
    if origin.startswith("file:"):
        return _upstream_of(origin, "HEAD")
    if origin.startswith("git+file:"):
        clone, _, commit = origin.removeprefix("git+").rpartition("@")
        return _upstream_of(clone, commit)
    return _parse(origin) if origin.startswith("git+") else None


def _upstream_of(address: str, revision: str) -> InstallSource | None:
    clone = Path(url2pathname(urlsplit(address).path))
    if not (clone / ".git").exists():
        return None
    git = Git(clone)
    url, commit = git.ask("config", "remote.origin.url"), git.ask("rev-parse", "--verify", revision)
    pushed = commit and git.ask("for-each-ref", "--count=1", "--contains", commit, "refs/remotes/origin", "refs/tags")
    return _parse(f"{url}@{commit}") if url and pushed else None


def _parse(text: str) -> InstallSource | None:
    if not (found := _ADDRESS.fullmatch(text.strip())):
        return None
    web = found["scheme"] in ("http", "https")
    server = f"{found['scheme']}://{found['host']}{found['port'] or ''}" if web else f"https://{found['host']}"
    return InstallSource(f"{server}/{found['path']}.git", found["ref"])
