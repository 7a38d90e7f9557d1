"""Exact inference beside pyAgrum, pgmpy, Compiled Knowledge and ProbLog, in one run.

    BAYES_CORPUS=FOLDER python benchmarks/networks.py [--all] [--ck PYTHON] [--chart FILE]

Without `--all`, it times only first answers and `predict`, beside pyAgrum, in about a minute.
Needs the extra `peers`. Compiled Knowledge needs Python 3.12, so `--ck` names an interpreter
that has it. A ratio is the peer's time over ours.

- Each job runs in a process of its own, through the public Python interface, and its best time
  counts. So does pyAgrum's fastest engine, on two threads.
- "Nothing cached" starts from a loaded model that has the arrays of its tables and no plan, and is
  the mean of three questions (one, for all marginals). "New values" is timed after two seconds of
  the same question.
- A network on which a peer fails, or runs out of time or of 10 GB, is left out of the mean.
- Where `predict` would take over a minute, its time for 50 rows is scaled up.
- Peak memory is that of the whole process, with its libraries.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from networks_cases import GENERATED, ROWS, write_case
from networks_processes import print_processes
from networks_tools import SAMPLES
from timing import duration, geometric_mean, megabytes, print_table

QUICK = """asia alarm hailfinder win95pts andes pigs pathfinder mildew munin2 grid-8 band-100
diagnosis-20"""
OURS = "bayesdsl"
FIRST_JOBS = {
    OURS: ["posterior", "just loaded", "marginals", "predict"],
    "pyAgrum": ["posterior", "marginals", "posterior again"],
}
BEYOND_THE_PEER = "munin1"


class Comparison(NamedTuple):
    """Our `job` beside the peer's `their_job`, done `times` over."""

    title: str
    job: str
    peer: str
    their_job: str
    times: int = 1


COMPARISONS = [
    Comparison("One posterior, just loaded", "just loaded", "pyAgrum", "posterior"),
    Comparison("One posterior, no plan yet", "posterior", "pyAgrum", "posterior"),
    Comparison("All marginals, no plan yet", "marginals", "pyAgrum", "marginals"),
    Comparison("One posterior, new values", "posterior again", "pyAgrum", "posterior again"),
    Comparison("All marginals, new values", "marginals again", "pyAgrum", "marginals again"),
    Comparison(f"predict on {ROWS:,} rows", "predict", "pyAgrum", "posterior again", ROWS),
    Comparison(f"Sampling {SAMPLES:,} cases", "sample", "pyAgrum", "sample"),
    Comparison("Loading BIF over 100 KB", "load", "pyAgrum", "load"),
    Comparison("Loading the same as .bayes", "load .bayes", "pyAgrum", "load"),
    Comparison("One posterior, new values", "posterior again", "CK", "posterior again"),
    Comparison("One posterior, no plan yet", "posterior", "pgmpy", "posterior"),
    Comparison("Loading BIF over 100 KB", "load", "pgmpy", "load"),
    Comparison("Best joint state, beside all marginals", "best", OURS, "marginals"),
]


@contextmanager
def worker(python, tool):
    """A function that times the tool on a case, and gives its best record for each job."""
    command = [python, Path(__file__).with_name("networks_tools.py"), tool]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def measure(**request):
            print(json.dumps(request), file=child.stdin, flush=True)
            records = map(json.loads, iter(lambda: child.stdout.readline().strip(), ""))
            return {r["job"]: r for r in sorted(records, key=lambda r: -r["seconds"])}

        yield measure


def measure_all(names, options, folder):
    """For each network and tool, the records of its jobs. The tools take turns on each network."""
    pythons = dict.fromkeys(options.tools, sys.executable) | (
        {"CK": options.ck} if options.ck else {}
    )
    limits = {OURS: 120, "CK": options.compile_limit}
    found = {}
    with ExitStack() as stack:
        workers = {tool: stack.enter_context(worker(path, tool)) for tool, path in pythons.items()}
        for name in names:
            print(f"timing {name}", file=sys.stderr)
            case = write_case(name, options.corpus, folder, options.seed)
            found[name] = {
                tool: measure(
                    case=str(case),
                    budget=0.1 if options.all else 0.04,
                    limit=limits.get(tool, options.limit),
                    only=None if options.all else FIRST_JOBS.get(tool, FIRST_JOBS["pyAgrum"]),
                )
                for tool, measure in workers.items()
            }
    return found


def pairs(found, comparison):
    """Our record and the peer's for each network. The peer's is None if it gave no answer."""
    return {
        name: (tools[OURS][comparison.job], tools[comparison.peer].get(comparison.their_job))
        for name, tools in found.items()
        if comparison.job in tools[OURS] and comparison.peer in tools
    }


