"""Changes to an object that lose data or access, or that make a loss possible."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import EXISTING, Deploy, Role, Transition
from helm_adopt.forecast.storage.retained import has_reserved_volume
from helm_adopt.forecast.world import World
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Harm, loss, warning
from helm_adopt.model.keys import AWS_AUTH, RESOURCE_POLICY, holds_data
from helm_adopt.model.kinds import CLAIM, STATEFUL_SET
from helm_adopt.model.objects import FieldPath, annotation_path, value_at
from helm_adopt.model.refs import Json
from helm_adopt.model.workloads import RETENTION, ordinals_of, replicas_of, template_claims
from helm_adopt.rules.registry import rule


@rule(*EXISTING, kind=STATEFUL_SET, asks="which claims go when the deploy scales it down")
def scale_down(change: Transition, _: Deploy, world: World) -> Iterator[Finding]:
    staying, policy = ordinals_of(change.after), (*RETENTION, "whenScaled")
    if value_at(change.after, policy) == "Delete" and set(ordinals_of(change.old)) - set(staying):
        claims = template_claims(change.old, world.claims(change.ref.namespace))
        if lost := [str(ref) for ref, number in claims.items() if number not in staying]:
            yield loss(
                Code.DATA_LOSS,
                f"the deploy scales it down, and Kubernetes then deletes {listed(lost)}, since whenScaled is Delete",
                f"keep spec.replicas at {replicas_of(change.old)} in the chart's values, or set whenScaled: Retain",
            )


@rule(*EXISTING, kind=AWS_AUTH.group_kind)
def cluster_access(change: Transition, _: Deploy, __: World) -> Iterator[Finding]:
    """Reports the roles, users and groups that EKS's aws-auth would lose. Without theirs, nodes leave the cluster."""
    if change.ref == AWS_AUTH and (lost := sorted(_grants(change.old) - _grants(change.after))):
        message = f"after the deploy, these lose their access to the cluster: {listed(lost)}"
        yield loss(Code.DATA_LOSS, message, "add those entries to the chart's values")


def _grants(aws_auth: Json) -> set[str]:
    grants = set()
    for part in ("mapRoles", "mapUsers", "mapAccounts"):
        with suppress(AdoptError):  # EKS reads nothing from a part that is not YAML
            lists = load_documents(str(value_at(aws_auth, ("data", part)) or ""))
            for entry in (entry for each in lists if isinstance(each, list) for entry in each):
                who = value_at(entry, ("rolearn",)) or value_at(entry, ("userarn",)) or entry
                groups = value_at(entry, ("groups",))
                grants |= {str(who), *(f"{who} as {group}" for group in (groups if isinstance(groups, list) else ()))}
    return grants


@rule(*EXISTING)
def possible_loss(change: Transition, _: Deploy, __: World) -> Iterator[Finding]:
    """Warns of changes that delete nothing today."""

    def becomes(path: FieldPath, value: str) -> bool:
        return bool(value_at(change.old, path) != value == value_at(change.after, path))

    risks = [
        f"{event} becomes Delete, so Kubernetes will delete its claims when it is {when}"
        for event, when in (("whenDeleted", "deleted"), ("whenScaled", "scaled down"))
        if becomes((*RETENTION, event), "Delete")
    ]
    if becomes(("spec", "persistentVolumeReclaimPolicy"), "Delete") or becomes(("reclaimPolicy",), "Delete"):
        risks.append("its reclaim policy becomes Delete, so deleting a claim will delete its storage too")
    keep = annotation_path(RESOURCE_POLICY)
    if holds_data(change.ref) and value_at(change.old, keep) == "keep" != value_at(change.after, keep):
        risks.append("it loses helm.sh/resource-policy: keep, so plain Helm may delete it later")
    for risk in risks:
        yield warning(Code.DATA_LOSS, risk, "if that is not meant, keep the live setting in the chart's values")


@rule(Role.NEW, kind=CLAIM, asks="whether a volume is reserved for it", unread=Harm.RISKS)
def deleted_claim(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    has_source = any(value_at(change.rendered, ("spec", key)) for key in ("volumeName", "dataSource", "dataSourceRef"))
    is_filled = has_source or any(each.target.ref == change.ref for each in deploy.moves)
    is_deleted = deploy.history.last_good and deploy.history.last_good.lists(change.ref)
    if is_deleted and not (is_filled or has_reserved_volume(change.ref, world)):
        message = "it has been deleted since the last deploy, so Helm creates it anew and empty"
        yield warning(Code.MISSING_OBJECT, message, "if its volume or a backup is left, restore the claim first")
