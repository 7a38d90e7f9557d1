"""Finds the place and the hint for a row of a program that does not add up to 1."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from bayesdsl.checker.coverage import Covering
from bayesdsl.checker.rules import Entry
from bayesdsl.diagnostics import BayesError, Fix, Related, Span, listing
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import NUMERAL, ONE, ZERO, Number, half_unit, number_label
from bayesdsl.model.validation import not_normalised, out_of_range, total_text
from bayesdsl.model.variables import Variable


def is_formula(entries: Sequence[Entry]) -> bool:
    """Whether these are the values of one formula at each state."""
    first, last = entries[0].span, entries[-1].span
    return (
        len(entries) > 1
        and first == last
        and not _is_listed(entries)
        and not first.text.startswith("uniform")
    )


def _is_listed(entries: Sequence[Entry]) -> bool:
    """Whether the first number follows a colon, as in braces."""
    text, start = entries[0].span.source.text, entries[0].span.start
    return text[max(start - 20, 0) : start].rstrip().endswith(":")


def proportional_hint(lead: str, entries: Sequence[Entry], child: Variable) -> str:
    if is_formula(entries):
        return f"{lead}, write  proportional({entries[0].span.text})"
    pairs = (f"{spell_state(child.states[e.state])}: {e.span.text}" for e in entries)
    return f"{lead}, write  proportional({{{', '.join(pairs)}}})"


def refuse_weights(child: Variable, coverings: Sequence[Covering]) -> None:
    """Refuses a row of several numbers with one above 1, and reads it as percentages or weights."""
    is_alone = len(coverings) == 1 == len(coverings[0].values)
    numbers = (v for c in coverings for v in c.values if isinstance(v, (Fraction, int)))
    if child.kind == "real" or is_alone or all(v.numerator <= v.denominator for v in numbers):
        return
    entries = [entry for covering in coverings for entry in covering.rule.entries]
    values = [v for c in coverings for v in c.values if isinstance(v, int | Fraction) and v >= 0]
    states = {entry.state for entry in entries}
    if is_formula(entries):
        return
    if not 1 < len(entries) == len(values) == len(states) or any(
        e.value.variables for e in entries
    ):
        return
    written = {entry.span: Fraction(value) for entry, value in zip(entries, values, strict=True)}
    large, total = [span for span, value in written.items() if value > 1], sum(values)
    other = ""
    is_whole = len(states) == len(child.states)

    def fits(mended: Fraction | int) -> bool:
        return mended == 1 or (mended < 1 and len(states) == len(child.states) - 1)

    meant: dict[Span, str] = {}
    lead = "if these are percentages"
    if fits(sum((Fraction(v) / 100 if v > 1 else v for v in values), Fraction())):
        meant = {span: f"{number_label(written[span])}%" for span in large}
    elif fits(Fraction(total) / 100):
        meant = {span: f"{number_label(value)}%" for span, value in written.items()}
    elif is_whole:
        lead = f"if these are weights, divide each by {total_text(Fraction(total))}"
        meant = {span: str(value / total) for span, value in written.items()}
        if len(coverings) == 1 and _is_listed(entries) and _is_listed(entries[1:]):
            other = "\n" + proportional_hint("or", entries, child)
    hint = fix = None
    spans = sorted(meant, key=lambda span: span.start)
    if len({span.source for span in spans}) == 1:
        source = spans[0].source.text
        rest = (source[before.end : span.start] + meant[span] for before, span in pairwise(spans))
        fix = Fix(spans[0].to(spans[-1]), meant[spans[0]] + "".join(rest))
        hint = f"{lead}:  {listing(meant[span] for span in spans)}{other}"
    [mistake] = out_of_range(written[large[0]], large[0]).diagnostics
    raise BayesError(mistake._replace(hint=hint, fix=fix))


def row_not_normalised(
    child: Variable, entries: Sequence[Entry], values: Sequence[Number], case: str, condition: str
) -> BayesError:
    last = entries[-1].span
    same_line = [
        e.span for e in entries if e.span.source is last.source and e.span.line == last.line
    ]
    others = {e.span: None for e in entries if e.span not in same_line}
    related = tuple(Related(span, "this counts too") for span in list(others)[:4])
    if is_formula(entries):
        hint = proportional_hint("to have them divided by their sum", entries, child)
    else:
        hint = _fractions(entries, values) or _remainder(child, entries, values, condition)
    subject, span = spell_variable(child.name) + case, same_line[0].to(last)
    return not_normalised(subject, sum(values, ZERO), span, hint, related)


def _fractions(entries: Sequence[Entry], values: Sequence[Number]) -> str | None:
    """Offers the fractions that were probably meant, such as thirds for `0.33, 0.33, 0.33`."""
    meant = []
    for entry, value in zip(entries, values, strict=True):
        digits = entry.span.text.rstrip("% ")
        if not isinstance(value, Fraction) or not NUMERAL.fullmatch(digits):
            return None
        unit = 2 * half_unit(digits) / (100 if entry.span.text.endswith("%") else 1)
        simple = value.limit_denominator(12)
        meant.append(simple if unit < Fraction(1, 10) and abs(simple - value) < unit else value)
    if sum(meant) != 1:
        return None
    pairs = zip(entries, values, meant, strict=True)
    changes = {f"{number_label(m)} for {entry.span.text}": None for entry, v, m in pairs if m != v}
    return f"write  {listing(changes)}"


def _remainder(
    child: Variable, entries: Sequence[Entry], values: Sequence[Number], condition: str
) -> str:
    rest = ONE - sum(values[:-1], ZERO)
    if rest < 0:
        total = sum(values, ZERO)
        return f"if these are weights, divide each by {total_text(total)}"
    head = child.event_text(entries[-1].state) + f" | {condition}" * bool(condition)
    limit = "at most " * (len(entries) < len(child.states))
    return f"with the others as they are, P({head}) is {limit}{total_text(rest)}"
