"""`release edit` with an editor. What the user has typed is kept until it is in the record."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from helm_adopt.cli.confirm import carry_out
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import WriteFlags
from helm_adopt.files import TEMPORARY_FOLDER, read_file, writing_to
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.signals import forwarding
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.plan import Plan
from helm_adopt.release.edit_checks import InvalidEditError

_Planner = Callable[[str, str], Plan]  # takes the edited text, and the file's name
_EDITOR_VARIABLES = ("KUBE_EDITOR", "EDITOR", "VISUAL")


def edit_in_editor(invocation: Invocation, record: Record, plan_of: _Planner, flags: WriteFlags) -> ExitCode:
    editor = _editor(invocation)
    original = record.manifest.encode(errors="replace")
    draft = _new_draft(record, original)
    is_stored = False
    try:
        code = carry_out(invocation, _edited_plan(invocation, plan_of, editor, draft), flags)
        is_stored = code is ExitCode.OK and not flags.dry_run
        return code
    finally:
        if is_stored or not draft.exists() or draft.read_bytes() in (original, b""):
            draft.unlink(missing_ok=True)
        else:
            words = ("release", "edit", record.release.name, "--revision", str(record.revision), "--input", str(draft))
            again = invocation.commands.adopt(*words, namespace=record.release.namespace)
            invocation.console.say(f"Your edit is kept in {draft}, with the release's Secret data.")
            invocation.console.say(f"To go on with it: {again}")


def _editor(invocation: Invocation) -> str:
    if chosen := next(filter(None, (invocation.environ.get(name, "").strip() for name in _EDITOR_VARIABLES)), ""):
        return chosen
    if not invocation.console.is_terminal:
        raise AdoptError("there is no terminal to open an editor on", "Pass --input FILE, or set EDITOR.")
    return "vi"


def _new_draft(record: Record, content: bytes) -> Path:
    prefix = f"{record.release.name}.v{record.revision}-"
    with (
        writing_to(TEMPORARY_FOLDER, "Make room there, or pass --input."),
        tempfile.NamedTemporaryFile(prefix=prefix, suffix=".yaml", delete=False) as draft,
    ):
        draft.write(content)
    return Path(draft.name)


def _edited_plan(invocation: Invocation, plan_of: _Planner, editor: str, draft: Path) -> Plan:
    console = invocation.console
    while True:
        _run_editor(invocation, editor, draft)
        try:
            return plan_of(read_file(draft), str(draft))
        except InvalidEditError as error:
            if not console.is_terminal:
                raise
            console.error(error)
            if not console.confirm("Edit it again?"):
                raise AdoptError("cancelled; nothing was changed") from None


def _run_editor(invocation: Invocation, editor: str, draft: Path) -> None:
    """Runs the editor through the shell, as git does, so that EDITOR may hold arguments."""
    invocation.console.clear_progress()
    program = shlex.quote(editor) if Path(editor).is_file() else editor
    command = ["sh", "-c", f'{program} "$1"', "sh", str(draft)]
    # An editor gets Ctrl-C from the terminal itself, and has its own use for it.
    with forwarding(lambda _: None):
        code = subprocess.run(command, env=invocation.environ, stdout=sys.stderr, check=False).returncode
    if code:
        raise AdoptError(f"the editor ({editor}) ended with exit code {code}; nothing was changed", "Check EDITOR.")
