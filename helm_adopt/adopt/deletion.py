"""Deleting objects for Helm to create them anew, and what that costs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from helm_adopt.model.changes import Change
from helm_adopt.model.findings import Code, Finding, loss, warning
from helm_adopt.model.keys import holds_data
from helm_adopt.model.kinds import SERVICE, STATEFUL_SET
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.steps import Delete, Wait

_PODS_STOP = "its pods stop until Helm has created it"
_DOWNTIME = {
    **dict.fromkeys(("Deployment", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"), _PODS_STOP),
    **dict.fromkeys(
        ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
        "the rights that it grants lapse until Helm has created it",
    ),
    "CronJob": "its running Jobs stop, and none starts until Helm has created it",
    "Ingress": "its routes are down until Helm has created it",
    "NetworkPolicy": "its rules lapse until Helm has created it",
    "Pod": "it stops until Helm has created it",
    "ServiceAccount": "the tokens of its running pods stop working; restart them after the deploy",
    "StatefulSet": "its claims and running pods stay. Until Helm has created it, a pod that dies is not replaced",
}


def plan_deletions(objects: Iterable[LiveObject]) -> Plan:
    """Plans deleting them, a StatefulSet without its pods and claims. One that is being deleted is only waited for."""
    objects = list(objects)
    entries = tuple(
        Entry(
            live.ref,
            Outcome.RECREATE,
            () if live.is_terminating else tuple(_findings(live)),
            changes=(Change("remove", "object", reason=f"deleted, with a copy in the journal: {downtime(live)}"),),
        )
        for live in objects
    )
    deletions = tuple(Delete(live, live.ref.group_kind == STATEFUL_SET) for live in objects if not live.is_terminating)
    return Plan("recreate", entries=entries, stages=(deletions, tuple(map(Wait.until_gone, objects))))


def downtime(live: LiveObject) -> str:
    if live.ref.group_kind == SERVICE:
        address = live.at("spec", "clusterIP")
        lost = f"; its address {address} is released" if address not in {None, "", "None"} else ""
        balancer = ", and its load balancer too" if live.at("spec", "type") == "LoadBalancer" else ""
        return f"no traffic reaches its pods until Helm has created it{lost}{balancer}"
    known = None if live.ref.is_custom else _DOWNTIME.get(live.ref.kind)
    return known or "whatever needs it fails until Helm has created it"


def _findings(live: LiveObject) -> Iterator[Finding]:
    if holds_data(live.ref):
        yield loss(
            Code.DATA_LOSS,
            f"deleting a {live.ref.kind} loses what it holds",
            "to keep it: leave out --recreate, and make the chart match it",
            accept="if the data may go",
        )
    elif live.ref.is_custom:
        yield warning(
            Code.UNVERIFIED,
            f"could not check what the operator of a {live.ref.kind} deletes along with it",
            "check that first: undo brings back the object, but not the data or infrastructure behind it",
        )
