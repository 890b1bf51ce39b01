"""A copy's files of tests as the compiler sees them, with stand-ins for those that do not compile."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from pytest_agentproof.runners.go.file import GoFile

_COMPILE_ERROR = re.compile(r"(?m)^(?:vet: )?(\S[^:\n]*\.go):(\d+):\d+: (.*)")


class Sources:
    """Paths are from the repository's top."""

    def __init__(self, top: Path, parsed: Callable[[bytes], GoFile], new_folder: Callable[[], Path]) -> None:
        self._top, self._parsed, self._new_folder = top, parsed, new_folder
        self._stand_ins: dict[str, Path] = {}

    def read(self, path: str) -> GoFile:
        return self._parsed(self._stand_ins.get(path, self._top / path).read_bytes())

    def flags(self) -> dict[str, str]:
        """With `-e`, the compiler names all errors at once."""
        if not self._stand_ins:
            return {}
        overlay = self._new_folder() / "overlay.json"
        overlay.write_text(json.dumps({"Replace": {str(self._top / p): str(f) for p, f in self._stand_ins.items()}}))
        return {"overlay": str(overlay), "gcflags": "-e"}

    def leave_out(self, complaints: str, cwd: Path, files: Collection[str]) -> dict[tuple[str, str], str] | None:
        """Blank the declarations that have errors, and return the errors of the tests among them, by file and name.

        None if that cannot help, as when an error is not in one of `files`.
        """
        paths = {file: path for path in files for file in (self._top / path, self._stand_ins.get(path))}
        errors = defaultdict[str, dict[int, str]](dict)
        for file, line, message in _COMPILE_ERROR.findall(complaints):
            if not (path := paths.get((cwd / file).resolve())):
                return None
            errors[path].setdefault(int(line), message)
        blanked = {path: self.read(path).without(lines) for path, lines in errors.items()}
        if all(content == self.read(path).content for path, (content, _) in blanked.items()):
            return None
        for path, (content, _) in blanked.items():
            self._stand_ins[path] = self._new_folder() / posixpath.basename(path)
            self._stand_ins[path].write_bytes(content)
        return {
            (path, name): errors[path][line] for path, (_, tests) in blanked.items() for line, name in tests.items()
        }
