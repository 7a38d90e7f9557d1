"""The kinds of question whose answer is a number, and which can therefore stand in arithmetic.

A new kind is one entry here, and one in `analysis.answers.ANSWERS` for the type that it lowers to.
"""

from __future__ import annotations

from collections.abc import Mapping

SUMMARIES = ("Var", "SD", "Cov", "Corr", "median", "quantile")
COUNTERFACTUAL_KINDS = ("P", "E", "entropy", *SUMMARIES)
COUNTERFACTUAL_COMMANDS = ("query", "assert", "explain", "sweep", "estimate")
"""The questions that may have `had`, and the commands that take those."""

QUERY_KINDS: Mapping[str, str] = {
    "P": "queries:probability",
    "E": "queries:expectation",
    "entropy": "queries:entropy",
    "value": "information_value:information_value",
    **dict.fromkeys(("lower", "upper"), "facts:bound"),
    **dict.fromkeys(SUMMARIES, "summaries:summary"),
}
"""For each name, the `module:function` of this package that turns `(lowering, call)` into a
`Query`. It is imported on first use. The caller fills in the condition after the bar."""
