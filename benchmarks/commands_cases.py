"""A program for each feature, as a function of a size, with the size that is usual for it."""

import random
from collections.abc import Callable
from pathlib import Path

import bayesdsl

CASES: dict[str, tuple[int, Callable[[int], str]]] = {}

_ON_A_BAND = {
    "query": "query P(x0 | x{last})",
    "marginals": "query marginals(* | x{last})",
    "most_likely": "query most_likely(* | x{last})",
    "do": "query P(x{last} | do(x5)); query independent(x0, x{last} | x5)",
    "informative": "query informative(x0)",
    "explain": "explain P(x0 | x{last})",
    "show": 'show; save "saved.bayes"',
    "draw": 'draw "band.svg"',
    "sensitivity": "sensitivity P(x0 | x{last})",
    "sweep": "sweep p from 0.1 to 0.9 step 0.02: P(x0 | x{last})",
    "sample": 'sample 1000 into "sampled.csv" with seed = 1',
    "estimate": "estimate P(x0 | x{last}) with samples = 10000, seed = 1",
}
_ON_ROWS = {
    "bootstrap": 'learn network from "{rows}" with bootstrap = 20',
    "classifier": 'learn classifier(plan) from "{rows}" with holdout = 30%; evaluate plan',
    "predict": 'import "shop.bayes"; predict left on "{rows}" into "answers.csv"',
    "predict_real": 'import "shop.bayes"; predict spend on "{rows}" into "answers.csv"',
    "impute": 'import "shop.bayes"; predict * on "{rows}" into "answers.csv"',
    "score": 'import "shop.bayes"; score on "{rows}" into "answers.csv"',
    "update": """var plan: {{free, basic, full}}; var calls given plan; var left given plan, calls
        learn tables from "{rows}"
        learn tables from "later-{rows}" with update = true
        query P(left | calls)""",
}
_SHOP = """plan ~ {free: 0.5, basic: 0.3, full: 0.2}
region ~ uniform({north, south, east, west})
var calls, late, left
P(calls | plan = free) = 0.1; P(calls | otherwise) = 0.4
P(late | region = east) = 0.5; P(late | otherwise) = 0.2
P(left) = noisy_or(calls: 0.3, late: 0.4, leak: 0.05)
age ~ normal(45, 12)
var spend: real
P(spend | plan = free, age) = normal(5 + 0.1 * age, 3)
P(spend | plan = basic, age) = normal(20 + 0.2 * age, 6)
P(spend | plan = full, age) = normal(50 + 0.4 * age, 9)
"""
_USUAL_ROWS = 5000


def write_data(folder: Path) -> None:
    """Customers of a shop, with a twentieth of the cells left empty."""
    import polars as pl

    (folder / "shop.bayes").write_text(_SHOP)
    for rows in (_USUAL_ROWS, 10 * _USUAL_ROWS):
        for seed, name in enumerate((f"{rows}.csv", f"later-{rows}.csv")):
            frame = bayesdsl.loads(_SHOP).sample(rows, seed=seed)
            frame.select(
                pl.when(pl.int_range(rows).shuffle(k) % 20 > 0).then(column)
                for k, column in enumerate(frame.columns)
            ).write_csv(folder / name)


def _case(usual: int) -> Callable[[Callable[[int], str]], None]:
    return lambda write: CASES.update({write.__name__: (usual, write)})


def _lines(template: str, numbers: range) -> str:
    return "".join(
        template.format(k=k, j=k - 1, i=k - 2, p=5 + k * 37 % 90) + "\n" for k in numbers
    )


def _readings(count: int, mean: float, sd: float) -> list[float]:
    draw = random.Random(count)
    return [round(draw.gauss(mean, sd), 1) for _ in range(count)]


def _band(n: int) -> str:
    """True/false variables, each with the two before it as parents."""
    draw = random.Random(n)
    lines = ["let p = 0.3", "var x0, x1", "P(x0) = p", "P(x1 | x0) = 0.8; P(x1 | not x0) = 0.1"]
    for k in range(2, n):
        lines.append(f"var x{k}")
        for case in ("x{}, x{}", "x{}, not x{}", "not x{}, x{}", "not x{}, not x{}"):
            lines.append(f"P(x{k} | {case.format(k - 1, k - 2)}) = {draw.randint(5, 95)}%")
    return "\n".join(lines) + "\n"


for _name, _text in _ON_A_BAND.items():
    CASES[_name] = (50, lambda n, text=_text: _band(n) + text.format(last=n - 1))
for _name, _text in _ON_ROWS.items():
    CASES[_name] = (_USUAL_ROWS, lambda n, text=_text: text.format(rows=f"{n}.csv"))


@_case(50)
def dialogue(n):
    """Definitions, each followed by a question or an observation."""
    step = "var w{k}; P(w{k} | ill) = {p}%; P(w{k} | not ill) = 0.5\nobserve w{k}\nquery P(ill)"
    return "let half(p) = p / 2; var ill; P(ill) = half(0.2)\n" + _lines(step, range(n))


@_case(100)
def counts(n):
    return f"""visits ~ poisson({n}); sales ~ binomial(visits, 0.2)
        query E(visits | sales = {n // 4}); query P(sales > {n // 5})"""


