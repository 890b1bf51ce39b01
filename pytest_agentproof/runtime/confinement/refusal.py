"""Something that a confined process tried, and was not allowed."""

from dataclasses import dataclass

WRITES = "writes outside its copy"
CONNECTS = "connects to a server that this run did not start"
SIGNALS = "signals a process that this run did not start"
KEEPS_STATE = "keeps its state outside ${{ state }}"
UNREADABLE = "runs a process whose system calls may not be examined"


@dataclass(unsafe_hash=True)
class Refused(Exception):
    what: str
    target: str = ""

    def __str__(self) -> str:
        return f"{self.what} ({self.target})" if self.target else self.what

    @property
    def is_harmless(self) -> bool:
        """Whether the program carries on without it, as Python does without saving bytecode."""
        return "/__pycache__" in self.target or self.target.endswith("/nscd/socket")
