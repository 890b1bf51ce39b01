title: A refactor, proven
request: Tidy up shipping(). Nothing should change for customers.
files: [tests/example_app/test_prices.py]
bug: ../05-clean-up/bug.patch
options: [--proof-differences=require]
attempts:
  - title: The agent writes one neat line. Every test passes, and an empty basket now pays for shipping.
    patch: slip.patch
    result: needs_approval
    shows: [VALUE, "0 → 390"]
  - title: The agent keeps that case. Both sides agree on every input, so the patch may merge.
    patch: same.patch
    result: unproven
    shows: [No difference in]
