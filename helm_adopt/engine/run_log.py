"""Where one run's lines are kept: in a file, or in Secrets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Protocol

_BULKY_EVENTS = (b'{"event": "stages"', b'{"event": "deploy"', b'{"event": "saved"')


def is_bulky(line: bytes) -> bool:
    """Says whether a line holds objects, which a list of runs can do without."""
    return line.startswith(_BULKY_EVENTS)


class RunLog(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def shared_in(self) -> str:
        """The namespace that holds it, where others may have written it. Empty for a file of the user's."""

    def lines(self, *, with_bulky: bool) -> Iterator[bytes]: ...

    def append(self, lines: Sequence[bytes]) -> None:
        """Returns once the lines are stored."""

    def lock(self, share: Callable[[IO[bytes]], None]) -> ExitStack | None:
        """Tries once to lock the run. `share` has Helm hold a file, so that a lock on it outlives this process."""
