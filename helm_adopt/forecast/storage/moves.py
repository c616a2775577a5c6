"""Which new claim would take the volume of which old one, and which workloads would have to stop for that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import Deploy, Role, Transition, VolumeMove
from helm_adopt.forecast.predictor import sent_body
from helm_adopt.forecast.removal import users_in
from helm_adopt.forecast.storage.claims import Detachment, all_detachments, runs
from helm_adopt.forecast.storage.formats import REFUSED, Step, step_between
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import RESOURCE_POLICY, STOPPED, has_keys
from helm_adopt.model.kinds import CLAIM, POD
from helm_adopt.model.objects import LiveObject, merged, value_at
from helm_adopt.model.references import meets, requirements_of
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import (
    Mount,
    claims_of,
    has_claims,
    holder_of,
    is_bound,
    is_running_on,
    mounts_any,
    mounts_of,
    ordinal_in,
    ordinals_of,
    pod_labels_of,
    replicas_of,
    volume_of,
)

_STOPPABLE = {"Deployment", "StatefulSet", "ReplicaSet", "Rollout", "CronJob"}
_OF_BINDER_OR_PROVISIONER = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-prov")
SOURCES = ("dataSource", "dataSourceRef", "selector")


def wanted_moves(
    deploy: Deploy, world: World, stays: Callable[[Detachment], bool] = lambda _: False
) -> list[VolumeMove]:
    """Returns the moves after which every workload has the data that it, or the one before it, had."""
    detached = (each for each in all_detachments(deploy, world) if not stays(each))
    moves = [move for each in detached for move in moves_for(each, deploy, world)]
    moves += (move for each in deploy.objects.values() for move in moves_back_to(each, world))
    named = list(_named_moves(deploy, world))
    ends = {claim.ref for each in named for claim in (each.source, each.target)}
    moves = named + [each for each in moves if ends.isdisjoint((each.source.ref, each.target.ref))]
    return list({(each.source.ref, each.target.ref): each for each in reversed(moves)}.values())[::-1]


def moves_for(detached: Detachment, deploy: Deploy, world: World) -> list[VolumeMove]:
    """Returns the moves that cure a detachment: none, if it cannot be told where its claims go."""
    mounts = new_mounts(detached)
    if len(mounts) != 1 or (replicas_of(detached.old.old) > 1 and detached.mount.template and not mounts[0].template):
        return []
    mount, heir, moves = mounts[0], detached.heirs[0], list[VolumeMove]()
    for source in detached.claims:
        ordinal = ordinal_in(source.ref.name, detached.mount.claim) if detached.mount.template else None
        index = 0 if ordinal is None else ordinal - ordinals_of(detached.old.old).start
        if index == 0 or (mount.template and index > 0):
            moves += _move(source, mount.claim_of(heir.after, index), mount, heir, deploy, world)
    return moves


def _move(
    source: LiveObject, name: str, mount: Mount, heir: Transition, deploy: Deploy, world: World
) -> list[VolumeMove]:
    """Returns the move to the claim of this name, if the source has its volume or has begun to hand it over."""
    ref = Ref(*CLAIM, heir.ref.namespace, name)
    live = next((each for each in world.claims(ref.namespace) if each.ref == ref), None)
    target = live or LiveObject(ref, _new_claim(ref, source, mount, heir, deploy))
    has_begun = live and volume_of(source).name and volume_of(live) == volume_of(source)
    return [VolumeMove(source, target, heir.ref)] if is_bound(source) or has_begun else []


def _named_moves(deploy: Deploy, world: World) -> Iterator[VolumeMove]:
    """Yields the moves between claims that the user has paired. A pair of a StatefulSet's stands for every ordinal."""
    mounts = [(each, mount) for each in deploy.objects.values() for mount in mounts_of(each.after) if mount.claim]
    for old, new in (pair for pair in deploy.named_successors.items() if pair[0].group_kind == CLAIM):
        live = {each.ref: each for place in {old.namespace, new.namespace} for each in world.claims(place)}
        users = (
            pair
            for pair in mounts
            if new.name == pair[1].claim or (pair[1].template and ordinal_in(new.name, pair[1].claim) is not None)
        )
        heir, mount = next(users, (None, None))
        if not (heir and mount and (old in live or new in live)):
            cause = f"there is no {old.located}" if heir else f"no workload of the chart mounts {new}"
            raise AdoptError(f"--moved: {cause}", "Name the old claim first, then the new one.")
        start, _, first = old.name.rpartition("-")
        names = {old: new.name}
        if mount.template and first.isdecimal() and new.name.endswith(f"-{first}"):
            ordinals = ((ref, ordinal_in(ref.name, start)) for ref in live if ref.namespace == old.namespace)
            names = {ref: f"{mount.claim}-{number}" for ref, number in ordinals if number is not None}
        for ref in sorted(names.keys() & live.keys()):
            yield from _move(live[ref], names[ref], mount, heir, deploy, world)


