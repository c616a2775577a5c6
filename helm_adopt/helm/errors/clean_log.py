r"""Undoes what terminals, loggers and CI systems do to a message.

A cleaned text keeps a mark for each line break, since only a reader who knows the wording can tell a wrap from an end:
\r after a line that seems cut at a fixed column, \n after any other line, and \f for a break that was escaped.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

BREAK = r"[\n\r\f]"

_BEFORE, _AFTER = 2000, 8000
_LARGEST_REGION = 2**20
_USUAL_WIDTHS = frozenset({80, 120})
_NARROWEST = 20
_LONGEST_PREFIX = 200

_ESCAPE = r"(?:\x1b|\\{1,8}(?:u001[bB]|x1[bB]|033|e)|\^\[|\u241b|\ufffd|#033)"
_COLOUR = re.compile(rf"{_ESCAPE}(?:\[[0-9;:?]{{0,40}}[A-Za-z]|\(B)|\x1b[\]_][^\x07\x1b\n]{{0,500}}(?:\x07|\x1b\\)")
_BARE_COLOUR = re.compile(r"\[[0-9;]{1,12}m")  # pasted without its escape character
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[ ]?[-+]\d\d:?\d\d)?"
_PREFIX = re.compile(
    rf"""(?: [ \t]+ | [│┃║╷╵|>]
    | (?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{{2}}[ ]+\d\d?[ ])? {_TIME}
      (?:[ ](?:std(?:out|err)[ ][FP]|\d\d[OE]\+?))?(?=\s|$)
    | \#\#\[\w+\] | ::(?:error|warning|debug):: | \#\d+[ ]\d+\.\d+[ ]
    | \[[^\]\["=]{{1,100}}\]:?(?=[ \t]|$)
    | [\w.-]{{1,80}}[ ]+\|(?=[ ].*[^|\s]\s*$)
    ){{0,20}}""",
    re.VERBOSE,
)
_DIGITS_ALIKE = str.maketrans("123456789", "000000000")


def _cuttable(*atoms: str) -> str:
    return r"[\n\r]?".join(atoms)


_HEX = "[0-9a-fA-F]"
_CODE_POINT = re.compile(_cuttable(r"\\", f"(?:{_cuttable('u', _HEX, _HEX, _HEX, _HEX)}|x2[27])"))
_ENTITY = re.compile(r"&[\n\r#a-zA-Z0-9]{2,9};")
_ESCAPED_BREAK = re.compile(r"(?:\\r\\*)?\\(?:n|([\n\r])n(?=- |conflicts |ensure ))|<br ?/?>|%0A")
_PLAIN_CHARACTERS = {"“": '"', "”": '"', "„": '"', "«": '"', "»": '"', "\u2018": "'", "\u2019": "'", "\xa0": " "}
_BROKEN_LINE = re.compile(r"\f([^\n\r\f]*)")


def phrase(words: str) -> str:
    """Returns a pattern for these words with a line break at any place, also in place of a space."""
    return r"\s*".join(re.escape(character) for character in words if character != " ")


def regions(text: str, keys: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields the stretches of a log around these phrases, each with its offset.

    A wrap leaves one half of a phrase whole.
    """
    text = text.replace("\xa0", " ")
    hits = set()
    for half in {half for key in keys for half in (key[: len(key) // 2], key[len(key) // 2 :])}:
        position = text.find(half)
        while position >= 0:
            hits.add(position)
            position = text.find(half, position + _BEFORE)
    start = end = 0
    for hit in sorted(hits):
        if hit - _BEFORE > end:
            if end:
                yield start, text[start:end]
            start = hit - _BEFORE
        elif hit - start > _LARGEST_REGION and (cut := text.find("\n", hit + _AFTER, hit + 2 * _AFTER)) > 0:
            # Overlapping pieces keep the memory small. Whatever one piece cuts short, the other has whole.
            yield start, text[start:cut]
            start = text.rfind("\n", hit - _AFTER, hit - _BEFORE) + 1 or hit - _AFTER
        end = hit + _AFTER
    if end:
        yield start, text[start:end]


def readings(region: str) -> Iterator[str]:
    """Yields the cleaned text; then, if it differs, the same without whatever starts neighbouring lines alike."""
    raw = [line.rstrip("\r") for line in without_colour(region).replace("\f", " ").split("\n")]
    widths = [len(line) for line in raw]
    marks = [
        "\r" if width in _USUAL_WIDTHS or (width >= _NARROWEST and width == previous) else "\n"
        for previous, width in pairwise([0, *widths])
    ]
    lines = [without_prefix(line.replace("\r", " ")) for line in raw]
    yield _joined(lines, marks)
    if (shorter := _without_shared_starts(lines)) != lines:
        yield _joined(shorter, marks)


def without_colour(text: str) -> str:
    return _BARE_COLOUR.sub("", _COLOUR.sub("", text)) if "[" in text or "\x1b" in text else text


def without_prefix(line: str) -> str:
    match = _PREFIX.match(line)
    return line[match.end() if match else 0 :].rstrip(" \t│┃║|")


def _without_shared_starts(lines: list[str]) -> list[str]:
    shapes = [line[:_LONGEST_PREFIX].translate(_DIGITS_ALIKE) + " " if line else "" for line in lines]
    shared = [0, *(_shared_start(above, below) for above, below in pairwise(shapes)), 0]
    result = lines[:1]
    for index in range(1, len(lines)):
        # Two lines may start with the same word by chance, so the neighbours have a say.
        width = shared[index] and min(filter(None, shared[index - 1 : index + 2]))
        result.append(without_prefix(lines[index][width:]) if width else lines[index])
    return result


def _shared_start(above: str, below: str) -> int:
    if above[:1] != below[:1]:
        return 0
    length = next(
        (i for i, (a, b) in enumerate(zip(above, below, strict=False)) if a != b), min(len(above), len(below))
    )
    return max(above.rfind(end, 0, length) for end in " \t|]>") + 1


def _joined(lines: list[str], marks: list[str]) -> str:
    return unescaped("".join(line + mark for line, mark in zip(lines, marks, strict=True)))


def unescaped(text: str) -> str:
    """Removes any depth of JSON, YAML, logfmt or HTML quoting. No name in Helm's messages holds a backslash."""
    if "\\" in text:
        text = re.sub(r"\\{2,}", r"\\", text)
        text = _CODE_POINT.sub(lambda match: _keeping_breaks(match[0], _code_point), text)
    for _ in range(2):
        text = _ENTITY.sub(lambda match: _keeping_breaks(match[0], html.unescape), text)
    text = _ESCAPED_BREAK.sub(lambda match: (match[1] or "") + "\f", text)
    text = text.replace("\\t", " ").replace("\\", "")
    for fancy, plain in _PLAIN_CHARACTERS.items():
        text = text.replace(fancy, plain)
    return _BROKEN_LINE.sub(lambda match: "\f" + without_prefix(match[1]), text)


def _code_point(escape: str) -> str:
    return chr(int(escape[2:], 16))


def _keeping_breaks(escape: str, decode: Callable[[str], str]) -> str:
    decoded = decode("".join(escape.split())).replace("\r", "").replace("\n", "\f")
    return decoded + "".join(character for character in escape if character in "\n\r")
