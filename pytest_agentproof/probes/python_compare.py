"""Runs the snippets that `agentproof compare` was given, and writes down what each top-level statement does.

Several snippets share the import of their modules, and then each runs in a fork.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import sys
import threading
from typing import Any

from . import python_values


def main() -> None:
    folder = os.environ.pop("AGENTPROOF_COMPARE")
    with open(os.path.join(folder, "plan.json"), encoding="utf-8") as file:
        plan = json.load(file)
    sys.path[:1] = [os.getcwd(), os.path.join(os.getcwd(), "src")]
    with contextlib.suppress(Exception):  # what needs it will say so
        if "DJANGO_SETTINGS_MODULE" in os.environ:
            importlib.import_module("django").setup()
    if len(plan["codes"]) == 1:
        _run(plan["codes"][0], os.path.join(folder, "0.answers"))
        return
    # After any exit but 0, each snippet is run again in a process of its own.
    for name in plan["modules"]:
        importlib.import_module(name)
    if threading.active_count() > 1:
        os._exit(1)
    sys.stdout.flush()
    for number, code in enumerate(plan["codes"]):
        if os.fork() == 0:
            os.dup2(os.open(os.path.join(folder, f"{number}.output"), os.O_WRONLY | os.O_CREAT), 1)
            _run(code, os.path.join(folder, f"{number}.answers"))
            sys.stdout.flush()
            os._exit(0)
        if os.wait()[1]:
            os._exit(1)


def _run(code: str, file: str) -> None:
    names: dict[str, Any] = {"__name__": "__main__"}
    with open(file, "w", 1) as answers:
        at = 0
        try:
            for at, statement in enumerate(ast.parse(code, "<compare>").body):
                if not isinstance(statement, ast.Expr):
                    exec(compile(ast.Module([statement], []), "<compare>", "exec"), names)
                elif (value := eval(compile(ast.Expression(statement.value), "<compare>", "eval"), names)) is not None:
                    described = python_values.described(value, consume=True)
                    row = {"at": at, "value": described, "expect": python_values.expectation(value, described)}
                    print(json.dumps(row), file=answers)
        except BaseException as error:
            print(json.dumps({"at": at, "raises": f"{type(error).__name__}: {error}"[:1000]}), file=answers)
