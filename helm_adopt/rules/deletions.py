"""What a deploy deletes although it holds data or is needed, and what would wait for ever to be deleted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition
from helm_adopt.forecast.pods import starts_of
from helm_adopt.forecast.removal import removal_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, loss, warning
from helm_adopt.model.keys import holds_data
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.workloads import (
    claims_of,
    has_claims,
    is_bound,
    named_claims_of,
    ordinals_of,
    pod_spec_of,
    pod_template_of,
    template_claims,
    volume_of,
)
from helm_adopt.rules.registry import deploy_rule, rule

_KUBERNETES_FINALIZERS = ("foregroundDeletion", "orphan")


@deploy_rule()
def lost_objects(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Blocks each loss that is left. One that was spared and goes all the same has to be accepted by itself."""
    spared = {each.ref for each in deploy.transitions if each.fate is Fate.SPARED}
    told: set[Ref] = set()
    losses = list(removal_of(deploy, world).losses())
    for root, ref, why, is_certain, _ in losses:
        who = "--recreate deletes it" if root.fate is Fate.RECREATED else "Helm deletes it"
        finding = loss(
            Code.DATA_LOSS if is_certain or root.role is Role.DROPPED else Code.UNVERIFIED,
            f"{who}, although {why}",
            ref=root.ref,
        )
        if ref in spared:
            finding = replace(
                finding, message=f"it cannot be kept, since Kubernetes deletes it together with {root.ref}", ref=ref
            )
        if finding.ref and finding.ref not in told:
            told.add(finding.ref)
            yield replace(
                finding, lost=tuple(each.ref for each in losses if each.root.ref == finding.ref and ref not in spared)
            )


@deploy_rule(asks="what Kubernetes deletes with what Helm deletes")
def dependents_can_be_listed(deploy: Deploy, world: World) -> list[Finding]:
    """Takes no server's error for an answer, since a kind that was not listed may be the link to a claim."""
    if removal_of(deploy, world).starts and world.outages:
        raise world.outages[0]
    return []


@deploy_rule()
def finalizer_waits(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Warns when the only workloads go together with custom resources that wait for an operator."""
    going = [each.live for each in removal_of(deploy, world).going.values() if each.root.role is Role.DROPPED]
    workloads = [each.ref for each in going if each.ref.group == "apps" and pod_spec_of(each.body)]
    if not workloads or any(ref.group == "apps" for ref in deploy.objects):
        return
    for live in (each for each in going if each.ref.is_custom):
        if finalizers := [
            str(each) for each in live.metadata.get("finalizers") or () if each not in _KUBERNETES_FINALIZERS
        ]:
            delete = world.commands.kubectl("delete", str(live.ref), namespace=live.ref.namespace)
            yield warning(
                Code.FINALIZER_WAITS,
                f"it waits for the finalizer {listed(finalizers)}, and Helm deletes "
                f"{listed(list(map(str, workloads)))} "
                "at the same time. If that is its operator, nothing removes the finalizer, "
                "and the deletion never finishes",
                f"delete it first, while the operator runs, and then run this command again: {delete}",
                ref=live.ref,
            )


@rule(Role.DEPLOYED, every=True)
def being_deleted(change: Transition, _: Deploy, __: World) -> Iterator[Finding]:
    if change.before and change.before.is_terminating and change.fate is not Fate.RECREATED:
        message = "it is being deleted, and will be missing after the deploy"
        first = "save its data, if you need that; then " if holds_data(change.ref) else ""
        yield warning(Code.TERMINATING, message, f"{first}wait until it is gone; Helm then creates it")


@deploy_rule()
def claim_held_by_its_pods(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Blocks new pods for a workload whose claim is being deleted. Only the running pods keep that claim."""
    for change, old in starts_of(deploy):
        with suppress(Unreadable):  # a login that covers only the chart's kinds is no reason for a finding
            is_replaced = pod_template_of(old) != pod_template_of(change.after)
            named = named_claims_of(change.after).values()
            claims = world.claims(change.ref.namespace) if named or (is_replaced and has_claims(old)) else []
            for claim in (each for each in claims if each.is_terminating and is_bound(each)):
                ordinal = template_claims(old, [claim]).get(claim.ref, ordinals_of(old).start)
                is_held = is_replaced and claims_of(old, [claim]) and ordinal in ordinals_of(old)
                if is_held or (claim.ref.name in named and claim.ref not in deploy.having(Role.ADOPTED)):
                    yield _going_claim(claim, change.ref, world)


def _going_claim(claim: LiveObject, user: Ref, world: World) -> Finding:
    retain = ("patch", str(volume_of(claim)), "-p", '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}')
    fate, first = (
        "It goes with its data when its last pod ends",
        f"first keep its volume: {world.commands.kubectl(*retain)}",
    )
    with suppress(Unreadable):
        if (volume := world.get(volume_of(claim))) and volume.at("spec", "persistentVolumeReclaimPolicy") == "Retain":
            fate, first = "Its volume is retained", ""
    return loss(
        Code.DATA_LOSS,
        f"it is being deleted, so no new pod of {user} can mount it. {fate}",
        first,
        "stop the pods that hold it, and run this command again once it is gone",
        accept="once the data is safe, or if it may go",
        ref=claim.ref,
    )
