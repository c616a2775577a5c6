"""Volumes that were retained when their claim was deleted. Kubernetes gives such a volume to no new claim."""

from __future__ import annotations

from helm_adopt.forecast.deploy import Deploy
from helm_adopt.forecast.storage.claims import is_made_by_failure
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.keys import MOVED
from helm_adopt.model.kinds import VOLUME
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.workloads import holder_of, volume_of


def volumes_of(world: World) -> list[LiveObject]:
    """Returns the cluster's volumes, the newest first. A login for one namespace sees none."""
    try:
        return sorted((each for each in world.objects(VOLUME) if not each.is_terminating), key=created, reverse=True)
    except Unreadable as error:
        if error.lacks_right:
            return []
        raise


def is_released(volume: LiveObject) -> bool:
    return (volume.at("status", "phase"), volume.at("spec", "persistentVolumeReclaimPolicy")) == ("Released", "Retain")


def is_reserved(volume: LiveObject, claim: Ref) -> bool:
    """Says whether a volume waits for the next claim of this name."""
    return holder_of(volume) == claim and not volume.at("spec", "claimRef", "uid")


def has_reserved_volume(claim: Ref, world: World) -> bool:
    return any(is_reserved(each, claim) for each in volumes_of(world))


def retained_for(claim: Ref, world: World) -> list[LiveObject]:
    """Returns the volumes that earlier claims of this name have left, and those that are reserved for it."""
    own = (each for each in volumes_of(world) if holder_of(each) == claim)
    return [each for each in own if is_released(each) or is_reserved(each, claim)]


def is_empty_leftover(claim: LiveObject, deploy: Deploy, world: World) -> bool:
    """Says whether a failed deploy has created a claim, and it has got no volume that was there before."""
    if MOVED in claim.annotations or not is_made_by_failure(claim, deploy):
        return False
    return all(created(each) >= created(claim) for each in volumes_of(world) if each.ref == volume_of(claim))


def created(live: LiveObject) -> str:
    return str(live.metadata.get("creationTimestamp"))
