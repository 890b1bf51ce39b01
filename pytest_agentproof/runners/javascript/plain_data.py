"""Telling a module that only holds values from one that does something."""

from pytest_agentproof.syntax import SCRIPTS, parse, walk

_ACTIVE = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition", "class_declaration"}
    | {"generator_function", "generator_function_declaration", "class", "import_statement", "ERROR", "jsx_element"}
)
_MAKES_A_VALUE = (b"Object.freeze", b"Date", b"Map", b"Set", b"BigInt")


def is_plain_data(path: str, content: bytes) -> bool:
    root = parse(path, content) if path.endswith(SCRIPTS) else None
    if root is None:
        return path.endswith(".json")
    for node in walk(root):
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        if node.type in _ACTIVE or node.child_by_field_name("source") or (callee and callee.text not in _MAKES_A_VALUE):
            return False
    return True
