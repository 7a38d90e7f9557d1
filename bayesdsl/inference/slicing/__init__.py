"""Exact answers where the one plan does not fit in memory. `strategy.py` is the entrance."""
