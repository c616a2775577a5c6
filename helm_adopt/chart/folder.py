"""Writes a chart's files into a folder that has none."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from helm_adopt.files import writing_to
from helm_adopt.model.errors import AdoptError


def check_empty(folder: Path) -> None:
    with writing_to(folder, "Name another folder with --dir."):
        if not os.path.lexists(folder):
            return
        if not folder.is_dir():
            raise AdoptError(f"{folder} is not a folder", "Name a new or empty folder with --dir.")
        if any(folder.iterdir()):
            raise AdoptError(
                f"{folder} has files in it, and was left as it is", "Name a new or empty folder with --dir."
            )


def write_files(folder: Path, contents: Mapping[str, str], private: Collection[str] = ()) -> None:
    """Writes all of the files or, after an error or an interrupt, none. Those in `private` get mode 0600."""
    check_empty(folder)
    with writing_to(folder), ExitStack() as undo:
        for name, text in contents.items():
            path = folder / name
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(_remove, parent)
            path.touch(0o600 if name in private else 0o666, exist_ok=False)
            undo.callback(_remove, path)
            path.write_bytes(text.encode())
        undo.pop_all()


def _remove(path: Path) -> None:
    with suppress(OSError):
        (path.rmdir if path.is_dir() else path.unlink)()
