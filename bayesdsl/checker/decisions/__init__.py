"""Checks `decision` and `utility` lines. A fixed number of steps is a plate, written out before."""
