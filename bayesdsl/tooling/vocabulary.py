"""The words that each command takes. Tests hold these lists to what the commands accept."""

CLAUSES = {
    "var": ("given",),
    "decision": ("given", "where"),
    "utility": ("given",),
    "learn": ("from",),
    "observe": ("from",),
    "sweep": ("from", "to", "step", "into"),
    "query": ("into",),
    "trace": ("into",),
    "draw": ("into",),
    "compare": ("into",),
    "sensitivity": ("into",),
    "sample": ("into",),
    "evaluate": ("on", "into"),
    "predict": ("on", "into"),
    "score": ("on", "into"),
}
OPTIONS = {
    "learn": (
        *("smoothing", "prior", "ignore", "columns", "words", "missing"),
        *("require", "forbid", "tiers", "bootstrap", "holdout", "folds", "seed", "update"),
    ),
    "evaluate": ("folds", "holdout", "seed", "columns", "missing"),
    "predict": ("columns", "missing"),
    "score": ("columns", "missing"),
    "observe": ("columns", "missing"),
    "trace": ("smoothed", "steps"),
    "sample": ("seed", "steps"),
    "estimate": ("samples", "seed"),
    "identify": ("hidden",),
}
LEARNING_METHODS = (("naive_bayes", "classifier"), ("tables", "network"))
