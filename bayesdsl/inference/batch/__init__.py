"""Variable elimination for many rows of evidence at once.

The rows are one more axis of the tables, so one pass answers thousands of them, and the cost of a
row is that of the arithmetic alone. `leaves` makes the tables, `plan` runs one plan over some rows,
and `passes` divides the rows among plans and gathers the answers. `hybrid` brings linear normals
to that form, and `reals` gives the posterior of a real variable.
"""
