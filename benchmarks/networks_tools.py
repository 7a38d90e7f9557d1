"""Each tool's way of doing each job. As a script, it times one tool on the cases that it is sent.

Every job runs in a fork of its own, under limits of time and memory. `jobs` yields each job's name
and measurement, and is sent back whether it finished.
"""

import json
import math
import signal
import statistics
import sys
import time
import warnings
from contextlib import suppress
from copy import copy
from functools import partial
from importlib import import_module
from itertools import cycle
from pathlib import Path

from timing import confined, peak_bytes

SAMPLES = 20_000
WARMING = 2.0
"""Seconds of repeated queries, not timed, that a tool may use to settle."""
LONG, VERY_LONG, FEW_ROWS = 1.0, 60.0, 50
MEMORY = 10 * 10**9


def rows_of(question):
    columns = question["columns"]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def seconds_of(call, budget):
    """The best time. A first call pays for fresh pages, so it stands alone only if it is long."""

    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    best = once()
    end = time.perf_counter() + (budget if best < LONG else 0)
    while time.perf_counter() < end:
        best = min(best, once())
    return best


def each_question(ask, case, budget, count=None):
    """The mean time of the questions, and the first one's answer."""
    times, answers, questions = [], {}, case["questions"][:count]
    for number, question in enumerate(questions):
        given = {name: column[0] for name, column in question["columns"].items()}

        def call(number=number, target=question["target"], given=given):
            answers[number] = ask(target, given)

        times.append(seconds_of(call, budget / len(questions)))
    return statistics.mean(times), answers[0]


def repeatedly(ask, case, budget, warming=0.0):
    """The first question, again and again with other values."""
    question = case["questions"][0]
    rows, target = rows_of(question), question["target"]
    ask(target, rows[-1])
    feed = cycle(rows)
    end = time.thread_time() + warming
    while time.thread_time() < end:
        ask(target, next(feed))
    # A tool may skip what new values leave unchanged, so the mean counts, in runs of several rows.
    start, answer = time.perf_counter(), ask(target, rows[0])
    run = min(50, int(budget / 10 / (time.perf_counter() - start)) + 1)
    next(feed)
    return seconds_of(lambda: [ask(target, next(feed)) for _ in range(run)], budget) / run, answer


class Ours:
    def __init__(self):
        import polars

        import bayesdsl

        self.package, self.polars = bayesdsl, polars
        # Imports are no part of a job. Those of numba are left to the job that calls for them.
        toy = bayesdsl.loads("var a; P(a) = 0.5")
        toy.posterior("a"), toy.marginals(), toy.most_likely()
        for module in (
            "api.prediction",
            "inference.batch.passes",
            "inference.sampling.posterior",
        ):
            import_module(f"bayesdsl.{module}")

    def load(self, case):
        self.model = self.package.load(case["bif"])

    def jobs(self, case, budget):
        # A copy of a model shares its tables, and has none of its plans.
        model, fresh, first = self.model, partial(copy, self.model), case["questions"][0]

        def posterior(model, target, given):
            return model.posterior(target, given=given)

        def marginals(model, target, given):
            return model.marginals(given=given)[target]

        def best(model, target, given):
            model.most_likely(given=given)

        def anew(ask, count=None):
            return each_question(lambda *question: ask(fresh(), *question), case, budget, count)

        def just_loaded():
            def seconds(question):
                given = {name: column[0] for name, column in question["columns"].items()}
                loaded = self.package.load(case["bif"])
                return seconds_of(partial(posterior, loaded, question["target"], given), 0)

            return statistics.mean(min(seconds(q), seconds(q)) for q in case["questions"]), None

        def predict():
            frame = self.polars.DataFrame(first["columns"])

            def seconds(rows):
                return seconds_of(lambda: fresh().predict(rows, first["target"]), budget)

            # Where all the rows would take very long, the time of a few is scaled up.
            scaled = seconds(frame.head(FEW_ROWS)) * len(frame) / FEW_ROWS
            return (scaled if scaled > VERY_LONG else seconds(frame)), None

        yield "posterior", partial(anew, posterior)
        yield "just loaded", just_loaded
        yield "marginals", partial(anew, marginals, 1)
        yield "best", partial(anew, best, 1)
        for job, ask in (("posterior again", posterior), ("marginals again", marginals)):
            yield job, partial(repeatedly, partial(ask, model), case, budget, WARMING)
        yield "predict", predict
        yield "sample", lambda: (seconds_of(lambda: fresh().sample(SAMPLES), budget), None)
        files = {"load": case["bif"], "load .bayes": case["bayes"]} if case["is_large"] else {}
        for job, path in files.items():
            yield (
                job,
                lambda path=path: (seconds_of(partial(self.package.load, path), budget), None),
            )