@_case(20)
def dice(n):
    return f"""die[i] ~ uniform(1..10)
        query P(sum(die[1..{n}]) > {6 * n}); query E(sum(highest(3, die[1..{n}])))"""


@_case(5)
def cards(n):
    return f"""card[i] ~ without_replacement({{land: {5 * n}, spell: {4 * n}, beast: {3 * n}}})
        query P(count(card[1..{n}] = land) > count(card[1..{n}] = spell))"""


@_case(10)
def functions(n):
    start = "let child(a, b) = bernoulli(a / 2) + bernoulli(b / 2)\ng0 ~ binomial(2, 0.1)\n"
    family = _lines("m{k} ~ binomial(2, 0.1); g{k} ~ child(g{j}, m{k})", range(1, n + 1))
    return f"{start}{family}query P(g0 | g{n} = 2)"


@_case(30)
def plates(n):
    return f"""var mine[1..{n}, 1..3]; P(mine[i, j]) = 0.15
        let around(i) = count(mine[x, y] for x in max(1, i - 1)..min({n}, i + 1) for y in 1..3)
        var beeps[i in 1..{n}] = around(i) >= 2
        observe beeps[1..{n}]; query P(mine[2, 2])"""


@_case(30)
def markov(n):
    return f"""step[t] ~ {{1: 0.3, 0: 0.3, -1: 0.4}}
        var queue[0] = 0; var queue[t] = max(0, min({n}, queue[t-1] + step[t]))
        query E(first(queue[t] = {n})); query long_run(E(queue[t])); query E(queue[{n}])"""


@_case(5000)
def trace(n):
    return f"""var busy[], slow[]
        P(busy[1]) = 0.5; P(busy[t] | busy[t-1]) = 0.7; P(busy[t] | not busy[t-1]) = 0.3
        P(slow[t] | busy[t]) = 0.9; P(slow[t] | not busy[t]) = 0.2
        observe slow[1..{n}]; trace P(busy[t]) into "trace.csv" """


@_case(30)
def assume(n):
    return f"""var wait: 0..{n}; var rush, rain
        assume E(wait) = {n // 5}, Var(wait) = {n}, P(rush) = 0.3, P(rush or rain) = 0.5
        query P(wait > {n // 2} or rain | rush)"""


@_case(8)
def hierarchy(n):
    return f"""mu ~ normal(60, 10); tau ~ half_normal(8)
        skill[j] ~ normal(mu, tau); mark[j] ~ normal(skill[j], 6)
        observe mark = {_readings(n, 63, 9)}
        query E(tau); query P(skill[1])"""


@_case(30)
def regression(n):
    return f"""let x = {_readings(n, 0, 2)}
        a, b ~ normal(0, 10); noise ~ exponential(0.2)
        y[i] ~ normal(a + b * x[i], noise)
        observe y = {_readings(n + 1, 4, 3)[1:]}
        query E(b); query P(noise > 3)"""


@_case(100)
def kalman(n):
    return f"""level[1] ~ normal(20, 5); level[t] ~ normal(level[t-1], 1)
        gauge[t] ~ normal(level[t], 2)
        observe gauge = {_readings(n, 20, 3)}; trace E(level[t])"""


@_case(100)
def conversions(n):
    return f"""old, new ~ beta(2, 8); a ~ binomial({10 * n}, old); b ~ binomial({10 * n}, new)
        query P(new > old | a = {2 * n}, b = {2 * n + 15}); query P(new | b = {2 * n})"""


@_case(5)
def decide(n):
    return f"""var leak[1..{n + 1}]; decision seal[1..{n}] given leak[t]
        P(leak[1]) = 0.1; P(leak[t] | seal[t-1]) = 0.05
        P(leak[t] | not seal[t-1], leak[t-1]) = 0.9; P(leak[t] | not seal[t-1], not leak[t-1]) = 0.2
        utility work[t] = -30 * count(seal[t]); utility loss[2..{n + 1}] = -80 * count(leak[t])
        decide"""


@_case(30)
def value(n):
    signs = _lines("var s{k}; P(s{k} | fair) = {p}%; P(s{k} | not fair) = 0.4", range(n // 6))
    return f"""var fair; P(fair) = 0.6; decision stock: 0..{n}
        demand ~ binomial({n}, 0.3 + 0.4 * count(fair))
        utility profit = 5 * min(stock, demand) - 2 * stock
        {signs}query value(*)"""


@_case(20)
def had(n):
    links = _lines("var f{k}; P(f{k}) = noisy_or(f{j}: 0.9, f{i}: 0.3, leak: 0.02)", range(2, n))
    start = "var f0, f1; P(f0) = 0.3; P(f1) = 0.2\n"
    return f"{start}{links}query P(f{n - 1} had not f0 | f0, f{n - 1})"


@_case(20)
def identify(n):
    links = _lines("var u{k}; var v{k} given v{j}, u{k}, u{i}", range(2, n))
    hidden = ", ".join(f"u{k}" for k in range(0, n, 2))
    return f"""var u0, u1; var v1 given u1
        {links}identify P(v{n - 1} | do(v2)) with hidden = {{{hidden}}}"""
