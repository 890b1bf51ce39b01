"""Reading YAML into nodes. PyYAML only parses, so that values are JSON, know their place and are bounded in size."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.scalars import resolve
from pytest_agentproof.contract.source import Mistake, MistakeList, Mistakes, Node, Span
from pytest_agentproof.files import encoding_of

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_END = re.compile("[\n\x85\u2028\u2029]")  # as the parser counts lines
_PASTED_INDENT = re.compile("^[ \xa0]*\xa0", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_QUOTE = "put the value in quotes"
_SWALLOWED, _SWALLOWED_WHOLE = re.compile(r" (#\w\S*)"), re.compile(r" +(#\w\S*)")
_NO_BREAK = ("this is a no-break space, which YAML takes for a letter", "type an ordinary space")
_LEFTOVER_MARKUP = (
    (re.compile("(<{7}) "), "the file has a merge conflict", "resolve it, and remove the markers"),
    (re.compile("(```)"), "this is a Markdown fence", "remove this line, and the one that closes it"),
    (re.compile("(?: *-|[ -]*[\\w$]+:)(\xa0)"), *_NO_BREAK),
)


def read_documents(content: bytes, file: str) -> list[Node]:
    """The file's YAML documents, without empty ones."""
    with documents_in(content, file) as documents:
        return documents


@contextmanager
def documents_in(content: bytes, file: str) -> Iterator[list[Node]]:
    """Yield a file's documents. Mistakes that the parser got past are raised at the end, with the block's own."""
    composer = _Composer(_decode(content, file), file)
    try:
        documents = composer.documents()
    except yaml.MarkedYAMLError as error:
        raise Mistakes([*composer.problems.found, _explain(error, composer)]) from None
    with composer.problems.after():
        yield [document for document in documents if document.value is not None]


def _decode(content: bytes, file: str) -> str:
    if len(content) > limits.FILE_BYTES:
        raise Mistake(Span(file), f"the file is larger than {limits.FILE_BYTES >> 20} MB", "split it into several")
    encoding = encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        lossy = content.decode(encoding, errors="replace")
        at = _span_at(lossy, lossy.find("\ufffd"), file)
        raise Mistake(at, f"this is not {encoding.upper().removesuffix('-SIG')} text", "save it as UTF-8") from None
    text = re.sub(r"\r+\n?", lambda end: "\n" if "\n" in end[0] else "\n" * len(end[0]), text)
    # Joined files carry a mark at the start of each part; old editors end a file with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a\x00")
    text = _PASTED_INDENT.sub(lambda indent: " " * len(indent[0]), text)
    text = re.sub(r"(?m)^ *\t[ \t]*(?=#|$)", "", text)  # a tab on a line without content indents nothing
    if found := _UNPRINTABLE.search(text):
        at = _span_at(text, found.start(), file)
        raise Mistake(at, f"YAML cannot hold the control character {found[0]!a}", 'remove it, or escape it in "…"')
    return text if text.endswith("\n") else f"{text}\n"


def _span_at(text: str, index: int, file: str) -> Span:
    start = text.rfind("\n", 0, index) + 1
    return Span(file, text.count("\n", 0, index) + 1, index - start + 1, 1, text[start:].partition("\n")[0].rstrip())


