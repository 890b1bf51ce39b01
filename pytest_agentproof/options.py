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
    "approve": Option(
        "Approve an edit or accept a known failure, by the digest that the report gives.", "DIGEST", repeatable=True
    ),
    "require": Option("Fail unless something is fixed or added."),
    "tests": Option(
        "Which of the project's tests to run. By default, as the policy says.", ("affected", "changed", "all", "off")
    ),
    "strength": Option(
        "Measure whether the checks would notice a wrong fix. By default, as the policy says.", _DEMANDS
    ),
    "differences": Option("Look for what else behaves differently. By default, as the policy says.", _DEMANDS),
    "pages": Option("Look for damage to the pages that contracts open. By default, as the policy says.", _DEMANDS),
    "url": Option("Check this running server instead of starting the patched app.", "URL"),
    "holdout": Option("Add contracts from outside the repository, and hide their values.", "DIR"),
    "explain": Option("Find which hunks of the patch fixed or broke each check."),
    "explain-budget": Option("How many subsets of the patch to try when explaining. By default, 40.", "N"),
    "format": Option("With 'agent', print a short report for a coding agent.", ("terminal", "agent")),
    "log": Option("Put the diagnosis of an agent's log into the report.", "LOG"),
    "no-cache": Option("Run everything, even where an earlier result fits. `agentproof check` always does."),
    "quick": Option("Run only the tests that the latest changes reach. The run is partial, and never proven."),
    "serial": Option("Run one side and one contract at a time."),
}
