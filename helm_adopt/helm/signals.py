"""Handles Ctrl-C, SIGTERM, and the death of the Helm that started us, which forwards no signal itself."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL_SECONDS = 0.2

interrupted = threading.Event()


def raise_on_interrupt(*, watch_parent: bool) -> None:
    """Makes SIGINT, SIGTERM and SIGHUP raise KeyboardInterrupt."""
    _handle_with(_raise)
    if watch_parent:
        threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()


@contextmanager
def forwarding(send: Callable[[int], None]) -> Iterator[None]:
    """Passes them to a child instead, which records its failure and ends."""
    _handle_with(lambda number: send(signal.SIGINT if number == signal.SIGINT else signal.SIGTERM))
    try:
        yield
    finally:
        _handle_with(_raise)


def _raise(number: int) -> None:
    raise KeyboardInterrupt


def _handle_with(react: Callable[[int], None]) -> None:
    def handler(number: int, frame: FrameType | None) -> None:
        interrupted.set()
        react(number)

    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    time.sleep(_POLL_SECONDS)  # a Ctrl-C that killed the parent is on its way to us too
    if not interrupted.is_set():
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
