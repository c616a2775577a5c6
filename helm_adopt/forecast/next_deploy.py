"""The deploy that is to follow an adoption: what it renders, and how Helm will send it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from helm_adopt.helm.chart_files import templates_with_lookup
from helm_adopt.helm.flags import Flags
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.record import History
from helm_adopt.helm.render import Chart, Rendering, render
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Ref
from helm_adopt.session import Session


@dataclass(frozen=True, repr=False)
class NextDeploy:
    chart: Chart | None  # None when only its manifests are known
    flags: Flags
    installs: bool
    method: Method
    objects: dict[Ref, Document]
    hooks: dict[Ref, Document]  # those that will run
    crds: dict[Ref, Document]  # those that Helm will apply over existing ones
    findings: tuple[Finding, ...]
    blind_templates: frozenset[str] = frozenset()  # they call `lookup`, which found nothing in this rendering

    @property
    def events(self) -> frozenset[str]:
        verb = "install" if self.installs else "upgrade"
        return frozenset({f"pre-{verb}", f"post-{verb}"})

    def is_blind(self, document: Document) -> bool:
        """Whether the real deploy may render this otherwise. Any template can call a partial."""
        name = PurePosixPath(document.source).name
        return any(each == name or each.startswith("_") for each in self.blind_templates)


def deploy_of_chart(session: Session, history: History, chart: Chart, *, installs: bool) -> NextDeploy:
    session.progress(f"rendering {chart}", 0, 0)
    rendering = render(session.helm, session.cluster, history, chart, installs=installs)
    blind = frozenset() if rendering.saw_cluster else templates_with_lookup(session.helm, chart)
    return _deploy(session, history, rendering, chart, chart.flags, installs, blind)


def deploy_of_manifests(session: Session, history: History, documents: list[Document], flags: Flags) -> NextDeploy:
    return _deploy(session, history, Rendering.of_documents(documents), None, flags, not history.exists, frozenset())


def _deploy(
    session: Session,
    history: History,
    rendering: Rendering,
    chart: Chart | None,
    flags: Flags,
    installs: bool,
    blind: frozenset[str],
) -> NextDeploy:
    findings = []
    try:
        is_helm4 = session.helm.version >= (4, 0)
    except AdoptError as error:
        is_helm4 = flags.is_on("--server-side") or bool(history.latest and history.latest.is_server_side)
        message = f"could not tell which Helm will deploy ({error.cause}), so Helm {4 if is_helm4 else 3} is assumed"
        findings.append(warning(Code.UNVERIFIED, message, "for Helm 4, pass --server-side=true"))
    if blind:
        why = "has no `lookup` in a dry run" if session.helm.version < (3, 13) else "cannot run `lookup` for this chart"
        message = (
            f"Helm {session.helm.version_text} {why}, so the deploy may differ where {listed(sorted(blind))} calls it"
        )
        findings.append(warning(Code.UNVERIFIED, message, "use Helm 3.13 or later, with the chart's CRDs installed"))
    method = Method.of(is_helm4, history, flags, installs=installs)
    applies_crds = installs and method is Method.SERVER_SIDE and not flags.is_on("--skip-crds")
    groups = (rendering.documents, () if flags.is_on("--no-hooks") else rendering.hooks, rendering.crds * applies_crds)
    objects, hooks, crds = (session.cluster.discovery.resolve(each, history.release.namespace) for each in groups)
    brought = {_defined_kind(crd) for crd in rendering.crds} if installs else set()
    unserved = (ref for ref in objects.unserved if ref.group_kind not in brought)
    if missing := sorted({f"{ref.kind} ({ref.api_version})" for ref in unserved}):
        message = f"the cluster does not serve {listed(missing)}, so those objects were not checked"
        findings.append(warning(Code.UNVERIFIED, message, "Helm refuses the chart until they are served"))
    if down := objects.error or hooks.error:
        findings.append(warning(Code.UNVERIFIED, f"{down.cause}, so its objects were not checked", down.next_step))
    return NextDeploy(chart, flags, installs, method, objects.found, hooks.found, crds.found, tuple(findings), blind)


def _defined_kind(crd: Document) -> tuple[str, str]:
    return str(value_at(crd.body, ("spec", "group"))), str(value_at(crd.body, ("spec", "names", "kind")))
