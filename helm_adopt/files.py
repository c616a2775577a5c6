"""Reads a file or a pipe as text, however it was saved."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path
from typing import BinaryIO

from helm_adopt.model.errors import AdoptError

INPUT_LIMIT = 128 * 2**20

_CHUNK = 2**20
_SAMPLE = 2**14
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_ARCHIVE_MARKS = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def read_file(path: str | os.PathLike[str]) -> str:
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > INPUT_LIMIT:
                raise _too_large(name)
            return read_input(stream, name)
    except FileNotFoundError:
        raise AdoptError(f"{name} does not exist", "Check the path.") from None
    except IsADirectoryError:
        raise AdoptError(f"{name} is a folder, not a file", "Name a file in it.") from None
    except OSError as error:
        raise _unreadable(name, error) from None


def read_input(stream: BinaryIO, name: str) -> str:
    """The stream's text to its end, with LF line ends and no byte order mark."""
    data = bytearray()
    try:
        while chunk := stream.read(min(_CHUNK, INPUT_LIMIT + 1 - len(data))):
            data += chunk
            if len(data) > INPUT_LIMIT:
                raise _too_large(name)
    except OSError as error:
        raise _unreadable(name, error) from None
    text = _decode(data, name)
    del data
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with cat keep a mark each.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _decode(data: bytearray, name: str) -> str:
    if data.startswith(_ARCHIVE_MARKS):
        raise AdoptError(f"{name} is a compressed archive, not text", "Unpack it, and pass the text file in it.")
    encoding = _wide_encoding(bytes(data[:_SAMPLE]))
    if encoding:
        text = data.decode(encoding, "replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.decode("utf-8", "surrogateescape").translate(_WINDOWS_1252)
    sample = text[:_SAMPLE]
    if len(_NOT_TEXT.findall(sample)) * 25 > len(sample):
        raise AdoptError(f"{name} holds binary data, not text", "Pass a text file, saved as UTF-8 or UTF-16.")
    return text


def _wide_encoding(sample: bytes) -> str | None:
    """UTF-16 or UTF-32, told by its mark or else by where the zero bytes of mostly Latin text fall."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if sample.startswith(mark):
            return encoding
    zeros = tuple(sample[lane::4].count(0) * 8 > len(sample) for lane in range(4))
    return {
        (False, True, True, True): "utf-32-le",
        (True, True, True, False): "utf-32-be",
        (False, True, False, True): "utf-16-le",
        (True, False, True, False): "utf-16-be",
    }.get((zeros[0], zeros[1], zeros[2], zeros[3]))


def _too_large(name: str) -> AdoptError:
    return AdoptError(f"{name} is larger than the limit of {INPUT_LIMIT >> 20} MiB", "Pass only the part that matters.")


def _unreadable(name: str, error: OSError) -> AdoptError:
    return AdoptError(f"cannot read {name}: {error.strerror or 'not readable'}", "Check the path and its permissions.")