class PyAgrum:
    """Its engines are all timed, and the fastest counts."""

    def __init__(self):
        import pandas  # noqa: F401
        import pyagrum

        self.gum = pyagrum
        pyagrum.setNumberOfThreads(2)

    def load(self, case):
        try:
            self.network, self.reads_bif = self.gum.loadBN(case["bif"]), True
        except self.gum.GumException:
            self.network, self.reads_bif = self.gum.loadBN(case["xmlbif"]), False

    def jobs(self, case, budget):
        gum, network = self.gum, self.network
        names, target = list(network.names()), case["questions"][0]["target"]
        labels = network.variable(target).labels()

        def answer(engine, target, given, everything):
            engine.updateEvidence(given)
            engine.makeInference()
            for name in names if everything else ():
                engine.posterior(name)
            return dict(zip(labels, engine.posterior(target).tolist(), strict=False))

        def start(kind, target, everything):
            engine = kind(network)
            if not everything:
                engine.addTarget(target)
            return engine

        def anew(kind, everything):
            def ask(target, given):
                return answer(start(kind, target, everything), target, given, everything)

            return each_question(ask, case, budget, 1 if everything else None)

        def again(kind, everything):
            ask = partial(answer, start(kind, target, everything), everything=everything)
            return repeatedly(ask, case, budget)

        def sample():
            return seconds_of(lambda: gum.BNDatabaseGenerator(network).drawSamples(SAMPLES), budget)

        for job, kinds in (
            (
                "posterior",
                (gum.LazyPropagation, gum.ShaferShenoyInference, gum.VariableElimination),
            ),
            ("marginals", (gum.LazyPropagation, gum.ShaferShenoyInference)),
        ):
            for kind in kinds:
                if (yield job, partial(anew, kind, job == "marginals")):
                    yield f"{job} again", partial(again, kind, job == "marginals")
        yield "sample", lambda: (sample(), None)
        if self.reads_bif and case["is_large"]:
            yield "load", lambda: (seconds_of(partial(self.load, case), budget), None)


class Pgmpy:
    """Its reader is too slow for the larger files, so the model is built from the numbers."""

    def __init__(self):
        warnings.simplefilter("ignore", FutureWarning)
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork
        from pgmpy.readwrite import BIFReader

        self.reader, self.engine = BIFReader, VariableElimination
        self.model, self.table = DiscreteBayesianNetwork, TabularCPD

    def load(self, case):
        tables, self.network = json.loads(Path(case["tables"]).read_text()), self.model()
        self.network.add_nodes_from(tables)
        for name, (states, parents, columns) in tables.items():
            self.network.add_edges_from((parent, name) for parent in parents)
            labels = {each: tables[each][0] for each in (name, *parents)}
            sizes = [len(labels[parent]) for parent in parents]
            self.network.add_cpds(self.table(name, len(states), columns, parents, sizes, labels))

    def jobs(self, case, budget):
        def ask(target, given):
            found = self.engine(self.network).query([target], given, show_progress=False)
            return dict(zip(found.state_names[target], found.values.tolist(), strict=True))

        def load():
            return seconds_of(lambda: self.reader(case["bif"]).get_model(), budget), None

        yield "posterior", partial(each_question, ask, case, budget)
        if case["is_large"]:
            yield "load", load


class CompiledKnowledge:
    """It is given only the ancestors of the question, and compiles them for the one target."""

    def __init__(self):
        from ck.pgm import PGM
        from ck.pgm_circuit.target_marginals_program import TargetMarginalsProgram
        from ck.pgm_compiler import DEFAULT_PGM_COMPILER

        self.model, self.compiler, self.program = PGM, DEFAULT_PGM_COMPILER, TargetMarginalsProgram

    def load(self, case):
        self.tables = json.loads(Path(case["tables"]).read_text())

    def jobs(self, case, budget):
        def again():
            model, variables = self.model(), {}
            for name in case["relevant"]:
                states, parents, columns = self.tables[name]
                variables[name] = model.new_rv(name, states)
                factor = model.new_factor(variables[name], *map(variables.get, parents))
                factor.set_dense().set_flat(*(number for column in columns for number in column))
            variable = variables[case["questions"][0]["target"]]
            program = self.program(self.compiler(model), variable)
            indicators = {n: dict(zip(v.states, v, strict=True)) for n, v in variables.items()}

            def ask(target, given):
                found = program.compute_conditioned(*[indicators[n][s] for n, s in given.items()])
                return dict(zip(variable.states, (found / found.sum()).tolist(), strict=True))

            return repeatedly(ask, case, budget)

        yield "posterior again", again


TOOLS = {"bayesdsl": Ours, "pyAgrum": PyAgrum, "pgmpy": Pgmpy, "CK": CompiledKnowledge}


def serve(tool):
    """Reads a request a line. Answers with a line for each job that finished, then an empty one."""

    def time_job(job, measure):
        seconds, answer = measure()
        answer = answer and dict(answer)
        if answer and not math.isclose(sum(answer.values()), 1, abs_tol=1e-4):
            raise ValueError(f"the answer to {job} is not a distribution")
        print(json.dumps({"job": job, "seconds": seconds, "peak": peak_bytes(), "answer": answer}))

    def time_case(case, budget, limit, only):
        case = json.loads(Path(case).read_text())
        tool.load(case)
        signal.alarm(0)
        jobs, finished, limits = tool.jobs(case, budget), None, {}
        with suppress(StopIteration):
            while True:
                job, measure = jobs.send(finished)
                start, finished = time.perf_counter(), False
                if not only or job in only:
                    work = partial(time_job, job, measure)
                    finished = confined(work, limits.get(job, limit), MEMORY)
                if only and finished:  # An engine that needs far longer cannot be the fastest.
                    taken = time.perf_counter() - start
                    limits[job] = min(limits.get(job, limit), 1.5 * taken + 0.1)

    for line in sys.stdin:
        request = json.loads(line)
        confined(partial(time_case, **request), request["limit"])
        print(flush=True)


if __name__ == "__main__":
    serve(TOOLS[sys.argv[1]]())
