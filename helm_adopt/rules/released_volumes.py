"""Volumes that were retained when their claim was deleted. Kubernetes gives such a volume to no new claim."""

from __future__ import annotations

import json
from collections.abc import Iterator

from helm_adopt.forecast.deploy import RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.pods import claims_for
from helm_adopt.forecast.storage.claims import heirs_of, runs
from helm_adopt.forecast.storage.fit import misfits
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.findings import Code, Finding, loss
from helm_adopt.model.kinds import CLAIM, VOLUME
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.refs import Ref
from helm_adopt.model.workloads import holder_of, named_claims_of, volume_of
from helm_adopt.release_state.revision_checks import rollback_command
from helm_adopt.rules.registry import rule

_ASKS, _IF_MEANT = "whether a retained volume has its data", "to start without that data"


@rule(*RENDERED, every=True, asks=_ASKS)
def claim_made_anew(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a new claim that will not get the volume that it names, or that a claim of its name has had."""
    for claim in _new_claims(change, deploy):
        if (volumes := _volumes_for(claim, world)) and not world.get(claim.ref):
            yield from _not_given(claim, volumes, deploy, world.commands)


@rule(*RENDERED, Role.DROPPED, every=True, asks=_ASKS)
def claim_deleted_by_failure(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a retry whose first try, by plain Helm, has deleted the claim of the last good revision."""
    base, latest = deploy.base, deploy.history.latest
    if not (old.stored and base and latest and base.revision != latest.revision):
        return
    for name in named_claims_of(old.stored.body).values():
        claim = deploy.having(Role.DROPPED).get(Ref(*CLAIM, old.ref.namespace, name))
        is_gone = claim and not (claim.before or claim.unread) and any(map(runs, heirs_of(old, deploy)))
        if claim and is_gone and (volumes := _volumes_for(LiveObject(claim.ref, {}), world)):
            yield loss(
                Code.DATA_DETACHED,
                f"a failed deploy has deleted {claim.ref}, so its pods would go on without the data in "
                f"{_names(volumes)}",
                f"first go back, which says how to get that volume: {rollback_command(base, world.commands)}",
                accept=_IF_MEANT,
            )


def _new_claims(workload: Transition, deploy: Deploy) -> Iterator[LiveObject]:
    """Yields the claims that may be new. Those of a StatefulSet that exists are gone only if someone has meant that."""
    moving = {each.target.ref for each in deploy.moves}
    for ref, body in claims_for(workload, deploy).items() if runs(workload) else ():
        maker, claim = deploy.objects.get(ref, workload), LiveObject(ref, body)
        is_restored = claim.at("spec", "dataSource") or claim.at("spec", "dataSourceRef")
        if not (maker.before or maker.unread or is_restored or ref in moving):
            yield claim


def _volumes_for(claim: LiveObject, world: World) -> list[LiveObject]:
    """Returns the retained volumes without a claim that this one names, or else that name it, the newest first."""
    try:
        volumes = world.objects(VOLUME)
    except Unreadable as error:
        if error.lacks_right:
            return []
        raise
    own = (
        each
        for each in volumes
        if (each.ref == volume_of(claim) if volume_of(claim).name else holder_of(each) == claim.ref)
        if each.at("spec", "persistentVolumeReclaimPolicy") == "Retain" and not each.is_terminating
        if each.at("status", "phase") == "Released" or _is_reserved(each, claim)
    )
    return sorted(own, key=_created, reverse=True)


def _not_given(claim: LiveObject, volumes: list[LiveObject], deploy: Deploy, commands: Commands) -> Iterator[Finding]:
    is_named, reserved = bool(volume_of(claim).name), [each for each in volumes if _is_reserved(each, claim)]
    # Kubernetes compares no class for a volume that names the claim, and nothing if the claim names the volume too.
    unfit = {
        each.ref: [] if is_named else list(misfits(_in_class_of(each, claim), each)) for each in reserved or volumes
    }
    if any(not unfit[each.ref] for each in reserved):
        return
    ways = [f"{why}, so {way}" for why, way in next(iter(unfit.values()))]
    ways += (_reserve(each, claim.ref, commands) for each in ([] if reserved else volumes[:3]))
    if is_named:
        message = f"its pods would not start: {claim.ref} names {_names(volumes)}, which is Released"
        yield loss(Code.DATA_DETACHED, message, *ways, accept="to deploy it all the same")
        return
    message = f"{claim.ref} is created anew, so its pods would start without the data in {_names(reserved or volumes)}"
    doubt = "an earlier install has left that data, and this one may not need it" if deploy.installs else ""
    yield loss(Code.DATA_DETACHED, message, *ways, accept=_IF_MEANT).unless(doubt)


def _reserve(volume: LiveObject, claim: Ref, commands: Commands) -> str:
    # An empty claimRef would let any claim take the volume.
    holder = {"namespace": claim.namespace, "name": claim.name, "uid": None, "resourceVersion": None}
    patch = json.dumps({"spec": {"claimRef": holder}}, separators=(",", ":"))
    command = commands.kubectl("patch", str(volume.ref), "--type=merge", "-p", patch)
    return f"to give the claim the volume that was created at {_created(volume)}, first run: {command}"


def _is_reserved(volume: LiveObject, claim: LiveObject) -> bool:
    return holder_of(volume) == claim.ref and not volume.at("spec", "claimRef", "uid")


def _in_class_of(volume: LiveObject, claim: LiveObject) -> LiveObject:
    spec = {"storageClassName": volume.at("spec", "storageClassName"), "selector": None}
    return LiveObject(claim.ref, merged(claim.body, {"spec": spec}))


def _created(volume: LiveObject) -> str:
    return str(volume.metadata.get("creationTimestamp"))


def _names(volumes: list[LiveObject]) -> str:
    return listed([str(each.ref) for each in volumes], 3)
