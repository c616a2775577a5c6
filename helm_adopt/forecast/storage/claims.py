"""Which claims a workload has before a deploy, and where the program that used them finds them afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from helm_adopt.forecast.deploy import Deploy, Role, Transition
from helm_adopt.forecast.storage.formats import program_of, programs_of
from helm_adopt.forecast.successors import family_of
from helm_adopt.forecast.world import World
from helm_adopt.helm.records.record import Record
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import MOVED, STOPPED
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.times import parse_time
from helm_adopt.model.workloads import (
    Mount,
    is_bound,
    mounts_of,
    ordinal_in,
    ordinals_of,
    replicas_of,
)


class Detachment(NamedTuple):
    """Claims with data that a workload mounts, and that nothing in its place mounts after the deploy."""

    old: Transition
    mount: Mount
    claims: list[LiveObject]
    heirs: list[Transition]  # more than one where its successor cannot be told

    def mounts_in_place(self, heir: Transition) -> list[Mount]:
        """Returns what an heir mounts where the claims were: at the same path, else by the same name, else alone."""
        mounts, before = list(mounts_of(heir.after)), {each.claim for each in mounts_of(self.old.old)}
        is_near = heir.ref.namespace == self.old.ref.namespace
        taken = {each.path for each in mounts_of(self.old.old) if each.claim not in {"", self.mount.claim}}
        new = [
            each for each in mounts if each.claim and each.path not in taken and not (is_near and each.claim in before)
        ]
        same_path = [
            each for each in mounts if each.path == self.mount.path and (each.claim or runs_same(each, self.mount))
        ]
        found = same_path or [each for each in new if each.volume == self.mount.volume] or new
        return list({each.claim: each for each in found}.values())


def runs_same(first: Mount, second: Mount) -> bool:
    return program_of(first.image) == program_of(second.image)


def heirs_of(old: Transition, deploy: Deploy) -> list[Transition]:
    """Returns what takes a workload's place: itself, its successor, or each new one that runs the same program."""
    if heir := deploy.objects.get(deploy.successors.get(old.ref, old.ref)):
        return [heir]
    programs = {program_of(each.image) for each in mounts_of(old.old) if each.store}
    new = (
        each for ref, each in deploy.objects.items() if each.stored is None and ref not in deploy.successors.values()
    )
    return [each for each in new if family_of(each.ref) == family_of(old.ref) and programs & programs_of(each.after)]


def claims_at(mount: Mount, claims: list[LiveObject]) -> list[LiveObject]:
    if mount.template:
        return [each for each in claims if ordinal_in(each.ref.name, mount.claim) is not None]
    return [each for each in claims if each.ref.name == mount.claim]


def mounts_with(claim: Ref, workload: Transition, deploy: Deploy) -> list[Mount]:
    """Returns the mounts in which a workload has the volume of this claim after the deploy."""
    claim = next((each.target.ref for each in deploy.moves if each.source.ref == claim), claim)
    mounts = mounts_of(workload.after) if workload.ref.namespace == claim.namespace else ()
    ordinals = ordinals_of(workload.after) or range(2**31)
    return [
        each
        for each in mounts
        if (
            (number := ordinal_in(claim.name, each.claim)) is not None and number in ordinals
            if each.template
            else each.claim == claim.name
        )
    ]


def mounts_after(mount: Mount, old: Transition, heir: Transition, deploy: Deploy) -> list[Mount]:
    """Returns the mounts in which an heir has the data that a workload's first pod has in this mount."""
    if mount.disk:
        return [each for each in mounts_of(heir.after) if each.disk == mount.disk]
    return mounts_with(Ref(*CLAIM, old.ref.namespace, mount.claim_of(old.old)), heir, deploy)


def data_at(mount: Mount, namespace: str, world: World) -> list[str]:
    """Names what holds a mount's data: its disk, or its claims that are bound."""
    claims = claims_at(mount, world.claims(namespace)) if mount.claim else ()
    return [mount.disk] if mount.disk else [str(each.ref) for each in claims if is_bound(each)]


