"""What a run on the patch shows of how the patch bears on each test. By default it shows nothing."""

from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.runners.files import SuiteFiles


class Impact:
    why_all = "the patch may affect any"
    """Why `affected` gave all tests, for a long run to say."""

    def __init__(self, files: SuiteFiles) -> None:
        self.files = files
        self.patch = files.patch

    def affected(self, traced: Run) -> set[str] | None:
        """The tests of a run on the patch whose outcome the changes to the source can alter. None is all."""
        return None

    def expectations_in(self, traced: Run) -> set[str]:
        """The changed files that count as source by name, and that a run on the patch shows to be test side."""
        return set()

    def leaves_state(self, traced: Run) -> bool:
        """Whether, in a run on the patch, the changed tests may have left something for the tests of other files."""
        return False

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        """The changed files of the source that a test's own code read, and that the source itself does not read."""
        return {change.path for change in self.files.source_changes if change.path in attempt.read}

    def reached_new_code(self, attempt: Attempt) -> bool:
        """Whether a traced attempt on the patch ran a function that the base lacks."""
        return False

    def reached_changed_code(self, attempt: Attempt) -> bool:
        """False only if a traced attempt on the patch is known to have run no function of a changed file."""
        return True
