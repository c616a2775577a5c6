"""`install` and `upgrade`: Helm's own arguments, and a few of ours."""

from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from helm_adopt.cli.invocation import Invocation
from helm_adopt.cli.options import AdoptionFlags, ConsentFlags, WriteFlags, with_flag_groups
from helm_adopt.helm.deploy_command import DeployCommand, Verb, split_deploy_flags
from helm_adopt.helm.flags import Flags
from helm_adopt.model.errors import AdoptError

_HELP = """Adopt every conflict, then run `helm {verb}`, guarded.

Every flag of `helm {verb}` is Helm's, and so is stdout; the plan goes to stderr. A blocker stops before Helm runs, with
exit code 3. --dry-run stops after the plan.

When a deploy fails under --atomic or --rollback-on-failure, the adopted objects stay and get their contents back; all
else is cleaned up as Helm would. A deploy that finished is reverted by `helm rollback`, not by `undo`.
"""
_KEY = "helm_adopt.helm_flags"


class _DeployCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ours = {
            name: not getattr(parameter, "is_flag", False)
            for parameter in self.get_params(ctx)
            for name in (*parameter.opts, *parameter.secondary_opts)
        }
        verb = _verb(ctx)
        ctx.meta[_KEY], rest = split_deploy_flags(
            verb, args, ours, lambda name: Invocation.of(ctx).session.helm.flag_takes_value(verb, name)
        )
        return super().parse_args(ctx, rest)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["RELEASE", "CHART", "[HELM'S FLAGS]", "[OPTIONS]"]


def register(app: typer.Typer) -> None:
    for verb in ("install", "upgrade"):
        app.command(verb, cls=_DeployCommand, help=_HELP.format(verb=verb))(install_or_upgrade)


def _verb(context: typer.Context) -> Verb:
    return "install" if context.info_name == "install" else "upgrade"


@with_flag_groups
def install_or_upgrade(
    context: typer.Context,
    *,
    arguments: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    adoption: AdoptionFlags,
    skip_blocked: Annotated[bool, typer.Option("--skip-blocked", hidden=True)] = False,
    flags: ConsentFlags,
) -> int:
    from helm_adopt.cli.deploy_review import DeployReview
    from helm_adopt.deploy.run import run_deploy

    invocation, verb = Invocation.of(context), _verb(context)
    helm_flags: Flags = context.meta[_KEY]
    command = DeployCommand(verb, tuple(arguments or ()), helm_flags)
    if skip_blocked:
        raise AdoptError(
            f"{verb} does not take --skip-blocked, since Helm would refuse the skipped objects",
            "Deal with each blocker, or accept it with --allow CODE.",
        )
    program = invocation.commands.program
    if helm_flags.last("--save-plan"):
        raise AdoptError(
            f"{verb} saves no plan", f"Use `{program} RELEASE CHART --all-conflicts --dry-run --save-plan FILE`."
        )
    if helm_flags.is_on("--generate-name") or helm_flags.last("--name-template"):
        raise AdoptError("objects cannot be adopted for a generated name", "Name the release.")
    if len(command.arguments) != 2:
        raise AdoptError(
            f"{verb} takes two arguments, and has {len(command.arguments)}",
            f"Use `{program} {verb} RELEASE CHART [FLAGS]`, and check the spelling of each flag that has a value.",
        )
    how = adoption.options(invocation.session.namespace, flags.policy)
    dry_run = helm_flags.is_on("--dry-run")
    review = DeployReview(invocation, WriteFlags(**asdict(flags), dry_run=dry_run))
    return review.exit_code(run_deploy(invocation.session, review, command, how, dry_run=dry_run))
