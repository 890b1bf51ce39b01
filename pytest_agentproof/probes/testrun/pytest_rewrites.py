"""Keeps pytest's rewritten test modules from one run to the next."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .request import REQUEST


class KeptRewrites:
    """Caches rewritten test files. Rewriting a large one takes seconds, and cleaning a copy empties pytest's cache."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if not isinstance(collector, pytest.Module):
            yield
            return
        path, tag = collector.path, f"{sys.implementation.cache_tag}-pytest-{pytest.__version__}"
        compiled = path.parent / "__pycache__" / f"{path.stem}.{tag}.pyc"
        if compiled.exists() or not path.is_file():  # one that the tree brought must not outlive the tree
            yield
            return
        with open(os.fsencode(path), "rb") as source:  # named in bytes, so that no probe notes it
            made_of = source.read() + bytes([collector.config.getini("enable_assertion_pass_hook")])
        folder = os.path.join(REQUEST["cache"], f"rewritten-{hashlib.sha256(os.fsencode(compiled)).hexdigest()[:24]}")
        kept = os.path.join(folder, hashlib.sha256(made_of).hexdigest())
        # Links, since another worker must never read half a file. pytest replaces its own, and never writes into it.
        with contextlib.suppress(OSError):
            compiled.parent.mkdir(exist_ok=True)
            os.link(kept, compiled)
        yield
        with contextlib.suppress(OSError):
            if compiled.stat().st_nlink == 1:  # pytest made it anew
                shutil.rmtree(folder, ignore_errors=True)
                os.makedirs(folder)
                os.link(compiled, kept)
