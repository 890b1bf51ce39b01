"""The JSON Schema of report.json."""

from typing import Any

from pytest_agentproof.record.report import Report
from pytest_agentproof.schemas import Documented


def report_schema() -> dict[str, Any]:
    """Return the report's schema. It allows unknown keys, since later versions of one format only add keys."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Report.model_json_schema(mode="serialization", schema_generator=Documented),
        "title": "agentproof report",
        "description": "What one run of pytest-agentproof showed about a patch: the content of report.json.",
    }
