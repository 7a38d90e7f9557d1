"""What the sections of a derivation share: headings, sentences, and sums."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from bayesdsl.diagnostics import counted, display_width, listing, printable
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.render import maths
from bayesdsl.render.blocks import Block, Line, Paragraph
from bayesdsl.render.maths import Equation, Maths
from bayesdsl.render.numbers import equation_text
from bayesdsl.results.explanation.derivation import MOST_ROWS, Addend, Sum
from bayesdsl.results.explanation.notation import Notation

_MOST_FACTORS = 8


def heading(text: str) -> list[Block]:
    return [Line(""), Paragraph(maths.wrapped(printable(text)), "heading")]


def prose(text: str, role: str = "plain") -> list[Block]:
    return [Paragraph(maths.wrapped(printable(text)), role)]


def symbol(chance: Notation) -> Maths:
    return maths.function(chance.letter, *chance.sides)


def conclusion(number: Number, digits: int) -> Equation:
    """Typesets an answer as a query prints it: `= 12/29 ≈ 0.413793`."""
    sign, *rest = equation_text(number, digits).split()
    kinds = {"=": maths.sign, "≈": maths.sign, "±": maths.sign, "(integrated)": maths.words}
    parts = (kinds.get(part, maths.numeral)(part) for part in rest)
    return Equation(sign, maths.joined("", parts))


def sum_blocks(sums: Sequence[Sum], count: int, digits: int) -> Iterator[Block]:
    """Lays out some sums, and says that the others of `count` go the same way."""
    for each in sums:
        yield from _sum(each, digits)
    if len(sums) < count:
        others = "other one goes" if count - len(sums) == 1 else "others go"
        yield from prose(f"The {others} the same way.", "aside")
    if borrowed := next((each.borrowed for each in sums if each.borrowed), None):
        yield from prose(f"{borrowed} is a question of its own, for another `explain`.", "aside")


def _sum(each: Sum, digits: int) -> Iterator[Block]:
    addends, steps = _fewer(each.addends), []
    figure = maths.style_of((factor for addend in addends for factor in addend.factors), digits)
    result = figure(addends[0].value if each.is_lookup and addends else each.value)
    if each.symbols and (each.over or list(map(str, each.symbols)) != [str(each.left)]):
        steps += _in_symbols(each)
    if not each.is_lookup:
        products = [_product(list(map(figure, addend.factors))) for addend in addends]
        cases = [addend.case for addend in addends]
        longest = max(map(display_width, cases), default=0)
        if each.over and not maths.fits(*products, spare=longest + len("   ()")):
            cases = [", ".join(addend.states) or addend.case for addend in addends]
            yield from prose(f"In brackets stand the states of {listing(each.over)}.", "aside")
        for at, (case, product) in enumerate(zip(cases, products, strict=True)):
            sign = "+" if at else maths.equals(*products)
            whole = maths.complement(product) if each.is_complement else product
            steps.append(Equation(sign, whole, remark=case and f"({case})"))
    yield maths.calculation(symbol(each.left), [*steps, Equation(maths.equals(result), result)])


def _in_symbols(each: Sum) -> list[Equation]:
    symbols = list(map(symbol, each.symbols))
    if len(symbols) > _MOST_FACTORS:
        symbols[1 + each.is_complement : -1] = [maths.sign("…")]
    if each.is_complement:
        symbols[0] = maths.complement(symbols[0])
    if each.over:
        symbols[0] = maths.summed(each.over, symbols[0])
    lines = [symbols[0]]
    for factor in symbols[1:]:
        longer = maths.joined("×", [lines[-1], factor])
        lines[-1:] = [longer] if maths.fits(longer) else [lines[-1], factor]
    return [Equation("×" if at else "=", line) for at, line in enumerate(lines)]


def _fewer(addends: Sequence[Addend]) -> Sequence[Addend]:
    if len(addends) <= MOST_ROWS:
        return addends
    ordered = sorted(addends, key=lambda addend: addend.value, reverse=True)
    rest = ordered[MOST_ROWS // 2 :]
    total = sum((addend.value for addend in rest), ZERO)
    return [*ordered[: MOST_ROWS // 2], Addend(counted(len(rest), "more case"), (total,))]


def _product(figures: list[Maths]) -> Maths:
    """Typesets a product. A long one is shortened to powers, or else to its ends."""
    if len(figures) > _MOST_FACTORS:
        powers = [maths.raised(figure, count) for figure, count in Counter(figures).items()]
        ends = [*figures[:3], maths.sign("…"), figures[-1]]
        figures = powers if len(powers) <= _MOST_FACTORS else ends
    return maths.joined("×", figures or [maths.numeral("1")])
