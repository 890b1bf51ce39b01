"""What each run draws, and the verdicts that it deserves."""

import random
from dataclasses import dataclass

from benchmarks.soak.project import SOURCES, TESTS

HARMLESS = (None, "ignores TERM", "floods its log", "leaves a daemon", "writes by absolute paths")
FATAL = ("hangs", "crashes", "loses its port")
SIGNALS = ("SIGINT", "SIGTERM", "SIGKILL", "SIGHUP")
BLOWS = (
    *(f"{name} to {whom}" for name in SIGNALS for whom in ("the proof", "its group")),
    "kill an app",
    "kill a test",
    "kill a test",
    "kill a browser",
)


@dataclass(frozen=True)
class Round:
    number: int
    fixes: bool
    fault: str | None
    has_page: bool
    changes: tuple[str, ...]
    """What the patch does to each of the tests' sources: `fixes` or `breaks`."""
    sealed: bool
    """By `agentproof check`, and not by pytest."""
    blow: str | None
    moment: float
    """When the blow falls, as a share of an undisturbed run's time."""

    @classmethod
    def drawn(cls, number: int, dice: random.Random) -> "Round":
        blow = dice.choice(BLOWS) if number and dice.random() < 0.7 else None
        has_page = blow == "kill a browser" or dice.random() < 0.25
        fault = dice.choice((None, None, *HARMLESS, *FATAL)) if number else None
        changes = tuple(dice.choice((*["fixes"] * 7, "breaks")) for _ in SOURCES)
        return cls(
            number, dice.random() < 0.8, fault, has_page, changes, dice.random() < 0.5, blow, dice.uniform(0.1, 1.0)
        )

    @property
    def deserves_to_pass(self) -> bool:
        return self.truth["total"] == "fixed" and "breaks" not in self.changes

    @property
    def truth(self) -> dict[str, str]:
        total = "fixed" if self.fixes and self.fault in HARMLESS else "failing"
        page = {"page": "fixed" if self.fixes else "failing"} if self.has_page else {}
        tests = {}
        for start, change in zip(TESTS.values(), self.changes, strict=True):
            tests[f"{start}coupon"] = "fixed"
            tests[f"{start}plain"] = "regressed" if change == "breaks" else "held"
        return {"steady": "held", "total": total, **page, **tests}
