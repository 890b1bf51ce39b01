"""The commands of a shell line that write into a pipe. The shell drops their exit codes, and dash has no pipefail."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\$\{\{.*?\}\}|\$\{[^}]*\}|[<>]&|>\|"""
    r"|(?P<operator>(?<!\S)#[^\n]*|\|\||[|&;()\n])",
    re.DOTALL,
)
_NOT_FOLLOWED = re.compile(r"<<|`|\$\(\(|\besac\b")
_OPENING_WORDS = re.compile(r"\s*(?:(?:if|then|elif|else|while|until|do|!|\{)\s+)*")
_CLOSING_WORD = re.compile(r"(?:done|fi|\})(?![\w.-])")
_FILTERS = {"grep", "egrep", "fgrep", "rg", "diff", "cmp"}
_TEXT_TOOLS = {*_FILTERS, "echo", "printf", "yes", "seq", "cat", "ls", "sort", "uniq", "head", "tail", "tr", "cut"}


class Writer(NamedTuple):
    command: str
    start: int
    end: int

    @property
    def is_text_tool(self) -> bool:
        return self.command.split()[0] in _TEXT_TOOLS

    def failed_with(self, code: int) -> bool:
        """141 is SIGPIPE, as under `| head`. With 1, grep and diff only say what they found."""
        return code not in (0, 141) and not (code == 1 and self.command.split()[0] in _FILTERS)


def writers(line: str) -> list[Writer]:
    """Find the commands that write into a pipe, except loops and groups. A line with rarer syntax has none."""
    found, starts = [], [0]
    for token in () if _NOT_FOLLOWED.search(line) else _TOKEN.finditer(line):
        if token["operator"] == "(":
            starts.append(token.end())
        elif token["operator"] == ")":
            starts = starts[:-1] or [token.end()]
        elif token["operator"]:
            opening = _OPENING_WORDS.match(line, starts[-1], token.start())
            assert opening
            command = line[opening.end() : token.start()].strip()
            if token["operator"] == "|" and command and not _CLOSING_WORD.match(command):
                found.append(Writer(command, opening.end(), token.start()))
            starts[-1] = token.end()
    return found


def reporting(line: str, variable: str) -> str:
    """Rewrite a line so that each writer appends `exit NUMBER CODE` to the file that `variable` names."""
    insertions = []
    for number, writer in enumerate(writers(line)):
        trap = f""" ( trap 'echo "exit {number} $?" >>"${variable}"' EXIT; """
        insertions += [(writer.start, trap), (writer.end, " ) ")]
    for position, text in sorted(insertions, reverse=True):
        line = line[:position] + text + line[position:]
    return line
