"""What one pass over the data shows about the values of each column."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from bayesdsl.data.cells import gaps, numbers, read_values
from bayesdsl.data.pieces import Array, Column, Piece
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import NumberFormat
from bayesdsl.diagnostics import BayesError
from bayesdsl.model.values import USUAL_MARKERS, Missing, label_of
from bayesdsl.model.variables import Variable
from bayesdsl.text.tokens import UNSPACED

MAX_STATES = 2000
MOST_WORDS = 12
_WORD = rf"[{UNSPACED}]{{1,3}}|\S*[\p{{L}}--[{UNSPACED}]][^\s{UNSPACED}]*"
_TEXTS_LOOKED_AT = 200


@dataclass
class Profile:
    """Counts of the cells that are not gaps. `values` is None where too many of them differ."""

    known: int = 0
    values: Counter[str] | None = field(default_factory=Counter)
    repeats: int = 0
    numbers: int = 0
    others: int = 0
    """The cells that are no numbers. `other_labels` has a few of them."""
    other_labels: set[str] = field(default_factory=set)
    markers: Counter[str] = field(default_factory=Counter)
    """The texts that were taken as gaps."""
    whole: bool = True
    rising: bool = True
    low: float = math.inf
    high: float = -math.inf
    words: float = 0.0
    notation: NumberFormat | None = None
    question: BayesError | None = None
    """What must be asked before the cells are read as numbers."""

    def add(self, later: Profile) -> None:
        if self.values is not None and later.values is not None:
            self.values.update(later.values)
        if later.values is None or len(self.values or ()) > MAX_STATES:
            self.values = None
        self.known += later.known
        self.repeats += later.repeats
        self.numbers += later.numbers
        self.others += later.others
        self.other_labels |= later.other_labels if len(self.other_labels) < MOST_WORDS else set()
        self.markers.update(later.markers)
        self.whole &= later.whole
        self.rising &= later.rising and self.high < later.low
        self.low, self.high = min(self.low, later.low), max(self.high, later.high)
        self.words += later.words
        self.notation = self.notation or later.notation
        self.question = self.question or later.question

    @property
    def distinct(self) -> int:
        """Exact while `values` is kept. After that, repeats in different pieces are missed."""
        return self.known - self.repeats if self.values is None else len(self.values)


def profiles_of(
    data: Data, columns: Sequence[str], declared: Mapping[str, Variable], missing: Missing
) -> dict[str, Profile]:
    """Return the profile of each column. One that has a `declared` variable must also fit that."""
    totals = {name: Profile() for name in columns}
    markers = {name: _markers(declared.get(name), missing) for name in columns}
    tallies: dict[str, Counter[str]] = {name: Counter() for name in columns}

    def add_tally(name: str) -> None:
        tally, total = tallies[name], totals[name]
        column = Column(pl.Series(list(tally), dtype=pl.String), notation=total.notation)
        total.add(_profile(column, np.array([*tally.values()]), markers[name]))
        tally.clear()

    for parts in data.map(partial(_parts, markers, declared, missing, data.name)):
        for name, (profile, tally) in zip(columns, parts, strict=True):
            totals[name].add(profile)
            tallies[name].update(tally)
            if len(tallies[name]) > MAX_STATES:
                add_tally(name)
    for name in columns:
        if tallies[name]:
            add_tally(name)
    return totals


def _markers(variable: Variable | None, missing: Missing) -> Missing:
    """Return the markers for gaps in a column. A usual one that is a declared state is none."""
    markers = variable.gap_markers(missing) if variable else missing
    if variable and markers is None and not USUAL_MARKERS.isdisjoint(variable.states):
        return USUAL_MARKERS.difference(variable.states)
    return markers


def _parts(
    markers: Mapping[str, Missing],
    declared: Mapping[str, Variable],
    missing: Missing,
    file: str,
    piece: Piece,
) -> list[tuple[Profile, Counter[str]]]:
    for column, variable in declared.items():
        if variable.kind == "real" or variable.states:
            read_values(column, variable, missing, file, piece)
    weights = None if piece.times is None else np.ceil(piece.times).astype(np.int64)
    return [_part(piece.columns[name], own, weights) for name, own in markers.items()]


def _part(column: Column, missing: Missing, weights: Array | None) -> tuple[Profile, Counter[str]]:
    """Profile a column; or only count its few labels, to look at them once for all pieces."""
    tally: Counter[str] = Counter()
    if column.codes is None:
        return _profile(column, weights, missing), tally
    times = np.bincount(column.codes, weights, len(column.labels)).astype(np.int64)
    if len(times) > MAX_STATES or column.labels.dtype != pl.String:
        return _profile(column, times, missing), tally
    for label, count in zip(column.labels.to_list(), times.tolist(), strict=True):
        if label and count:
            tally[label] = tally.get(label, 0) + count
    return Profile(notation=column.notation), tally


def _profile(column: Column, counts: Array | None, missing: Missing) -> Profile:
    """Profile the labels, of which each stands for as many cells as `counts` says, or for one."""
    labels, notation = column.labels, column.notation
    times = np.ones(len(labels), dtype=np.int8) if counts is None else counts
    gap = gaps(column, missing)
    used = ~gap & (times > 0)
    kept = labels if used.all() else labels.filter(used)
    values, other = numbers(replace(column, notation=notation and notation.assumed), missing)
    numeric, other = used & ~np.isnan(values), used & other
    profile = Profile(int(times[used].sum()), None, notation=notation)
    profile.numbers, profile.others = int(times[numeric].sum()), int(times[other].sum())
    if profile.numbers:
        found = values[numeric]
        profile.low, profile.high = float(found.min()), float(found.max())
        profile.whole = bool((found == np.floor(found)).all())
        profile.rising = bool((found[1:] > found[:-1]).all())
        profile.question = notation and notation.question(kept)
    if labels.dtype == pl.String and gap.any():
        profile.markers = _counted(labels.filter(gap), times[gap])
    distinct = kept.n_unique()
    profile.repeats = profile.known - distinct
    if profile.others:
        others = labels.filter(other).unique() if profile.numbers else kept.head(50).unique()
        profile.other_labels = set(map(label_of, islice(others, MOST_WORDS)))
        some = kept[:: 1 + len(kept) // _TEXTS_LOOKED_AT].cast(pl.String)
        if distinct > 1 and not all(text.isascii() and " " not in text for text in some):
            profile.words = float(some.str.count_matches(_WORD).to_numpy().mean()) * profile.known
    if distinct <= MAX_STATES:
        profile.values = _counted(kept, None if counts is None else times[used])
    return profile


def _counted(labels: pl.Series, times: Array | None) -> Counter[str]:
    """Count the labels by their one spelling. Empty ones are not counted."""
    if times is None or (times == 1).all():
        pairs = labels.alias("label").value_counts().rows()
    else:
        pairs = list(zip(labels.to_list(), times.tolist(), strict=True))
    counts: Counter[str] = Counter()
    for label, count in pairs:
        if count and (spelt := label_of(label)):
            counts[spelt] += count
    return counts
