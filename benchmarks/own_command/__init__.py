"""Whether a proof agrees with a project's own test command, over seeded faults."""
