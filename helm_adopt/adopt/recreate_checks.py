"""What deleting an object, for Helm to create it again, would cost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import holds_data
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json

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
    "StatefulSet": "its pods and claims stay, with nothing to replace a lost pod until Helm has created it",
}


def spares_dependents(live: LiveObject) -> bool:
    return live.ref.group_kind == ("apps", "StatefulSet")


def downtime(live: LiveObject) -> str:
    if live.ref.group_kind == ("", "Service"):
        address = live.at("spec", "clusterIP")
        lost = f"; its address {address} is released" if address not in {None, "", "None"} else ""
        balancer = ", and its load balancer too" if live.at("spec", "type") == "LoadBalancer" else ""
        return f"no traffic reaches its pods until Helm has created it{lost}{balancer}"
    known = None if live.ref.is_custom else _DOWNTIME.get(live.ref.kind)
    return known or "whatever needs it fails until Helm has created it"


def stranded_pods(
    live: LiveObject, rendered: Json, pods: Iterable[LiveObject], commands: Commands
) -> Iterator[Finding]:
    """Blocks a new StatefulSet that would not select the old one's pods, which hold the names that it needs."""
    wanted = value_at(rendered, ("spec", "selector", "matchLabels")) or {}
    if stranded := [str(pod.ref) for pod in pods if not wanted.items() <= pod.labels.items()]:
        labels = (f"{key}={value}" for key, value in wanted.items())
        yield blocker(
            Code.IMMUTABLE_FIELD,
            f"the chart's spec.selector does not match {listed(stranded)}, so the new StatefulSet could neither take "
            "over nor replace its pods",
            "give them the new labels just before the deploy: "
            + commands.kubectl("label", "--overwrite", *stranded, *labels, namespace=live.ref.namespace),
            "or pass --allow immutable-field, and delete those pods after the deploy",
        )


def recreation_findings(live: LiveObject) -> Iterator[Finding]:
    if holds_data(live.ref):
        yield blocker(
            Code.DATA_LOSS,
            f"deleting a {live.ref.kind} loses what it holds",
            "to keep it: leave out --recreate, and make the chart match it",
            "if the data may go: --allow data-loss",
        )
    elif live.ref.is_custom:
        yield warning(
            Code.UNVERIFIED,
            f"could not check what the operator of a {live.ref.kind} deletes along with it",
            "undo brings back the object, and not the data or infrastructure behind it",
        )
