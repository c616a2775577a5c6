"""`release show`, `edit`, `backup`, `restore` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer

from helm_adopt.cli import options
from helm_adopt.cli.chart_options import CHART_FLAGS_HELP, ChartCommand, chart_flags
from helm_adopt.cli.console import Line
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.model.commands import counted
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Policy
from helm_adopt.model.record_parts import RecordPart

ReleaseName = Annotated[str, typer.Argument(metavar="RELEASE", help="The release's name.")]
Revision = Annotated[int | None, typer.Option("--revision", metavar="N", help="A revision. Default: the latest.")]


def register(release_app: typer.Typer) -> None:
    for command in (show, edit, backup, restore):
        release_app.command()(command)
    release_app.command(cls=ChartCommand, epilog=CHART_FLAGS_HELP)(rebuild)


def show(
    context: typer.Context,
    release: ReleaseName,
    revision: Revision = None,
    part: Annotated[RecordPart | None, typer.Option("--part", help="Print this part of one revision.")] = None,
    show_secrets: Annotated[bool, typer.Option("--show-secrets", help="Print Secret data and values too.")] = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Decode a release's records, also those that Helm skips.

    Lists the revisions, or prints one part of a revision. Secret data and values are hidden without --show-secrets.
    """
    from helm_adopt.cli.views.release import show_part, show_revisions

    invocation = Invocation.of(context)
    named = invocation.session.release(release)
    if part is None:
        show_revisions(invocation, output, named, revision, show_secrets=show_secrets)
    else:
        show_part(invocation, output, named, revision, part, show_secrets=show_secrets)
    return ExitCode.OK


def edit(
    context: typer.Context,
    release: ReleaseName,
    revision: Revision = None,
    source: Annotated[
        str | None, typer.Option("--input", metavar="FILE|-", help="Take the new manifest from here, not an editor.")
    ] = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Edit the manifest that Helm has stored for a release.

    Opens it in $KUBE_EDITOR or $EDITOR, checks the result, shows the diff and writes it back. The live objects are
    not touched.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.cli.editor import edit_in_editor
    from helm_adopt.cli.piped_input import read_given_input
    from helm_adopt.release.edit import plan_edit
    from helm_adopt.release.select import read_history, readable_record

    invocation = Invocation.of(context)
    session = invocation.session
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    history = read_history(session, session.release(release))
    record = readable_record(session, history, revision)
    if source is None:
        return edit_in_editor(invocation, history, record, flags)
    text = read_given_input(invocation.console, source)
    return carry_out(invocation, plan_edit(session, history, record, text, _input_name(source)), flags)


def backup(
    context: typer.Context,
    release: ReleaseName,
    file: Annotated[str, typer.Option("--file", metavar="FILE", help="Where to save the records.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Save every revision of a release to a file.

    The file holds the release's Secret data and values. `release restore` and `kubectl create -f` put it back.
    """
    from helm_adopt.cli.views.formats import finding_lines, show_report
    from helm_adopt.release.backup import back_up

    invocation = Invocation.of(context)
    named = invocation.session.release(release)
    revisions, findings = back_up(invocation.session, named, Path(file).expanduser(), overwrite=overwrite)
    way_back = invocation.commands.adopt("release", "restore", file, namespace=named.namespace)
    lines = [
        *finding_lines(findings),
        Line(f"Saved {counted(len(revisions), 'revision')} to {file}. It holds Secret data and values: keep it safe."),
        Line(f"To put them back: {way_back}"),
    ]
    facts = {"file": file, "revisions": revisions, "findings": [finding.to_json() for finding in findings]}
    show_report(invocation, output, named, facts, lines)
    return ExitCode.OK


def restore(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A backup, or - for standard input.")],
    release: Annotated[str, typer.Option("--release", metavar="NAME", help="Restore only this release.")] = "",
    revision: Annotated[int | None, typer.Option("--revision", metavar="N", help="Restore only this revision.")] = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Put release records back from a backup.

    Takes a file from `release backup`, or the output of `kubectl get secret -o yaml`. Asks before it replaces a record
    that differs. The live objects are not touched.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.cli.piped_input import read_given_input
    from helm_adopt.release.restore import plan_restore

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    text = read_given_input(invocation.console, file)
    return carry_out(invocation, plan_restore(invocation.session, text, file, release, revision), flags)


def rebuild(
    context: typer.Context,
    release: ReleaseName,
    chart: Annotated[str | None, typer.Argument(metavar="[CHART]", help="The chart that was deployed.")] = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Write a new record for a release whose records are lost.

    With the chart and its values, the record is a full one. Without, it is built from the objects that carry the
    release's keys, and has no values and no hooks. The live objects are not touched.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.helm.render import Chart
    from helm_adopt.release.rebuild import plan_rebuild

    invocation, helm_flags = Invocation.of(context), chart_flags(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    if helm_flags.items and not chart:
        raise AdoptError(f"{helm_flags.items[0].name} needs a chart", "Name the chart after the release.")
    session = invocation.session
    plan = plan_rebuild(session, session.release(release), Chart(chart, helm_flags) if chart else None)
    return carry_out(invocation, plan, flags)


def _input_name(source: str) -> str:
    return "standard input" if source == "-" else source
