"""How a program is run, as opposed to what it says."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bayesdsl.diagnostics import Diagnostic, error, listing, note
from bayesdsl.inference import BACKENDS, DEFAULT_MAX_MEMORY, DEFAULT_MAX_TIME
from bayesdsl.progress import Progress, no_progress

if TYPE_CHECKING:
    from bayesdsl.cluster import Workers

Notify = Callable[[Diagnostic], None]


def no_notices(notice: Diagnostic) -> None:
    """The library prints nothing unless a front end asks."""


class Settings(NamedTuple):
    """`notify` receives notes and warnings. `cluster` is the address of a Dask scheduler."""

    backend: str = "auto"
    max_memory: int = DEFAULT_MAX_MEMORY
    notify: Notify = no_notices
    progress: Progress = no_progress
    cluster: str | None = None
    max_time: float = DEFAULT_MAX_TIME

    def checked(self) -> Settings:
        if self.backend not in BACKENDS:
            hint = f"choose {listing(BACKENDS, 'or')}"
            raise error("bad-option", f"there is no back end {self.backend}", hint=hint)
        if not isinstance(self.max_memory, int | float) or not self.max_memory > 0:
            hint = "write it like  max_memory=4_000_000_000"
            raise error("bad-option", "max_memory is a number of bytes, above 0", hint=hint)
        if not isinstance(self.max_time, int | float) or not self.max_time >= 0:
            hint = "write it like  max_time=3600"
            raise error("bad-option", "max_time is a number of seconds, from 0 on", hint=hint)
        return self

    @property
    def workers(self) -> Workers | None:
        if not self.cluster:
            return None
        from bayesdsl.cluster import workers_at

        return partial(workers_at, self.cluster)

    def note(self, message: str, code: str = "note") -> None:
        self.notify(note(message, code))
