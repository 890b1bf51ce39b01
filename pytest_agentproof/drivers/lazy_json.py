"""Observed text that may be JSON. Parsed, it takes five times the memory, so it is parsed only when a check asks."""

import gc
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.drivers.observing import as_json

_LARGE = 5 * 2**20
_ONE_LARGE_AT_A_TIME = threading.RLock()


class WithJson(Mapping[str, Any]):
    """The values, and `json` too if the one under `key` is JSON."""

    def __init__(self, values: Mapping[str, Any], key: str) -> None:
        self._values = values
        self.text: str = values[key]

    @cached_property
    def _parsed(self) -> dict[str, Any]:
        return {} if (document := as_json(self.text)) is MISSING else {"json": document}

    def __getitem__(self, key: str) -> Any:
        return (self._parsed if key == "json" else self._values)[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._values, *self._parsed])

    def __len__(self) -> int:
        return len(self._values) + len(self._parsed)

    def forget_json(self) -> None:
        vars(self).pop("_parsed", None)


def decoded(content: bytearray, encoding: str) -> AlwaysText:
    """Decode a body, and empty `content`. Large bodies take turns, since decoding makes two more copies."""
    with _ONE_LARGE_AT_A_TIME if len(content) > _LARGE else nullcontext():
        text = content.decode(encoding, errors="replace")
        content.clear()
        return AlwaysText(text.removeprefix("\ufeff"))


@contextmanager
def checking(observed: Mapping[str, Any]) -> Iterator[None]:
    """While a large document is checked, the other side waits and the garbage collector is off."""
    if not (isinstance(observed, WithJson) and len(observed.text) > _LARGE):
        yield
        return
    with _ONE_LARGE_AT_A_TIME:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            observed.forget_json()
            if collecting:
                gc.enable()
