"""New imports that work here only because something else happened to install the package.

Only a package that is found installed is named. That rules out aliases and virtual modules, and tells which
distribution a Python module comes from.
"""

import posixpath
import re
import sys
from collections.abc import Container, Iterator, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import within
from pytest_agentproof.runtime import installs
from pytest_agentproof.syntax import SCRIPTS, parse, text

if TYPE_CHECKING:
    from tree_sitter import Node

_PYTHON_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from(?= +\w[\w.]* +import)|import) +([\w., ]+)")
_SCRIPT_IMPORT = re.compile(rb"""(?:from|import|require)[ (]*["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]""")
# Modules of Node that have namesakes on npm.
_NODE_ITSELF = re.compile(
    r"assert|buffer|child_process|cluster|console|constants|crypto|dns|domain|events|fs|https?|http2|module|net|os|path"
    r"|process|punycode|querystring|readline|stream|string_decoder|sys|timers|tls|tty|url|util|vm|zlib"
)
_PYTHON_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini|noxfile\.py|environment[^/]*\.ya?ml)$"
    r"|requirements[^/]*(/[^/]*)?\.(txt|in)$"
)
_DECLARES = re.compile(rb"\[project\]|\[tool\.poetry|\[dependency-groups\]|install_requires|\[packages\]")
_PROVIDERS = """
import importlib.metadata, json, sys
found = {}
for each in importlib.metadata.distributions():
    tops = {file.parts[0].partition(".")[0] for file in each.files or ()}
    for name in tops.union((each.read_text("top_level.txt") or "").split()).intersection(sys.argv[1:]):
        found.setdefault(name, []).append(each.metadata["Name"])
print(json.dumps(found))
"""

Where = tuple[str, int]


def undeclared_imports(
    patch: Patch, old: Mapping[str, bytes], new: Mapping[str, bytes], python: str
) -> Iterator[tuple[str, Where]]:
    """Yield each undeclared package, with a file and line that imports it. `old` and `new` hold the changed files."""
    for suffixes, undeclared in (((".py",), _in_python), (SCRIPTS, _in_javascript)):
        earlier = {
            name for path, content in old.items() if path.endswith(suffixes) for name, _ in _hints(path, content)
        }
        known = earlier | (sys.stdlib_module_names if ".py" in suffixes else set())
        files = (path for path in reversed(list(new)) if path.endswith(suffixes))
        imports = {name: (path, line) for path in files for name, line in _imports(path, new[path], known)}
        own = _own_names(patch.after.tree) if imports else set()
        if imports := {name: at for name, at in imports.items() if name not in own}:
            for name in sorted(undeclared(patch, imports, python)):
                users = patch.before.tree.mentioning([name], patch.project, [f"*{suffix}" for suffix in suffixes])
                if not any(
                    name in dict(_hints(path, content)) for path, content in patch.before.tree.read(users).items()
                ):
                    yield name, imports[name]


def _hints(path: str, content: bytes) -> Iterator[tuple[str, int]]:
    """Find likely imports and their offsets by a pattern. Only a new name is worth parsing the file for."""
    for found in (_PYTHON_IMPORT if path.endswith(".py") else _SCRIPT_IMPORT).finditer(content):
        modules = re.findall(rb"(?:^|,) *(\w+)", found[1].partition(b" import ")[0])
        names = modules if path.endswith(".py") else [found[1]]
        yield from ((name.decode(), found.end() - len(found[0].lstrip())) for name in names)


def _imports(path: str, content: bytes, known: Container[str]) -> Iterator[tuple[str, int]]:
    """Yield the imports that are not `known`, with their lines. A script with inline metadata declares its own."""
    fresh = [(name, offset) for name, offset in _hints(path, content) if name not in known]
    root = parse(path, content) if fresh and b"# /// script" not in content else None
    for name, offset in fresh:
        node = root and root.descendant_for_byte_range(offset, offset + 1)
        if node and text(node) in ("from", "import", "require") and not _is_optional(node):
            yield name, node.start_point[0] + 1


def _is_optional(node: "Node") -> bool:
    """Whether the code allows for an import's absence, or only a type checker reads it."""
    parent = node.parent
    while parent and "function" not in parent.type:
        if parent.type == "try_statement" or re.match(r"if [\w.]*TYPE_CHECKING|with .*suppress\(", text(parent)[:80]):
            return True
        parent = parent.parent
    return False


def _own_names(tree: Tree) -> set[str]:
    """The names of the project's files and folders. Any of them may be importable through a search path or an alias."""
    return {part.partition(".")[0] for path in tree.files() for part in path.split("/")}


def _in_python(patch: Patch, imports: Mapping[str, Where], python: str) -> list[str]:
    from packaging.utils import canonicalize_name  # slow to import

    tree = patch.after.tree
    manifests = tree.read(filter(_PYTHON_MANIFEST.search, tree.files()))
    if not any(path.endswith((".txt", ".in")) or _DECLARES.search(content) for path, content in manifests.items()):
        return []  # a project that declares nothing has left nothing out
    words = (word.decode() for content in manifests.values() for word in re.findall(rb"\w[\w.-]*", content))
    declared = set(map(canonicalize_name, words))
    names = [name for name in imports if canonicalize_name(name) not in declared]
    providers = (names and installs.ask(python, _PROVIDERS, *names)) or {}
    return [name for name, each in providers.items() if declared.isdisjoint(map(canonicalize_name, each))]


def _in_javascript(patch: Patch, imports: Mapping[str, Where], python: str) -> list[str]:
    tree, names = patch.after.tree, []
    for name, (path, _) in imports.items():
        places = (patch.repository.top / folder / "node_modules" / name for folder in PurePosixPath(path).parents)
        installed = next((place.resolve() for place in places if place.is_dir()), None)
        # A workspace's own package is a link that leads out of node_modules.
        if installed and "node_modules" in installed.parts and not _NODE_ITSELF.fullmatch(name):
            settings = tree.named("package.json", "tsconfig.json", "tsconfig.base.json", "jsconfig.json")
            contents = tree.read(each for each in settings if within(path, posixpath.dirname(each))).values()
            types = "@types/" + name.removeprefix("@").replace("/", "__")
            key = re.compile(
                rf'"({re.escape(name)}(/\*)?|{re.escape(types)})"\s*:|"name":\s*"{re.escape(name)}"'.encode()
            )
            names += [name] if contents and not any(map(key.search, contents)) else []
    return names
