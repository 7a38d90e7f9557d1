"""Shares independent jobs out to the workers of an executor, such as those of a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from bayesdsl.diagnostics import error
from bayesdsl.extras import require

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
Workers: TypeAlias = Callable[[], AbstractContextManager[tuple["Executor", int]]]
"""Opens an executor elsewhere, and says how many jobs it can work on at once."""
_SECONDS_TO_CONNECT = 10


def in_order(
    executor: Executor, jobs: Iterable[tuple[Callable[[], T], int]], ahead: int
) -> Iterator[tuple[T, int]]:
    """Unlike `Executor.map`, take only a few jobs ahead, so that memory stays bounded."""
    running: deque[tuple[Future[Any], int]] = deque()
    for job, done in jobs:
        running.append((executor.submit(job), done))
        if len(running) > ahead:
            future, done = running.popleft()
            yield future.result(), done
    for future, done in running:
        yield future.result(), done


@contextmanager
def workers_at(address: str) -> Iterator[tuple[Executor, int]]:
    """Connect to a Dask cluster. Jobs carry their data, so only this machine sees any file."""
    require("distributed", "cluster", "working on a cluster")
    from distributed import Client, KilledWorker

    hint = "give the address of a running Dask scheduler, such as  tcp://127.0.0.1:8786"
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise error("cluster", f"cannot reach a cluster at {address}: {cause}", hint=hint) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise error("cluster", f"the cluster at {address} has no workers", hint="start some")
        try:
            yield client.get_executor(pure=False), threads
        except (KilledWorker, ImportError) as cause:
            hint = "each worker needs the same version of bayesdsl"
            raise error("cluster", f"a worker failed: {cause}", hint=hint) from None
