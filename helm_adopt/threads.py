"""Work in other threads. However many run, `Transport` keeps their requests within --concurrency."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]  # activity, done, total. An empty activity ends the display


def no_progress(activity: str, done: int, total: int) -> None:
    pass


def run_all(
    work: Callable[[T], R], items: Iterable[T], threads: int, activity: str = "", progress: Progress = no_progress
) -> list[R]:
    """Runs `work` on each item in parallel. After the first error or an interrupt, it starts no further item."""
    pending = list(items)
    if len(pending) <= 1:
        return [work(item) for item in pending]
    pool = ThreadPoolExecutor(min(threads, len(pending)))
    results: list[R] = []
    try:
        for result in pool.map(work, pending):
            results.append(result)
            progress(activity, len(results), len(pending))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results


def in_background(work: Callable[[], T]) -> Future[T]:
    """Starts `work` in a thread of its own."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """Runs two independent calls at once."""
    other = in_background(second)
    return first(), other.result()


def read_ahead(items: Iterator[T], batch: int) -> Iterator[T]:
    """Yields the items, and fetches the next batch while the caller works through this one."""

    def fetch() -> list[T]:
        return list(islice(items, batch))

    coming = in_background(fetch)
    while arrived := coming.result():
        coming = in_background(fetch)
        yield from arrived
