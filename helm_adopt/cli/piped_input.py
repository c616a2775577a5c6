"""`--input FILE|-`, and input that is piped in without being asked for."""

from __future__ import annotations

import os
import stat
import sys
import threading
from pathlib import Path

from helm_adopt.cli.console import Console
from helm_adopt.files import read_file, read_input

_PATIENCE_SECONDS = 2.0


def read_given_input(console: Console, name: str) -> str:
    if name != "-":
        return read_file(Path(name))
    reminder = threading.Timer(_PATIENCE_SECONDS, console.say, ["Waiting for the end of standard input ..."])
    reminder.daemon = True
    reminder.start()
    try:
        text = read_input(sys.stdin.buffer, "standard input")
    finally:
        reminder.cancel()
    console.read_piped_input = bool(text.strip())
    return text


def read_piped_input(console: Console) -> str | None:
    """Returns what is piped in, or None when standard input is a terminal, a device or closed."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return None
    return None if stat.S_ISCHR(mode) or sys.stdin is None else read_given_input(console, "-")
