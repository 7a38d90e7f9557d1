"""The options of the `bayes` command."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from functools import partial

from bayesdsl import __version__
from bayesdsl.diagnostics import nearest
from bayesdsl.formats import ImportOptions
from bayesdsl.inference import BACKENDS, DEFAULT_MAX_MEMORY, DEFAULT_MAX_TIME
from bayesdsl.render.numbers import DEFAULT_DIGITS

MODES = ("run", "check", "convert", "fmt", "lsp")
_MOST_DIGITS = 1000
_USAGE = """bayes [run] FILE... [options]   run programs, or import models; - is standard input
       bayes [-i FILE]                 start the REPL
       bayes check FILE...             report mistakes, and run nothing
       bayes convert IN OUT            write a model in another format
       bayes fmt [--check] FILE...     lay programs out
       bayes lsp                       serve an editor"""
_EXAMPLES = """examples:
  bayes programs/uber.bayes
  bayes alarm.bif -e 'query P(HR = LOW | BP = LOW)'"""


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    """Adds `mode`, one of `MODES`, to the options. A wrong call exits with status 2."""
    parser = _parser()
    arguments = parser.parse_intermixed_args(words)
    files = arguments.files
    is_named = bool(files) and files[0] in MODES
    mode = arguments.mode = files.pop(0) if is_named else "run"
    is_word = not is_named and bool(files) and files[0].isalpha() and not os.path.exists(files[0])
    if is_word and (meant := nearest(files[0], MODES)):
        parser.error(f"there is no command or file {files[0]}; did you mean  bayes {meant}")
    if mode == "convert" and len(files) != 2:
        parser.error("convert takes two files: the model to read, and the file to write")
    if mode == "lsp" and files:
        parser.error("lsp takes no file")
    if is_named and mode != "lsp" and not (files or arguments.statements or arguments.interactive):
        parser.error(f"{mode} needs a file")
    arguments.import_options = ImportOptions(arguments.dialect, arguments.encoding)
    if any(arguments.import_options) and (mode == "fmt" or not files or files[0] == "-"):
        parser.error("--dialect and --encoding belong to a model file, such as alarm.uai")
    if arguments.check and mode != "fmt":
        parser.error("--check belongs to fmt; to check a program, write  bayes check FILE")
    if arguments.interactive and (mode != "run" or len(files) > 1 or "-" in files):
        parser.error("-i starts the REPL after at most one file")
    is_one_program = len(files) == 1 or (not files and arguments.statements)
    if arguments.html is not None and (
        mode != "run" or arguments.interactive or not is_one_program
    ):
        parser.error("--html reports on one run of one program:  bayes FILE --html report.html")
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bayes",
        usage=_USAGE,
        description="Exact answers to problems of uncertain reasoning.",
        epilog=_EXAMPLES,
        # Asking the terminal for its width would load shutil, and with it three compressors.
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=80),
    )
    add = parser.add_argument
    add("files", nargs="*", help=argparse.SUPPRESS)
    add(
        "-e",
        dest="statements",
        action="append",
        default=[],
        metavar="TEXT",
        help="statements to add after the file's",
    )
    add("-i", dest="interactive", action="store_true", help="stay in the REPL after the file")
    add(
        "--set",
        dest="parameters",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="another value for a let",
    )
    add("--dialect", metavar="NAME", help="the order of a model file's numbers, such as agrum")
    add("--encoding", metavar="NAME", help="that of a model file, such as gbk")
    add("--json", action="store_true", help="print one JSON object a line")
    add("--html", metavar="FILE", help="also write a report, as one self-contained page")
    add(
        "--digits", type=_digits, default=DEFAULT_DIGITS, metavar="N", help="significant digits (6)"
    )
    add(
        "--backend",
        choices=BACKENDS,
        default="auto",
        metavar="NAME",
        help="auto, enumeration or elimination",
    )
    add(
        "--max-memory",
        type=_size,
        default=DEFAULT_MAX_MEMORY,
        metavar="SIZE",
        help="for one exact answer, such as 500MB (2GB)",
    )
    add(
        "--max-time",
        type=_seconds,
        default=DEFAULT_MAX_TIME,
        metavar="TIME",
        help="for an answer in slices, such as 2h (10m)",
    )
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler for data and slices")
    add("--check", action="store_true", help="with fmt: change nothing, and fail if it would")
    add("--stdio", action="store_true", help=argparse.SUPPRESS)
    add("--version", action="version", version=f"bayes {__version__}")
    return parser


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign or not name.strip():
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, such as accuracy=0.95, not {text!r}")
    return name.strip(), value


def _digits(text: str) -> int:
    if not re.fullmatch("[0-9]{1,4}", text) or not 1 <= int(text) <= _MOST_DIGITS:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {_MOST_DIGITS:,}")
    return int(text)


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(?i)([0-9]{1,20}(?:\.[0-9]+)?) *(s|m|min|h|d|)", text.strip())
    if not match:
        raise argparse.ArgumentTypeError(f"write a time such as 90s, 30m or 2h, not {text!r}")
    return float(match[1]) * {"m": 60, "h": 3600, "d": 86_400}.get(match[2][:1].lower(), 1)


def _size(text: str) -> int:
    match = re.fullmatch(r"(?i)([0-9]{1,20}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"write a size such as 500MB or 4GB, not {text!r}")
    power = " kmgt".index((match[2] or " ").lower())
    return max(int(float(match[1]) * (1024 if match[3] else 1000) ** power), 1)
