"""The runner of Go modules' tests."""
