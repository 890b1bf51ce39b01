"""report.html: one file that needs no network, and no script to be read."""

from pytest_agentproof.report.html.page import from_template, parts, render

__all__ = ["from_template", "parts", "render"]
