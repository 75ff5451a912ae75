"""Runs independent, seeded jobs on the local cores or on a Ray cluster."""

import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any, TypeVar

from foreglance.console import progress_bar
from foreglance.errors import InputError, needs_extra

Result = TypeVar("Result")
Submit = Callable[[Callable[[], Any]], Future[Any]]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_jobs(title: str, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Results in the order of the jobs."""
    with progress_bar(title, len(jobs)) as advance, local_workers(len(jobs)) as (submit, _):
        futures = [submit(job) for job in jobs]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()  # the first failure ends the run
            advance(done)
        return [future.result() for future in futures]


@contextmanager
def local_workers(most: int) -> Iterator[tuple[Submit, int]]:
    """Yields a way to start a job, and how many can run at once."""
    count = max(min(most, cores()), 1)
    # Spawned, because a forked child inherits torch's thread pools in a broken state.
    spawn = multiprocessing.get_context("spawn")
    pool = (
        ProcessPoolExecutor(count, spawn, _end_with_parent) if count > 1 else ThreadPoolExecutor(1)
    )
    try:
        yield pool.submit, count
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def ray_workers(address: str) -> Iterator[tuple[Submit, int]]:
    with needs_extra("ray", "--ray"):
        import ray

    def call(job: Callable[[], Any]) -> Any:
        return job()

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # of the address, the network, a token or a version
        raise InputError(f"{address}: cannot join a Ray cluster here ({error})") from error
    try:
        remote = ray.remote(call)
        # More than the cluster has now, so that one which scales sees the demand.
        yield (lambda job: remote.remote(job).future()), 256
    finally:
        ray.shutdown()


def _end_with_parent() -> None:
    """A pool's workers would wait for ever after their parent is killed."""
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
