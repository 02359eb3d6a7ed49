"""Running independent jobs on Dask workers that need no shared disk."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from maetad_baselines.progress import track
from maetad_env import checks, storage

Key = TypeVar("Key")
Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 15

# By default Dask has glibc return freed memory at once, and faulting it back in slows training.
_WORKER_CONFIG = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator[Any]:
    """Yield a client of `scheduler`, or of a local cluster that listens on loopback alone."""
    checks.installed("distributed", "dask")
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        target: Any = scheduler
        if scheduler is None:
            stack.enter_context(dask.config.set(_WORKER_CONFIG))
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


def run_missing(
    jobs: Mapping[Path, Job],
    function: Callable[[Job], Result],
    scheduler: str | None,
    workers: int | None,
    progress: bool,
) -> Iterator[tuple[Path, Result]]:
    """Run the jobs whose result file does not exist, and yield each path with what to write."""
    if missing := {path: job for path, job in jobs.items() if not path.exists()}:
        storage.check_writable(next(iter(missing)).parent)
        with connect(scheduler, workers) as client:
            yield from track(run_jobs(client, function, missing), "runs", len(missing), progress)


def run_jobs(
    client: Any, function: Callable[[Job], Result], jobs: Mapping[Key, Job]
) -> Iterator[tuple[Key, Result]]:
    """Yield each job's key with its result as it finishes. Dask reruns those of a lost worker.

    A job's error is raised last, so that it does not cost the results of the others.
    """
    from distributed import KilledWorker, as_completed

    pending = {client.submit(function, job, pure=False): key for key, job in jobs.items()}
    failure: Exception | None = None
    for future in as_completed(list(pending), loop=client.loop):
        key = pending.pop(future)
        try:
            result = future.result()
        except KilledWorker:
            failure = failure or OSError("a job ended each worker that ran it: is memory short?")
        except Exception as error:
            failure = failure or error
        else:
            yield key, result
    if failure:
        raise failure
