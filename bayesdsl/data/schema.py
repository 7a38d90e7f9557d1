"""Decides from its values what variable a column is: a category, a number or a text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from bayesdsl.data.header import Kind
from bayesdsl.data.profiles import MAX_STATES, MOST_WORDS, Profile
from bayesdsl.diagnostics import BayesError, counted, error, listing
from bayesdsl.model.names import quoted, spell_name, spell_state
from bayesdsl.model.numbers import label_value
from bayesdsl.model.values import folded, label_of, numeral_in
from bayesdsl.model.variables import BOOLEAN, Variable

MOST_CODES = 10
ROWS_PER_CODE = 5
_MANY_STATES = 30
IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[\s_.-])?(?:id|no|nr)\.?|index|key|row(?:[\s_.]?(?:names?|num(?:ber)?))?|#"
    r"|unnamed: \d+)|.*[a-z](?:Id|ID)|.*(?:编号|序号)"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{4}[-/.年]\d\d?(?:[-/.月]\d\d?日?|月)?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|(?:\d\d?[- ])?{_MONTH}(?: \d\d?,?)?[- ](?:\d\d){{1,2}}"
)
_TIME = r"\d\d?:\d\d[\d:.]* ?(?:[ap]m|z|utc|[-+][\d:]+)?"
_DATE = re.compile(rf"(?:{_DAY})(?:[ T]{_TIME})?|{_TIME}", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+(]?[$€£¥<>]? ?-?\d[\d.,]* ?[-%$€£¥)]?\)?|-?\d[\d.,]* [a-zµ°][a-zC]?")
_WHOLE_AS_FLOAT = re.compile(r"^(-?\d+)\.0*$")


class Verdict(NamedTuple):
    """What a column is. With no variable, `reason` says why it is left out.

    The reason "code" marks few numbers that are taken as categories, and "string" many that are
    held as text. "strays" marks numbers with other cells among them, which must be asked about.
    """

    variable: Variable | None
    reason: str = ""
    remarks: tuple[str, ...] = ()


def recognise(name: str, profile: Profile, kind: Kind | None, set_aside: int, file: str) -> Verdict:
    """Judge a column, whose source may say what `kind` it is. Some rows may be `set_aside`."""
    if not profile.known:
        return Verdict(None, "empty")
    is_numeric = bool(profile.numbers) and not profile.others
    if kind == "string" and is_numeric and profile.distinct > MOST_CODES:
        # A reader such as that of pandas leaves measurements as text when it meets a marker.
        if not profile.whole or profile.markers:
            raise _numbers_or_labels(name, file, "holds numbers as text")
        verdict = _labels(name, profile, kind)
        return verdict._replace(reason=verdict.reason or "string")
    if kind not in ("string", "category") and is_numeric:
        return _numeric(name, profile, set_aside, file)
    if kind != "category" and profile.distinct > MOST_CODES:
        _refuse_amounts(name, profile.other_labels, file)
    if kind != "category" and profile.others and _are_strays(name, profile):
        return Verdict(Variable(name, (), "real"), "strays")
    return _labels(name, profile, kind)


def _numbers_or_labels(name: str, file: str, reason: str) -> BayesError:
    spelt = spell_name(name)
    message = f"column {spelt} of {file} {reason}, so it may be a measurement or labels"
    return error(
        "ambiguous", message, hint=f"write  var {spelt}: real\nor     var {spelt}: category"
    )


def _refuse_amounts(name: str, labels: Collection[str], file: str) -> None:
    """Ask about numbers with a sign or a unit, such as `12%`, `$5` or `(0.5)`."""
    if len(labels) > 3 and all(map(_AMOUNT.fullmatch, labels)):
        spelt, cell = spell_name(name), quoted(min(labels))
        raise error(
            "not-a-number",
            f"column {spelt} of {file} has cells such as {cell}, which are no plain numbers",
            hint=f"for a measurement, save it without signs or units; for labels, write  "
            f"var {spelt}: category\nto leave it out, add  with ignore = {{{spelt}}}",
        )


def _are_strays(name: str, profile: Profile) -> bool:
    """Tell whether the cells that are no numbers stand among what would be measurements."""
    labels = profile.other_labels
    if len(labels) < MOST_WORDS:
        different = profile.distinct - len(labels)
        are_few = different > 2 * len(labels)
    else:
        different = profile.distinct - profile.others
        are_few = profile.others <= profile.numbers // 20
    # In a short file, 1, 2, 3 and "more" are labels, but 23, 45, 31 and "n.a." are not.
    is_scale = profile.whole and different <= 4 and any(re.search(r"\w\w|\d", x) for x in labels)
    is_measured = not is_scale and not _are_codes(different, profile.numbers)
    return are_few and is_measured and not IDENTIFIER_NAME.fullmatch(name)


def _are_codes(different: int, rows: int) -> bool:
    return different <= MOST_CODES and rows >= (3 if different == 2 else ROWS_PER_CODE * different)


def _numeric(name: str, profile: Profile, set_aside: int, file: str) -> Verdict:
    """No rule here depends on the unit, but for the one that spots a running number."""
    if profile.distinct == profile.known > 1 and profile.whole:
        running = profile.rising and profile.known >= 10 and profile.low >= 0
        running &= profile.high - min(profile.low, 1) < profile.known + set_aside
        if running or IDENTIFIER_NAME.fullmatch(name):
            return Verdict(None, "an identifier")
    if profile.question:
        raise profile.question
    if profile.values is not None and len(profile.values) <= 5 * MOST_CODES:
        codes = _codes(profile)
        if len(codes) == 1:
            return Verdict(None, "constant")
        # Measurements that recur are not written in two ways, as 3.1 and 3.10 or as 1 and 001.
        remarks = _kept_apart(name, codes)
        are_padded = len({code.lstrip("0") for code in codes}) < len(codes)
        differ = are_padded or (bool(remarks) and profile.numbers >= 2 * len(codes))
        if differ and len(codes) > MOST_CODES and not are_padded:
            raise _numbers_or_labels(name, file, "writes one number in two ways")
        if differ or _are_codes(len(codes), profile.numbers):
            return Verdict(Variable(name, codes), "code", remarks)
    return Verdict(Variable(name, (), "real"))


def _codes(profile: Profile) -> tuple[str, ...]:
    """Spell the numbers of a column as states. `1.0` is `1`, but `001` is not, nor `3.10` `3.1`."""
    cells = pl.Series(list(profile.values or ()), dtype=pl.String)
    plain = profile.notation.plain(cells) if profile.notation else cells
    numerals = [numeral.removeprefix("+") for numeral in map(numeral_in, plain) if numeral]
    # Where all have equally many decimals, the zeros at the end are only padding.
    is_padded = len({len(numeral.partition(".")[2]) for numeral in numerals}) == 1

    def spelt(numeral: str) -> str:
        short = _WHOLE_AS_FLOAT.sub(r"\1", numeral)
        is_kept = re.fullmatch(r"\d+|-[1-9]\d*", short) or (
            re.fullmatch(r"-?\d+\.\d+", short) and short.endswith("0") and not is_padded
        )
        return short if is_kept else label_of(float(short))

    return tuple(sorted(set(map(spelt, numerals)), key=lambda code: (Decimal(code), code)))


def _in_order(states: Collection[str]) -> tuple[str, ...]:
    """Sort states by size if all are numbers, and else by their spelling."""
    values = {state: value for state in states if (value := label_value(state)) is not None}
    is_numeric = len(values) == len(states)
    return tuple(sorted(states, key=lambda state: (values[state] if is_numeric else 0, state)))


def _kept_apart(name: str, codes: Iterable[str]) -> tuple[str, ...]:
    alike: dict[object, list[str]] = {}
    for code in codes:
        alike.setdefault(Decimal(code), []).append(code)
    groups = [listing(group) for group in alike.values() if len(group) > 1]
    hint = "a var line with the states says otherwise"
    return tuple(f"in {spell_name(name)}, {group} are kept apart; {hint}" for group in groups[:3])


def _labels(name: str, profile: Profile, kind: Kind | None) -> Verdict:
    if profile.distinct > MOST_CODES and _are_dates(profile.values or {}):
        return Verdict(None, "dates or times")
    varied = 2 * profile.distinct > profile.known > 1
    words = profile.words / profile.known
    if (varied and words >= 1.6) or (profile.distinct > 100 and words >= 3):
        return Verdict(Variable(name, (), "text"))
    if profile.values is None:
        return Verdict(None, f"more than {MAX_STATES:,} different values")
    if profile.distinct == profile.known > 5 or (varied and profile.distinct > _MANY_STATES):
        return Verdict(None, "a different value in most rows")
    variable, remarks = _category(name, profile.values, kind)
    size = len(variable.states)
    if size > _MANY_STATES and profile.known < ROWS_PER_CODE * size:
        remarks += (
            f"{spell_name(name)} has {size:,} states in {profile.known:,} rows, so chance may pass "
            f"for evidence; to leave it out, write  with ignore = {{{spell_name(name)}}}",
        )
    return Verdict(variable, "", remarks) if size > 1 else Verdict(None, "constant")


def _are_dates(labels: Collection[str]) -> bool:
    """Tell whether the labels are dates or times, but for the odd "unknown"."""
    return 10 * sum(_DATE.fullmatch(label) is not None for label in labels) > 9 * len(labels)


def recognise_category(declared: Variable, profile: Profile, file: str) -> Verdict:
    """Take the states of `var x: category` from its column, as they are written."""
    name = declared.name
    if profile.values is None:
        message = f"column {spell_name(name)} of {file} has more than {MAX_STATES:,} values"
        raise error("too-large", message, hint="list its states in the var line, or leave it out")
    variable, remarks = _category(name, profile.values, "category")
    return Verdict(variable.with_markers(declared.missing), "", remarks)


def recognise_class(name: str, profile: Profile, kind: Kind | None, file: str) -> Verdict:
    """Judge a column that must be a category, whatever its values look like."""
    numeric = profile.numbers and not profile.others and kind not in ("string", "category")
    crowded = profile.distinct > _MANY_STATES and 2 * profile.distinct > profile.known
    measured = numeric and not profile.whole and profile.distinct > MOST_CODES
    if profile.values is None or crowded or measured:
        ranges = f"cut it into ranges:  var {spell_name(name)}: {{low < 10, high}}"
        raise error(
            "not-a-class",
            f"column {spell_name(name)} of {file} has too many different values to be a class",
            hint=ranges if numeric else "name the column that holds the classes",
        )
    if not numeric:
        variable, remarks = _category(name, profile.values, kind)
    elif profile.question:
        raise profile.question
    else:
        variable = Variable(name, _codes(profile))
        remarks = _kept_apart(name, variable.states)
    if len(states := variable.states) == 1:
        raise error(
            "one-class",
            f"the rows to learn from have only one class: {spell_name(name)} is always {states[0]}",
            hint="a classifier needs examples of at least two",
        )
    return Verdict(variable, "", remarks)


def _category(
    name: str, values: Counter[str], kind: Kind | None
) -> tuple[Variable, tuple[str, ...]]:
    """Return a variable with a state for each label, and remarks on labels that look alike."""
    groups: dict[str, list[str]] = {}
    for label in sorted(values, key=lambda label: (-values[label], label)):
        plain = label if kind == "category" else _WHOLE_AS_FLOAT.sub(r"\1", label)
        groups.setdefault(folded(plain), []).append(label)
    if set(groups) == set(BOOLEAN):
        return Variable(name), ()
    states, remarks = [], []
    for key, labels in groups.items():
        same = len(labels) > 1 and are_one_word(key, labels)
        states += labels[:1] if same else labels
        if len(labels) > 1:
            first, others = spell_state(labels[0]), listing(map(spell_state, labels[1:]))
            rows = counted(sum(values[label] for label in labels[1:]), "row")
            verb = "is taken for" if same else "is kept apart from"
            remarks.append(f"in {spell_name(name)}, {others} ({rows}) {verb} {first}")
    remark = f"{listing(remarks, most=3)}; a var line with the states says otherwise"
    return Variable(name, _in_order(states)), (remark,) * bool(remarks)


def with_labels(variable: Variable, labels: Counter[str]) -> Variable:
    """Give a variable whose states came from data a state for each of these new labels."""
    if variable.values:
        labels = Counter({_WHOLE_AS_FLOAT.sub(r"\1", label): n for label, n in labels.items()})
    if len(variable.states) + len(labels) > MAX_STATES:
        message = f"{spell_name(variable.name)} would have more than {MAX_STATES:,} states"
        raise error("too-large", message, hint="leave its column out")
    new = _category(variable.name, labels, None)[0].states
    return replace(variable, states=_in_order({*variable.states, *new}))


def are_one_word(key: str, labels: list[str]) -> bool:
    """`Yes` and `YES` are one word. In `a` and `A`, or `AaBb` and `AABb`, the case may matter."""
    if key.upper() == key:
        return True
    usual = all(w in (w.lower(), w.upper(), w.title(), w.capitalize()) for w in labels)
    return usual and (len(key) > 2 or key in ("no", "ok", "ja"))
