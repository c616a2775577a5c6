"""The flags that several commands share."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated

import typer

from helm_adopt.model.findings import Policy


class Format(str, Enum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    MARKDOWN = "markdown"


Output = Annotated[Format, typer.Option("--output", "-o", help="Format of the result.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Run every check and show the plan; write nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
Allow = Annotated[
    list[str] | None, typer.Option("--allow", metavar="CODE[,CODE]", help="Accept the risk that a finding names.")
]
DetailedExitcode = Annotated[bool, typer.Option("--detailed-exitcode", help="Exit with 2 when changes are pending.")]
SkipBlocked = Annotated[
    bool, typer.Option("--skip-blocked", help="Leave blocked objects out, and go on with the rest.")
]
Selector = Annotated[str | None, typer.Option("--selector", "-l", metavar="SELECTOR", help="Choose objects by label.")]
ObjectNamespace = Annotated[
    str, typer.Option("--object-namespace", metavar="NAMESPACE", help="Where the objects are, if not in the release's.")
]
GitopsContext = Annotated[
    str,
    typer.Option("--gitops-context", metavar="CONTEXT", help="The cluster on which Argo CD or Flux runs, if another."),
]


@dataclass(frozen=True)
class WriteFlags:
    """What every command that writes takes."""

    output: Format = Format.TEXT
    dry_run: bool = False
    yes: bool = False
    detailed_exitcode: bool = False
    policy: Policy = field(default_factory=Policy)
