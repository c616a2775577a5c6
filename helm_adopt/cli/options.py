"""The flags that several commands share. A dataclass here is a group of flags: see `with_flag_groups`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from functools import wraps
from typing import Annotated, Any

import typer

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.cli.invocation import Invocation
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Release

KubeVersion = Annotated[
    str | None,
    typer.Option("--kube-version", metavar="VERSION", help="Look ahead to this version of Kubernetes, such as 1.34."),
]


class Format(str, Enum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    MARKDOWN = "markdown"


Output = Annotated[Format, typer.Option("--output", "-o", help="Format of the result.")]
Selector = Annotated[str | None, typer.Option("--selector", "-l", metavar="SELECTOR", help="Choose objects by label.")]
ObjectNamespace = Annotated[
    str, typer.Option("--object-namespace", metavar="NAMESPACE", help="Where the objects are, if not in the release's.")
]
GitopsContext = Annotated[
    str,
    typer.Option("--gitops-context", metavar="CONTEXT", help="The cluster on which Argo CD or Flux runs, if another."),
]


Verbose = Annotated[bool, typer.Option("--verbose", help="Show the whole diff of each object.")]


@dataclass
class ConsentFlags:
    """The flags of every command that writes, those under Helm's own verbs too."""

    yes: Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")] = False
    allow: Annotated[
        list[str] | None,
        typer.Option(
            "--allow", metavar="CODE[:KIND/NAME]", help="Accept a risk, for one object or for all. Repeatable."
        ),
    ] = None
    deny: Annotated[
        list[str] | None,
        typer.Option("--deny", metavar="CODE[,CODE]|warnings", help="Make these findings, or all warnings, block."),
    ] = None
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 2 when a dry run finds changes.")
    ] = False
    verbose: Verbose = False

    def __post_init__(self) -> None:
        self.policy = Policy.parse(self.allow or (), self.deny or ())


@dataclass
class WriteFlags(ConsentFlags):
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run every check and show the plan; write nothing.")] = (
        False
    )
    output: Output = Format.TEXT


@dataclass
class SkippingFlags(WriteFlags):
    """The write flags with --skip-blocked, for a plan that still makes sense without its blocked parts."""

    skip_blocked: Annotated[
        bool, typer.Option("--skip-blocked", help="Leave out what is blocked, and go on with the rest.")
    ] = False

    def __post_init__(self) -> None:
        self.policy = Policy.parse(self.allow or (), self.deny or (), skip_blocked=self.skip_blocked)


@dataclass
class AdoptionFlags:
    keys_only: Annotated[
        bool,
        typer.Option(
            "--keys-only",
            help="Write only the ownership metadata; leave the field managers, and add no keep annotation.",
        ),
    ] = False
    keep: Annotated[
        bool | None,
        typer.Option(
            "--keep/--no-keep",
            help=(
                "Set helm.sh/resource-policy: keep on every adopted object, or on none. "
                "Default: on kinds that hold data."
            ),
        ),
    ] = None
    recreate: Annotated[
        bool,
        typer.Option(
            "--recreate",
            help=(
                "Delete the objects, so that Helm creates them anew. With a chart: only those that Helm cannot update."
            ),
        ),
    ] = False
    from_release: Annotated[
        str, typer.Option("--from-release", metavar="[NAMESPACE/]NAME", help="Move objects out of this live release.")
    ] = ""
    pause_gitops: Annotated[
        bool, typer.Option("--pause-gitops", help="Pause Argo CD or Flux first, and guard against their pruning.")
    ] = False
    gitops_context: GitopsContext = ""

    def options(self, namespace: str, policy: Policy) -> AdoptionOptions:
        if self.keys_only and self.keep:
            raise AdoptError("--keys-only writes no keep annotation", "Leave out --keys-only or --keep.")
        other_namespace, _, name = self.from_release.rpartition("/")
        source = Release.checked(name, other_namespace or namespace) if self.from_release else None
        return AdoptionOptions(
            self.keys_only, self.keep, self.recreate, source, self.pause_gitops, self.gitops_context, policy
        )


@dataclass
class DeployFlags(AdoptionFlags):
    move_volumes: Annotated[
        bool,
        typer.Option(
            "--move-volumes", help="Give each new claim the volume of the claim that it replaces. Stops their pods."
        ),
    ] = False
    moved: Annotated[
        list[str] | None,
        typer.Option("--moved", metavar="OLD=NEW", help="Say which object replaces which: sts/a=sts/b. Repeatable."),
    ] = None
    upgrade_crds: Annotated[
        bool, typer.Option("--upgrade-crds", help="Apply the chart's crds/ first, which Helm never upgrades.")
    ] = False

    def options(self, namespace: str, policy: Policy) -> AdoptionOptions:
        pairs = [pair.partition("=")[::2] for text in self.moved or () for pair in text.split(",")]
        if not all("/" in old and "/" in new for old, new in pairs):
            raise AdoptError("--moved takes two objects as KIND/NAME=KIND/NAME", "For example: --moved sts/a=sts/b")
        return replace(
            super().options(namespace, policy),
            move_volumes=self.move_volumes,
            moved=tuple(pairs),
            upgrade_crds=self.upgrade_crds,
        )


def with_flag_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Lets a command take a dataclass of flags as one parameter. Typer sees each of its fields as a parameter."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, declared in parameters.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [declared])
    ]

    @wraps(command)
    def call(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
            if isinstance(values[name], ConsentFlags):
                values[name].policy = Invocation.of(values["context"]).policy(values[name].policy)
        return command(**values)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call
