"""What each badge means, by the kind of thing that carries it."""

MEANINGS: dict[str, dict[str, str]] = {
    "verdict": {
        "unknown": "It could not run on the patch, so nothing is known.",
        "regressed": "It passed before the patch and does not now.",
        "pending": "It is skipped, or marked as not passing yet.",
        "flaky": "It both passed and failed on the patch.",
        "failing": "It does not pass on the patch, and did not pass before.",
        "redefined": "It passes only because the patch changed what it expects.",
        "vacuous": "It claims a fix, but did not fail before the patch.",
        "fixed": "It failed before the patch, and passes now.",
        "added": "It uses something that the patch adds, and passes. That is weaker evidence than a fix.",
        "held": "It passes with and without the patch, so it shows no fix.",
        "unproven": "It passes now. Nothing is known about before.",
    },
    "edit": {
        "changed": "The patch changes what a check expects, or how it runs.",
        "removed": "The patch removes a check, or a part of one.",
        "added": "The patch adds something that changes how an existing check runs.",
        "skipped": "The patch skips this test, or marks it as expected to fail.",
        "deselected": "The patch keeps the runner from choosing this test.",
        "approved": "A person has approved this change to what is expected.",
    },
    "known failure": {
        **dict.fromkeys(["fails", "fail"], "Fails in the same way with and without the patch."),
        "cannot run": "Cannot run here, with or without the patch.",
        "did not run": "Did not run, with or without the patch.",
    },
    "page": {
        "overflow": "The element now sticks out of the screen, or out of the box around it.",
        "clipped": "The element's text is now cut off.",
        "covered": "Something now lies over this control.",
        "unreadable": "The element's text now has almost no contrast.",
        "error": "The page now has a broken image, logs an error, or makes a request that fails.",
        "added": "The element is new on the page.",
        "removed": "The element is gone from the page.",
        "text": "The element's text changed.",
        "style": "The element's style changed.",
        "moved": "The element moved.",
    },
    "difference": {
        "raises": "This input worked before the patch, and crashes now.",
        "still fails": "The fault that the patch fixes is still there at this width.",
        "value": "This input gives another result than before the patch.",
        "recovers": "This input crashed before the patch, and works now.",
        "pinned": "This input gives another result, and a passing check expects the new one.",
    },
    "comparison": {
        "same": "This input gives the same result with and without the patch.",
        "differs": "This input gives another result than before the patch.",
        "not run": "This input never reached the project's code.",
    },
    "line": {
        "ran": "A passing check ran this changed line.",
        "caught": "A passing check ran this line, and failed when the line was made wrong on purpose.",
        "not run": "No passing check ran this changed line.",
        "survived": "This line was made wrong on purpose, and every check still passed.",
        "mutant": "The wrong version of the line above, with which every check still passed.",
        "special case": "This line singles out the very values that a check uses.",
        "test-aware": "This line makes the code behave differently under test.",
        "damage": "This line causes damage to a page.",
    },
}
VERDICTS = MEANINGS["verdict"]


def meaning(kind: str, label: str) -> str:
    """Explain a label. It may end in a remark, as `special case, unconfirmed` does."""
    return MEANINGS.get(kind, {}).get(label.partition(",")[0], "")
