"""Running one proof's contracts and tests on both sides, and gathering what they show into a report."""
