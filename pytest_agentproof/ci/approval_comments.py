"""Whether a message approves a digest, or only mentions it."""

import re
from collections.abc import Iterator

from pytest_agentproof.judge.approval import DIGEST_LENGTH

_DIGEST = re.compile(rf"\b[0-9a-f]{{{DIGEST_LENGTH}}}\b")
_WORDS = re.compile(rf"[`*]*/?agentproof\s+approve(?:[\s,]+`?{_DIGEST.pattern})+[`*.!]*")
_FENCE = re.compile(r"```+|~~~+")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<(details|blockquote|pre|del|s)\b.*?(?:</\1>|\Z)|~~(?!~)[^~]+~~", re.DOTALL)
_REPORT = re.compile(r"agent-?proof: |needs[ _]approval")
_REFUSAL = re.compile(r"(?:\b(?:not|never|cannot|dont)|n['’]t)[*_]*\s+(?:\S+\s+){0,2}[*_]*(?:agentproof\s+)?approv")
# How mail programs introduce the message that they reply to.
_REPLY = re.compile(r"^(?:on .* wrote:|-+ ?original message ?-+|_{8,}|from: .*)$", re.MULTILINE)

ALONE = "the words must stand on a line of their own, outside quotations and code blocks"


def read_message(body: str) -> dict[str, str]:
    """Each digest that the message names, with the reason why that is no approval: empty where it is one."""
    text = body.lower().replace("\r\n", "\n").replace("\u200b", "")
    if not (mentioned := dict.fromkeys(_DIGEST.findall(text), ALONE)):
        return {}
    own = list(_own_lines(text))
    said = [digest for line in own if _WORDS.fullmatch(line) for digest in _DIGEST.findall(line)]
    return mentioned | dict.fromkeys(said, _doubt("\n".join(own)))


def _doubt(prose: str) -> str:
    if _REPORT.search(prose):
        return "it looks like a copy of the report"
    return "the same comment also says not to approve" if _REFUSAL.search(prose) else ""


def _own_lines(text: str) -> Iterator[str]:
    """The lines that are the writer's own words, without quotations, hidden text and code blocks."""
    lines = _HIDDEN.sub("[…]", _REPLY.split(text, maxsplit=1)[0]).split("\n")
    unfenced = [
        line.strip() for line in lines if line.strip() and not _FENCE.fullmatch(line.strip().removesuffix("text"))
    ]
    if all(map(_WORDS.fullmatch, unfenced)):  # nothing but the words, however they were pasted
        yield from unfenced
        return
    fence, quoting = "", False
    for line in lines:
        bare = line.strip()
        # A quotation lasts until an empty line.
        quoting = bool(bare) and not fence and (quoting or bare.startswith(">"))
        if fence:
            fence = "" if _FENCE.fullmatch(bare) and bare.startswith(fence) else fence
        elif (opening := _FENCE.match(bare)) and "`" not in bare[opening.end() :]:
            fence = opening[0]
        elif not (quoting or line.startswith(("    ", "\t"))):
            yield bare
