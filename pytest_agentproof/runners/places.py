"""Folders whose tests are not the project's own, going by their names. Paths are from the project's root."""

_NO_SUITES_BELOW = frozenset(
    {"node_modules", "vendor", "third_party", "fixtures", "__fixtures__", "testdata", "templates"}
)
_TEST_FOLDERS = frozenset({"tests", "test", "testing", "__tests__"})
_ASIDE = frozenset(
    {"example", "examples", "_examples", "samples", "demo", "demos", "playground", "playgrounds", "doc", "docs"}
    | {"website", "bench", "benchmark", "benchmarks", "e2e"}
)


def is_sample(folder: str) -> bool:
    """Whether a folder holds somebody else's project, or one that tests use as data."""
    parts = folder.split("/")
    return "{{" in folder or not _NO_SUITES_BELOW.isdisjoint(parts) or not _TEST_FOLDERS.isdisjoint(parts[:-1])


def is_aside(folder: str) -> bool:
    """Whether a project's own command usually leaves the folder out. Its tests then run only if the patch is there."""
    return not _ASIDE.isdisjoint(folder.split("/"))