def is_made_by_failure(claim: LiveObject, deploy: Deploy) -> bool:
    """Says whether a failed deploy has created a claim, and no good revision has mounted it since."""
    made = parse_time(claim.metadata.get("creationTimestamp"))
    for record in deploy.history.newest_first():
        decides = record.has_succeeded or (made and record.began and record.began <= made)
        if decides and any(claims_at(mount, [claim]) for mount in _mounts_in(record)):
            return not record.has_succeeded
    return False


def moved_by_failure(deploy: Deploy, world: World) -> list[LiveObject]:
    """Returns the claims to which a deploy has moved a volume before it failed."""
    good, failures = deploy.history.last_good, deploy.history.failures
    if not (good and failures):
        return []
    known = {each.claim for each in _mounts_in(good)}
    new = [each for record in failures for each in _mounts_in(record) if each.claim not in known]
    claims = world.claims(deploy.release.namespace) if new else []
    holders = [each for each in claims if each.annotations.get(MOVED) == f"{each.ref.namespace}/{each.ref.name}"]
    return [each for each in holders if any(claims_at(mount, [each]) for mount in new)]


def _mounts_in(record: Record) -> list[Mount]:
    with suppress(AdoptError):
        return [mount for each in record.documents for mount in mounts_of(each.body) if mount.claim]
    return []


def earlier_states(old: Transition, deploy: Deploy) -> Iterator[Transition]:
    """Yields a workload as it is and, since a failed deploy may have changed its mounts, as last deployed."""
    if old.is_changed or old.document is None:
        yield old
    base, latest = deploy.base, deploy.history.latest
    if old.before and base and latest and base.revision != latest.revision:
        deployed = replace(old, before=None)
        if {each.store for each in mounts_of(deployed.old)} - {"", *(each.store for each in mounts_of(old.old))}:
            yield deployed


def detachments(old: Transition, deploy: Deploy, world: World) -> list[Detachment]:
    """Returns what a workload's heirs start without. It reads claims only if a mount changes its claim."""
    found: dict[str, Detachment] = {}
    for each in (one for state in earlier_states(old, deploy) for one in _detachments(state, deploy, world)):
        found.setdefault(each.mount.claim, each)
    return list(found.values())


def all_detachments(deploy: Deploy, world: World) -> Iterator[Detachment]:
    olds = (each for each in deploy.transitions if each.role not in {Role.HOOK, Role.CRD_FILE})
    return (each for old in olds for each in detachments(old, deploy, world))


def _detachments(old: Transition, deploy: Deploy, world: World) -> Iterator[Detachment]:
    mounts = {each.claim: each for each in mounts_of(old.old) if each.claim}
    heirs = [each for each in heirs_of(old, deploy) if runs(each)] if mounts else []
    near = [each for each in heirs if each.ref.namespace == old.ref.namespace]
    same = {each.claim for heir in near for each in mounts_of(heir.after) if _starts_alike(old, heir)}
    # Another workload may be new in using the data.
    users = [*heirs, *(each for each in deploy.having(Role.NEW).values() if family_of(each.ref) == family_of(old.ref))]
    for mount in (each for claim, each in mounts.items() if heirs and claim not in same):
        claims = [
            each
            for each in claims_at(mount, world.claims(old.ref.namespace))
            if each.at("spec", "volumeName") or is_bound(each)
        ]
        if moved_by_failure(deploy, world):  # then a claim that a later failure has made anew lacks the data
            claims = [each for each in claims if MOVED in each.annotations or not is_made_by_failure(each, deploy)]
        if claims and not any(mounts_with(each.ref, user, deploy) for each in claims for user in users):
            yield Detachment(old, mount, claims, heirs)


def runs(workload: Transition) -> bool:
    """Says whether it has pods after the deploy. One that we have stopped is started again."""
    return replicas_of(workload.after) > 0 or bool(workload.before and STOPPED in workload.before.annotations)


def _starts_alike(old: Transition, heir: Transition) -> bool:
    return ordinals_of(old.old).start == ordinals_of(heir.after).start
