"""The topics of `:help`. Each example can be pasted into an empty session, and the tests do so."""

from typing import NamedTuple


class Topic(NamedTuple):
    """`words` are other names under which it is found."""

    summary: str
    text: str
    example: str
    words: tuple[str, ...] = ()


_UBER = """
        var uber, witness
        P(uber) = 15%
        P(witness | uber) = 0.8
        P(witness | not uber) = 0.2"""
_GRASS = """
        var rain, sprinkler, wet
        P(rain) = 0.2; P(sprinkler) = 0.3
        P(wet | rain or sprinkler) = 0.9; P(wet | otherwise) = 0.05"""
_TEST = """
        let accuracy = 99%
        var ill, positive
        P(ill) = 1/10000
        P(positive | ill) = accuracy; P(positive | not ill) = 1 - accuracy"""

FIRST_STEPS = f"""{_UBER}
        P(uber | witness)"""

TOPICS = {
    "var": Topic(
        "declare what is uncertain",
        """A variable is true or false unless states follow a colon. One with a formula is
        determined by others, and needs no table. `given` may state the parents.""",
        """
        var rain, sprinkler
        var machine: {old, new}
        var d1, d2: 1..6
        var total = d1 + d2
        var temperature: {cold < 10, mild < 25, hot}
        var wet given rain, sprinkler""",
        ("variables", "variable", "states", "given"),
    ),
    "let": Topic(
        "name a number",
        """Numbers are exact: 0.1 is one tenth. Type a let again, and every row that uses it
        follows. Arithmetic has + - * / ^, abs, min, max, mod, sum, exp, ln and sqrt.""",
        f"""{_TEST}
        P(ill | positive)""",
        ("numbers", "parameters"),
    ),
    "rows": Topic(
        "say how likely each state is",
        """The bar reads "given". A variable needs a row for each case of its parents, and
        `otherwise` covers the cases that are left. A state that is left out takes the remainder.
        A row that is typed again replaces the old one.""",
        """
        var machine: {a, b, c}
        var die: 1..6
        var defect, alarm
        P(machine) = {a: 25%, b: 35%, c: 40%}
        P(die) = uniform
        P(defect | machine = a) = 0.05
        P(defect | otherwise) = 0.02
        P(alarm) = noisy_or(defect: 0.9, leak: 0.01)""",
        ("row", "p", "otherwise", "uniform", "where", "noisy_or"),
    ),
    "distributions": Topic(
        "variables drawn from named distributions",
        """`x ~ D` declares x and gives its table. The variables in its arguments become parents,
        and each distribution in a formula is a fresh draw. `where` truncates, and proportional( )
        divides weights by their sum. `show x` says what the arguments mean.""",
        """
        die ~ uniform(1..6)
        heads ~ binomial(die, 1/2)
        prize ~ {0: 0.9, 10: 0.1} + bernoulli(heads / 6)
        var n: 1..4
        P(n) = proportional(1 / n)
        P(die | heads = 3)""",
        ("~", "bernoulli", "binomial", "hypergeometric", "proportional"),
    ),
    "counts": Topic(
        "counts without end",
        """A count takes the values 0, 1, 2, ... and is never cut off where it matters. A Poisson
        one counts events, a geometric one the trials up to the first success, and a negative
        binomial one the failures before success number r.""",
        """
        eggs ~ poisson(3)
        hatch ~ binomial(eggs, 1/2)
        P(eggs > 200)
        E(eggs | hatch = 4)""",
        ("poisson", "geometric", "negative_binomial"),
    ),
    "formulas": Topic(
        "functions, lists, for and cases",
        """A let with parameters is a function. sum, min, max, count, any, all, distinct, highest
        and lowest take a range, a list or a `for`. cases( ) picks the value whose condition holds.
        For numbers there are choose, factorial, floor, ceil, logistic and pi.""",
        """
        die ~ uniform(1..6)
        let prize = [0, 0, 1, 1, 2, 8]
        let odds(e) = P(e) / P(not e)
        var size = cases(prize[die] < 2: small, otherwise: big)
        odds(size = big)
        sum(k * P(die = k) for k in 1..6)""",
        ("functions", "lists", "for", "cases", "sum", "distinct", "highest", "choose"),
    ),
    "plates": Topic(
        "variables with named indices, or several",
        """A row with a letter as its index holds for each member that has no row of its own.""",
        """
        let people = {ann, bob, cyd}
        var smokes[people]
        P(smokes[p]) = 0.2
        P(smokes[bob]) = 0.9
        P(smokes[ann] | count(smokes[people]) = 2)""",
        ("plate", "sets", "indices"),
    ),
    "table": Topic(
        "many rows at once",
        """The head names the columns. Each line starts with a state for each parent, or * for
        any. The prompt asks for more lines until the bracket is closed.""",
        """
        var grade: {A, B, C}
        var exam: {easy, hard}
        P(exam) = uniform
        table P(grade = [A, B, C] | exam) {
          easy: 0.5, 0.4, 0.1
          hard: 0.1, 0.4, 0.5
        }
        P(exam | grade = A)""",
        ("tables",),
    ),
    "events": Topic(
        "what may stand inside P( )",
        """Join events with `not`, `and` (or a comma) and `or`. Compare with = != < <= > >= and
        `in`. count( ) says how many of its events hold, any( ) whether one does, and all( )
        whether each does.""",
        """
        var d1, d2: 1..6
        P(d1) = uniform; P(d2) = uniform
        P(d1 + d2 = 7 | d1 in {1, 2})
        P(d1 = d2 or not d1 < 6)
        P(count(d1 = 6, d2 = 6) >= 1)""",
        ("event", "not", "and", "or", "in", "count", "any", "all"),
    ),
    "query": Topic(
        "ask",
        """Here the word `query` may be left out. `= *` asks for each state, E( ) for an
        expectation, marginals( ) for each variable on its own, and most_likely( ) for the best
        joint explanation.""",
        f"""{_GRASS}
        P(rain | wet) / P(rain)
        P(rain = *, sprinkler = * | wet)
        E(count(rain, sprinkler) | wet)
        marginals(* | wet)
        most_likely(* | wet)""",
        ("queries", "e", "marginals", "most_likely"),
    ),
    "summaries": Topic(
        "describe a number's spread",
        """Each takes any numeric expression, and a bar as E( ) does. `explain` derives them.""",
        """a, b ~ uniform(1..6)
        P(a + b)
        Var(a + b | a > 3)
        Corr(a, a + b)
        median(max(a, b))
        interval(a + b, 90%)""",
        ("variance", "sd", "cov", "corr", "median", "quantile", "interval"),
    ),
    "assume": Topic(
        "state facts in place of tables",
        """A fact compares probabilities of any events by =, <= or >=. An answer that the facts fix
        is a number. Any other is given as its sharp bounds, which lower( ) and upper( ) turn into
        numbers. Facts add up; :drop P(a or b) takes one back.""",
        """
        var a, b
        assume P(a) = 0.6, P(b) = 0.5
        P(a and b)
        assume P(a or b) = 0.8
        P(a | b)""",
        ("facts", "bounds", "lower", "upper"),
    ),
    "observe": Topic(
        "take something as known from now on",
        """An observation holds for all later answers, until it is forgotten. The status bar lists
        those in force. A likelihood is evidence that is not certain.""",
        f"""{_GRASS}
        observe wet
        P(rain)
        observe likelihood(sprinkler, {{true: 3, false: 1}})
        P(rain)
        forget *""",
        ("forget", "likelihood", "evidence"),
    ),
    "explain": Topic(
        "see the working",
        """Bayes' rule, a named distribution, a count of outcomes, or the sum behind E( ) or Var( ),
        in symbols and numbers. `show` prints the model, or the table of one variable.""",
        f"""{_UBER}
        explain P(uber | witness)
        show witness""",
        ("show", "bayes"),
    ),
    "draw": Topic(
        "a picture of the network",
        """Each variable shows its probabilities, given what is observed. The file may end in
        .svg, .png, .pdf or .dot.""",
        f"""{_UBER}
        observe witness
        draw "uber.svg" """,
        ("pictures", "picture"),
    ),
    "assert": Topic(
        "check an answer",
        """Nothing is printed if it holds. ~= allows for rounding to the digits that are
        written.""",
        f"""{_UBER}
        assert P(uber | witness) = 12/29
        assert P(uber | witness) ~= 0.414""",
    ),
    "do": Topic(
        "act, rather than watch",
        """Seeing the grass wet says something about rain; making it wet does not.
        independent( ) reads from the graph whether one variable can tell of another.""",
        f"""{_GRASS}
        P(rain | wet)
        P(rain | do(wet))
        independent(rain, sprinkler | wet)""",
        ("intervention", "independent"),
    ),
    "had": Topic(
        "what would have been",
        """`had` changes the past, and all that is observed stays true of what did happen. It needs
        a formula or a noisy_or for each variable on the way. One table there gives bounds.""",
        """
        var frost, pests, ruined
        P(frost) = 0.2; P(pests) = 0.3
        P(ruined) = noisy_or(frost: 0.9, pests: 0.5)
        query P(not ruined had not frost | frost, ruined)""",
        ("counterfactual", "mechanism"),
    ),
    "decisions": Topic(
        "choose what to do",
        """A decision is chosen, knowing what follows `given`, and `where` may rule choices out.
        A utility says what an outcome is worth, by a formula or by U( ) rows. `decide` finds the
        policy with the highest expected sum of all utilities, and queries then assume it.
        `value(x)` is what it would be worth to know x first. `explain decide` shows the tree.""",
        """
        var rain, cloudy
        P(rain) = 0.3; P(cloudy | rain) = 0.9; P(cloudy | not rain) = 0.2
        decision umbrella given cloudy
        utility comfort
        U(comfort | umbrella) = 70
        U(comfort | not umbrella, rain) = 0
        U(comfort | not umbrella, not rain) = 100
        decide
        query value(rain)""",
        ("decision", "utility", "decide", "u", "value", "policy"),
    ),
    "identify": Topic(
        "whether data can tell the effect of an action",
        """It needs only the arrows, and gives the variables to adjust for, or another formula, or
        the reason why there is none. `hidden` lists what is not measured.""",
        """
        var keen
        var coaching given keen
        var practice given coaching
        var passes given practice, keen
        identify P(passes | do(coaching))
        identify P(passes | do(coaching)) with hidden = {keen}""",
        ("hidden",),
    ),
    "whatif": Topic(
        "find what an answer hangs on",
        """`sensitivity` ranks the model's numbers by their effect, `sweep` varies one let, and
        informative( ) ranks what could be observed next.""",
        f"""{_TEST}
        sensitivity P(ill | positive)
        sweep accuracy from 0.9 to 1 step 0.02: P(ill | positive)
        informative(ill)""",
        ("sensitivity", "sweep", "informative", "entropy"),
    ),
    "real": Topic(
        "measurements",
        """A real variable has a named distribution for each case of its parents. Its exact value
        can be given; ask for its density or an interval. Any variable may depend on it, as in
        bias ~ beta(2, 2); heads ~ binomial(10, bias).""",
        """
        var adult
        var height: real
        P(adult) = 0.7
        P(height | adult) = normal(170, 10)
        P(height | not adult) = normal(130, 20)
        P(adult | height = 155)
        P(height > 180)""",
        (
            "normal",
            "exponential",
            "continuous",
            "beta",
            "gamma",
            "lognormal",
            "weibull",
            "cauchy",
            "student_t",
            "half_normal",
            "half_cauchy",
        ),
    ),
    "statistics": Topic(
        "learn an unknown quantity from data",
        """Give a real variable a prior, and let the data depend on it. P( ) of it alone shows its
        posterior, and  query P(...) into "file.svg"  draws that beside the prior.""",
        """
        bias ~ beta(2, 2)
        heads ~ binomial(10, bias)
        P(bias | heads = 7)
        P(bias > 1/2 | heads = 7)
        explain E(bias | heads = 7)""",
        ("prior", "posterior", "conjugate", "density"),
    ),
    "sequences": Topic(
        "repeated trials, and change over time",
        """A name with [] has a variable for each step from 1 on. A row with [t] holds for every
        step. `trace` gives the answer after each observed step.""",
        """
        var rain[], umbrella[]
        P(rain[1]) = 0.5
        P(rain[t] | rain[t-1]) = 0.7; P(rain[t] | not rain[t-1]) = 0.3
        P(umbrella[t] | rain[t]) = 0.9; P(umbrella[t] | not rain[t]) = 0.2
        observe umbrella = [true, true, false]
        trace P(rain[t])
        P(rain[4])""",
        ("sequence", "trace"),
    ),
    "chains": Topic(
        "recurrences, urns, and chains without end",
        """A formula may use its own past. `eventually`, `first` and `long_run` ask about all the
        steps at once, and are solved exactly.""",
        """
        move[t] ~ {1: 0.4, -1: 0.6}
        var x[1] = 0; var x[t] = x[t-1] + move[t]
        P(first(x[t] = 3) < first(x[t] = -3))
        E(first(abs(x[t]) = 3))
        long_run(P(move[t] = 1))
        ball[i] ~ without_replacement({red: 5, blue: 7})
        P(ball[1] = red | ball[3] = red)""",
        ("recurrence", "urn", "without_replacement", "eventually", "first", "long_run", "markov"),
    ),
    "sample": Topic(
        "draw random cases",
        """`sample` writes cases that honour what is observed. `estimate` answers by sampling,
        where an exact answer is too large.""",
        f"""{_UBER}
        sample 1000 into "cases.csv" with seed = 1
        estimate P(uber | witness) with samples = 10000, seed = 1""",
        ("estimate", "sampling"),
    ),
    "learn": Topic(
        "get the numbers from data",
        """Each column becomes a variable. Besides naive_bayes( ), there are classifier( ) for
        probabilities that are not overconfident, `network`, and `tables` for the variables that
        you have declared. The example reads the file that `:help sample` writes.""",
        """
        learn naive_bayes(uber) from "cases.csv" with holdout = 30%, seed = 0
        P(uber | witness)
        evaluate uber
        predict uber on "cases.csv" into "answers.csv"
        predict * on "cases.csv" into "filled.csv"
        score on "cases.csv"
        learn tables from "cases.csv" with update = true""",
        ("evaluate", "predict", "score", "update", "data", "classifier", "naive_bayes"),
    ),
    "network": Topic(
        "get the arrows from data",
        """`require`, `forbid` and `tiers` say what you know. `bootstrap` says how often each arrow
        is found again. `compare` counts the differences from another model.""",
        f"""{_UBER}
        sample 500 into "seen.csv" with seed = 1
        save "true.bif"
        :reset
        learn network from "seen.csv" with forbid = {{* -> uber}}, bootstrap = 20
        show
        compare "true.bif" """,
        ("compare", "bootstrap", "require", "forbid", "tiers", "structure"),
    ),
    "files": Topic(
        "keep a model, or bring one in",
        """:save writes a program with the definitions and observations; :load runs one, or takes
        a model in another format (.bif, .net, .xdsl and more). In a program, write `import` and
        `save`.""",
        f"""{_UBER}
        :save first.bayes
        :reset
        :load first.bayes
        save "first.bif" """,
        ("import", "save", "load", "reload"),
    ),
    "repl": Topic(
        "working at this prompt",
        """A definition that is typed again replaces the old one, and a line with a mistake changes
        nothing. Tab completes, the arrow keys and Ctrl-R recall earlier lines, Alt-Enter starts
        another line, and Ctrl-C stops a long answer.""",
        """
        var rain
        P(rain) = 0.2
        P(rain) = 0.3
        :undo
        :list
        :drop P(rain)""",
        ("keys", "commands"),
    ),
}