def ratios(found, comparison):
    return {
        name: theirs["seconds"] * comparison.times / ours["seconds"]
        for name, (ours, theirs) in pairs(found, comparison).items()
        if theirs
    }


def figure(ratio):
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"


def print_details(found):
    for comparison in COMPARISONS:
        each, rows = ratios(found, comparison), []
        for name, (ours, theirs) in pairs(found, comparison).items():
            rows.append([name, duration(ours["seconds"]), megabytes(ours["peak"])])
            if theirs:
                time = duration(theirs["seconds"] * comparison.times)
                rows[-1] += [time, megabytes(theirs["peak"]), figure(each[name])]
            else:
                rows[-1] += ["no answer", "", ""]
        if rows:
            print_table([comparison.title, OURS, "peak", comparison.peer, "peak", "ratio"], rows)


def print_summary(found):
    """Networks on which the peer gave no answer are listed, and do not count."""
    rows, differences = [], [0.0]
    for comparison in COMPARISONS:
        each, both = ratios(found, comparison), pairs(found, comparison)
        if each:
            answered = [both[name] for name in each]
            least = min(each, key=each.get)
            peaks = (max(pair[side]["peak"] for pair in answered) for side in (0, 1))
            rows.append(
                [
                    comparison.title,
                    comparison.peer,
                    figure(geometric_mean(each.values())),
                    f"{figure(each[least])} ({least})",
                    " / ".join(map(megabytes, peaks)),
                    ", ".join(name for name in both if name not in each),
                ]
            )
            differences += [
                abs(chance - theirs["answer"][state])
                for ours, theirs in answered
                for state, chance in (ours["answer"] or {}).items()
            ]
    head = ["Job", "Peer", "Ratio", "Least", "Peak: ours / peer's", "The peer gave no answer on"]
    print_table(head, rows)
    jobs = {job for tools in found.values() for job in tools[OURS] if not job.startswith("load")}
    failed = [f"{job} on {n}" for n, tools in found.items() for job in jobs - tools[OURS].keys()]
    print(f"{OURS} gave no answer for: {', '.join(failed) or 'nothing'}.")
    print(f"The greatest difference from a peer's answer: {max(differences):.1e}.\n")


def draw_chart(found, path):
    from matplotlib.figure import Figure

    shown = {c.title: each for c in COMPARISONS[:8] if (each := ratios(found, c))}
    chart = Figure(figsize=(8, 3.4), layout="constrained")
    axes = chart.subplots()
    for row, each in enumerate(shown.values()):
        mean = geometric_mean(each.values())
        axes.plot(each.values(), [row] * len(each), "o", color="#4c78a8", alpha=0.35, markersize=5)
        axes.plot(mean, row, "|", color="black", markersize=15, markeredgewidth=2)
        axes.annotate(f"{figure(mean)}×", (mean, row), (4, 7), textcoords="offset points")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", ylim=(len(shown) - 0.5, -0.8))
    axes.set_xlabel("pyAgrum's time over ours: a dot for each network, and the geometric mean")
    axes.set_yticks(range(len(shown)), shown)
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(path, dpi=150, metadata={"Date": None} if path.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("networks", nargs="*", help="only these networks, and no whole processes")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("BAYES_CORPUS"))
    parser.add_argument("--all", action="store_true", help="every job, and whole processes")
    parser.add_argument("--quick", action="store_true", help="12 of the 30 networks")
    parser.add_argument("--tools", nargs="+", help="by default pyAgrum, and pgmpy with --all")
    parser.add_argument("--ck", metavar="PYTHON", help="an interpreter with compiled-knowledge")
    parser.add_argument("--limit", type=float, default=6, help="seconds for a peer's job")
    parser.add_argument("--compile-limit", type=float, default=12, help="the same for --ck")
    parser.add_argument("--seed", type=int, default=0, help="for the networks and the questions")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="such as docs/inference.svg")
    options = parser.parse_args()
    if options.corpus is None:
        parser.error("set BAYES_CORPUS to a folder that has networks/*.bif")
    files = sorted((options.corpus / "networks").glob("*.bif"), key=lambda f: f.stat().st_size)
    names = QUICK.split() if options.quick else [*(file.stem for file in files), *GENERATED]
    options.tools = dict.fromkeys([OURS, *(options.tools or ["pyAgrum", *["pgmpy"] * options.all])])
    names = [name for name in names if options.all or name != BEYOND_THE_PEER]
    with tempfile.TemporaryDirectory() as folder:
        found = measure_all(options.networks or names, options, Path(folder))
        print_details(found)
        print_summary(found)
        if options.all and not options.networks:
            print_processes(options.corpus, Path(folder), options.seed)
    if options.chart:
        draw_chart(found, options.chart)


if __name__ == "__main__":
    main()
