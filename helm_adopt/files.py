"""Reads text from files and pipes, and writes files."""

from __future__ import annotations

import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from helm_adopt.model.errors import AdoptError

INPUT_LIMIT = 128 * 2**20
TEMPORARY_FOLDER = "the temporary folder (TMPDIR)"


class CannotWriteError(AdoptError):
    """A file or a stream of this machine cannot be written, whatever has happened on the cluster."""


def decode_text(data: bytes) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with any line ends. A byte that is none of these becomes U+FFFD."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()


def read_file(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open("rb") as stream:
            return read_input(stream, os.fspath(path))
    except FileNotFoundError:
        raise AdoptError(f"{path} does not exist", "Check the path.") from None
    except IsADirectoryError:
        raise AdoptError(f"{path} is a folder, not a file", "Name a file in it.") from None
    except OSError as error:
        raise AdoptError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions.") from None


def read_input(stream: BinaryIO, name: str) -> str:
    """Returns the stream's text, to its end."""
    data = stream.read(INPUT_LIMIT + 1)
    if len(data) > INPUT_LIMIT:
        raise AdoptError(
            f"{name} is larger than the limit of {INPUT_LIMIT >> 20} MiB", "Pass only the part that matters."
        )
    return decode_text(data).replace("\n\ufeff", "\n")  # files that were joined keep a byte order mark each


def input_name(source: str) -> str:
    """Returns what to call a FILE|- argument in a message."""
    return "standard input" if source == "-" else source


@contextmanager
def writing_to(place: object, next_step: str = "Make room there, or choose another place.") -> Iterator[None]:
    """Turns a failed write into an error that names the place."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CannotWriteError(f"cannot write to {place}: {error.strerror}", next_step) from None


def write_private_file(path: Path, content: bytes) -> None:
    """Writes a file with mode 0600. It appears whole, or not at all."""
    target = path.resolve()
    with writing_to(path), tempfile.TemporaryDirectory(prefix=".helm-adopt-", dir=target.parent) as folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(target)


def nameless_file(content: bytes) -> IO[bytes]:
    """Returns an open file with this content, which is gone once it is closed. On Linux it never reaches a disk."""
    with writing_to(TEMPORARY_FOLDER):
        # A container's root file system is often read-only.
        in_memory = hasattr(os, "memfd_create")
        file = os.fdopen(os.memfd_create("helm-adopt"), "w+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        file.write(content)
        file.seek(0)
    return file
