"""What a YAML scalar means to Helm."""

from __future__ import annotations

import base64
import math
import re
import struct
from contextlib import suppress
from typing import Any

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS[""] = None
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NUMBER_STARTS = frozenset("+-.0123456789")
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}bool": (bool,),
    f"{_TAG}null": (type(None),),
}


class ScalarError(Exception):
    """A scalar that Helm refuses. The message does not quote it."""


def plain_value(text: str) -> Any:
    """Returns the value of an unquoted scalar, by the rules of the Go library that Helm and kubectl use."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ScalarError("a number is not finite")
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way through JSON a whole number loses its point.
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def tagged_value(text: str, tag: str) -> Any:
    if tag == f"{_TAG}binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise ScalarError("a !!binary value is not base64") from None
    if tag not in _TAGGED_TYPES:
        return text
    value = plain_value(text)
    if type(value) not in _TAGGED_TYPES[tag]:
        raise ScalarError("a value does not fit its tag")
    return value


def key_text(key: Any) -> str:
    """Returns the JSON key that Helm makes of a YAML key that is no string."""
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, int):
        return str(key)
    if not isinstance(key, float):
        raise ScalarError("a key is empty, a list or a mapping (is this a template that was not rendered?)")
    try:
        single = struct.pack("f", key)  # Go prints such keys with single precision
        spellings = (f"{key:.{digits}g}" for digits in range(1, 18))
        return next(text for text in spellings if struct.pack("f", float(text)) == single)
    except OverflowError:
        return repr(key)


class _Unquoted(str):
    """An unquoted scalar that has been kept as text."""


def as_text(text: str) -> str | None:
    return None if _WORDS.get(text, "") is None else _Unquoted(text)


def typed(value: Any) -> Any:
    """Returns a value that was loaded with `keep_text` as it would be without."""
    if isinstance(value, dict):
        return {key: typed(child) for key, child in value.items()}
    if isinstance(value, list):
        return [typed(child) for child in value]
    with suppress(ScalarError):
        return plain_value(str(value)) if isinstance(value, _Unquoted) else value
    return str(value)
