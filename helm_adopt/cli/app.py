"""The tree of commands."""

from __future__ import annotations

import typer

from helm_adopt.cli.commands import adopt, deploy, doctor, owners, release, values
from helm_adopt.cli.commands.undo import history, undo
from helm_adopt.cli.connection_flags import flag_help

DEFAULT_COMMAND = "objects"

_HELP = """Adopt existing objects into a Helm release, repair stuck releases, and undo it all.

\b
  {program} my-app ./chart --all-conflicts --dry-run   see what Helm would refuse
  {program} upgrade --install my-app ./chart           check, adopt and deploy
  {program} my-app secret/app-credentials              adopt one object
  {program} doctor my-app                              why is Helm stuck?
  {program} undo                                       take back the last run

Without a command, the words are those of `{default}`: see `{program} {default} --help`.
"""
_EXIT_CODES = (
    "Exit codes: 0 done or nothing to do, 1 error, 2 changes pending (with --detailed-exitcode), "
    "3 blocked by a finding, 130 interrupted. `{program} --version` prints the versions. "
    "The manual is the docs folder of the project; docs/findings.md has the codes for --allow."
)


def build_app(program: str, *, as_kubectl: bool) -> typer.Typer:
    app = _group(
        _HELP.format(program=program, default=DEFAULT_COMMAND),
        f"{flag_help(as_kubectl)}\n\n{_EXIT_CODES.format(program=program)}",
    )
    release_app = _group("Read and repair Helm's release records.")
    adopt.register(app, DEFAULT_COMMAND, program)
    deploy.register(app)
    app.command()(history)
    app.command()(undo)
    owners.register(app)
    release.register(release_app)
    doctor.register(app)
    values.register(app)
    app.add_typer(release_app, name="release")
    return app


def _group(help_text: str, epilog: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        epilog=epilog,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # rich doubles the time of --help, and eats text in brackets
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
