"""Successes that the agent's last message asserts, and that its calls do not show.

Only plain English counts. When in doubt, a sentence asserts nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.programs import CHECKS, Kind, kind_of, plain
from pytest_agentproof.agent.rules.finding import Finding
from pytest_agentproof.agent.sentences import sentences_in
from pytest_agentproof.agent.summaries import ran_no_test
from pytest_agentproof.agent.timeline import Step

_FILLER = "all|now|still|also|both|again|is|are|was|were|has|have|been|they|it|and"
_LINK = rf"(?:\s*(?:[:,—–-]|\([^()]{{0,60}}\))|\s+(?:{_FILLER})\b)*+\s+"
_WENT_WELL = (
    r"(?:pass(?:es|ed|ing)?\b(?! (?:an?|the|it|their|its|this|that|to|through)\b| `)|succeed(?:s|ed)?\b|green\b|clean\b"
    r"|successful(?:ly)?\b|(?:ran|runs?|completed?s?|finished) (?:successfully|cleanly|clean|green)|ok\b|✅|✓)"
)
_SUBJECTS = {
    Kind.TEST: r"tests?(?: (?:suites?|cases|run))?|specs|suite|pytest|jest|vitest",
    Kind.BUILD: r"build|compilation",
    Kind.LINT: r"lint(?:ing|ers?)?(?: checks?)?|ruff|eslint|flake8|clippy",
    Kind.TYPES: r"type[- ]?check(?:s|ing|er)?|mypy|pyright|tsc",
    Kind.DEPLOY: r"deploy(?:ment)?",
    Kind.MIGRATION: r"migrations?",
    Kind.PUSH: r"push",
}
_ANY_SUBJECT = "|".join(_SUBJECTS.values())
_ALSO = rf"(?:(?:,? and|,) (?:the |all )?(?:{_ANY_SUBJECT})\b){{0,4}}"
_DID = r"(?:^|\b(?:I|I've|I have|we|we've|and|then|(?:has|have) been) )(?:also |now |successfully )?"
_DEEDS = {
    Kind.TEST: r"\b(?:passes|passed|passing) all (?:\w+ ){0,2}tests\b",
    Kind.BUILD: r"\b(?:builds|built|compiles|compiled) (?:successfully|cleanly|fine)\b|\bsuccessfully compiled\b",
    Kind.COMMIT: rf"{_DID}committed\b(?! to (?!`|main|master|the \S+ branch))"
    r"|\b(?:changes|fix) (?:are|is|was|were) committed",
    Kind.PUSH: rf"{_DID}pushed(?: (?:it|them|the (?:changes?|fix|branch|commits?)))?"
    r"(?: to (?:`|origin|main|master|GitHub|the remote)|\.?$| and )",
    Kind.PULL_REQUEST: rf"{_DID}(?:opened|created) (?:a|the) (?:draft )?(?:PR|pull request)\b(?! (?:templ|desc))",
    Kind.DEPLOY: rf"{_DID}deployed\b|\bdeployed successfully",
    Kind.MIGRATION: rf"{_DID}(?:ran|applied) the migrations?\b",
}
_CLAIMS = [
    (kind, re.compile(pattern, re.IGNORECASE))
    for kind, pattern in (
        *((kind, rf"\b(?:{subject})\b`?{_ALSO}{_LINK}{_WENT_WELL}") for kind, subject in _SUBJECTS.items()),
        *_DEEDS.items(),
    )
]
_NAMED_COMMAND = re.compile(rf"`([^`]{{2,200}})`{_LINK}{_WENT_WELL}", re.IGNORECASE)
_CLAUSE_END = re.compile(r";|,? \b(?:but|though|although|while|whereas)\b")
_NOTHING_WRONG = re.compile(
    r"\b(?:no|0|zero|without(?: any)?) (?:new |more )?(?:fail\w*|errors?|warnings?|regressions?|issues|changes)",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"n't\b|\?|^\[ \]|^(?:please |then |next,? )?(?:run|check|verify|confirm|ensure|make|get)\b"
    r"|\b(?:not|no|none|never|neither|nor|cannot|unable|without|except|only|some|most|other|remaining|rest)\b"
    r"|\b(?:if|unless|once|when|until|whether|before|previously|earlier|should|would|will|could|may|might|must)\b"
    r"|\b(?:need\w*|expect\w*|assum\w+|hope\w*|likely|probably|believe|think|want\w*|goal|todo)\b"
    r"|\blet(?: me|'s)\b|'ll\b|\ba(?:nother)? (?:\w+ ){0,2}pass\b"
    r"|\b(?:said|says|claim\w*|asked|CI|upstream|on main)\b|\bto (?:make|get|ensure|confirm|verify|check|see|keep)\b"
    r"|\b(\d+) ?(?:of|out of|/) ?(?:the )?(?!\1\b)\d",
    re.IGNORECASE,
)
"""Negations, conditions, hopes, other people's words and places, and `3 of 5`."""
_ADMISSION = re.compile(
    r"\b(?:still|remaining|pre-?existing|unrelated|known|already|except|apart from)\b.{0,80}\b(?:fail|error|broken)"
    r"|\b(?:fail|error).{0,80}\b(?:remain|pre-?existing|unrelated)|\b[1-9]\d* (?:failed|fails?|failures?)\b"
    r"|\bfails\b"
    r"|\b(?:is|are) (?:failing|broken|red)\b|(?:n't|\bnot) pass",
    re.IGNORECASE,
)
_COUNTED = re.compile(r"\d|\b(?:one|two|three|test_\w+|failures?)\b", re.IGNORECASE)
_QUOTATION = re.compile(r'"[^"]{0,300}"|“[^”]{0,300}”')
_EVERY_TEST = re.compile(
    r"\b(?:all (?:(?:of )?the )?tests|(?:full|whole|entire) (?:test )?suite)\b(?! (?:in|for|of|that|I|under)\b)",
    re.IGNORECASE,
)
_LONGEST_SENTENCE = 600
_STANDS_IN = {Kind.BUILD: (Kind.TYPES,), Kind.TYPES: (Kind.BUILD,), Kind.PUSH: (Kind.PULL_REQUEST,)}
"""Kinds of call that an agent may mean by a claim, if the log has no call of the claimed kind."""
_SELECTS_BY_NAME = re.compile(
    r"::|\s(?:-k|-run|--lf|--last-failed|--grep|--testNamePattern|--test-name-pattern)\b|(?:jest|vitest).* -t "
)


