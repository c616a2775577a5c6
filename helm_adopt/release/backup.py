"""`release backup`: every revision of a release, in one file."""

from __future__ import annotations

from pathlib import Path

from helm_adopt.files import write_private_file, writing_to
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.refs import Release
from helm_adopt.release.backup_format import write_backup
from helm_adopt.release.select import read_history
from helm_adopt.session import Session


def back_up(session: Session, release: Release, path: Path, *, overwrite: bool) -> tuple[list[int], list[Finding]]:
    """Writes the backup. Returns the revisions that were saved, and what is wrong with them."""
    if str(path) == "-":
        raise AdoptError("a backup holds Secret data, and is never printed", "Pass the name of a file.")
    history = read_history(session, release)
    content = write_backup(history).encode()
    with writing_to(path):
        if path.exists() and not path.is_file():
            raise AdoptError(f"{path} is not a regular file", "Pass the name of a file.")
        if path.exists() and not overwrite and path.read_bytes() != content:
            next_step = "Choose another name, or pass --overwrite to replace it."
            raise AdoptError(f"{path} exists, and holds something else", next_step)
    write_private_file(path, content)
    findings = [
        warning(Code.CORRUPT_RECORD, f"revision {record.revision} is saved as it is, corrupt: {corruption.problem}")
        for record in history.records
        if (corruption := record.corruption)
    ]
    return [record.revision for record in history.records], findings
