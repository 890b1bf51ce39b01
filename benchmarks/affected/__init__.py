"""How quick a warm proof is, on a clone of a real project whose tests run in this environment."""
