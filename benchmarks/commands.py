"""Every feature through every interface, at a usual size and at ten times that.

    python benchmarks/commands.py [--all] [CASE...]

Each figure is the CPU time of a whole process, start-up included, on a program of
commands_cases.py: as a file, piped into the REPL, or given to `bayesdsl.run`. Without `--all` or
the name of a case, the REPL and Python get only the larger size.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from commands_cases import CASES, write_data

LIMIT_SECONDS = 10
FROM_PYTHON = "import sys, bayesdsl; print(*bayesdsl.run(sys.stdin.read(), folder='.'))"
INTERFACES = {
    "Command line": ["-m", "bayesdsl", "case.bayes"],
    "REPL": ["-m", "bayesdsl", "-i"],
    "Python": ["-c", FROM_PYTHON],
}


def _limit() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (LIMIT_SECONDS, LIMIT_SECONDS))


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(folder: Path, arguments: list[str], program: str) -> str:
    (folder / "case.bayes").write_text(program)
    start = _children_seconds()
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, input=program, cwd=folder, text=True, capture_output=True, preexec_fn=_limit
    )
    spent = _children_seconds() - start
    if done.returncode < 0 and spent > 0.9 * LIMIT_SECONDS:
        return f"over {LIMIT_SECONDS}"
    if done.returncode:
        print(done.stderr[-600:], file=sys.stderr)
        return "failed"
    return f"{spent:.2f}"


def main(arguments: list[str]) -> None:
    print("CPU seconds at the usual size, and at ten times that\n")
    print(f"| Case | Usual size | {' | '.join(INTERFACES)} |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        write_data(folder := Path(scratch))
        for name in [name for name in arguments if name != "--all"] or CASES:
            usual, write = CASES[name]
            cells = []
            for interface in INTERFACES.values():
                sizes = [10 * usual] if cells and not arguments else [usual, 10 * usual]
                cells.append(", ".join(seconds(folder, interface, write(n) + "\n") for n in sizes))
            print(f"| `{name}` | {usual:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
