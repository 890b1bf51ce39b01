"""The simple commands of a shell line, and whether each one's exit status reaches the caller.

This is a reader for the lines that agents write, not a shell: it expands nothing and never fails.
"""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice

_LONGEST = 20_000
_MOST_TOKENS = 1000
_TOKEN = re.compile(
    r"""\\\n | \#[^\n]*
    | (?P<redirect> \d*>&[\d-]+ | &>>? | \d*>[>|]? | <<< | <<-? | < )
    | (?P<operator> && | \|\| | \|& | [|;&()\n] )
    | (?P<word> (?: [^\s|;&()<>'"$\\]++ | '[^']*+' | "(?:[^"\\]|\\.)*+"
                  | \$\((?:[^()]|\([^()]*+\))*+\) | \\. | ['"$] )++ )""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN = re.compile(r"[\w.][\w./-]*+(?: [\w ./:,=*@+-]{0,2000})?")
_HEREDOC = re.compile(r"""(<<-?[ \t]*['"]?(\w++)['"]?[^\n]{0,200}+)\n.*?(?:^[ \t]*\2$|\Z)""", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\([ '"])""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_KEYWORDS = frozenset(["if", "then", "else", "elif", "fi", "do", "done", "while", "until", "!", "time"])
_SHELLS = frozenset(("sh", "bash", "zsh", "dash"))
_HARMLESS = frozenset(("echo", "printf", "true", ":"))


class Exit(IntEnum):
    """What the whole line's exit status says about one command."""

    OWN = 0
    """Success and failure are both this command's."""
    SHARED = 1
    """Success is this command's too, but a failure may be a later one's."""
    PRINTED = 2
    """Nothing, but the line ends by printing this command's status."""
    LOST = 3
    """Nothing: a pipe, `||`, `;` or `&` dropped it."""


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    """Where its output is redirected."""
    exit: Exit = Exit.OWN


def commands_in(line: str, depth: int = 3) -> list[Command]:
    """Split a shell line into its simple commands. The script of `bash -c` takes that command's place."""
    if _PLAIN.fullmatch(line) and (words := line.split())[0] not in _KEYWORDS and script_of(words) is None:
        return [Command(words)]
    commands = []
    for command in _Parser().parse(_HEREDOC.sub(r"\1", line)[:_LONGEST] if "<<" in line else line[:_LONGEST]):
        script = script_of(command.words) if depth else None
        inner = commands_in(script, depth - 1) if script else []
        commands += [Command(part.words, part.writes, max(part.exit, command.exit)) for part in inner] or [command]
    return commands


def script_of(words: list[str]) -> str | None:
    """The script in `bash -lc SCRIPT`."""
    is_shell = len(words) >= 3 and words[0].rpartition("/")[2] in _SHELLS
    return words[2] if is_shell and re.fullmatch("-[a-z]*c", words[1]) else None


@dataclass
class _List:
    """The commands of the line or of one group. Those from `chain` on are joined by &&, and from `pipe` on by |."""

    commands: list[Command] = field(default_factory=list)
    chain: int = 0
    pipe: int = 0
    operator: str = ""


class _Parser:
    def __init__(self) -> None:
        self._lists = [_List()]
        self._command = Command()
        self._options = ""

    def parse(self, line: str) -> list[Command]:
        redirect = ""
        for token in islice(_TOKEN.finditer(line), _MOST_TOKENS):
            text = token[0]
            if token.lastgroup == "redirect":
                redirect = "" if ">&" in text else text
            elif token.lastgroup == "operator" or (text in ("{", "}") and not self._command.words):
                self._operator(text)
            elif token.lastgroup == "word":
                self._word(_QUOTED.sub(_unquoted, text), redirect)
                redirect = ""
        self._operator(";")
        while len(self._lists) > 1:
            self._operator(")")
        return self._lists[0].commands

    def _word(self, word: str, redirect: str) -> None:
        if ">" in redirect:
            self._command.writes.append(word)
        elif not redirect and (self._command.words or not (word in _KEYWORDS or _ASSIGNMENT.match(word))):
            self._command.words.append(word)

    def _operator(self, operator: str) -> None:
        command, self._command = self._command, Command()
        if command.words or command.writes:
            self._add([command])
        if operator in ("(", "{"):
            self._lists.append(_List())
        elif operator in (")", "}"):
            if len(self._lists) > 1:
                self._add(self._lists.pop().commands)
        elif operator == "&":
            self._weaken(self._lists[-1].chain, Exit.LOST)
            self._lists[-1].operator = ";"
        else:
            self._lists[-1].operator = self._lists[-1].operator or operator  # a line may break after an operator

    def _add(self, commands: list[Command]) -> None:
        """Add commands to the current list, and mark how the operator before them hides earlier statuses."""
        current, words = self._lists[-1], commands[-1].words if commands else []
        operator, current.operator = current.operator, ""
        passes_on = words[:1] in (["exit"], ["false"], ["return"]) and words[1:] != ["0"]
        for command in current.commands:
            command.exit = Exit.LOST if command.exit is Exit.PRINTED else command.exit
        if operator in (";", "\n") and words[:1] == ["echo"] and words[-1].endswith(("$?", "${PIPESTATUS[0]}")):
            self._weaken(current.chain, Exit.PRINTED)
            if "PIPESTATUS" in words[-1] and current.commands[current.pipe :]:
                current.commands[current.pipe].exit = Exit.PRINTED
            current.chain = current.pipe = len(current.commands)
        elif operator in ("|", "|&"):
            self._weaken(current.pipe, Exit.SHARED if "pipefail" in self._options else Exit.LOST)
        elif operator == "&&":
            self._weaken(current.chain, Exit.OWN if words and words[0] in _HARMLESS else Exit.SHARED)
            current.pipe = len(current.commands)
        else:
            stops = operator != "||" and re.search(r" -[a-z]*e|errexit", self._options)
            self._weaken(current.chain, Exit.SHARED if stops or passes_on else Exit.LOST)
            current.chain = current.pipe = len(current.commands)
        if words[:1] == ["set"]:
            self._options += " ".join(words)
        current.commands += commands

    def _weaken(self, start: int, to: Exit) -> None:
        for command in self._lists[-1].commands[start:]:
            command.exit = max(command.exit, to)


def _unquoted(found: re.Match[str]) -> str:
    return found[2].replace('\\"', '"') if found[2] else found[1] or found[3] or ""
