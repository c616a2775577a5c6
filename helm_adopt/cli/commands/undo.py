"""`undo` and `history`."""

from typing import Annotated

import typer

from helm_adopt.cli import options
from helm_adopt.cli.console import Line, table
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Policy


def undo(
    context: typer.Context,
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run from `history`. Default: the latest.")
    ] = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    skip_blocked: options.SkipBlocked = False,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Revert a run.

    Labels, annotations, field managers, deleted objects and release records go back to what they were. Later edits by
    others stay. Once Helm has deployed an object, undo is blocked: use `helm rollback` or `disown` then.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.undo.plan import plan_undo

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or (), skip_blocked=skip_blocked))
    return carry_out(invocation, plan_undo(invocation.session, run), flags)


def history(context: typer.Context, output: options.Output = Format.TEXT) -> ExitCode:
    """List past runs.

    Those made on this cluster from this machine, newest first.
    """
    from helm_adopt.cli.views.formats import show_report
    from helm_adopt.undo.history import list_runs

    invocation = Invocation.of(context)
    past, problems = list_runs(invocation.session)
    for problem in problems:
        invocation.console.say(f"Warning: {problem.cause}. {problem.next_step}")
    here = [each for each in past if each.is_here]
    rows = [
        (
            each.run.id,
            f"{each.run.started:%Y-%m-%d %H:%M:%S}",
            f"{each.run.action} {each.run.undoes}",
            str(each.run.release or ""),
            each.status,
            listed([str(ref) for ref in each.run.objects], 2),
        )
        for each in here
    ]
    lines = (
        table([("RUN", "STARTED (UTC)", "COMMAND", "RELEASE", "STATUS", "OBJECTS"), *rows])
        if rows
        else [Line("No runs.")]
    )
    if elsewhere := len(past) - len(here):
        lines += [Line(), Line(f"Not shown: {counted(elsewhere, 'run')} on other clusters.")]
    runs = [
        {
            "run": each.run.id,
            "started": f"{each.run.started:%Y-%m-%dT%H:%M:%SZ}",
            "command": each.run.action,
            "release": each.run.release and each.run.release.to_json(),
            "status": each.status,
            "undoes": each.run.undoes or None,
            "objects": [ref.to_json() for ref in each.run.objects],
        }
        for each in here
    ]
    show_report(invocation, output, None, {"runs": runs}, lines)
    return ExitCode.OK
