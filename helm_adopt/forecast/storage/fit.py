"""Whether a volume can go to another claim. Kubernetes compares nothing once each names the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from helm_adopt.forecast.deploy import Deploy, Role, VolumeMove
from helm_adopt.forecast.storage.moves import SOURCES, other_users
from helm_adopt.forecast.storage.retained import created, is_empty_leftover, retained_for
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.kube.quantity import amount_of, is_less
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.references import meets, requirements_of
from helm_adopt.model.refs import Json
from helm_adopt.model.workloads import CLAIM_SIZE, claims_of, holder_of, maps_at, pod_spec_of, volume_of

_MUST_BE_EQUAL = {"storageClassName": "", "volumeMode": "Filesystem", "volumeAttributesClassName": ""}
_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


class Obstacle(NamedTuple):
    why: str
    remedy: str


def obstacles(move: VolumeMove, deploy: Deploy, world: World) -> Iterator[Obstacle]:
    source, target, _ = move
    volume = world.get(volume_of(source))
    if volume is None or volume.is_terminating or holder_of(volume) not in {source.ref, target.ref}:
        yield Obstacle(f"{source.ref} does not hold {volume_of(source)}", "check the volume's spec.claimRef")
        return
    if target.is_terminating:
        yield Obstacle(f"{target.ref} is being deleted", "stop the pods that use it, and wait until it is gone")
        return
    if move.is_occupied:
        yield _occupied(source, target, world.commands)
        return
    if is_empty_leftover(source, deploy, world) and (own := retained_for(target.ref, world)):
        yield Obstacle(
            f"a failed deploy has created {source.ref}, and {own[0].ref} has the earlier data of {target.ref}",
            "to get that data, deploy without --move-volumes",
        )
    if target.ref in deploy.hooks and deploy.hooks[target.ref].is_sent:
        yield Obstacle(
            f"{target.ref} is a hook of this deploy, so Helm would delete it with the volume, or fail on it",
            "make it an ordinary template",
        )
    yield from misfits(target, volume)
    if not _has_node(volume, pod_spec_of(deploy.objects[move.user].after) or {}, world):
        yield Obstacle(
            f"no node fits both the volume's node affinity and the pods of {move.user}",
            "keep the nodeSelector and the affinity of the old pods in the chart's values",
        )
    if others := [str(ref) for ref in other_users(source, deploy, world)]:
        yield Obstacle(
            f"{source.ref} is also used by {listed(others)}, which this deploy cannot stop",
            f"stop or delete that first, and afterwards point it at {target.ref}",
        )
    later = (each for each in deploy.sent if each.role is not Role.CRD_FILE)
    near = (each for each in later if each.ref.namespace == source.ref.namespace)
    if staying := [str(each.ref) for each in near if claims_of(each.after, [source])]:
        yield Obstacle(f"{listed(staying)} still mounts {source.ref} after the deploy", "have it mount the new claim")
    yield from _over_quota(move, deploy, world)
    rivals = (each for each in deploy.moves if (each.source.ref == source.ref) != (each.target.ref == target.ref))
    if rival := next(rivals, None):
        yield Obstacle(
            f"{rival.source.ref} is to give its volume to {rival.target.ref} as well",
            f"a volume has one claim, so name the pair that is meant: --moved pvc/{source.ref.name}=pvc/NEW",
        )


def _occupied(source: LiveObject, target: LiveObject, commands: Commands) -> Obstacle:
    """Offers a command that deletes a claim only if it is the newer one, such as one that a failed deploy has made."""
    why = f"{target.ref} has a volume of its own"
    if created(target) <= created(source):
        why += f", and is not newer than {source.ref}, so it may have the only copy of earlier data"
        return Obstacle(why, f"to replace that data, back it up and then delete {target.ref}")
    delete = commands.kubectl("delete", str(target.ref), namespace=target.ref.namespace)
    return Obstacle(why, f"if it holds nothing that you need, stop its pods and delete it: {delete}")


def _over_quota(move: VolumeMove, deploy: Deploy, world: World) -> Iterator[Obstacle]:
    new = (each.target for each in deploy.moves or (move,) if not each.target.uid)
    sizes = [(each, amount_of(each.at(*CLAIM_SIZE))) for each in new if each.ref.namespace == move.target.ref.namespace]
    for exceeded in exceeded_quotas(sizes, world):
        why = f"the new claims exceed {exceeded}, which still counts the old ones"
        yield Obstacle(why, "have the quota raised until the old claims are deleted")


def exceeded_quotas(added: Sequence[tuple[LiveObject, Decimal | None]], world: World) -> Iterator[str]:
    """Names the quotas that claims of one namespace exceed together, which the dry run of each cannot see.

    Each comes with the storage that it adds. One without a UID is new.
    """
    with suppress(Unreadable):
        for quota in world.objects(("", "ResourceQuota"), added[0][0].ref.namespace) if added else ():
            for name, hard in (quota.at("status", "hard") or {}).items():
                its_class, _, what = name.removeprefix("count/").rpartition(".storageclass.storage.k8s.io/")
                counted = [
                    (each, size) for each, size in added if its_class in {"", each.at("spec", "storageClassName")}
                ]
                new, sizes = sum(not each.uid for each, _ in counted), sum(size or 0 for _, size in counted)
                more = {"persistentvolumeclaims": new, "requests.storage": sizes}.get(what)
                if more and more + (amount_of(quota.at("status", "used", name)) or 0) > (amount_of(hard) or 0):
                    yield f"{name} of {quota.ref}"


def misfits(claim: LiveObject, volume: LiveObject) -> Iterator[Obstacle]:
    """Yields what a claim asks for and the volume lacks."""

    def misfit(field: str, wanted: object, has: object, later: str = "") -> Obstacle:
        why = f"{claim.ref} asks for {field} {wanted or 'none'}, and the volume has {has or 'none'}"
        return Obstacle(why, f"keep the {field} in the chart's values{later}")

    if is_less(capacity := volume.at("spec", "capacity", "storage"), claim.at(*CLAIM_SIZE)):
        yield misfit("size", claim.at(*CLAIM_SIZE), capacity, ", and grow the claim in a second deploy")
    for field, default in _MUST_BE_EQUAL.items():
        wanted, has = (each.at("spec", field) or default for each in (claim, volume))
        if wanted != has:
            yield misfit(field, wanted, has)
    wanted, has = (each.at("spec", "accessModes") or [] for each in (claim, volume))
    if not set(wanted) <= set(has):
        yield misfit("accessModes", listed(wanted), listed(has))
    names_source = not claim.uid and any(claim.at("spec", key) for key in SOURCES)
    if names_source or volume_of(claim).name not in {"", volume.ref.name}:
        yield Obstacle(
            f"{claim.ref} names a source for its data", "take that source out of the chart, or leave out --move-volumes"
        )


def _has_node(volume: LiveObject, pod: Json, world: World) -> bool:
    """Says whether a node can have both. Without the nodes, it goes by the labels that the volume asks for."""
    terms = maps_at(volume.body, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
    selector = requirements_of({"matchLabels": pod.get("nodeSelector")})
    wanted = [[*maps_at(term, "matchExpressions"), *selector] for term in maps_at(pod, *_REQUIRED) or [{}]]
    if not terms or not any(wanted):
        return True
    offered = [maps_at(term, "matchExpressions") for term in terms]
    nodes: list[LiveObject] = []
    with suppress(Unreadable):
        nodes = world.objects(("", "Node"))
    if near := [node.labels for node in nodes if any(meets(node.labels, term) for term in offered)]:
        return any(meets(labels, term) for labels in near for term in wanted)
    return any(
        all(
            any(
                meets({each["key"]: value}, [one for one in term if one.get("key") == each["key"]])
                for value in each["values"]
            )
            for each in offer
            if each.get("operator") == "In"
        )
        for offer in offered
        for term in wanted
    )
