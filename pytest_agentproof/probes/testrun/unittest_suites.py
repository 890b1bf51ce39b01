"""The tests in unittest's nested suites."""

import unittest
from collections.abc import Iterator
from typing import Any


def tests_in(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from tests_in(each) if isinstance(each, unittest.TestSuite) else [each]
