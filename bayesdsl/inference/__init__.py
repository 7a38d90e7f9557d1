"""Answers questions about a network. `engine.Engine` is the entrance."""

BACKENDS = ("auto", "enumeration", "elimination")
DEFAULT_MAX_MEMORY = 2_000_000_000
DEFAULT_MAX_TIME = 600
