"""The runner of pytest and unittest suites."""
