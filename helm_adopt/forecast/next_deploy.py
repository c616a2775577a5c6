"""The deploy to come: what it renders, what it starts from, and how Helm will send it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from helm_adopt.forecast.crd_schemas import defined_kind
from helm_adopt.helm.chart_files import templates_with_lookup
from helm_adopt.helm.flags import Flags
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method, method_of
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.render import Chart, Rendering, render
from helm_adopt.helm.versions import (
    FIRST_UPGRADE_DROPS_APPLY_FLAGS,
    ROLLS_BACK_OVER_UNLISTED,
    SERVER_DRY_RUN,
    SERVER_SIDE_APPLY,
    Version,
)
from helm_adopt.kube.cluster import Lookup
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.refs import Json, Ref
from helm_adopt.session import Session
from helm_adopt.threads import both

HookVerb = Literal["install", "upgrade", "rollback", "delete"]  # as hooks name them


@dataclass(frozen=True, repr=False)
class NextDeploy:
    verb: HookVerb
    helm_version: Version
    chart: Chart | None  # None when only its manifests are known
    flags: Flags
    method: Method
    objects: dict[Ref, Document]
    hooks: dict[Ref, Document]  # those that will run
    crds: dict[Ref, Document]  # those that Helm will apply over existing ones
    base: Record | None  # the revision that Helm compares with
    previous: dict[Ref, Document]  # its objects
    previous_live: Lookup
    findings: tuple[Finding, ...] = ()
    unserved: tuple[Ref, ...] = ()  # Helm refuses the deploy for these
    payload: Json | None = None  # the record that Helm will store, where its dry run gives it
    repeated: frozenset[Ref] = frozenset()  # rendered more than once
    unnamed_hooks: tuple[Document, ...] = ()  # they have a generateName, and are not in `hooks`
    blind_templates: frozenset[str] = frozenset()  # they call `lookup`, which found nothing in this rendering

    @property
    def installs(self) -> bool:
        return self.verb == "install"

    @property
    def is_whole(self) -> bool:
        """Whether all of the deploy is known.

        Manifests that the user gave may be a part, or rendered without `lookup`.
        """
        return self.chart is not None or self.verb in {"rollback", "delete"}

    @property
    def events(self) -> frozenset[str]:
        return frozenset({f"pre-{self.verb}", f"post-{self.verb}"})

    @property
    def hook_method(self) -> Method:
        """Helm 4's uninstall applies its hooks server-side, however the release was deployed."""
        return Method.SERVER_SIDE if self.verb == "delete" and self.helm_version in SERVER_SIDE_APPLY else self.method

    @property
    def stops_at_unlisted(self) -> bool:
        """Whether a rollback fails on an object that exists and that the latest revision lacks."""
        return self.method is not Method.SERVER_SIDE or self.helm_version not in ROLLS_BACK_OVER_UNLISTED

    @cached_property
    def first_hooks(self) -> dict[Ref, Document]:
        """The hooks that run before Helm writes the objects, in Helm's order."""
        first = ((ref, hook) for ref, hook in self.hooks.items() if f"pre-{self.verb}" in hook.hook_events)
        return dict(sorted(first, key=lambda each: (each[1].hook_weight, each[0].name)))

    def program_run_before(self, ref: Ref) -> Ref | None:
        """Returns a hook that runs before Helm writes this object or hook, and could do anything to the cluster."""
        earlier = takewhile(lambda each: each != ref, self.first_hooks)
        return next((each for each in earlier if each.group_kind in {("batch", "Job"), ("", "Pod")}), None)

    def is_blind(self, document: Document) -> bool:
        """Says whether the real deploy may render this otherwise. Any template can call a partial."""
        name = PurePosixPath(document.source).name
        return any(each == name or each.startswith("_") for each in self.blind_templates)


def deploy_of_chart(session: Session, history: History, chart: Chart, *, installs: bool) -> NextDeploy:
    session.progress(f"rendering {chart}", 0, 0)
    base = None if installs else history.base
    rendering, start = both(
        lambda: render(session.helm, session.cluster, history, chart, installs=installs),
        lambda: _Start.read(session, base),
    )
    deploy = _deploy(
        session, history, "install" if installs else "upgrade", rendering, chart.flags, start, base and history.latest
    )
    blind = frozenset() if rendering.saw_cluster else templates_with_lookup(session.helm, chart)
    findings = (*deploy.findings, *_blindness(session, blind))
    return replace(deploy, chart=chart, blind_templates=blind, findings=findings)


