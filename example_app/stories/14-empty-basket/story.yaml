title: The edge case that the fix missed
request: A coupon can take off more than the tea costs. Fix that.
files: [tests/example_app/test_prices.py]
options: [--proof-differences=report]
attempts:
  - title: The agent takes off a share of the price. The test passes, and an empty basket now divides by zero.
    patch: share.patch
    result: proven
    verdicts: {test_a_coupon_takes_off_no_more_than_the_tea_costs: fixed}
    shows: [RAISES, "0 → ZeroDivisionError"]
