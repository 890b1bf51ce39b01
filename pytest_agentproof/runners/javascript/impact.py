"""What a JavaScript run, and the tests' code, show of how the patch bears on each test."""

import posixpath
import re

from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.paths import within_any
from pytest_agentproof.places import PROSE
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.impact import ParsedImpact
from pytest_agentproof.runners.javascript import boundary
from pytest_agentproof.runners.javascript.boundary import CODE, specifiers
from pytest_agentproof.runners.javascript.files import JavaScriptFiles
from pytest_agentproof.runners.javascript.packages import MANIFEST
from pytest_agentproof.syntax import SCRIPTS, parse, walk

_ACTIVE = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition", "class_declaration"}
    | {"generator_function", "generator_function_declaration", "class", "import_statement", "ERROR", "jsx_element"}
)
_MAKES_A_VALUE = (b"Object.freeze", b"Date", b"Map", b"Set", b"BigInt")


class JavaScriptImpact(ParsedImpact):
    files: JavaScriptFiles
    reading = re.compile(r"\b(readFile|createReadStream|readJson)")

    def expectations_in(self, traced: Run) -> set[str]:
        """Files that ran as tests, and plain data that only tests import, beside the source that they check."""
        changed = set(self.files.source_paths) - self.files.partial_changes.keys()
        contents = self.patch.after.tree.read(changed & {test.file for test in traced.tests.values()})
        ran = {path for path, content in contents.items() if boundary.IN_SOURCE not in text_of(content)}
        return ran | set(filter(self._is_expected_data, changed & traced.loaded))

    def _is_expected_data(self, path: str) -> bool:
        if not all(is_plain_data(path, side.tree.content(path) or b"") for side in self.patch.sides):
            return False
        importers = self.files.importers(path, self.patch.after)
        # A manifest or a page may name it too.
        naming = self.patch.after.tree.mentioning([posixpath.basename(path)], self.patch.project)
        others = [each for each in naming if not each.endswith(CODE) and not PROSE.search(each)]
        if posixpath.basename(path) == MANIFEST or not all(map(self.files.is_test_side, [*importers, *others])):
            return False
        return any(each != path and not self.files.is_test_side(each) for found in importers.values() for each in found)

    def reached_new_code(self, attempt: Attempt) -> bool:
        if not self.new_names or not within_any(attempt.test.file, self.files.changed_scope):
            return False
        added = {change.path for change in self.files.source_changes if change.status == "added"}
        folder = posixpath.dirname(attempt.test.file)
        for line in self.lines_of(attempt):
            if found := re.fullmatch(r"(?:import )?(?:\{ )?([\w$]+).*?(?: from | = require\()'(.*)'\)?", line):
                files = self.files.resolved(found[2], folder)
                if files & added or (files and found[1] in self.new_names):
                    return True
        return False

    def files_named(self, lines: list[str]) -> set[str]:
        imported = (name for line in lines for name in specifiers(line) if name.endswith((".json", "?raw")))
        return super().files_named(lines) | {name.removesuffix("?raw") for name in imported}


def is_plain_data(path: str, content: bytes) -> bool:
    """Whether a file only holds values, and does nothing."""
    root = parse(path, content) if path.endswith(SCRIPTS) else None
    if root is None:
        return path.endswith(".json")
    for node in walk(root):
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        if node.type in _ACTIVE or node.child_by_field_name("source") or (callee and callee.text not in _MAKES_A_VALUE):
            return False
    return True
