"""Builds the parser for a grammar in `grammar/`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lark import Lark


def grammar_folder() -> str:
    return str(next(iter(import_module("bayesdsl.grammar").__path__)))


def grammar_text(name: str) -> str:
    with open(os.path.join(grammar_folder(), f"{name}.lark"), encoding="utf-8") as grammar:
        return grammar.read()


def table_file(name: str, ending: str) -> str:
    return os.path.join(cache_folder(), f"{name}.{sys.implementation.cache_tag}.{ending}")


def build_parser(name: str, **options: Any) -> Lark:
    from lark import Lark

    return Lark(grammar_text(name), parser="lalr", cache=table_file(name, "tables"), **options)


def cache_folder() -> str:
    """For pickles and machine code, so nobody but the user or the installer can write there.

    lark's own default is the shared temporary folder.
    """
    folder = os.path.join(grammar_folder(), "__pycache__")
    if not os.access(grammar_folder(), os.W_OK):
        from platformdirs import user_cache_dir

        folder = user_cache_dir("bayesdsl")
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return folder
