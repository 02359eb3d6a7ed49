"""Running independent jobs on Dask workers that need no shared disk."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from maetad_env import checks

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 15


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator[Any]:
    """Yield a client of `scheduler`, or of a local cluster that listens on loopback alone."""
    checks.installed("distributed", "dask")
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        target: Any = scheduler
        if scheduler is None:
            cluster = LocalCluster(
                n_workers=CPU_COUNT if workers is None else checks.whole_number("workers", workers),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Without a dashboard the scheduler still serves health pages, by default to anyone.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
            )
            target = stack.enter_context(cluster)
        yield stack.enter_context(Client(target, timeout=_CONNECT_SECONDS, set_as_default=False))


def run_jobs(
    client: Any, function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its result as it finishes. Dask reruns those of a lost worker.

    A job's error is raised last, so that it does not cost the results of the others.
    """
    from distributed import as_completed

    pending = {client.submit(function, job, pure=False): job for job in jobs}
    failure = None
    for future in as_completed(list(pending), loop=client.loop):
        job = pending.pop(future)
        try:
            result = future.result()
        except Exception as error:
            failure = failure or error
        else:
            yield job, result
    if failure:
        raise failure
