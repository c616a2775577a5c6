"""`release backup`: every revision of a release, in one file."""

from __future__ import annotations

import errno
import os
import tempfile
from pathlib import Path

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.refs import Release
from helm_adopt.release.backup_format import write_backup
from helm_adopt.release.select import read_history
from helm_adopt.session import Session

_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.ENOSYS}


def back_up(session: Session, release: Release, path: Path, *, overwrite: bool) -> tuple[list[int], list[Finding]]:
    """The revisions that were saved, and what is wrong with them."""
    if str(path) == "-":
        raise AdoptError("a backup holds Secret data, and is never printed", "Pass the name of a file.")
    history = read_history(session, release)
    try:
        _save(path, write_backup(history).encode(), overwrite=overwrite)
    except FileExistsError:
        raise AdoptError(
            f"{path} exists, and holds something else", "Choose another name, or pass --overwrite to replace it."
        ) from None
    except OSError as error:
        raise AdoptError(
            f"cannot write {path}: {error.strerror}", "Choose a file in a folder that you can write."
        ) from None
    findings = [
        warning(Code.CORRUPT_RECORD, f"revision {record.revision} is saved as it is, corrupt: {corruption.problem}")
        for record in history.records
        if (corruption := record.corruption)
    ]
    return [record.revision for record in history.records], findings


def _save(path: Path, content: bytes, *, overwrite: bool) -> None:
    """The file appears whole, with mode 0600, or not at all."""
    if path.exists() and not path.is_file():
        raise AdoptError(f"{path} is not a regular file", "Pass the name of a file.")
    target = Path(os.path.realpath(path))
    is_repeat = target.is_file() and target.stat().st_size == len(content) and target.read_bytes() == content
    descriptor, name = tempfile.mkstemp(prefix=".helm-adopt-", dir=target.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if overwrite or is_repeat or not _linked(draft, target):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _linked(draft: Path, target: Path) -> bool:
    """Unlike a rename, a link fails where the name is taken. False when the name is free and a rename has to do."""
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        if target.exists():
            raise FileExistsError from None
        return False
    return True
