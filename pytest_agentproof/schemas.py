"""JSON Schemas whose descriptions are the models' attribute docstrings.

pydantic can read those itself, but only as each class is defined, which would slow every run.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema


class Documented(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> dict[str, Any]:
        generated = super().model_schema(schema)
        for name, text in descriptions(schema["cls"]).items():
            if name in generated.get("properties", {}):
                generated["properties"][name].setdefault("description", text)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Return the docstring of each field, by its key in JSON or YAML."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for first, second in pairwise(_class_bodies(owner.__module__).get(owner.__name__, ())):
            match first, second:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name.rstrip("_")] = " ".join(text.split())
    return found


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # the module was made at run time
        return {}
    return {node.name: node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
