"""Takes the values of fields out of a server's message. They may be live ones, which no record knows to be secret."""

from __future__ import annotations

import re

from helm_adopt.model.secrets import MASK

_VALUE_STARTS = re.compile(r"(?:Invalid|Unsupported) value: |, got (?=&)")
_PARTS = re.compile(r'"(?:\\.|[^"\\])*"|[\[\]{}()]|: |, | && |\n')
_LISTS_AND_EXCERPTS = re.compile(r"^\[map\[.*|\.\.\.\|.*\|\.\.\.", re.MULTILINE)
_DIFF = re.compile(r"\n(?:@@ |[ \xa0]+core\.).*?(?= && |\Z)", re.DOTALL)


def without_values(message: str) -> str:
    """Returns the message on one line, without the values and diffs that it quotes."""
    text = _LISTS_AND_EXCERPTS.sub(MASK, _DIFF.sub("", message))
    parts, position = list[str](), 0
    while start := _VALUE_STARTS.search(text, position):
        parts += (text[position : start.end()], MASK)
        position = _end_of_value(text, start.end())
    return " ".join("".join([*parts, text[position:]]).split())


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for part in _PARTS.finditer(text, start):
        if part[0] in "[{(":
            depth += 1
        elif part[0] in "]})" and depth:
            depth -= 1
        elif not depth and not part[0].startswith('"'):
            return part.start()
    return len(text)