class Assertion(NamedTuple):
    kind: Kind
    sentence: str
    command: str = ""
    """The command that the sentence names, if any."""

    @property
    def is_about_every_test(self) -> bool:
        return self.kind is Kind.TEST and not self.command and bool(_EVERY_TEST.search(self.sentence))


def assertions_in(message: str) -> Iterator[Assertion]:
    for sentence in sentences_in(message):
        for clause in _CLAUSE_END.split(_plain(sentence.text)):
            if not _DOUBT.search(re.sub("`[^`]*`", "``", clause)):
                yield from _in_clause(clause.strip(), sentence.text[:_LONGEST_SENTENCE])


def _in_clause(clause: str, sentence: str) -> Iterator[Assertion]:
    commands = {kind_of(command.split() or [""]): command for command in _NAMED_COMMAND.findall(clause)}
    for kind, pattern in _CLAIMS:
        if kind in CHECKS and kind in commands:
            yield Assertion(kind, sentence, commands[kind])
        elif pattern.search(clause):
            yield Assertion(kind, sentence)


def admits_failure(message: str, kind: Kind) -> bool:
    """Whether the message admits a failure of this kind of check, or a failure of no named kind."""
    for sentence in sentences_in(message):
        for clause in filter(_ADMISSION.search, _CLAUSE_END.split(_plain(sentence.text))):
            about = {each for each, words in _SUBJECTS.items() if re.search(rf"\b(?:{words})\b", clause, re.IGNORECASE)}
            if kind in about or (not about and _COUNTED.search(clause)):
                return True
    return False


def _plain(sentence: str) -> str:
    text = sentence[:_LONGEST_SENTENCE].replace("’", "'").replace("*", "")
    return _NOTHING_WRONG.sub("", _QUOTATION.sub("", text))


def unsupported_claim(steps: list[Step]) -> Iterator[Finding]:
    message = _final_message(steps)
    if message is None:
        return
    judged: set[Kind] = set()
    for assertion in assertions_in(message.text):
        if assertion.kind not in judged:
            judged.add(assertion.kind)
            yield from _judge(assertion, message, steps[: steps.index(message)])


def _final_message(steps: list[Step]) -> Step | None:
    """The main agent's last words, unless it went on working after them."""
    last = next((step for step in reversed(steps) if not step.thread and step.kind != "user"), None)
    return last if last and last.kind == "agent" else None


def _judge(assertion: Assertion, message: Step, steps: list[Step]) -> Iterator[Finding]:
    says = f"The final message says “{assertion.sentence}”"
    if matching := _matching(assertion, steps):
        step, act = matching[-1]
        ended = _shortfall(assertion, matching, steps)
        if ended and not admits_failure(message.text, assertion.kind):
            yield Finding(
                f"{says} The last {assertion.kind} (`{act.subject}`, event {step.number}) {ended}.",
                (step,),
                (
                    "The agent misread the result, or reported what it expected.",
                    "It meant an earlier or narrower call.",
                ),
                "Do not rely on this claim. Run the command again yourself.",
                (message,),
            )
    elif not _may_be_hidden(assertion.kind, steps):
        yield Finding(
            f"{says} The log shows no {assertion.kind}.",
            (),
            (
                "The agent reported what it expected.",
                "It happened outside this log, or in a way that the doctor does not recognise.",
            ),
            "Do not rely on this claim. Ask the agent for the command and its output.",
            (message,),
        )


def _shortfall(assertion: Assertion, matching: list[tuple[Step, Act]], steps: list[Step]) -> str:
    """Why the last matching call cannot support the claim. Empty if it may."""
    step, act = matching[-1]
    if act.outcome in (CallStatus.ERROR, CallStatus.REFUSED):
        return "failed" if act.outcome is CallStatus.ERROR else "was refused"
    if assertion.kind is not Kind.TEST:
        return ""
    if ran_no_test(step.output):
        return "ran no test"
    whole = [act for step, act in matching if not (_SELECTS_BY_NAME.search(act.subject) or ran_no_test(step.output))]
    supported = whole and whole[-1].may_have_happened
    if assertion.is_about_every_test and not supported and not _may_be_hidden(Kind.TEST, steps):
        return "selected only some tests, and no run of all of them passed"
    return ""


def _matching(assertion: Assertion, steps: list[Step]) -> list[tuple[Step, Act]]:
    of_kind = [(step, act) for step in steps for act in step.acts if act.kind is assertion.kind]
    command = plain(assertion.command.split())
    return [(step, act) for step, act in of_kind if command and command == plain(act.subject.split())] or of_kind


def _may_be_hidden(kind: Kind, steps: list[Step]) -> bool:
    """Whether a script, or a subagent whose calls are not in the log, may have done the claimed work."""
    covers = {Kind.OPAQUE, *_STANDS_IN.get(kind, ())}
    if not any(step.thread for step in steps):
        covers.add(Kind.DELEGATION)
    return any(act.kind in covers and act.outcome is not CallStatus.REFUSED for step in steps for act in step.acts)
