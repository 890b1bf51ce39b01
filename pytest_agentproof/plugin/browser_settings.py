"""The options and fixtures of pytest-playwright that apply to contracts, for an environment without that plugin.

PYTEST_DONT_REWRITE
"""

from typing import Any

import pytest

from pytest_agentproof.plugin.yielding import ParserProxy, option

_RECORDING = ["on", "off", "retain-on-failure"]


def add_options(parser: ParserProxy) -> None:
    parser.addoption("--browser", action="append", default=[], choices=["chromium", "firefox", "webkit"])
    parser.addoption("--browser-channel", help="Use this build of the browser, such as chrome or msedge.")
    parser.addoption("--headed", action="store_true", help="Show the browser.")
    parser.addoption("--slowmo", type=int, help="Wait this many milliseconds after each action.")
    parser.addoption("--device", help="Emulate this device.")
    parser.addoption("--tracing", default="off", choices=_RECORDING)
    parser.addoption("--video", default="off", choices=_RECORDING)
    parser.addoption("--screenshot", default="off", choices=["on", "off", "only-on-failure"])


@pytest.fixture(scope="session")
def browser_type_launch_args(pytestconfig: pytest.Config) -> dict[str, Any]:
    arguments = {"channel": option(pytestconfig, "--browser-channel"), "slow_mo": option(pytestconfig, "--slowmo")}
    given = {name: value for name, value in arguments.items() if value}
    return {**given, "headless": False} if option(pytestconfig, "--headed") else given


@pytest.fixture(scope="session")
def browser_context_args() -> dict[str, Any]:
    return {}
