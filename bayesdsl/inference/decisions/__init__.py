"""The best policy of an influence diagram.

`problem` finds what matters and makes it finite, with `reals` for the parts that need integrals.
`solver` runs the plan on the pairs of `valuations`.
`perfect_information` serves where a real is seen.
"""
