"""The options of a proof. Each is spelled `pytest --proof-NAME` and `agentproof check --NAME`.

Every pytest run loads this, so it imports nothing.
"""

from typing import NamedTuple


class Option(NamedTuple):
    help: str
    value: str | tuple[str, ...] = ""
    """What it takes: a placeholder or the choices. Empty for a flag."""
    repeatable: bool = False


_DEMANDS = ("off", "report", "require")
OPTIONS = {
    "base": Option("The commit to compare with. By default, from the CI event or the merge base.", "REF"),
    "json": Option("Also write report.json here.", "PATH"),
    "approve": Option("Approve an edit, or all of a run's edits.", "DIGEST", repeatable=True),
    "require": Option("Fail unless something is fixed or added."),
    "tests": Option("Which ordinary tests to judge. By default, the policy's.", ("affected", "changed", "all", "off")),
    "strength": Option(
        "Measure whether the checks would notice a wrong fix. By default, as the policy says.", _DEMANDS
    ),
    "differences": Option("Look for what else behaves differently. By default, as the policy says.", _DEMANDS),
    "pages": Option("Look for damage to the pages that contracts open. By default, as the policy says.", _DEMANDS),
    "url": Option("Use this running server as the after side.", "URL"),
    "holdout": Option("Add contracts from outside the repository, and hide their values.", "DIR"),
    "explain": Option("Find which hunks each flip depends on."),
    "explain-budget": Option("How many subsets of the patch to try. By default, 40.", "N"),
    "format": Option("agent: a few hundred tokens for a coding agent.", ("terminal", "agent")),
    "log": Option("Put the diagnosis of an agent's log into the report.", "LOG"),
    "no-cache": Option("Run everything, even where an earlier result fits. `agentproof check` always does."),
    "quick": Option("Run only the tests that the latest changes reach. The run is partial, and never proven."),
    "serial": Option("One side and one contract at a time."),
}
