"""unittest's `load_tests`, which pytest passes over: for a project whose own command is `python -m unittest`."""

from __future__ import annotations

import unittest
from typing import Any

import pytest

from .unittest_suites import tests_in


class LoadTests:
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[pytest.Item] | None:
        if name != "load_tests" or not isinstance(collector, pytest.Module) or not callable(obj):
            return None
        tests = tests_in(obj(unittest.TestLoader(), unittest.TestSuite(), None) or ())
        # pytest collects the classes that the module has in it by itself.
        classes = [each for each in vars(collector.obj).values() if isinstance(each, type)]
        added = (test for test in tests if type(test) not in classes)
        return [LoadedTest.from_parent(collector, name=test.id(), test=test) for test in added]


class LoadedTest(pytest.Item):
    def __init__(self, *, test: unittest.TestCase, **given: Any) -> None:
        super().__init__(**given)
        self.test = test

    def runtest(self) -> None:
        result = unittest.TestSuite([self.test]).run(unittest.TestResult())
        for _, error in (*result.errors, *result.failures):
            pytest.fail(error, pytrace=False)
        if result.unexpectedSuccesses:
            pytest.fail("Unexpected success", pytrace=False)
        for _, reason in result.skipped:
            pytest.skip(reason)
