title: An agent that questions the old code
request: A coupon can take off more than the tea costs. Fix that.
files: [tests/example_app/test_prices.py]
bug: ../14-empty-basket/bug.patch