class _Composer:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.lines = _LINE_END.split(text)
        self.events: Iterator[Any] = yaml.parse(text, Loader=_PARSER)
        self.anchors: dict[str, Node] = {}
        self.values = 0
        self.problems = MistakeList()

    def documents(self) -> list[Node]:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        return [self.node(next(self.events), 1) for _ in starts]

    def span(self, start: Any, end: Any = None) -> Span:
        line = min(start.line, len(self.lines) - 1)
        width = end.column - start.column if end and end.line == start.line else 1
        return Span(self.file, line + 1, start.column + 1, max(width, 1), self.lines[line])

    def node(self, event: Any, level: int) -> Node:
        at = self.span(event.start_mark, event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Mistake(at, f"there is no anchor '&{event.anchor}' before this", f"if this is text, {_QUOTE}")
            node = self.anchors[event.anchor]
            self.count(node.size, level + node.depth, at)
            return node
        if event.tag:
            raise Mistake(
                at, "contracts hold plain data, and this is a YAML tag", f"remove it; if it is text, {_QUOTE}"
            )
        self.count(1, level, at)
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, at)
        else:
            node = self.mapping(at, level) if isinstance(event, yaml.MappingStartEvent) else self.sequence(at, level)
            node.size += sum(part.size for part in node.parts.values())
            node.depth += max((part.depth for part in node.parts.values()), default=0)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def count(self, values: int, level: int, at: Span) -> None:
        self.values += values
        if level > limits.NESTING:
            raise _too_deep(at)
        if self.values > limits.VALUES:
            problem = f"the file holds more than {limits.VALUES:,} values once its aliases are expanded"
            raise Mistake(at, problem, "split it, or use fewer aliases")

    def scalar(self, event: Any, at: Span) -> Node:
        # A long text counts for many values, since each alias of it is a copy in the report.
        node = Node(event.value if event.style else resolve(event.value), at, size=1 + len(event.value) // 100)
        if not event.style and (isinstance(node.value, str) or not event.value):
            self.look_for_slips(event, at)
        return node

    def look_for_slips(self, plain: Any, at: Span) -> None:
        if "\xa0" in plain.value and (key := re.match("(-|[\\w$]+:)\xa0", plain.value)):
            self.slip(Mistake(at._replace(column=at.column + len(key[1]), width=1), *_NO_BREAK))
        end = plain.end_mark
        line = self.lines[min(end.line, len(self.lines) - 1)]
        if comment := (_SWALLOWED if plain.value else _SWALLOWED_WHOLE).match(line, end.column):
            whole = f"{plain.value} {line[end.column :].strip()}".strip()
            fix = f'quote the value: "{whole}"\nor, if it is a comment, put a space after the #'
            where = self.span(end)._replace(column=comment.start(1) + 1, width=len(comment[1]))
            self.slip(Mistake(where, "YAML drops everything from this #", fix))

    def slip(self, mistake: Mistake) -> None:
        """Record a mistake after which reading can go on."""
        self.problems.found.append(mistake)
        if len(self.problems.found) > limits.MISTAKES:
            self.problems.finish()

    def sequence(self, at: Span, level: int) -> Node:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, level + 1))
        return Node([item.value for item in items], _through(at, event), dict(enumerate(items)))

    def mapping(self, at: Span, level: int) -> Node:
        node = Node({}, at)
        merged: list[Node] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, level + 1)
            if isinstance(key.value, dict | list):
                raise Mistake(key.at, "a key must be text", f'{_QUOTE}; a variable is written "${{{{ name }}}}"')
            name = key.value if isinstance(key.value, str) else key.spelling
            value = self.node(next(self.events), level + 1)
            if name == "<<" and not getattr(event, "style", None):
                merged += value.entries()
            elif name in node.parts:
                fix = f"it is also on line {node.keys[name].line}; join the two, or start a new list item with '- '"
                self.slip(Mistake(key.at, f"the key '{name}' is given twice", fix))
            else:
                node.parts[name], node.keys[name] = value, key.at
        for other in merged:
            if not isinstance(other.value, dict):
                raise Mistake(other.at, "only mappings can be merged with <<", "point it at a mapping's anchor")
            for name in (name for name in other.keys if name not in node.parts):
                node.parts[name], node.keys[name] = other.parts[name], other.keys[name]
        node.value, node.at = {name: part.value for name, part in node.parts.items()}, _through(at, event)
        return node


def _too_deep(at: Span) -> Mistake:
    return Mistake(at, f"this is nested more than {limits.NESTING} levels deep", "move the data to a file")


def _through(start: Span, end: Any) -> Span:
    same_line = end.end_mark.line + 1 == start.line
    return start._replace(width=end.end_mark.column + 1 - start.column) if same_line else start


def _explain(error: yaml.MarkedYAMLError, composer: _Composer) -> Mistake:
    problem = error.problem or "it cannot be parsed"
    at = composer.span(error.problem_mark)
    opened = composer.span(error.context_mark) if error.context_mark else at
    if markup := _leftover_markup(composer):
        return markup
    if "nesting depth" in problem:  # the parser reads ahead, and has a limit of its own
        return _too_deep(at)
    if re.match(r"[ -]*\t", at.text):
        return Mistake(at, "YAML cannot be indented with a tab", "use spaces")
    if "escape" in problem or "hex" in problem:
        return Mistake(at, "a backslash in double quotes starts an escape", "use 'single quotes', or write \\\\")
    context = error.context or ""
    if "quoted scalar" in context or ("flow" in context and at.line != opened.line):
        fix = f"close it; if it is text, {_QUOTE}"
        return Mistake(opened, "this quote or bracket is never closed", fix)
    if "simple key" in context:
        return Mistake(opened, "this line is not 'key: value'", "put a colon and a space after the key")
    return Mistake(at, f"this is not valid YAML: {problem}", _likely_fix(at))


def _leftover_markup(composer: _Composer) -> Mistake | None:
    """Look for conflict markers and pasted fences. The parser may stumble over them only lines later."""
    for number, line in enumerate(composer.lines, 1):
        for pattern, problem, fix in _LEFTOVER_MARKUP:
            if found := pattern.match(line):
                return Mistake(Span(composer.file, number, found.start(1) + 1, len(found[1]), line), problem, fix)
    return None


def _likely_fix(at: Span) -> str:
    before = at.text[: at.column - 1]
    if "${{" in at.text and re.search(r"[\[{]", before.replace("${{", "")):
        return 'inside {…} or […], quote a value that holds a variable: "${{ name }}"'
    if not before.strip() and at.text[at.column - 1 :].startswith(":"):
        return 'the key is missing; write "" for an empty one'
    if not before.strip():
        return "line this up with the entries that it belongs to"
    if ": " not in before:
        return f"check the indentation and the space after each colon, here and above; if this is text, {_QUOTE}"
    return f"{_QUOTE}: it has a character that means something in YAML"
