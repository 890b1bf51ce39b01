"""The runner of Rust crates' tests."""

from pytest_agentproof.runners.cargo.runner import CargoRunner

RUNNERS = (CargoRunner,)
