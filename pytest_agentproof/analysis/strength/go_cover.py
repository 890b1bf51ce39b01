"""From the profiles of `go test -coverprofile` to the lines of a changed Go file that ran.

The Go runner leaves them in one folder as `*.cover`, with each file named by its path from the repository's top.
"""

import re
from pathlib import Path

from pytest_agentproof.analysis.strength.source import Source


def covered_lines(folder: Path, source: Source) -> set[int]:
    """Return the lines that ran. Go counts only inside functions, so a declaration has run if its file was built."""
    profiles = "\n".join(file.read_text("utf-8", "replace") for file in folder.glob("*.cover"))
    blocks = re.findall(rf"(?m)^{re.escape(source.path)}:(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", profiles)
    counted, ran = set[int](), set[int]()
    for first, last, count in blocks:
        counted.update(lines := range(int(first), int(last) + 1))
        ran.update(lines if int(count) else ())
    is_built = bool(blocks) or not any(each.function for each in source.statements)
    return ran | (set(source.changed) - counted if is_built else set())
