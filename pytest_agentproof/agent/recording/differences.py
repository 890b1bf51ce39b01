"""Where two JSON values differ, said in one line."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from posixpath import commonprefix

from pytest_agentproof.excerpt import json_type, printable, shown
from pytest_agentproof.record.base import Json

_LEAD, _WIDTH = 24, 70


@dataclass(frozen=True)
class JsonDifference:
    place: str
    recorded: Json
    now: Json

    def __str__(self) -> str:
        values = [self.recorded, self.now]
        if all(isinstance(value, str) for value in values) and (start := len(commonprefix(values)) - _LEAD) > 0:
            values = [f"…{value[start:]}" for value in values]
        recorded, now = ("absent" if value is None else shown(value, _WIDTH) for value in values)
        return f"{printable(self.place)} was {recorded} and is now {now}"


def differences(recorded: Json, now: Json, place: str = "") -> Iterator[JsonDifference]:
    """Yield each place where two values differ. Null and absent are the same, as they are to the model APIs."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key in recorded | now:
            yield from differences(recorded.get(key), now.get(key), f"{place}.{key}" if place else key)
    elif isinstance(recorded, list) and isinstance(now, list):
        for index, (old, new) in enumerate(zip_longest(recorded, now)):
            yield from differences(old, new, f"{place}[{index}]")
    elif recorded != now or json_type(recorded) != json_type(now):
        yield JsonDifference(place, recorded, now)
