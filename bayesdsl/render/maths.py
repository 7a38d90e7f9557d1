"""Formulas, built once for both a terminal and LaTeX. Users' text stays text in either."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from textwrap import wrap
from typing import NamedTuple

from bayesdsl.diagnostics import display_width, printable
from bayesdsl.model.numbers import Number, exact_text, rounded_text
from bayesdsl.render.blocks import DisplayMaths
from bayesdsl.render.numbers import short_fraction

# MathJax and KaTeX disagree about escapes inside \text, so these stand outside it.
_SPECIAL = {
    **{character: "\\" + character for character in "_&%#${}"},
    "\\": r"{\backslash}",
    "~": r"{\sim}",
    "^": r"\hat{\ }",
    "<": "{<}",
    ">": "{>}",
}
_RUNS = re.compile(f"(?s)[^{re.escape(''.join(_SPECIAL))}]+|.")
_PLAIN = {latex: character for character, latex in _SPECIAL.items()}
_PIECE_OF_TEXT = rf"\\text\{{([^}}]*)\}}|{'|'.join(map(re.escape, _PLAIN))}"
_WITHIN_AN_EVENT = re.compile(r"(?<=\S) (?=[=<>] )|(?<= [=<>]) |(?<=\bnot) ")
_SIGNS = {
    "∝": r"\propto",
    "∫": r"\int",
    "Π": r"\prod",
    "×": r"\times",
    "≈": r"\approx",
    "…": r"\cdots",
    "−": "-",
    "≤": r"\le",
    "≥": r"\ge",
}
_PLAIN_FRACTION = 100
_LONGEST_SUBSCRIPT = 32
_HANGING = " " * 3
WIDTH = 96


class Maths(NamedTuple):
    """A formula as text and as LaTeX. `is_rounded` says whether a number in it is rounded."""

    text: str
    latex: str
    is_rounded: bool = False


class Equation(NamedTuple):
    """A line of a calculation: `=`, `≈` or `+`, then `top`, over `bottom` if there is one."""

    sign: str
    top: Maths
    bottom: Maths | None = None
    remark: str = ""


def latex_text(text: str) -> str:
    runs = _RUNS.findall(printable(text))
    return "".join(_SPECIAL.get(run) or rf"\text{{{run}}}" for run in runs)


def split_texts(latex: str) -> tuple[str, list[str]]:
    """Takes out what `latex_text` wrote, and leaves the number of each text in its place."""
    texts: list[str] = []

    def numbered(run: re.Match[str]) -> str:
        texts.append(re.sub(_PIECE_OF_TEXT, lambda piece: piece[1] or _PLAIN[piece[0]], run[0]))
        return rf"\text{{{len(texts) - 1}}}"

    return re.sub(f"(?:{_PIECE_OF_TEXT})+", numbered, latex), texts


def words(text: str) -> Maths:
    return Maths(printable(text), latex_text(text))


def sign(symbol: str) -> Maths:
    return Maths(symbol, _SIGNS.get(symbol, symbol))


def joined(symbol: str, parts: Iterable[Maths]) -> Maths:
    """Joins the parts with an operator, or with a space if the symbol is empty."""
    items = list(parts)
    return Maths(
        f" {symbol} ".replace("  ", " ").join(part.text for part in items),
        f" {sign(symbol).latex} ".join(part.latex for part in items),
        any(part.is_rounded for part in items),
    )


def function(name: str, subject: str, given: str) -> Maths:
    """Builds a symbol such as `P(subject | given)`."""
    sides = [words(text) for text in (subject, given) if text]
    head = name if len(name) == 1 else latex_text(name)
    return Maths(
        f"{name}({' | '.join(side.text for side in sides)})",
        head + "(" + r" \mid ".join(side.latex for side in sides) + ")",
    )


def summed(over: Sequence[str], body: Maths) -> Maths:
    names = words(", ".join(over))
    if len(names.text) > _LONGEST_SUBSCRIPT:
        return Maths(f"Σ {body.text}", rf"\sum {body.latex}")
    return Maths(f"Σ[{names.text}] {body.text}", rf"\sum_{{{names.latex}}} {body.latex}")


def bracketed(inner: Maths) -> Maths:
    return inner._replace(text=f"({inner.text})", latex=rf"\left({inner.latex}\right)")


def complement(chance: Maths) -> Maths:
    return joined("−", [numeral("1"), chance])


def raised(base: Maths, exponent: int) -> Maths:
    if exponent == 1:
        return base
    if not base.text.replace(".", "").isdigit():
        base = bracketed(base)
    return base._replace(text=f"{base.text}^{exponent}", latex=f"{base.latex}^{{{exponent}}}")


def numeral(text: str, *, is_rounded: bool = False) -> Maths:
    """Typesets a number that is spelt like `12/29`, `0.25` or `1.3e-1480`."""
    top, _, bottom = text.partition("/")
    mantissa, _, exponent = text.partition("e")
    latex = rf"\tfrac{{{top}}}{{{bottom}}}" if bottom else mantissa
    return Maths(text, latex + (rf" \cdot 10^{{{int(exponent)}}}" if exponent else ""), is_rounded)


def figure(number: Number, digits: int) -> Maths:
    """Typesets a number in a calculation: as `0.15` or `1/3` if that is exact, or else rounded."""
    decimal = _decimal(number, digits)
    return (decimal.is_rounded and _plain_fraction(number)) or decimal


def style_of(numbers: Iterable[Number], digits: int) -> Callable[[Number], Maths]:
    """Picks one way to typeset these numbers: as fractions, as decimals, or each its own way."""
    distinct = set(numbers)
    figures = [figure(number, digits) for number in distinct]
    if any(each.is_rounded for each in figures):
        return partial(_decimal, digits=digits)
    if all(map(_plain_fraction, distinct)) and any("/" in each.text for each in figures):
        return partial(fraction, digits=digits)
    return partial(figure, digits=digits)


def fraction(number: Number, digits: int) -> Maths:
    text = short_fraction(number)
    return numeral(text) if text else _decimal(number, digits)


def _decimal(number: Number, digits: int) -> Maths:
    text = rounded_text(number, digits)
    is_exact = isinstance(number, Fraction) and Decimal(text) == number
    return numeral(text, is_rounded=bool(number) and not is_exact)


def _plain_fraction(number: Number) -> Maths | None:
    if not isinstance(number, Fraction):
        return None
    top, bottom = number.as_integer_ratio()
    is_plain = max(top, bottom) < _PLAIN_FRACTION or (
        top in (1, bottom - 1) and bottom < _PLAIN_FRACTION**2
    )
    return numeral(exact_text(number)) if is_plain else None


def equals(*parts: Maths) -> str:
    return "≈" if any(part.is_rounded for part in parts) else "="


def fits(*parts: Maths, spare: int = 0) -> bool:
    """Tells whether each part has room on a line, with `spare` columns after it."""
    return all(len(_HANGING) + 3 + display_width(part.text) + spare <= WIDTH for part in parts)


def wrapped(text: str, indent: str = "") -> list[str]:
    """Breaks text into lines of `WIDTH` columns, between events and never inside one."""
    tied = _WITHIN_AN_EVENT.sub("\0", text)
    lines = wrap(
        tied, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def calculation(left: Maths, steps: Sequence[Equation]) -> DisplayMaths:
    """Sets out `left` and then the steps, one below the other with their signs in line."""
    lines, start = _lines(left.text, steps), left.latex
    if max(map(display_width, lines)) > WIDTH:
        lines, start = [left.text, *_lines(_HANGING, steps)], rf"&{left.latex} \\"
        lines = [part for line in lines for part in wrapped(line, 3 * _HANGING)]
    parts = list(map(_step, steps))
    rows = r" \\ ".join(
        f"&{symbol} {latex}" + rf" \qquad {latex_text(remark)}" * bool(remark)
        for symbol, latex, remark in parts
    )
    whole = rf"\begin{{aligned}} {start} {rows} \end{{aligned}}"
    return DisplayMaths(lines, whole, left.latex, parts)


def aligned(formulas: Sequence[tuple[Maths, Sequence[Equation]]]) -> Iterable[DisplayMaths]:
    """Sets out several calculations, with their signs and their remarks in line."""
    left = max((display_width(side.text) for side, _ in formulas), default=0)
    right = max(
        (display_width(s.top.text) for _, steps in formulas for s in steps if s.remark), default=0
    )

    def padded(part: Maths, width: int) -> Maths:
        return part._replace(text=part.text + " " * (width - display_width(part.text)))

    for side, steps in formulas:
        yield calculation(padded(side, left), [s._replace(top=padded(s.top, right)) for s in steps])


def _lines(left: str, steps: Sequence[Equation]) -> list[str]:
    margin = " " * display_width(left)
    remarked = max((display_width(step.top.text) for step in steps if step.remark), default=0)
    lines = []
    for number, (symbol, top, bottom, remark) in enumerate(steps):
        start = f"{margin if number else left} {symbol} "
        if bottom:
            width = max(display_width(top.text), display_width(bottom.text))
            above, below = (
                margin + " " * (3 + (width - display_width(part.text)) // 2) + part.text
                for part in (top, bottom)
            )
            lines += [above, start + "─" * width, below]
        else:
            gap = " " * (remarked - display_width(top.text) + 3)
            lines.append(start + top.text + (gap + remark if remark else ""))
    return lines


def _step(step: Equation) -> tuple[str, str, str]:
    symbol, top, bottom, remark = step
    latex = rf"\frac{{{top.latex}}}{{{bottom.latex}}}" if bottom else top.latex
    return sign(symbol).latex, latex, remark
