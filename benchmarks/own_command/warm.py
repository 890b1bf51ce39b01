"""A proof that reuses earlier results, as the stop hook and the MCP server ask for it.

It takes a few options of `agentproof check`, which never reuses. The project's environment need not have the plugin.
"""

import argparse
import sys
from pathlib import Path

from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import check
from pytest_agentproof.record.options import Options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--python")
    parser.add_argument("--strength")
    given = parser.parse_args()
    options = Options(reuse=True, python=given.python, strength=given.strength)
    checked = check(ProofRequest(Path.cwd(), options), quiet=False)
    if checked.report:
        given.json.write_text(checked.report.model_dump_json())
    sys.exit(checked.exit_code)


if __name__ == "__main__":
    main()
