"""Long programs of several shapes. Each function yields about as many lines as it is asked for."""

import random
from collections.abc import Callable, Iterator


def _chance(draw: random.Random) -> str:
    return f"0.{draw.randrange(1, 1000):03}"


def _rows(lines: int, draw: random.Random) -> Iterator[str]:
    yield from ("var x0", "P(x0) = 0.3")
    for k in range(1, lines // 3):
        yield f"var x{k}"
        yield f"P(x{k} | x{k - 1}) = {_chance(draw)}"
        yield f"P(x{k} | not x{k - 1}) = {_chance(draw)}"
    yield "query P(x0 | x20)"


def _states(lines: int, draw: random.Random) -> Iterator[str]:
    yield from ("var s0: {low, mid, high}", "P(s0) = uniform")
    for k in range(1, lines // 4):
        yield f"var s{k}: {{low, mid, high}}"
        for state in ("low", "mid", "high"):
            low, mid = draw.randrange(1, 50), draw.randrange(1, 50)
            row = f"low: {low}%, mid: {mid}%, high: {100 - low - mid}%"
            yield f"P(s{k} | s{k // 2} = {state}) = {{{row}}}"
    yield "query P(s0 | s20 = low)"


def _tables(lines: int, draw: random.Random) -> Iterator[str]:
    yield from ("var t0: {a, b, c}", "P(t0) = uniform")
    for k in range(1, lines // 6):
        yield f"var t{k}: {{a, b, c}}"
        yield f"table P(t{k} = [a, b, c] | t{draw.randrange(k)}) {{"
        for state in "abc":
            a, b = draw.randrange(10, 45), draw.randrange(10, 45)
            yield f"  {state}: 0.{a}, 0.{b}, 0.{100 - a - b}"
        yield "}"
    yield "query P(t0 | t20 = a)"


def _formulas(lines: int, draw: random.Random) -> Iterator[str]:
    for k in range(roots := lines // 20):
        yield from (f"var r{k}", f"P(r{k}) = {_chance(draw)}")
    for k in range(lines - 2 * roots):
        a, b, c = draw.sample(range(roots), 3)
        yield f"var f{k} = r{a} and (r{b} or not r{c})"
    yield "query P(f0 | f1)"


def _lets(lines: int, draw: random.Random) -> Iterator[str]:
    yield "let p0 = 0.5"
    for k in range(1, lines):
        yield f"let p{k} = (p{draw.randrange(k)} + {_chance(draw)}) / 2"
    yield from ("var a", f"P(a) = p{lines - 1}", "query P(a)")


def _draws(lines: int, draw: random.Random) -> Iterator[str]:
    for k in range(lines):
        yield f"d{k} ~ binomial({draw.randrange(2, 6)}, {_chance(draw)})"
    yield "query P(d0 > d1)"


def _questions(lines: int, draw: random.Random) -> Iterator[str]:
    """A small model, and then one case after another."""
    yield from ("var ill", "P(ill) = 0.1")
    for k in range(8):
        yield f"var s{k}; P(s{k} | ill) = {_chance(draw)}; P(s{k} | not ill) = {_chance(draw)}"
    for _ in range(lines // 4):
        first, second = draw.sample(range(8), 2)
        yield from (f"observe s{first}", f"observe not s{second}", "query P(ill)", "forget *")


def _observations(lines: int, draw: random.Random) -> Iterator[str]:
    """Many witnesses, each observed on a line of its own."""
    yield from ("var cause", "P(cause) = 0.1")
    for k in range(lines // 4):
        yield from (f"var w{k}", f"P(w{k} | cause) = 0.6", f"P(w{k} | not cause) = 0.4")
    for k in range(lines // 4):
        yield f"observe {draw.choice(['', 'not '])}w{k}"
    yield "query P(cause)"


SHAPES: dict[str, Callable[[int, random.Random], Iterator[str]]] = {
    shape.__name__[1:]: shape
    for shape in (_rows, _states, _tables, _formulas, _lets, _draws, _questions, _observations)
}


def program(shape: str, lines: int) -> str:
    return "\n".join(SHAPES[shape](lines, random.Random(1))) + "\n"
