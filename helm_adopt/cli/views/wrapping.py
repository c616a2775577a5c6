"""Breaks sentences at a width, and keeps commands whole so that they can be pasted."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator

from helm_adopt.cli.console import Line, printable

_BEFORE_A_COMMAND = re.compile(r"(?<=:) (?=(?:HELM_DRIVER=\S+ )?(?:helm|helm-adopt|kubectl|argocd|flux|aws) )")


def wrapped(lines: Iterable[Line], width: int) -> Iterator[Line]:
    """Yields the lines, continued with a deeper indent where they are too long. A width of 0 changes none."""
    for line in lines:
        text = printable(line.text)
        if not width or len(text) <= width:
            yield line
            continue
        sentence, *command = _BEFORE_A_COMMAND.split(text, maxsplit=1)
        deeper = " " * (len(text) - len(text.lstrip()) + 4)
        rows = textwrap.wrap(sentence, width, subsequent_indent=deeper, break_on_hyphens=False, break_long_words=False)
        yield from (Line(row, line.style) for row in (*rows, *(deeper + each for each in command)))
