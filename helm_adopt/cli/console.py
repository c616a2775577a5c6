"""The terminal. Every line goes out through here, with its control characters made harmless."""

from __future__ import annotations

import math
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple, TextIO

from helm_adopt.cli.wrapping import wrapped
from helm_adopt.files import writing_to
from helm_adopt.model.errors import AdoptError

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUIET_SECONDS = 1.0  # shorter runs need no progress line
_REDRAW_SECONDS = 0.1
_LONG_SECONDS = 5.0
_USUAL_WIDTH, _NARROWEST = 100, 40


class Style(Enum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"


class Line(NamedTuple):
    text: str = ""
    style: Style = Style.PLAIN


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def paragraph(text: str, indent: str = "", style: Style = Style.PLAIN) -> list[Line]:
    """Splits text into lines. Later ones are indented further, so that none can pass for one of ours."""
    first, *rest = text.split("\n")
    return [Line(indent + first, style), *(Line(f"{indent}  {line}", style) for line in rest)]


def table(rows: list[tuple[str, ...]]) -> list[Line]:
    """Aligns columns under a heading row."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    texts = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells)
    return [Line(text, Style.PLAIN if index else Style.BOLD) for index, text in enumerate(texts)]


class Console:
    def __init__(self, environ: Mapping[str, str], *, debug: bool = False) -> None:
        self._colour = not environ.get("NO_COLOR") and environ.get("HELM_COLOR") != "never"
        self._can_redraw = environ.get("TERM") != "dumb"
        self._debug = debug
        self._lock = threading.Lock()
        self._next_redraw = time.monotonic() + _QUIET_SECONDS
        self._progress_shown = False
        self._begun: dict[str, float] = {}  # when each activity was first reported
        self.read_piped_input = False

    @property
    def is_terminal(self) -> bool:
        return sys.stderr.isatty()

    def out(self, lines: Iterable[Line], *, wrap: bool = True) -> None:
        """Prints lines, and on a terminal breaks those that are too long for it. Data must not `wrap`."""
        self._write(sys.stdout, lines, wrap=wrap)

    def out_text(self, text: str) -> None:
        """Prints the contents of a file, with its tabs and line breaks as they are."""
        safe = "".join(part if part in ("\t", "\n") else printable(part) for part in re.split("([\t\n])", text))
        self._send(sys.stdout, safe if safe.endswith("\n") or not safe else f"{safe}\n")

    def err(self, lines: Iterable[Line]) -> None:
        self._write(sys.stderr, lines)

    def say(self, text: str) -> None:
        self.err(paragraph(text))

    def debug(self, text: str) -> None:
        if self._debug:
            self.err([Line(f"debug: {text}", Style.DIM)])

    def error(self, error: AdoptError) -> None:
        advice = paragraph(error.next_step) if error.next_step else []
        self.err([*paragraph(f"Error: {error.cause}", style=Style.RED), *advice])

    def progress(self, activity: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not activity:
            self.clear_progress()
            return
        if not (self._can_redraw and self.is_terminal):
            if not total and now - self._begun.setdefault(activity, now) > _LONG_SECONDS:
                self._begun[activity] = math.inf  # a log gets the line once
                self.say(f"Still {activity} ...")
            return
        if now < self._next_redraw:
            return
        with self._lock:
            self._next_redraw, self._progress_shown = now + _REDRAW_SECONDS, True
            sys.stderr.write(f"\r\x1b[K{printable(activity)[:64]}" + (f" {done}/{total}" if total else " ..."))
            sys.stderr.flush()

    def confirm(self, question: str) -> bool:
        """Asks the terminal itself, so that piped input cannot answer."""
        self.clear_progress()
        try:
            with Path("/dev/tty").open(encoding="utf-8", errors="replace") as terminal:
                sys.stderr.write(f"{printable(question)} [y/N] ")
                sys.stderr.flush()
                return terminal.readline().strip().lower() in {"y", "yes"}
        except OSError:
            raise AdoptError("there is no terminal to ask on; nothing was changed", "Pass --yes to go ahead.") from None

    def clear_progress(self) -> None:
        if self._progress_shown:
            self._progress_shown = False
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()

    def _write(self, stream: TextIO, lines: Iterable[Line], *, wrap: bool = True) -> None:
        if wrap and stream.isatty():
            width = max(os.get_terminal_size(stream.fileno()).columns or _USUAL_WIDTH, _NARROWEST)
            lines = [Line(row, style) for text, style in lines for row in wrapped(printable(text), width)]
        colour = self._colour and self._can_redraw and stream.isatty()
        texts = (
            f"\x1b[{style.value}m{printable(text)}\x1b[0m\n" if colour and style.value else f"{printable(text)}\n"
            for text, style in lines
        )
        self._send(stream, "".join(texts))

    def _send(self, stream: TextIO, text: str) -> None:
        with self._lock, writing_to("standard output" if stream is sys.stdout else "standard error"):
            self.clear_progress()
            stream.write(text)
            stream.flush()
