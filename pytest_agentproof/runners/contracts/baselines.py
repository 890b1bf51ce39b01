"""What `$snapshot`, `screenshot` and `$unchanged` compare with, for one run of one contract."""

import json
import re
import tempfile
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.patterns import Undecidable
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.files import encoding_of
from pytest_agentproof.judge.matching import NoBaseline
from pytest_agentproof.record.masking import Masker

_HOW_TO_STORE = "store it with: pytest {file} --snapshot-update"
# The random names of Python's tempfile and of mktemp.
_TEMPORARY = re.compile(rf"{re.escape(tempfile.gettempdir())}[/\\][\w.-]*?(?:tmp[a-z0-9_]{{8}}|tmp\.[A-Za-z0-9]{{10}})")


@dataclass
class SeenOnBase:
    """The values that `$unchanged` saw on the base, by check and path. All runs of a contract share it."""

    values: dict[tuple[str, str], Any] = field(default_factory=dict)
    complete: bool = False
    """The base has run, so values are compared and no longer noted."""


@dataclass
class RunBaselines:
    file: str
    stored: Mapping[str, bytes]
    """Snapshots, by file name."""
    memory: SeenOnBase
    mask: Masker
    updating: frozenset[str] = frozenset()
    """The snapshots that are taken anew, not compared."""
    tolerated: frozenset[str] = frozenset()
    """The fields of `$unchanged` checks that the base has too: there a difference is an edit, not a failure."""
    places: Mapping[str, str] = field(default_factory=dict)
    """This run's ports and folders, and their stand-ins."""
    taken: dict[tuple[str, bool], Any] = field(default_factory=dict)
    """The snapshots that this run took, by name and by whether each is a picture."""
    drift: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    check: Check | None = None
    lenient: bool = False

    def __post_init__(self) -> None:
        self.mask = copy(self.mask)  # this run's own, since its steps may save more secrets

    def keep_secret(self, secret: str) -> None:
        # In place, since whoever masks the whole record at the end already holds it.
        self.mask.learn(secret)

    def normalised(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.normalised(key): self.normalised(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.normalised(item) for item in value]
        if not isinstance(value, str):
            return self.places.get(str(value), value) if isinstance(value, int) else value
        text = self.mask.for_comparing(str(value))
        for place, stand_in in self.places.items():
            # A port must not match inside a longer number.
            pattern = rf"(?<![\d.]){place}(?!\d)" if place.isdigit() else re.escape(place)
            text = re.sub(pattern, stand_in, text)
        text = _TEMPORARY.sub("<temporary>", text)
        return AlwaysText(text) if isinstance(value, AlwaysText) else text

    def snapshot(self, name: str, actual: Any) -> Any:
        if name in self.updating:  # a name that is used twice must fit both times
            return self.taken.setdefault((name, False), actual)
        for ending in (".json", ".txt"):
            if (content := self.stored.get(f"{name}{ending}")) is not None:
                return self._parsed(f"{name}{ending}", content, actual)
        raise NoBaseline(f"there is no snapshot '{name}'; {_HOW_TO_STORE.format(file=self.file)}")

    def _parsed(self, name: str, content: bytes, actual: Any) -> Any:
        try:
            return stored_value(name, content, keeps_returns=isinstance(actual, str) and "\r\n" in actual)
        except (ValueError, RecursionError) as error:
            raise Undecidable(
                f"The snapshot {name} cannot be read ({error}); {_HOW_TO_STORE.format(file=self.file)}"
            ) from None

    def picture(self, name: str) -> bytes:
        if (content := self.stored.get(f"{name}.png")) is None:
            raise NoBaseline(f"there is no screenshot '{name}'; {_HOW_TO_STORE.format(file=self.file)}")
        return content

    def unchanged(self, path: str, actual: Any) -> Any:
        earlier = self.on_base(path, actual)
        if not self.lenient:
            return earlier
        if json.dumps(earlier, sort_keys=True) != json.dumps(actual, sort_keys=True):
            self.drift[(self.check.field if self.check else "") + path] = (earlier, actual)
        return actual

    def on_base(self, path: str, actual: Any) -> Any:
        """What the base had here. On the base itself, that is `actual`."""
        where = self.check.field if self.check else ""
        if not self.memory.complete:
            self.memory.values[where, path] = actual
        if (where, path) not in self.memory.values:
            if path and any(known == where for known, _ in self.memory.values):
                raise NoBaseline(f"the base had nothing at {path.removeprefix('.')}")
            raise Undecidable(
                f"$unchanged has nothing to compare with: the base produced no value for {where}. "
                "State the expected value instead."
            )
        return self.memory.values[where, path]


def stored_value(name: str, content: bytes, *, keeps_returns: bool = False) -> Any:
    text = content.decode(encoding_of(content))
    if name.endswith(".json"):
        return json.loads(text)
    # Git may have changed the line ends, and editors add a final one.
    return text.removesuffix("\n") if keeps_returns else text.replace("\r\n", "\n").removesuffix("\n")
