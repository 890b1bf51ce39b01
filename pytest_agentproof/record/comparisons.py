"""What somebody asked both sides, with `agentproof compare`, and what each answered."""

from pytest_agentproof.record.base import Record


class Comparison(Record):
    input: str
    before: str
    after: str
    same: bool
    """False also where nothing was shown, since the input reached the project's code on neither side."""
    reached: bool = True
    pin: str = ""
    """For a difference: a test or a contract that expects what the base does. Its first line names its file."""


class Comparisons(Record):
    """The JSON of `agentproof compare`."""

    comparisons: tuple[Comparison, ...] = ()
