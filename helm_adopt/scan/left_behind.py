"""The unmanaged objects of an application that its chart does not render."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from helm_adopt.helm.chart_files import crd_names
from helm_adopt.helm.render import Chart
from helm_adopt.kube.sweep import deployable_kinds
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Code, Finding, note
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.references import AROUND_WORKLOADS, WORKLOADS
from helm_adopt.model.refs import Ref, is_path_segment
from helm_adopt.model.workloads import template_claims
from helm_adopt.scan.applications import application_label, group_by_application
from helm_adopt.scan.managers import ManagerLookup
from helm_adopt.scan.summaries import Summary, list_summaries
from helm_adopt.session import Session
from helm_adopt.threads import run_all

_MOST_NAMED = 30
_MOST_VALUES_IN_A_SELECTOR = 50


def left_behind_findings(
    session: Session, adopted: Sequence[LiveObject], rendered: Collection[Ref], chart: Chart | None
) -> list[Finding]:
    """Names the unmanaged objects that share an application with `adopted`. What cannot be read goes unmentioned."""
    if not adopted:
        return []
    ours = {live.ref: Summary.of(live) for live in adopted}
    nearby = _nearby(session, ours) | ours
    applications = group_by_application(nearby)
    wanted = {applications[ref] for ref in ours if applications[ref].name}
    others = [
        summary
        for ref, summary in nearby.items()
        if applications[ref] in wanted and ref not in ours and ref not in rendered and ref.kind != "Namespace"
    ]
    left = sorted(each.live.ref for each in ManagerLookup(session).unmanaged(others) if not each.live.is_terminating)
    claims = [each.live for each in others if each.live.ref.group_kind == CLAIM]
    made = {ref for each in adopted for ref in template_claims(each.body, claims)}  # no chart renders these
    left = [ref for ref in left if ref not in made]
    if chart and any(ref.kind == "CustomResourceDefinition" for ref in left):
        brought = crd_names(session.helm, chart)
        left = [ref for ref in left if ref.kind != "CustomResourceDefinition" or ref.name not in brought]
    if not left:
        return []
    used = {ref for summary in ours.values() for ref in summary.references}
    names = [
        (str(ref) if ref.namespace in {"", session.namespace} else ref.located) + (" (in use)" if ref in used else "")
        for ref in left
    ]
    return [
        note(
            Code.LEFT_BEHIND,
            f"the chart does not render {counted(len(left), 'unmanaged object')} of the same application: "
            + listed(names, _MOST_NAMED),
            "they stay as they are, outside the release; add them to the chart if it is to manage them",
            f"to list them after the deploy: {session.commands.adopt('scan', namespace=session.namespace)}",
        )
    ]


def _nearby(session: Session, ours: dict[Ref, Summary]) -> dict[Ref, Summary]:
    """Reads what has the same application label, what the objects refer to, and what may point at a workload."""
    cluster = session.cluster
    kinds = deployable_kinds(cluster.discovery)
    values = defaultdict(set)
    for ref, summary in ours.items():
        if label := application_label(summary):
            values[ref.namespace or session.namespace, label[0]].add(label[1])
    searches = [
        partial(list_summaries, cluster, kinds, _selector(key, found), namespace)
        for (namespace, key), found in values.items()
    ]
    around = [each for each in kinds if (each.group, each.kind) in AROUND_WORKLOADS]
    for namespace in {ref.namespace for ref in ours if ref.group_kind in WORKLOADS}:
        searches.append(partial(list_summaries, cluster, around, "", namespace))
    answers = run_all(lambda search: search()[0], searches, 4)
    nearby = {ref: summary for answer in answers for ref, summary in answer.items()}
    named = {ref for summary in ours.values() for ref in summary.references} - nearby.keys() - ours.keys()
    readable = (ref for ref in named if ref.namespace and is_path_segment(ref.namespace) and is_path_segment(ref.name))
    found = cluster.get_many(readable, metadata_only=True).found
    return nearby | {ref: Summary.of(live) for ref, live in found.items()}


def _selector(key: str, values: Collection[str]) -> str:
    return f"{key} in ({','.join(sorted(values))})" if len(values) <= _MOST_VALUES_IN_A_SELECTOR else key
