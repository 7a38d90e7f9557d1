"""Whole runs of the command line, from start to exit."""

import json
import sys
from pathlib import Path

from networks_cases import write_case
from timing import duration, megabytes, print_table, whole_process

from bayesdsl.model.names import quoted, spell_name

SCRIPTS = Path(sys.executable).parent


def print_processes(corpus, folder, seed):
    def bayes(*arguments, repeats=3):
        return whole_process([SCRIPTS / "bayes", *arguments], repeats)

    def asking(name, query):
        case = json.loads(write_case(name, corpus, folder, seed).read_text())
        target, columns = case["questions"][0].values()
        given = ", ".join(f"{spell_name(n)} = {quoted(c[0])}" for n, c in columns.items())
        return bayes(case["bif"], "-e", f"query {query.format(spell_name(target))} | {given})")

    runs = {"One posterior of munin": asking("munin", "P({}")}
    for name in ("link", "munin1"):
        runs[f"All marginals of {name}"] = asking(name, "marginals(*")
    rows = [[title, duration(r.seconds), megabytes(r.peak_bytes)] for title, r in runs.items()]
    print_table(["Whole process", "Time", "Peak"], rows)
