"""What inference may spend, and the refusal of work that needs more."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from bayesdsl.diagnostics import BayesError, Diagnostic, error, note
from bayesdsl.inference import DEFAULT_MAX_TIME
from bayesdsl.inference.plan import Plan
from bayesdsl.model.question import Question
from bayesdsl.progress import Progress

if TYPE_CHECKING:
    from bayesdsl.cluster import Workers

FACTOR_BYTES = 2000
"""What Python needs for a factor and its part of a plan, beside the cells."""
SEARCH_SHARE = 3.5
"""The search for slices needs so many times that, since it holds several plans at once."""
_NUMBER_BYTES = 400
_EXACT = "the exact answer"
_SAMPLE_IT = " , or sample the answer with  estimate P(...)  or  estimate E(...)"
_WORTH_ANNOUNCING = 5
_UNITS = (("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


class PlanTooLarge(BayesError):
    """The tables of a plan do not fit in memory, though those of its slices may."""


class WorthPruning(PlanTooLarge):
    """The plan is costly, and the zeros would take much of it away."""


class Patience(NamedTuple):
    """For work in slices: the seconds that it may take, who is told of them, and who does it."""

    max_time: float = DEFAULT_MAX_TIME
    notify: Callable[[Diagnostic], None] | None = None
    workers: Workers | None = None


DEFAULT_PATIENCE = Patience()


class Limits(NamedTuple):
    """`planner` is `find_plan`, or a function like it that shares plans between networks."""

    max_memory: int
    exact_terms: int
    progress: Progress
    planner: Callable[..., Plan]
    patience: Patience = DEFAULT_PATIENCE

    def accept_wait(self, seconds: float, slices: int, needed: float) -> None:
        """Refuses slices that would take too long, and announces those that will take a while."""
        max_time, notify, _ = self.patience
        shortage, time = _shortage(needed, self.max_memory), duration_text(seconds)
        if seconds > max_time:
            minutes = math.ceil(seconds / 60)
            option = f"{minutes}m" if minutes < 120 else f"{math.ceil(minutes / 60)}h"
            waiting, time = f"allow that with  --max-time {option} , or ", f"about {time}"
            if seconds > _UNITS[0][1]:
                waiting, time = "", "over a year"
            hint = f"{waiting}raise the limit with  --max-memory SIZE{_SAMPLE_IT}"
            raise error("too-large", f"{shortage}; in slices it would take {time}", hint=hint)
        if notify and seconds > _WORTH_ANNOUNCING:
            notify(note(f"{shortage}; in {slices:,} slices it will take about {time}"))


def refuse_long_answer(question: Question, limits: Limits) -> None:
    needed = math.prod(map(question.size_of, question.targets)) * _NUMBER_BYTES
    if needed > max(limits.max_memory, 1000 * _NUMBER_BYTES):
        raise too_large(needed, limits.max_memory)


def plan_too_large(needed: float, limit: int, qualifier: str = "about") -> PlanTooLarge:
    return PlanTooLarge(*too_large(needed, limit, qualifier).diagnostics)


def too_large(
    needed: float, limit: int, qualifier: str = "about", *, work: str = _EXACT
) -> BayesError:
    hint = f"raise the limit with  --max-memory SIZE{_SAMPLE_IT * (work == _EXACT)}"
    return error("too-large", _shortage(needed, limit, qualifier, work), hint=hint)


def _shortage(needed: float, limit: int, qualifier: str = "about", work: str = _EXACT) -> str:
    size = _size_text(needed)
    return f"{work} needs {qualifier} {size} of memory, and the limit is {_size_text(limit)}"


def duration_text(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    count = max(round(seconds / length), 1)
    return f"{float(f'{count:.2g}'):,g} {unit}{'s' * (count > 1)}"


def _size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB", "PB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size = min(size, 10**300) / 1000
    return f"{size:.3g} EB"
