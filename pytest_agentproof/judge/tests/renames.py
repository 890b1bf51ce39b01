"""The renames that a patch makes in the source, and that its tests follow."""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r"""[^\W\d]\w*|\d[\w.]*|[^\w\s]""")
_DEFINITION = re.compile(
    r"(?m)\b(?:def|class|function|func|const|let|var|type|interface|enum)\s+(?:\([^)]*\)\s*)?\*?(\w+)"
    r"|^\s*(?:self\.|this\.|exports\.|async\s+)?(\w+)\s*(?::[^=\n]+)?(?:=(?!=)|\(.*\).*\{)"
    r"|[(,]\s*(\w+)\s*[:=,)]"
)
_TEXT = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
_ADDRESS = re.compile(r"""["'][\w@~-]*([./][\w@~.-]*)+["']""")
_MOST_TOKENS = 400


def defined_in(texts: Mapping[str, str]) -> set[str]:
    """The names that source files define or go by, as far as their text shows in any usual language."""
    code = (_TEXT.sub('""', text) for text in texts.values())
    names = {name for text in code for groups in _DEFINITION.findall(text) for name in groups}
    return names.union(*map(_WORD.findall, texts)) - {""}


def replaced_words(versions: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """The pairs of words of which the second replaced the first, between old and new versions of some files."""
    found = set()
    for old, new in versions:
        old_lines, new_lines = old.splitlines(), new.splitlines()
        for kind, a, b, c, d in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
            was, now = (_TOKEN.findall("\n".join(lines))[:_MOST_TOKENS] for lines in (old_lines[a:b], new_lines[c:d]))
            for change, i, j, k, m in (
                SequenceMatcher(None, was, now, autojunk=False).get_opcodes() if kind == "replace" else ()
            ):
                found |= set(zip(was[i:j], now[k:m], strict=True)) if change == "replace" and j - i == m - k else set()
    return {pair for pair in found if all(map(_WORD.fullmatch, pair))}


def renamed(text: str, renames: Mapping[str, str]) -> str:
    """Apply renames to a text.

    Quoted text is an expected value and stays, unless it names a module or a mock's target.
    """

    def rename(found: re.Match[str]) -> str:
        if found[0][0] not in "\"'":
            return renames.get(found[0], found[0])
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_target = re.search(r"(patch(\.object)?|[gs]etattr|spyOn)\([^()]*$", line)
        is_import = _ADDRESS.fullmatch(found[0]) and re.search(r"\b(import|from|require|mock)\W*$|^\s*$", line)
        return _WORD.sub(lambda word: renames.get(word[0], word[0]), found[0]) if is_target or is_import else found[0]

    return re.sub(f"{_TEXT.pattern}|{_WORD.pattern}", rename, text)
