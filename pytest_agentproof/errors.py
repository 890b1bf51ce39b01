"""Problems that are the user's to fix. They are printed without a traceback, and say what to do next."""


class Refusal(Exception):
    exit_code = 1


class Unreadable(Refusal):
    """A file cannot be read as what it should be."""

    exit_code = 2


class InternalError(Refusal):
    """This tool failed, so nothing is known."""

    exit_code = 3


class WrongUsage(Refusal):
    """The command cannot work here, or not with these arguments."""

    exit_code = 4
