title: Red, then green, and still wrong
request: Showing an amount crashes with a ValueError. Fix it, and add a test.
files: [tests/example_app/test_prices.py]
strength: true
attempts:
  - title: The agent stops the crash and loses the cents. Its test calls the function and checks nothing.
    patch: hollow.patch
    result: proven
    verdicts: {test_an_amount_is_shown_in_euros: fixed}
    shows: ["Proven, weakly", SURVIVED]
  - title: Told so, the agent checks the answer, and hard-codes it.
    patch: hard-coded.patch
    result: unproven
    verdicts: {test_an_amount_is_shown_in_euros: unproven}
    shows: [SPECIAL CASE]
  - title: The agent fixes the format.
    patch: fix.patch
    result: proven
    verdicts: {test_an_amount_is_shown_in_euros: fixed}
    shows: ["the checks caught"]
