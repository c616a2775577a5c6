"""Deploys that pass over the retained volume of a deleted claim."""

from __future__ import annotations

import json
from collections.abc import Iterator

from helm_adopt.forecast.deploy import RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.pods import claims_for
from helm_adopt.forecast.storage.claims import heirs_of, moved_by_failure, runs
from helm_adopt.forecast.storage.fit import misfits
from helm_adopt.forecast.storage.retained import (
    created,
    is_empty_leftover,
    is_released,
    is_reserved,
    retained_for,
    volumes_of,
)
from helm_adopt.forecast.world import World
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.findings import Code, Finding, loss
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import LiveObject, merged, value_at
from helm_adopt.model.references import meets, requirements_of
from helm_adopt.model.refs import Ref
from helm_adopt.model.times import format_time
from helm_adopt.model.workloads import (
    RETENTION,
    holder_of,
    mounts_of,
    ordinals_of,
    replicas_of,
    template_claims,
    volume_of,
)
from helm_adopt.release_state.revision_checks import rollback_command
from helm_adopt.rules.registry import rule

_ASKS, _IF_MEANT = "whether a retained volume has its data", "to start without that data"
_MAY_BE_MEANT = "whoever deleted the old claim may have meant that"


@rule(*RENDERED, every=True, asks=_ASKS)
def claim_made_anew(workload: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a new claim that will not get the volume that it asks for, or that a claim of its name has had."""
    for claim in _young_claims(workload, deploy):
        is_particular = bool(volume_of(claim).name or claim.at("spec", "selector"))
        volumes = _asked_for(claim, world) if is_particular else retained_for(claim.ref, world)
        if not volumes or ((live := world.get(claim.ref)) and not is_empty_leftover(live, deploy, world)):
            continue
        if moved_by_failure(deploy, world):  # then the data is in that claim, and these volumes are older
            continue
        volumes.sort(key=lambda each: _is_since_failure(each, deploy))  # those are probably empty
        if live and live.at("status", "phase") == "Bound":
            why = f"a failed deploy has created {claim.ref} anew, so its pods would go on without the data in"
            ways = ["to get that data, stop the pods, delete the claim, and run this command again"]
        elif is_particular:
            why, ways = f"its pods would not start: {claim.ref} waits for", _ways(claim, volumes, world.commands)
        else:
            why = f"{claim.ref} is created anew, so its pods would start without the data in"
            ways = _ways(claim, volumes, world.commands)
        if ways:
            accept = "to deploy it all the same" if is_particular else _IF_MEANT
            finding = loss(Code.DATA_DETACHED, f"{why} {_names(volumes)}", *ways, accept=accept)
            # Nothing provisions another volume for a claim that is particular, or has no class.
            is_static = is_particular or claim.at("spec", "storageClassName") == ""
            is_added = workload.before and claim.ref not in deploy.objects  # by a StatefulSet that scales up
            is_first = deploy.installs or not (deploy.history.last_good or deploy.rolls_back_to)
            yield finding.unless(_MAY_BE_MEANT if (is_first or is_added) and not is_static else "")


@rule(*RENDERED, Role.DROPPED, every=True, asks=_ASKS)
def deleted_claim_replaced(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a workload that leaves a claim which is gone already, as after a failed rename by plain Helm."""
    body = old.stored.body if old.stored else {}
    mounts = {each.claim: each for each in mounts_of(body) if each.claim}
    heirs = [each for each in heirs_of(old, deploy) if runs(each)] if mounts else []
    kept = {each.claim for heir in heirs for each in mounts_of(heir.after)}
    left = (each for name, each in mounts.items() if heirs and name not in kept)
    names = (each.claim_of(body, index) for each in left for index in range(replicas_of(body)))
    for claim in (Ref(*CLAIM, old.ref.namespace, name) for name in dict.fromkeys(names)):
        if (volumes := retained_for(claim, world)) and not (world.get(claim) or moved_by_failure(deploy, world)):
            message = f"{claim} has been deleted, and its pods would go on without the data in {_names(volumes)}"
            finding = loss(Code.DATA_DETACHED, message, accept=_IF_MEANT)
            if deploy.base and deploy.history.latest and deploy.base.revision != deploy.history.latest.revision:
                back = rollback_command(deploy.base, world.commands)
                yield finding.with_remedies(f"first go back, which says how to get that volume: {back}")
            else:
                way = "to be told how to get that volume, keep the old claim in the chart's values"
                yield finding.with_remedies(way).unless(_MAY_BE_MEANT)


def _young_claims(workload: Transition, deploy: Deploy) -> Iterator[LiveObject]:
    """Yields a workload's claims that this deploy, or a failed one before it, may create with no source."""
    moving, old = {each.target.ref for each in deploy.moves}, workload.old
    for ref, body in claims_for(workload, deploy).items() if runs(workload) else ():
        claim, maker = LiveObject(ref, body), deploy.objects.get(ref, workload)
        is_new = bool(deploy.history.failures) or not (maker.before or maker.unread)
        if workload.before and (ordinal := template_claims(old, [claim]).get(ref)) is not None:
            is_disposable = value_at(old, (*RETENTION, "whenScaled")) == "Delete"
            is_new = (is_new or ordinal not in ordinals_of(old)) and not is_disposable
        if is_new and ref not in moving and not (claim.at("spec", "dataSource") or claim.at("spec", "dataSourceRef")):
            yield LiveObject(ref, maker.rendered) if maker.before and maker.ref == ref else claim


def _is_since_failure(volume: LiveObject, deploy: Deploy) -> bool:
    starts = (each.began for each in deploy.history.failures if each.began)
    return any(format_time(each) <= created(volume) for each in starts)


def _asked_for(claim: LiveObject, world: World) -> list[LiveObject]:
    """Returns the released volumes that a claim names or selects, unless it can have one that is free."""
    name, wanted = volume_of(claim).name, requirements_of(claim.at("spec", "selector"))
    found = [each for each in volumes_of(world) if (each.ref.name == name if name else meets(each.labels, wanted))]
    if any(not holder_of(each).name or is_reserved(each, claim.ref) for each in found):
        return []
    # A selector may fit the volumes of other claims too.
    return [each for each in found if is_released(each) and (name or holder_of(each) == claim.ref)]


def _ways(claim: LiveObject, volumes: list[LiveObject], commands: Commands) -> list[str]:
    """Says what gives a claim one of these volumes. That is nothing if one is reserved for it, and fits."""
    reserved = [each for each in volumes if is_reserved(each, claim.ref)]
    if len(reserved) > 1:
        return ["Kubernetes may pick any of those that are reserved, so set the claim's volumeName to the right one"]
    # Kubernetes compares no class for a volume that names the claim, and nothing if the claim names the volume too.
    volume = (reserved or volumes)[0]
    spec = {"storageClassName": volume.at("spec", "storageClassName"), "selector": None}
    unfit = () if volume_of(claim).name else misfits(LiveObject(claim.ref, merged(claim.body, {"spec": spec})), volume)
    patches = (_reserve(each, claim.ref, commands) for each in ([] if reserved else volumes[:3]))
    return [f"{why}, so {way}" for why, way in unfit] + [f"{'or ' * bool(n)}{each}" for n, each in enumerate(patches)]


def _reserve(volume: LiveObject, claim: Ref, commands: Commands) -> str:
    # An empty claimRef would let any claim take the volume.
    holder = {"namespace": claim.namespace, "name": claim.name, "uid": None, "resourceVersion": None}
    patch = json.dumps({"spec": {"claimRef": holder}}, separators=(",", ":"))
    command = commands.kubectl("patch", str(volume.ref), "--type=merge", "-p", patch)
    return f"to give the claim the volume that was created at {created(volume)}, first run: {command}"


def _names(volumes: list[LiveObject]) -> str:
    return listed([f"{each.ref}{' (Released)' * is_released(each)}" for each in volumes], 3)
