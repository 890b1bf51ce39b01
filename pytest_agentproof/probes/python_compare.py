"""Runs the code that `agentproof compare` was given, and writes down each top-level expression's value."""

from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import sys

from . import python_values


def main() -> None:
    folder = os.environ.pop("AGENTPROOF_COMPARE")
    sys.path[:1] = [os.getcwd(), os.path.join(os.getcwd(), "src")]
    with contextlib.suppress(Exception):  # what needs it will say so
        if "DJANGO_SETTINGS_MODULE" in os.environ:
            importlib.import_module("django").setup()
    names = {"__name__": "__main__"}
    with open(os.path.join(folder, "code"), "rb") as code, open(os.path.join(folder, "answers"), "w", 1) as answers:
        try:
            for statement in ast.parse(code.read(), "<compare>").body:
                if not isinstance(statement, ast.Expr):
                    exec(compile(ast.Module([statement], []), "<compare>", "exec"), names)
                elif (value := eval(compile(ast.Expression(statement.value), "<compare>", "eval"), names)) is not None:
                    described = python_values.described(value, consume=True)
                    print(json.dumps({"value": described, "literal": python_values.literal(value)}), file=answers)
        except BaseException as error:
            print(json.dumps({"raises": f"{type(error).__name__}: {error}"[:1000]}), file=answers)
