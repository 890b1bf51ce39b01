"""The runner of Rust crates' tests."""
