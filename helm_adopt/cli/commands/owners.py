"""`owner`, `disown`, `pause` and `resume`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from helm_adopt.cli import options
from helm_adopt.cli.connection_flags import parse_duration
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Policy

if TYPE_CHECKING:
    from helm_adopt.gitops.edits import ClusterPlan

Objects = Annotated[list[str], typer.Argument(metavar="KIND/NAME...", help="Objects, as kubectl names them.")]


def register(app: typer.Typer) -> None:
    for command in (owner, disown, pause, resume):
        app.command()(command)


def owner(
    context: typer.Context,
    objects: Objects,
    selector: options.Selector = None,
    gitops_context: options.GitopsContext = "",
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Say who manages objects, and on what evidence.

    Also whether that owner will fight back, how to hand the object over, and who manages the owner in turn.
    """
    from helm_adopt.cli.views.formats import show_report
    from helm_adopt.cli.views.owner import owner_facts, owner_lines
    from helm_adopt.scan.owner import report_owners

    invocation = Invocation.of(context)
    reports = report_owners(invocation.session, objects, selector, gitops_context)
    show_report(invocation, output, None, owner_facts(reports), owner_lines(reports))
    return ExitCode.OK


def disown(
    context: typer.Context,
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="The release that lets go.")],
    objects: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND/NAME]...", help="Objects, as kubectl names them.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every object; the release's records go too.")] = False,
    selector: options.Selector = None,
    object_namespace: options.ObjectNamespace = "",
    gitops_context: options.GitopsContext = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Let go of objects, and leave them running.

    The release forgets them in every revision, and they lose Helm's keys.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.move.disown import DisownRequest, plan_disown

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    request = DisownRequest(release, tuple(objects or ()), everything, selector, object_namespace, gitops_context)
    return carry_out(invocation, plan_disown(invocation.session, request), flags)


def pause(
    context: typer.Context,
    objects: Objects,
    selector: options.Selector = None,
    gitops_context: options.GitopsContext = "",
    timeout: Annotated[
        str, typer.Option("--timeout", metavar="DURATION", help="How long to wait for a running sync.")
    ] = "2m",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Stop Argo CD or Flux from changing objects.

    Name the objects, or the Application, Kustomization or HelmRelease itself. Needs no argocd or flux login.
    """
    from helm_adopt.gitops.pause import plan_pause

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    try:
        seconds = parse_duration(timeout)
    except ValueError:
        raise AdoptError(f'"{timeout}" is not a valid value for --timeout', "Give one such as 45s or 2m.") from None
    return _carry_out(invocation, plan_pause(invocation.session, objects, selector, gitops_context, seconds), flags)


def resume(
    context: typer.Context,
    objects: Objects,
    selector: options.Selector = None,
    gitops_context: options.GitopsContext = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """End a pause, with the exact setting from before it.

    That setting is kept in the cluster, so this works from any machine.
    """
    from helm_adopt.gitops.resume import plan_resume

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    return _carry_out(invocation, plan_resume(invocation.session, objects, selector, gitops_context), flags)


def _carry_out(invocation: Invocation, placed: ClusterPlan, flags: WriteFlags) -> ExitCode:
    from helm_adopt.cli.confirm import carry_out

    there = replace(invocation, settings=placed.session.settings, commands=placed.session.commands)
    return carry_out(invocation if placed.session is invocation.session else there, placed.plan, flags)
