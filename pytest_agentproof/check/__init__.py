"""Carrying a proof out: `engine.prove` yields its events, and `running.check` shows them."""
