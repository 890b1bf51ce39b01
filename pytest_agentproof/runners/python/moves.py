"""Following a name that the source has moved from one module to another."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Change
from pytest_agentproof.runners.python.boundary import module_name
from pytest_agentproof.runners.python.module import called, parse


def with_moved_imports(old: str, new: str, patch: Patch, source: Sequence[Change]) -> str:
    """Rewrite the old text's imports to follow the new text's, for each name that its old module has lost."""

    def has_lost(module: str, name: str) -> bool:
        word = re.compile(rf"\b{re.escape(name)}\b".encode())
        paths = [change.path for change in source if module_name(change.path) == module.rpartition(".")[2]]
        was, now = (side.tree.read(paths).values() for side in patch.sides)
        is_gone = any(map(word.search, was)) and not any(map(word.search, now))
        return is_gone or (_offers(was, name) and not _offers(now, name))

    tree, imports = parse(old), [node for node in ast.walk(parse(new)) if isinstance(node, ast.Import | ast.ImportFrom)]
    homes = {alias.name: node for node in imports if isinstance(node, ast.ImportFrom) for alias in node.names}
    lines = old.split("\n")
    for node in sorted((n for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)), key=lambda n: -n.lineno):
        moved = {a.name: homes[a.name] for a in node.names if a.name in homes and has_lost(node.module or "", a.name)}
        if moved:
            parts = (
                ast.ImportFrom(moved.get(a.name, node).module, [a], moved.get(a.name, node).level) for a in node.names
            )
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + "; ".join(map(ast.unparse, parts))]
    text = "\n".join(lines)
    # Uses such as `prices.total`, in code or as the target of a mock.
    for module, name in set(re.findall(r"\b([\w.]+)\.(\w+)", old)):
        places = set(re.findall(rf"\b([\w.]+)\.{name}\b", new)) - {module}
        if len(places) == 1 and has_lost(module, name):
            [place] = places
            text = re.sub(rf"(?<![\w.]){re.escape(module)}\.{name}\b", f"{place}.{name}", text)
            needed = (each for each in imports if any(place in (a.name, a.asname) for a in each.names))
            text += "".join(f"\n{ast.unparse(each)}\n" for each in needed)
    return text


def _offers(modules: Iterable[bytes], name: str) -> bool:
    """Whether the name can be imported from one of them. It cannot if they only use it, or import it as `_name`."""
    return any(name in _global_names(parse(content)) for content in modules)


def _global_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name
        case ast.Name(ctx=ast.Store()):
            yield node.id
        case _:
            only_for_types = node.body if isinstance(node, ast.If) and called(node.test) == "TYPE_CHECKING" else ()
            for child in ast.iter_child_nodes(node):
                if child not in only_for_types:
                    yield from _global_names(child)