def deploy_of_manifests(session: Session, history: History, documents: list[Document], flags: Flags) -> NextDeploy:
    verb: HookVerb = "upgrade" if history.exists else "install"
    start = _Start.read(session, history.base)
    return _deploy(
        session, history, verb, Rendering.of_documents(documents), flags, start, history.base and history.latest
    )


def deploy_of_rollback(session: Session, history: History, target: Record, flags: Flags) -> NextDeploy:
    rendering = Rendering(tuple(target.documents), tuple(target.hook_documents))
    return _deploy(session, history, "rollback", rendering, flags, _Start.read(session, history.latest), target)


def deploy_of_uninstall(session: Session, history: History, latest: Record, flags: Flags) -> NextDeploy:
    hooks = tuple(hook for hook in latest.hook_documents if hook.hook_events & {"pre-delete", "post-delete"})
    return _deploy(session, history, "delete", Rendering((), hooks), flags, _Start.read(session, latest), latest)


class _Start(NamedTuple):
    """The revision that a deploy starts from, its objects, and those objects as they are now."""

    base: Record | None
    previous: dict[Ref, Document]
    live: Lookup

    @classmethod
    def read(cls, session: Session, base: Record | None) -> _Start:
        previous = session.cluster.discovery.resolve(base.documents, base.target_namespace).found if base else {}
        return cls(base, previous, session.cluster.get_many(previous))


def _deploy(
    session: Session,
    history: History,
    verb: HookVerb,
    rendering: Rendering,
    flags: Flags,
    start: _Start,
    followed: Record | None,
) -> NextDeploy:
    """`followed` is the revision whose way of applying Helm takes over.

    For an upgrade that is the last, even a failed one.
    """
    findings = []
    try:
        version = session.helm.version
    except AdoptError as error:
        major = 4 if flags.is_on("--server-side") or (history.latest and history.latest.is_server_side) else 3
        version = (major, 99)
        message = f"could not tell which Helm will deploy ({error.cause}), so Helm {major} is assumed"
        findings.append(warning(Code.UNVERIFIED, message, "for Helm 4, pass --server-side=true"))
    if verb == "install" and flags.is_on("--install") and version in FIRST_UPGRADE_DROPS_APPLY_FLAGS:
        flags = flags.without({"--force-conflicts", "--server-side"})
    method = method_of(version, flags, followed)
    applies_crds = verb == "install" and method is Method.SERVER_SIDE and not flags.is_on("--skip-crds")
    groups = (rendering.documents, () if flags.is_on("--no-hooks") else rendering.hooks, rendering.crds * applies_crds)
    objects, hooks, crds = (session.cluster.discovery.resolve(each, history.release.namespace) for each in groups)
    brings_crds = verb == "install" and not flags.is_on("--skip-crds")
    brought = {defined_kind(crd.body) for crd in rendering.crds} if brings_crds else set()
    if down := objects.error or hooks.error:
        findings.append(warning(Code.UNVERIFIED, f"{down.cause}, so its objects were not checked", down.next_step))
    return NextDeploy(
        verb,
        version,
        None,
        flags,
        method,
        objects.found,
        hooks.found,
        crds.found,
        *start,
        tuple(findings),
        tuple(ref for ref in objects.unserved if ref.group_kind not in brought),
        rendering.payload,
        frozenset(objects.repeated),
        tuple(hook for hook in groups[1] if not hook.ref.name),
    )


def _blindness(session: Session, templates: frozenset[str]) -> Iterator[Finding]:
    if templates:
        helm = session.helm
        why = "cannot run `lookup` for this chart" if helm.version in SERVER_DRY_RUN else "has no `lookup` in a dry run"
        message = f"Helm {helm.version_text} {why}, so the deploy may differ where {listed(sorted(templates))} calls it"
        yield warning(Code.UNVERIFIED, message, "use Helm 3.13 or later, with the chart's CRDs installed")
