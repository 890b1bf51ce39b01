"""Reading the JSON of requests and replies, in which any part may be missing or of another type."""

import hashlib
import json
from typing import Any, TypeAlias

from pytest_agentproof.record.base import Json

Object: TypeAlias = dict[str, Any]


def objects(value: Json) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def inside(holder: Object, key: str) -> Object:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def string(holder: Object, key: str) -> str:
    value = holder.get(key)
    return value if isinstance(value, str) else ""


def words(content: Json) -> str:
    """The text of content. An image or a document is a digest, so that two of them can be told apart."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else "" if content is None else json.dumps(content)
    return "\n".join(string(part, "text") if "text" in part else _attachment(part) for part in objects(content))


def _attachment(part: Object) -> str:
    content = json.dumps({**part, "cache_control": None}, sort_keys=True)
    # In letters, since matching overlooks what resembles a commit or a process id.
    digest = hashlib.sha256(content.encode()).hexdigest()[:12].translate(str.maketrans("0123456789", "ghijklmnop"))
    return f"[{string(part, 'type')} {digest}]"


def as_written(arguments: Json) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
