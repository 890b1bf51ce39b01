"""Makes one `call` in the project's interpreter. Usage: call.py REQUEST ANSWER, both JSON files."""

from __future__ import annotations

import sys

del sys.path[0]  # the probes' folder

import importlib  # noqa: E402
import json  # noqa: E402
import math  # noqa: E402
import os  # noqa: E402
from collections.abc import Awaitable, Iterable, Mapping, Set  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def as_data(value: Any) -> Any:
    """JSON data: mappings for dataclasses and models, text for dates, decimals, UUIDs and all else."""
    if hasattr(type(value), "__members__") and hasattr(value, "value"):
        return as_data(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="backslashreplace")
    if (mapping := as_mapping(value)) is not None:
        return {as_key(key): as_data(item) for key, item in mapping.items()}
    if is_djangos(value, "Promise", "FieldFile"):  # a translation, or a file's name
        return str(value)
    if hasattr(value, "tolist"):
        return as_data(value.tolist())
    if isinstance(value, Iterable):
        items = [as_data(item) for item in value]
        return in_order(items) if isinstance(value, Set) else items
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def is_djangos(value: Any, *classes: str) -> bool:
    return any(kind.__module__.startswith("django.") and kind.__name__ in classes for kind in type(value).__mro__)


def as_mapping(value: Any) -> Mapping[Any, Any] | None:
    if is_djangos(value, "Model"):  # a foreign key is there as both `owner` and `owner_id`
        fields = value._meta.concrete_fields
        return {name: getattr(value, field.attname) for field in fields for name in (field.name, field.attname)}
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__}
    if hasattr(type(value), "model_dump"):
        return dict(value.model_dump())
    if isinstance(value, Mapping):
        return value
    kind: Any = type(value)
    # Its text would be a memory address, which says nothing and differs in every run.
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__ and not isinstance(value, Iterable):
        return {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return None


def as_key(key: Any) -> str:
    data = as_data(key)
    return data if isinstance(data, str) else json.dumps(data)


def in_order(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=json.dumps)


def find(target: str) -> Any:
    module, _, attributes = target.partition(":")
    found: Any = importlib.import_module(module)
    for name in attributes.split("."):
        found = getattr(found, name)
    if not callable(found):
        raise TypeError(f"{target} is not callable")
    return found


async def awaited(result: Awaitable[Any]) -> Any:
    return await result


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if request["django"]:
            importlib.import_module("django").setup()
        function = find(request["call"])
    except BaseException as error:
        print_traceback()
        return {"failed": f"{type(error).__name__}: {error}"}
    try:
        result = function(*request["args"], **request["kwargs"])
        if isinstance(result, Awaitable):
            import asyncio

            result = asyncio.run(awaited(result))
        if hasattr(result, "__next__") or is_djangos(result, "QuerySet"):  # its work and its exceptions come only now
            result = list(result)
    except BaseException as error:
        print_traceback()
        return {"raises": type(error).__name__, "message": str(error), "binds": binds(function, request)}
    try:
        return {"returns": as_data(result), "raises": None}
    except RecursionError:
        return {"failed": "What it returned contains itself, so it cannot be turned into JSON"}


def binds(function: Any, request: dict[str, Any]) -> bool:
    import inspect

    try:
        inspect.signature(function).bind(*request["args"], **request["kwargs"])
    except (TypeError, ValueError):  # the second for a built-in function without a signature
        return False
    return True


def print_traceback() -> None:
    import traceback

    kind, error, frames = sys.exc_info()
    while frames and (frames.tb_frame.f_globals is globals() or "importlib" in frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    traceback.print_exception(kind, error, frames)


if __name__ == "__main__":
    asked, answered = sys.argv[1:]
    del sys.argv[1:]
    with open(asked, encoding="utf-8") as file:
        request = json.load(file)
    sys.path[:0] = [folder for folder in request["path"] if os.path.isdir(folder)]
    reply = json.dumps(answer(request))
    with open(answered, "w", encoding="utf-8") as file:
        file.write(reply)
