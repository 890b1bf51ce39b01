"""Which project and which log a command means."""

from pathlib import Path

from pytest_agentproof.agent.readers import latest_log
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.location import on_disk

SAMPLES = ("loop", "failure", "clean")


def chosen_log(named: Path | None, sample: str | None) -> Path:
    if named and sample:
        raise WrongUsage("Name a log or a --sample, not both.")
    if sample:
        return next(Path(__file__).with_name("samples").glob(f"{sample}.*"))
    return named or _latest(Path.cwd())


def top_of(start: Path) -> Path:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _latest(start: Path) -> Path:
    """Find the newest log of an agent that started here, at the project's root or at the repository's top."""
    top = top_of(start)
    if found := latest_log(*dict.fromkeys([start, on_disk(start)[0], top])):
        return found
    raise WrongUsage(
        f"Found no recording for {top}, and no log of Claude Code, Codex or `agentproof mcp`. "
        "Name a log's file, or try --sample=failure."
    )
