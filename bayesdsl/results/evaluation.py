"""How well a model told the classes of some rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import floor
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from bayesdsl.learning.calibration import ConfidenceBin, wilson_interval
from bayesdsl.learning.evaluation import Performance
from bayesdsl.learning.splits import count_text
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.render.blocks import Block, Chart, Grid, Line, Plot, PlotLine
from bayesdsl.results import Result

_WIDEST_CONFUSION = 20


class ClassScores(NamedTuple):
    """One class against the rest. A ratio whose denominator is 0 is None.

    Counts are integers, unless the rows have fractional weights.
    """

    rows: float
    false_positives: float
    false_negatives: float
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    kind = "evaluation"
    target: str
    source: str
    report: Performance
    file: str | None = None

    @property
    def confusion(self) -> Mapping[str, Mapping[str, float]]:
        """By the actual class, then by the predicted one."""
        return self.report.confusion

    @property
    def log_loss(self) -> float:
        return self.report.log_loss

    @property
    def brier(self) -> float:
        """The mean squared distance of the probabilities from the truth, halved for two classes."""
        return self.report.calibration.brier

    @property
    def reliability(self) -> tuple[ConfidenceBin, ...]:
        """The answers by their confidence, which is the probability of the class that they name."""
        return self.report.calibration.bins

    @property
    def calibration_error(self) -> float | None:
        """The mean distance of confidence from accuracy in `reliability`. None with no answer."""
        rows = sum(each.rows for each in self.reliability)
        distance = sum(b.rows * abs(b.confidence - b.accuracy) for b in self.reliability)
        return distance / rows if rows else None

    @property
    def overconfident(self) -> bool:
        return self.report.calibration.overconfidence is not None

    @property
    def notes(self) -> tuple[str, ...]:
        """On gaps, unseen values and rows that were left out."""
        return tuple(notice.message for notice in self.report.notes)

    @property
    def areas(self) -> dict[str, float]:
        return {label: curve.area for label, curve in self.report.curves.items()}

    @cached_property
    def classes(self) -> dict[str, ClassScores]:
        scores = {}
        for label, row in self.confusion.items():
            right, actual = row.get(label, 0), sum(row.values())
            predicted = sum(other.get(label, 0) for other in self.confusion.values())
            pairs = (right, predicted), (right, actual), (2 * right, actual + predicted)
            precision, recall, f1 = (above / below if below else None for above, below in pairs)
            mistakes = predicted - right, actual - right
            scores[label] = ClassScores(
                actual, *mistakes, precision, recall, f1, self.areas.get(label)
            )
        return scores

    @property
    def rows(self) -> float:
        return sum(scores.rows for scores in self.classes.values())

    @property
    def right(self) -> float:
        return sum(row.get(label, 0) for label, row in self.confusion.items())

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        return wilson_interval(self.accuracy, self.report.calibration.cases)

    @property
    def majority(self) -> str:
        return min(self.classes, key=lambda label: (-self.classes[label].rows, label))

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the commonest class of these rows."""
        return self.classes[self.majority].rows / self.rows

    @property
    def auc(self) -> float | None:
        """The mean over the classes that occur. None if there is only one."""
        return sum(self.areas.values()) / len(self.areas) if self.areas else None

    @property
    def answers(self) -> list[str]:
        """The columns of the confusion matrix."""
        return list(next(iter(self.confusion.values())))

    def fields(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "rows": self.rows,
            "accuracy": self.accuracy,
            "accuracy_interval": list(self.accuracy_interval),
            "baseline": self.baseline,
            "log_loss": self.log_loss,
            "brier": self.brier,
            "auc": self.auc,
            "calibration_error": self.calibration_error,
            "overconfident": self.overconfident,
            "reliability": [b._asdict() | {"interval": list(b.interval)} for b in self.reliability],
            "confusion": {label: dict(row) for label, row in self.confusion.items()},
            "classes": {label: scores._asdict() for label, scores in self.classes.items()},
            "file": self.file,
        }

    def table(self) -> dict[str, list[Any]]:
        """Columns with a row for each actual class."""
        columns: dict[str, list[Any]] = {"actual": list(self.confusion)}
        for answer in self.answers:
            columns[f"predicted={answer}"] = [row[answer] for row in self.confusion.values()]
        for at, name in enumerate(ClassScores._fields):
            columns[name] = [scores[at] for scores in self.classes.values()]
        return columns

    def draw(self, path: str | PathLike[str]) -> None:
        from bayesdsl.render.evaluation_picture import draw_evaluation

        title = f"{self.target} on {self.source}: accuracy {self.accuracy:.1%}"
        draw_evaluation(Path(path), title, self.report)

    def _reliability_plot(self) -> Plot:
        bins = self.reliability
        claimed, right = [b.confidence for b in bins], [b.accuracy for b in bins]
        band = [(b.confidence, *b.interval) for b in bins]
        start = floor(10 * min(*claimed, 0.9)) / 10
        curves = [
            PlotLine("as often right as claimed", (start, 1), (start, 1), is_guide=True),
            PlotLine("answers", claimed, right, band, "95% interval"),
        ]
        return Plot(curves, "confidence", "share right")

    def blocks(self, digits: int) -> Iterable[Block]:
        def shown(value: float | None) -> str:
            return "-" if value is None else f"{value:.{digits}f}"

        def span(ends: tuple[float, float]) -> str:
            places = min(digits, 3 if self.rows < 1e5 else 5)
            return " to ".join(f"{end:.{places}f}" for end in ends)

        yield Line(f"{spell_name(self.target)} on {self.source}")
        yield Grid(
            [
                (
                    "accuracy",
                    shown(self.accuracy),
                    f"{count_text(self.right)} of {count_text(self.rows)}; "
                    f"95% interval {span(self.accuracy_interval)}",
                ),
                ("baseline", shown(self.baseline), f"always {spell_state(self.majority)}"),
                ("log loss", shown(self.log_loss)),
                ("Brier", shown(self.brier)),
                ("AUC", shown(self.auc)),
            ],
            aligns="<>",
        )
        if len(self.answers) <= _WIDEST_CONFUSION:
            yield Line("")
            counts = [
                (label, *map(count_text, row.values())) for label, row in self.confusion.items()
            ]
            yield Grid(
                counts, ("actual \\ predicted", *self.answers), "<" + ">" * len(self.answers)
            )
        yield Line("")
        yield Grid(
            [
                (label, *map(count_text, scores[1:3]), *map(shown, scores[3:6]))
                for label, scores in self.classes.items()
            ],
            ("class", "false positives", "false negatives", "precision", "recall", "F1"),
            "<>>>>>",
        )
        if self.reliability:
            yield Line("")
            yield Grid(
                [
                    (
                        f"{b.low:g} to {b.high:g}",
                        count_text(b.rows),
                        *map(shown, (b.confidence, b.accuracy)),
                        span(b.interval),
                    )
                    for b in self.reliability
                ],
                ("confidence", "rows", "claimed", "right", "95% interval"),
                "<>>>>",
            )
            yield Chart((), self._reliability_plot)
        if found := self.report.calibration.overconfidence:
            which = f" with a confidence of {found.least:g} or more" * (found.rows < self.rows)
            expected = f"{found.expected:,.0f}" if found.expected > 10 else f"{found.expected:.2g}"
            yield Line("")
            yield Line("  warning: these probabilities are overconfident")
            yield Line(
                f"  of {count_text(found.rows, 'answer')}{which}, {count_text(found.mistakes)} "
                f"went wrong, where {expected} should have"
            )
        if self.file is not None:
            yield Line(f"  written to {self.file}", "aside")
