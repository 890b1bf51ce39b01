"""JSON Schemas for editors, generated from the same models that validate."""

from typing import Any

from pydantic.json_schema import models_json_schema

from pytest_agentproof.contract.checks import PAGE_VALUES, TARGETED
from pytest_agentproof.contract.given import Start
from pytest_agentproof.contract.matchers import MATCHERS
from pytest_agentproof.contract.model import Header
from pytest_agentproof.contract.settings import Config
from pytest_agentproof.contract.shapes import Shape, Vocabulary
from pytest_agentproof.contract.steps import Options
from pytest_agentproof.schemas import Documented

Schema = dict[str, Any]
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_PLACEHOLDER = {"type": "string", "pattern": r"\$\{\{"}
_VALUES = {
    "status": "The reply's status. Below 400 unless it is stated.",
    "headers": "The reply's headers, by name in any case.",
    "cookies": "The contract's cookies after the reply.",
    "body": "The reply's text.",
    "json": "The reply or stdout, read as JSON.",
    "exit_code": "The command's exit code. 0 unless it is stated.",
    "stdout": "What the command printed.",
    "stderr": "What the command printed to stderr.",
    "returns": "The value, as JSON data.",
    "raises": "The name of the exception's class. Nothing unless it is stated.",
    "message": "The exception's text.",
    "rows": "A list of mappings.",
    "error": "Why the database rejected the query. Nothing unless it is stated.",
    "requests": "Each with method, path, query, headers, body, json and form.",
    "messages": "A stream's texts, or mails: each with from, to, subject, text, html, links, attachments and headers.",
    "filename": "The name that a download suggests.",
    "size": "A download's size in bytes.",
    "url": "The page's path and query.",
    "title": "The page's title.",
    "console_errors": "What the page logged as errors during this step.",
    "page_errors": "What the page threw during this step. Nothing unless it is stated.",
}


def contract_schema(vocabulary: Vocabulary) -> Schema:
    return {
        "$schema": _DIALECT,
        "title": "agentproof contracts",
        **_one_or_many("Header"),
        "$defs": _definitions(vocabulary),
    }


def settings_schema(vocabulary: Vocabulary) -> Schema:
    definitions = _definitions(vocabulary, Config)
    process = definitions["Process"]["properties"]
    process["reset"] |= _one_or_many("Step")
    definitions["Ready"]["type"] = ["object", "string"]
    definitions["Config"]["properties"]["states"]["additionalProperties"] = _named("Start")
    return {"$schema": _DIALECT, **definitions.pop("Config"), "title": "agentproof settings", "$defs": definitions}


def _definitions(vocabulary: Vocabulary, *more: type[Shape]) -> Schema:
    shapes: list[type[Shape]] = [Header, Start, Options, *TARGETED.values(), *vocabulary.values(), *more]
    references, top = models_json_schema([(shape, "validation") for shape in shapes], schema_generator=Documented)
    definitions: Schema = top["$defs"]

    def take(shape: type[Shape]) -> Schema:
        taken: Schema = definitions.pop(references[shape, "validation"]["$ref"].rpartition("/")[2])
        return taken

    for name in ("Source", "Element", "Route"):  # each has a short form
        definitions[name]["type"] = ["object", "string"]
    definitions["Element"]["properties"] = _with_placeholders(definitions["Element"]["properties"])
    definitions["Start"]["properties"] = _with_placeholders(definitions["Start"]["properties"])
    definitions["Start"]["properties"]["steps"] |= _one_or_many("Step")
    for key, schema in (("given", _named("Start")), ("when", _one_or_many("Step")), ("then", _one_or_many("Check"))):
        definitions["Header"]["properties"][key] |= schema
    options = _with_placeholders(take(Options)["properties"])
    options["then"] |= _one_or_many("Check")
    steps = []
    for key, action in vocabulary.items():
        step = take(action)
        step["properties"] = _with_placeholders(step["properties"]) | options
        own = step["properties"][key]
        own["description"] = " ".join(
            [step.get("description", ""), own.get("description", ""), f"Example: {action.example}"]
        )
        steps.append(step)
    observed = dict.fromkeys([*(name for action in vocabulary.values() for name in action.observes), *PAGE_VALUES])
    checks = {name: _expected(_VALUES.get(name, "")) for name in observed}
    for shape in TARGETED.values():
        for name, schema in take(shape)["properties"].items():
            checks.setdefault(
                name, schema if {"type", "$ref", "anyOf"} & schema.keys() else _expected(schema["description"])
            )
    matchers = {name: {"description": matcher.description} for name, matcher in MATCHERS.items()}
    return definitions | {
        "Step": {"anyOf": steps},
        "Check": {"type": "object", "properties": checks, "additionalProperties": False, "minProperties": 1},
        "Expected": {"properties": matchers, "additionalProperties": _named("Expected"), "items": _named("Expected")},
    }


def _named(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _expected(description: str) -> Schema:
    return {**_named("Expected"), "description": description}


def _one_or_many(name: str) -> Schema:
    return {"anyOf": [_named(name), {"type": "array", "items": _named(name)}]}


def _with_placeholders(properties: Schema) -> Schema:
    """Allow a placeholder for each property, since a variable can stand for a value of any type."""
    return {name: _or_placeholder(schema) for name, schema in properties.items()}


def _or_placeholder(schema: Schema) -> Schema:
    about: Schema = {key: schema[key] for key in ("description", "default") if key in schema}
    rule = {key: value for key, value in schema.items() if key not in about}
    return about | {"anyOf": [rule, _PLACEHOLDER]} if rule else about
