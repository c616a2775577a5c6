"""`install`, `upgrade`, `rollback` and `uninstall`: Helm's own arguments, and a few of ours."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import ConsentFlags, DeployFlags, Format, GitopsContext, WriteFlags, with_flag_groups
from helm_adopt.helm.deploy_command import DeployCommand, split_deploy_flags
from helm_adopt.helm.flags import Flags, split_flags
from helm_adopt.model.errors import AdoptError

if TYPE_CHECKING:
    from helm_adopt.cli.deploy_review import DeployReview

_HELMS = """It takes every flag of `helm {verb}`. Helm's output goes to stdout, and the plan to stderr.
A blocker stops before Helm runs, with exit code 3. --dry-run shows the diff, and stops there;
with -o json, yaml or markdown it prints the plan on stdout."""
_SPARES = """If Helm would delete an object that holds data or is still in use, the object is kept and leaves the
release. --allow data-loss:KIND/NAME lets Helm delete it."""
_DEPLOY_HELP = f"""Check the deploy, adopt what it needs, then run `helm {{verb}}`.

{_HELMS}

{_SPARES}

When a deploy fails under --atomic or --rollback-on-failure, the adopted objects stay and get their contents back;
all else is cleaned up as Helm would. A deploy that finished is reverted by `rollback`, not by `undo`.
"""
_HELP = {
    "install": _DEPLOY_HELP,
    "upgrade": _DEPLOY_HELP,
    "rollback": f"Check a rollback like any deploy, then run `helm rollback`.\n\n{_HELMS}\n\n{_SPARES}",
    "uninstall": f"Run `helm uninstall`, but keep what holds data.\n\n{_HELMS}\n\n{_SPARES}",
}
_ARGUMENTS = {"rollback": "RELEASE [REVISION]", "uninstall": "RELEASE..."}
_KEY = "helm_adopt.helm_flags"

Arguments = Annotated[list[str] | None, typer.Argument(hidden=True)]


class _HelmCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ours, verb = _flags_of(self, ctx), ctx.info_name
        ctx.meta[_KEY], rest = split_deploy_flags(
            verb, args, ours, lambda name: Invocation.of(ctx).session.helm.flag_takes_value(verb, name)
        )
        standing = _from_variable(ctx).only(ours).without({"--upgrade-crds"} if verb == "rollback" else ())
        return super().parse_args(ctx, [*standing.words, *rest])

    def invoke(self, ctx: Any) -> Any:
        command, code = _command(ctx, ctx.params["arguments"]), ExitCode.ERROR
        try:
            code = super().invoke(ctx)
            return code
        finally:
            is_pending = command.is_dry_run and code == ExitCode.CHANGES_PENDING
            if code not in {ExitCode.OK, ExitCode.BLOCKED} and not is_pending:
                from helm_adopt.cli.report_file import append_failure

                append_failure(Invocation.of(ctx), command)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [_ARGUMENTS.get(ctx.info_name, "RELEASE CHART"), "[HELM'S FLAGS]", "[OPTIONS]"]


def _flags_of(command: Any, context: Any) -> dict[str, bool]:
    """Returns each flag of ours, and whether it takes a value."""
    return {
        name: not getattr(parameter, "is_flag", False)
        for parameter in command.get_params(context)
        for name in (*parameter.opts, *parameter.secondary_opts)
    }


def _from_variable(context: Any) -> Flags:
    """Reads HELM_ADOPT_FLAGS, which may hold any of our flags for `upgrade`. Other verbs take those that they have."""
    known = _flags_of(context.parent.command.commands["upgrade"], context)
    flags, rest = split_flags(
        Invocation.of(context).environ.get("HELM_ADOPT_FLAGS", "").split(), known.get, {"y": "--yes"}
    )
    if rest:
        program = Invocation.of(context).commands.program
        raise AdoptError(
            f'HELM_ADOPT_FLAGS has "{rest[0].partition("=")[0]}"',
            f"It takes only those under Options in `{program} upgrade --help`. Give Helm's flags on the command line.",
        )
    return flags


def register(app: typer.Typer, _: str) -> None:
    for verb, text in _HELP.items():
        app.command(verb, cls=_HelmCommand, help=text.format(verb=verb))(uninstall if verb == "uninstall" else deploy)


@with_flag_groups
def deploy(
    context: typer.Context,
    *,
    arguments: Arguments = None,
    adoption: DeployFlags,
    skip_blocked: Annotated[bool, typer.Option("--skip-blocked", hidden=True)] = False,
    flags: ConsentFlags,
) -> int:
    invocation, command = Invocation.of(context), _command(context, arguments)
    verb, program = command.verb, invocation.commands.program
    if skip_blocked:
        raise AdoptError(
            f"{verb} does not take --skip-blocked, since Helm would refuse the skipped objects",
            "Deal with each blocker, or accept it with --allow CODE.",
        )
    if verb == "rollback" and adoption.upgrade_crds:
        raise AdoptError(
            "a rollback does not take --upgrade-crds", "Leave it out. The CRDs from crds/ stay as they are."
        )
    if command.flags.last("--save-plan"):
        raise AdoptError(
            f"{verb} saves no plan", f"Use `{program} RELEASE CHART --all-conflicts --dry-run --save-plan FILE`."
        )
    if command.flags.is_on("--generate-name") or command.flags.last("--name-template"):
        raise AdoptError("objects cannot be adopted for a generated name", "Name the release.")
    if len(command.arguments) not in ((1, 2) if verb == "rollback" else (2,)):
        raise _wrong_arguments(invocation, command, "one or two arguments" if verb == "rollback" else "two arguments")
    if verb == "rollback" and not all(map(str.isdecimal, command.arguments[1:])):
        history = invocation.commands.helm("history", command.arguments[0], namespace=invocation.session.namespace)
        raise AdoptError(f'"{command.arguments[1]}" is not the number of a revision', f"See the revisions: {history}")

    invocation.session.helm.start_version()
    from helm_adopt.deploy.run import run_deploy

    session, (review, command) = invocation.session, _review(invocation, command, flags)
    return review.exit_code(run_deploy(session, review, command, adoption.options(session.namespace, flags.policy)))


@with_flag_groups
def uninstall(
    context: typer.Context, *, arguments: Arguments = None, gitops_context: GitopsContext = "", flags: ConsentFlags
) -> int:
    from helm_adopt.deploy.run import run_deploy

    invocation, command = Invocation.of(context), _command(context, arguments)
    if not command.arguments:
        raise _wrong_arguments(invocation, command, "a release")
    review, command = _review(invocation, command, flags)
    how = AdoptionOptions(gitops_context=gitops_context, policy=flags.policy)
    return review.exit_code(run_deploy(invocation.session, review, command, how))


def _command(context: Any, arguments: list[str] | None) -> DeployCommand:
    return DeployCommand(context.info_name, tuple(arguments or ()), context.meta[_KEY])


def _review(
    invocation: Invocation, command: DeployCommand, flags: ConsentFlags
) -> tuple["DeployReview", DeployCommand]:
    """Returns the review, and the command for Helm. -o is ours in a dry run, unless the caller has asked for Helm."""
    from helm_adopt.cli.deploy_review import DeployReview

    output, asked = Format.TEXT, command.flags.value("--output") or "table"
    if command.is_dry_run and not invocation.is_stand_in:
        if asked not in {"table", *(each.value for each in Format)}:
            raise AdoptError(f'"{asked}" is no format of a plan', "Use -o json, -o yaml or -o markdown.")
        output = output if asked == "table" else Format(asked)
        command = replace(command, flags=command.flags.without({"--output"}))
    elif asked == "markdown":
        raise AdoptError(
            f"-o is Helm's flag in this {command.verb}, and Helm has no Markdown",
            f"Use `{invocation.commands.program} {command.verb} --dry-run`, or set HELM_ADOPT_REPORT=FILE.",
        )
    return DeployReview(invocation, WriteFlags(**asdict(flags), dry_run=command.is_dry_run, output=output)), command


def _wrong_arguments(invocation: Invocation, command: DeployCommand, wanted: str) -> AdoptError:
    usage = f"{invocation.commands.program} {command.verb} {_ARGUMENTS.get(command.verb, 'RELEASE CHART')} [FLAGS]"
    return AdoptError(
        f"{command.verb} takes {wanted}, and has {len(command.arguments)}",
        f"Use `{usage}`, and check the spelling of each flag that has a value.",
    )
