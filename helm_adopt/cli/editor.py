"""`release edit` with an editor. What the user has typed is kept until it is in the record."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from helm_adopt.cli.confirm import carry_out
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import WriteFlags
from helm_adopt.files import read_file
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.signals import forwarding
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.plan import Plan
from helm_adopt.release.edit import plan_edit
from helm_adopt.release.edit_checks import InvalidEditError

_EDITOR_VARIABLES = ("KUBE_EDITOR", "EDITOR", "VISUAL")


def edit_in_editor(invocation: Invocation, history: History, record: Record, flags: WriteFlags) -> ExitCode:
    editor = _editor(invocation)
    original = record.manifest.encode(errors="replace")
    draft = _new_draft(record, original)
    is_stored = False
    try:
        code = carry_out(invocation, _edited_plan(invocation, history, record, editor, draft), flags)
        is_stored = code is ExitCode.OK and not flags.dry_run
        return code
    finally:
        if is_stored or not draft.exists() or draft.read_bytes() in (original, b""):
            draft.unlink(missing_ok=True)
        else:
            words = ("release", "edit", history.release.name, "--revision", str(record.revision), "--input", str(draft))
            again = invocation.commands.adopt(*words, namespace=history.release.namespace)
            invocation.console.say(f"Your edit is kept in {draft}, with the release's Secret data.")
            invocation.console.say(f"To go on with it: {again}")


def _editor(invocation: Invocation) -> str:
    if chosen := next(filter(None, (invocation.environ.get(name, "").strip() for name in _EDITOR_VARIABLES)), ""):
        return chosen
    if not invocation.console.is_terminal:
        raise AdoptError("there is no terminal to open an editor on", "Pass --input FILE, or set EDITOR.")
    return "vi"


def _new_draft(record: Record, content: bytes) -> Path:
    try:
        descriptor, name = tempfile.mkstemp(prefix=f"{record.release.name}.v{record.revision}-", suffix=".yaml")
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
    except OSError as error:
        raise AdoptError(
            f"cannot write a file for the editor: {error.strerror}", "Set TMPDIR, or pass --input."
        ) from None
    return Path(name)


def _edited_plan(invocation: Invocation, history: History, record: Record, editor: str, draft: Path) -> Plan:
    console = invocation.console
    while True:
        _run_editor(invocation, editor, draft)
        try:
            return plan_edit(invocation.session, history, record, read_file(draft), str(draft))
        except InvalidEditError as error:
            if not console.is_terminal:
                raise
            console.error(error)
            if not console.confirm("Edit it again?"):
                raise AdoptError("cancelled; nothing was changed") from None


def _run_editor(invocation: Invocation, editor: str, draft: Path) -> None:
    """Through the shell, as git does, so that EDITOR may hold arguments. Our stdout is kept for the result."""
    invocation.console.clear_progress()
    program = shlex.quote(editor) if Path(editor).is_file() else editor
    command = ["sh", "-c", f'{program} "$1"', "sh", str(draft)]
    # An editor gets Ctrl-C from the terminal itself, and has its own use for it.
    with forwarding(lambda _: None):
        code = subprocess.run(command, env=invocation.environ, stdout=sys.stderr, check=False).returncode
    if code:
        raise AdoptError(f"the editor ({editor}) ended with exit code {code}; nothing was changed", "Check EDITOR.")
