"""Bounded parallel work, with results in input order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]  # activity, done, total


def no_progress(activity: str, done: int, total: int) -> None:
    pass


def run_all(
    work: Callable[[T], R], items: Iterable[T], threads: int, activity: str = "", progress: Progress = no_progress
) -> list[R]:
    """Raises the first error in input order, or an interrupt, and then starts no further item."""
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


def read_ahead(items: Iterator[T], batch: int) -> Iterator[T]:
    """Fetches the next batch while the caller works through this one."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = pool.submit(list, islice(items, batch))
        while arrived := coming.result():
            coming = pool.submit(list, islice(items, batch))
            yield from arrived
    finally:
        pool.shutdown(wait=False)
