"""`agentproof compare`: the same code, command or steps on both sides."""
