"""`scan`: the objects that nothing manages, by application."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.references import find_objects
from helm_adopt.kube.sweep import deployable_kinds
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Owner
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.scan.applications import Application, group_by_application
from helm_adopt.scan.managers import ManagerLookup
from helm_adopt.scan.summaries import Summary, list_summaries
from helm_adopt.session import Session


@dataclass(frozen=True)
class ScanRequest:
    all_namespaces: bool = False
    with_managed: bool = False
    selector: str | None = None
    gitops_context: str = ""


@dataclass(frozen=True, slots=True)
class Scanned:
    live: LiveObject  # metadata only
    application: Application
    maker: str
    managers: tuple[Owner, ...] = ()
    former_release: Release | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Scan:
    objects: list[Scanned]  # by namespace and application; those of no application come last
    findings: tuple[Finding, ...]
    next_steps: tuple[str, ...]


def scan(session: Session, request: ScanRequest) -> Scan:
    """Scans all namespaces, or one with the cluster-scoped objects that serve it alone."""
    cluster, namespace = session.cluster, "" if request.all_namespaces else session.namespace
    kinds = [each for each in deployable_kinds(cluster.discovery) if not namespace or each.plural != "namespaces"]
    summaries, unlisted = list_summaries(cluster, kinds, request.selector or "", namespace, fallback=session.namespace)
    if request.selector == "" or not any(ref.namespace for ref in summaries):
        _check_request(session, namespace, request.selector)
    applications = group_by_application(summaries)
    in_scope = [each for ref, each in summaries.items() if not namespace or applications[ref].namespace == namespace]

    lookup = ManagerLookup(session, request.gitops_context)
    if request.with_managed:
        lookup.examine(in_scope)
    shown = in_scope if request.with_managed else lookup.unmanaged(in_scope)
    objects = [_scanned(lookup, each, applications[each.live.ref]) for each in shown]
    objects.sort(key=lambda each: (each.application.namespace, not each.application.name, each.application.name))

    gaps = [*sorted(cluster.discovery.down), *unlisted]
    findings = (warning(Code.UNVERIFIED, f"could not list {listed(gaps, len(gaps))}"),) if gaps else ()
    return Scan(objects, findings, _next_steps(session, request, objects, summaries))


def _check_request(session: Session, namespace: str, selector: str | None) -> None:
    """Raises for a wrong selector or namespace, which would look like a namespace with nothing unmanaged."""
    with suppress(ApiError):
        if selector is not None:
            find_objects(session.cluster, ["serviceaccounts"], session.namespace, selector, metadata_only=True)
        if namespace and session.cluster.get(Ref.of_namespace(namespace), metadata_only=True) is None:
            raise AdoptError(f"there is no namespace {namespace}", "Check -n, or pass -A for all namespaces.")


def _scanned(lookup: ManagerLookup, summary: Summary, application: Application) -> Scanned:
    live = summary.live
    if managers := lookup.managers(summary):
        return Scanned(live, application, summary.maker, managers)
    return Scanned(live, application, summary.maker, (), lookup.former_release(live), tuple(lookup.findings(live)))


def _next_steps(
    session: Session, request: ScanRequest, objects: Sequence[Scanned], seen: Iterable[Ref]
) -> tuple[str, ...]:
    """Suggests a chart for the largest application that is not a release already."""
    commands, unmanaged = session.commands, [each for each in objects if not each.managers]
    if not unmanaged:
        return ()
    releases = {
        (ref.namespace, ref.name.removeprefix(RECORD_PREFIX).rpartition(".")[0])
        for ref in seen
        if ref.name.startswith(RECORD_PREFIX)
    }
    sizes = Counter(each.application for each in unmanaged if each.live.ref.namespace and not each.live.ref.is_secret)
    candidates = [each for each in sizes if (each.namespace, _release_name(each)) not in releases]
    if not candidates:
        ref = unmanaged[0].live.ref
        return (f"Next: {commands.adopt('owner', str(ref), namespace=ref.namespace)}",)
    chosen = max(candidates, key=lambda each: (bool(each.name), sizes[each]))
    name, namespace = _release_name(chosen), chosen.namespace
    narrowing = ["-l", request.selector] if request.selector else []
    if chosen.name and any(each != chosen and each.namespace == namespace for each in sizes):
        narrowing += ["--application", chosen.name]
    was_release = any(each.former_release == Release(name, namespace) for each in unmanaged)
    diagnosis = f"If release {name} should still exist: {commands.adopt('doctor', name, namespace=namespace)}"
    return (
        *((diagnosis,) if was_release else ()),
        f"If you have a chart, find its values: {commands.adopt('values', name, 'CHART', namespace=namespace)}",
        f"Next: {commands.adopt('chart', name, *narrowing, '--dir', name, namespace=namespace)}",
    )


def _release_name(application: Application) -> str:
    return re.sub("[^a-z0-9]+", "-", application.name.lower())[:53].strip("-") or application.namespace[:53].strip("-")