def new_mounts(detached: Detachment) -> list[Mount]:
    """Returns the mounts that may take these claims, if it is known which workload has them."""
    heirs = detached.heirs
    return [each for each in detached.mounts_in_place(heirs[0]) if each.claim] if len(heirs) == 1 else []


def refused_step(detached: Detachment) -> Step | None:
    """Returns the step between the images, if the new one would not start on the data that is left behind."""
    steps = (step_between(detached.mount.image, each.image) for each in new_mounts(detached)[:1])
    return next((each for each in steps if each and each.effect is REFUSED), None)


def moves_back_to(workload: Transition, world: World) -> Iterator[VolumeMove]:
    """Yields the volumes that a workload's claims have given away in an earlier move."""
    is_stopped = workload.before is not None and STOPPED in workload.before.annotations
    claims = []
    is_up = workload.before is not None and workload.before.at("status", "readyReplicas")
    if (is_stopped or not is_up) and has_claims(workload.after) and runs(workload):
        with suppress(*(() if is_stopped else (Unreadable,))):
            claims = claims_of(workload.after, world.claims(workload.ref.namespace))
    # For some seconds after a move, the old claim still says that it is bound.
    for claim in (each for each in claims if volume_of(each).name and (is_stopped or not is_bound(each))):
        volume = world.get(volume_of(claim))
        if volume and holder_of(volume).name and holder_of(volume) != claim.ref:
            holder = world.get(holder_of(volume)) or LiveObject(holder_of(volume), claim.body)
            yield VolumeMove(holder, claim, workload.ref)


def _new_claim(ref: Ref, source: LiveObject, mount: Mount, heir: Transition, deploy: Deploy) -> Json:
    """Returns the claim as the StatefulSet or Helm would create it. One that neither would is like the old one."""
    body: Json = {"spec": {key: value for key, value in source.body["spec"].items() if key not in SOURCES}}
    if mount.template:
        body = merged(
            mount.template, {"metadata": {"labels": value_at(heir.after, ("spec", "selector", "matchLabels")) or {}}}
        )
    elif ref in deploy.objects:
        body = sent_body(deploy, deploy.objects[ref])
    # The default class of today need not be the volume's.
    inherited = {"spec": {"storageClassName": source.at("spec", "storageClassName") or ""}}
    if RESOURCE_POLICY in source.annotations:
        inherited["metadata"] = {"annotations": {RESOURCE_POLICY: source.annotations[RESOURCE_POLICY]}}
    return dict(merged(inherited, merged({}, body)))


def creatable(claim: LiveObject, volume: Ref) -> LiveObject:
    """Returns what to create, for a claim of this name to get this volume and no other."""
    marks = {key: text for key, text in claim.annotations.items() if not key.startswith(_OF_BINDER_OR_PROVISIONER)}
    metadata = {"name": claim.ref.name, "namespace": claim.ref.namespace, "labels": claim.labels, "annotations": marks}
    spec = {**claim.body["spec"], "volumeName": volume.name}
    return LiveObject(claim.ref, {"apiVersion": "v1", "kind": claim.ref.kind, "metadata": metadata, "spec": spec})


def workloads_on(claim: LiveObject, deploy: Deploy, world: World) -> list[LiveObject]:
    """Returns the workloads on a claim that the deploy may stop: its own, and those of the former release."""
    own = {each.ref: each.before for each in deploy.transitions if each.before and each.role is not Role.HOOK}
    own |= {each.ref: each for each in users_in(claim.ref.namespace, world) if has_keys(each, deploy.release)}
    return [each for each in own.values() if each.ref.kind in _STOPPABLE and mounts_any(each, [claim])]


def other_users(claim: LiveObject, deploy: Deploy, world: World) -> list[Ref]:
    """Returns what else runs on a claim or will, and would lose its volume."""
    own = workloads_on(claim, deploy, world)
    others = [each for each in users_in(claim.ref.namespace, world) if mounts_any(each, [claim]) and each not in own]
    pods = (each for each in world.objects(POD, claim.ref.namespace) if is_running_on(each, claim.ref))
    strays = (pod for pod in pods if not (pod.is_terminating or any(_makes(each, pod) for each in (*own, *others))))
    stopped = {each.ref for each in own}
    return list(dict.fromkeys(each.ref for each in (*others, *strays) if each.ref not in stopped))


def _makes(workload: LiveObject, pod: LiveObject) -> bool:
    selector = workload.at("spec", "selector") or {"matchLabels": pod_labels_of(workload.body)}
    return meets(pod.labels, requirements_of(selector)) and any(
        str(owner.get("name")).startswith(workload.ref.name[:40]) for owner in pod.owner_references
    )
