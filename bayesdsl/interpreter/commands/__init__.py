"""One module for each command, named after its keyword and loaded when a program uses it.

Each has `prepare(context)`, which checks the command and gives the action that will run it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from keyword import iskeyword
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from bayesdsl.interpreter.context import Context
    from bayesdsl.results import Result
    from bayesdsl.runtime.state import State

Action: TypeAlias = "Callable[[State], Result | None]"


def prepare(context: Context) -> Action | None:
    """None for a command that has done all its work by changing `context.observations`."""
    action: Action | None = _module_of(context.command.keyword).prepare(context)
    return action


@cache
def _module_of(keyword: str) -> ModuleType:
    return import_module(f"{__name__}.{keyword}{'_' * iskeyword(keyword)}")
