"""`doctor`, `release unlock` and `release fix-apis`."""

from typing import Annotated

import typer

from helm_adopt.cli import options
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Policy

ReleaseName = Annotated[str, typer.Argument(metavar="RELEASE", help="The release to repair.")]
KubeVersion = Annotated[
    str | None,
    typer.Option("--kube-version", metavar="VERSION", help="Look ahead to this version of Kubernetes, such as 1.34."),
]


def register(app: typer.Typer, release_app: typer.Typer) -> None:
    app.command()(doctor)
    release_app.command()(unlock)
    release_app.command("fix-apis")(fix_apis)


def doctor(
    context: typer.Context,
    release: Annotated[
        str | None, typer.Argument(metavar="[RELEASE]", help="Default: every release in the namespace.")
    ] = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")] = False,
    input_file: Annotated[
        str | None, typer.Option("--input", metavar="FILE|-", help="Helm's error text, or a log that holds it.")
    ] = None,
    kube_version: KubeVersion = None,
    fix: Annotated[bool, typer.Option("--fix", help="Carry out `unlock` and `fix-apis`, as one plan.")] = False,
    gitops_context: options.GitopsContext = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    skip_blocked: Annotated[
        bool, typer.Option("--skip-blocked", help="With --fix: leave blocked releases out, and repair the rest.")
    ] = False,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Find out why Helm is stuck, and what gets it going.

    Lists every problem in the order to fix them, each with its command, and exits with 3 if one is a blocker. It
    writes nothing without --fix.
    """
    from helm_adopt.cli.piped_input import read_given_input
    from helm_adopt.cli.views.doctor import fix_and_report, report
    from helm_adopt.doctor.diagnose import DoctorRequest
    from helm_adopt.health.api_checks import parse_kube_version

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or (), skip_blocked=skip_blocked))
    target = None if kube_version is None else parse_kube_version(kube_version)
    log = None if input_file is None else read_given_input(invocation.console, input_file)
    request = DoctorRequest.of(invocation.session, release, all_namespaces, log, target, gitops_context)
    return (fix_and_report if fix else report)(invocation, request, flags)


def unlock(
    context: typer.Context,
    release: ReleaseName,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the stuck revision instead, and any corrupt record.")
    ] = False,
    revision: Annotated[
        int | None, typer.Option("--revision", metavar="N", help="With --delete: this revision only.")
    ] = None,
    gitops_context: options.GitopsContext = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Free a release that is stuck pending or uninstalling.

    Marks the stuck revision failed, so that a rollback or an uninstall still cleans up after it. It is blocked while
    Helm may still be at work; if you know that it is not, pass --allow maybe-running.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.release.repair import plan_unlock

    if revision is not None and not delete:
        raise AdoptError("--revision chooses what --delete deletes", "Add --delete, or leave --revision out.")
    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    plan = plan_unlock(invocation.session, release, delete=delete, revision=revision, gitops_context=gitops_context)
    return carry_out(invocation, plan, flags)


def fix_apis(
    context: typer.Context,
    release: ReleaseName,
    kube_version: KubeVersion = None,
    gitops_context: options.GitopsContext = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    allow: options.Allow = None,
    detailed_exitcode: options.DetailedExitcode = False,
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """Replace removed APIs in a release's records.

    Converts every revision and its hooks, so that upgrade, rollback and uninstall work again. Kinds without a
    successor are dropped from the records. No live object is touched.
    """
    from helm_adopt.cli.confirm import carry_out
    from helm_adopt.health.api_checks import parse_kube_version
    from helm_adopt.release.repair import plan_fix_apis

    invocation = Invocation.of(context)
    flags = WriteFlags(output, dry_run, yes, detailed_exitcode, Policy.parse(allow or ()))
    target = None if kube_version is None else parse_kube_version(kube_version)
    return carry_out(invocation, plan_fix_apis(invocation.session, release, target, gitops_context), flags)
