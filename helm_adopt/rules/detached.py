"""Deploys after which the data stays, and the program that used it starts without it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from helm_adopt.forecast.deploy import EXISTING, RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.storage.claims import (
    Detachment,
    claims_at,
    data_at,
    detachments,
    earlier_states,
    heirs_of,
    is_made_by_failure,
    mounts_with,
    runs,
    runs_same,
)
from helm_adopt.forecast.storage.formats import default_folder, program_of, programs_of
from helm_adopt.forecast.storage.moves import SOURCES, refused_step
from helm_adopt.forecast.storage.retained import has_reserved_volume, is_empty_leftover
from helm_adopt.forecast.successors import family_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, Harm, loss, warning
from helm_adopt.model.kinds import CLAIM, STATEFUL_SET, VOLUME
from helm_adopt.model.objects import FieldPath, LiveObject, keys_in, leaves_of, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.value_paths import assigned, spelled
from helm_adopt.model.workloads import (
    Mount,
    is_bound,
    mounts_any,
    mounts_of,
    pod_labels_of,
    pod_spec_of,
    volume_of,
)
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import rule

_ROLES = (*RENDERED, Role.DROPPED, Role.FORMER)
_COPIES = re.compile(r"(?:^|[-. ])(?:replicas?|slaves?|read|secondary)(?:$|[-. ])")
_MOST_RENDERINGS = 6
_STORAGE = re.compile(r"(?i)^(storage|persistence|volumeClaimTemplates?)$")
_RESTORES = re.compile(r"(?i)recovery|restore|clone|import|basebackup|dataSource|existingClaim|volumeName")
_IF_MEANT = "to start without that data"


@rule(*_ROLES, every=True, asks="whether its pods keep their data")
def claims_left_behind(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    for each in detachments(old, deploy, world):
        if not (claims := [claim for claim in each.claims if is_bound(claim) or _is_awaited(each, world)]):
            continue
        names, heirs = listed([str(claim.ref) for claim in claims]), " or ".join(str(heir.ref) for heir in each.heirs)
        who = "its pods" if heirs == str(old.ref) and each.heirs[0].ref == old.ref else f"{heirs} takes its place, and"
        finding = loss(Code.DATA_DETACHED, f"{who} would start without the data in {names}", accept=_IF_MEANT)
        if _is_only_a_copy(old, deploy):
            yield finding.unless("as a replica, it gets that data again").harmless()
        elif keeper := _keeper(each, deploy):
            yield finding.unless(f"{keeper} goes on using that data").harmless()
        else:
            if empty := _of_failed_deploys(each, deploy, world):
                message = f"{finding.message}; a failed deploy has created {listed([str(one.ref) for one in empty])}"
                finding = loss(Code.DATA_DETACHED, message, accept=f"if you have copied the data there, or {_IF_MEANT}")
            doubt = _doubt(each, empty, deploy, world)
            ways = () if doubt else (_keeping_values(each, deploy, world), *remedies.move_volumes(each, deploy, world))
            if step := any(ways) and refused_step(each):
                ways = (*ways, f"to keep the data, also keep the old image, since {step.why}")
            yield finding.with_remedies(*ways).unless(doubt)


def _is_awaited(detached: Detachment, world: World) -> bool:
    """Says whether a move is half done, so that neither the old claims nor the new ones are bound."""
    volumes = {claim.at("spec", "volumeName") for claim in detached.claims}
    holders = [
        each
        for heir in detached.heirs
        for each in world.claims(heir.ref.namespace)
        if each.at("spec", "volumeName") in volumes
    ]
    return not any(map(is_bound, holders))


def _is_only_a_copy(old: Transition, deploy: Deploy) -> bool:
    """Says whether it is called a replica, and the same program keeps its claims in another workload."""
    labels = pod_labels_of(old.old)
    others = (
        each
        for ref, each in deploy.objects.items()
        if ref != old.ref and programs_of(each.after) & programs_of(old.old)
    )
    called = f"{old.ref.name.rpartition('-')[2]} {labels.get('app.kubernetes.io/component') or labels.get('role')}"
    return bool(_COPIES.search(called)) and any(
        {mount.claim for mount in mounts_of(each.old)} & {mount.claim for mount in mounts_of(each.after)} - {""}
        for each in others
    )


def _keeper(detached: Detachment, deploy: Deploy) -> Ref | None:
    """Returns the workload that keeps these claims, where this one has only read them or is a Job."""
    if not (detached.mount.is_read_only or detached.old.ref.group == "batch"):
        return None
    others = (each for ref, each in deploy.objects.items() if family_of(ref) == "workload")
    return next((each.ref for each in others if mounts_with(detached.claims[0].ref, each, deploy)), None)


def _doubt(detached: Detachment, empty: list[LiveObject], deploy: Deploy, world: World) -> str:
    """Says why starting without these claims may be harmless. `empty` are new claims known to lack the data."""
    old, mount, _, heirs = detached
    if not any(program_of(mount.image) in programs_of(heir.after) for heir in heirs):
        return "it runs another program, which may not need that data"
    instead = [(heir, each) for heir in heirs for each in detached.mounts_in_place(heir)]
    for heir, each in (pair for pair in instead if pair[1].claim):
        claims = claims_at(each, world.claims(heir.ref.namespace))
        if bound := [str(claim.ref) for claim in claims if is_bound(claim) and claim not in (*detached.claims, *empty)]:
            return f"it gets {listed(bound)} instead, which may hold the right data"
        ref = Ref(*CLAIM, heir.ref.namespace, each.claim_of(heir.after))
        is_leftover = all(is_empty_leftover(claim, deploy, world) for claim in detached.claims)
        if is_leftover and has_reserved_volume(ref, world):
            return f"a failed deploy has created that claim, and a volume is reserved for {ref}"
        new = deploy.objects.get(Ref(*CLAIM, heir.ref.namespace, each.claim))
        spec = value_at(each.template or (new and new.rendered), ("spec",)) or {}
        is_taken = any(spec.get("volumeName") == volume_of(claim).name for claim in detached.claims)
        if not is_taken and any(spec.get(key) for key in ("dataSource", "dataSourceRef", "volumeName", "selector")):
            return "its new claim names a source, which may hold that data"
    kept = {each.claim for each in mounts_of(old.old)} - {"", mount.claim}
    if not any(each.path == mount.path for _, each in instead) and any(
        each.claim in kept for heir in heirs for each in mounts_of(heir.after)
    ):
        return "it keeps its other claims, and may not need this one"
    return ""


def _of_failed_deploys(detached: Detachment, deploy: Deploy, world: World) -> list[LiveObject]:
    """Returns the chart's new claims that a failed deploy has created empty, and that no good revision has mounted."""
    return [
        claim
        for heir in detached.heirs
        for mount in detached.mounts_in_place(heir)
        for claim in (claims_at(mount, world.claims(heir.ref.namespace)) if mount.claim else ())
        if (mount.template or claim.ref in deploy.objects) and not any(claim.at("spec", key) for key in SOURCES)
        if is_bound(claim) and is_made_by_failure(claim, deploy)
    ]


def _keeping_values(detached: Detachment, deploy: Deploy, world: World) -> str:
    """Returns the remedy that keeps the claims. It names a value only if a rendering has shown that it does."""
    is_renamed = any(each.claim for heir in detached.heirs for each in detached.mounts_in_place(heir))
    aim = "keep the old name" if is_renamed else "keep the claim mounted"
    texts = "".join(world.templates().values())
    for path, value in islice(
        (each for each in _candidates(detached, deploy) if each[0][-1] in texts), _MOST_RENDERINGS
    ):
        with suppress(Unreadable):
            bodies = world.rendered_with(assigned({}, {path: value}))
            names = {detached.mount.claim, *([detached.claims[0].ref.name] if len(detached.claims) == 1 else ())}
            near = (body for ref, body in bodies.items() if ref.namespace == detached.old.ref.namespace)
            if any(
                each.claim in names and runs_same(each, detached.mount) for body in near for each in mounts_of(body)
            ):
                assignment = f"{spelled(path)}={str(value).lower() if value is True else value}"
                aim = "keep the claim mounted" if path[-1] == "existingClaim" else aim
                return f"to {aim}: {deploy.flags_to_set(assignment)}"
    is_running = detached.old.before is not None  # `values` goes by what runs, which a failed deploy may have replaced
    if deploy.rolls_back_to or not is_running or detached.heirs[0].ref.namespace != detached.old.ref.namespace:
        return ""
    return remedies.find_values(world, f"to find values that {aim}")


def _candidates(detached: Detachment, deploy: Deploy) -> Iterator[tuple[FieldPath, object]]:
    """Yields the values that commonly name a workload or a claim, or turn one off, each with what would keep it."""
    document, name = detached.heirs[0].document, detached.old.ref.name
    subchart = tuple(re.findall(r"/charts/([^/]+)", document.source if document else ""))
    yield from _former_names(deploy.values_before, deploy.values_after, detached)
    for path, value in leaves_of(deploy.values_after, in_lists=False):
        if path[-1] == "enabled" and value is False and value_at(deploy.values_before, path) is None:
            yield path, True
    for full_name in dict.fromkeys((name, name.rpartition("-")[0] or name, detached.mount.claim)):
        yield (*subchart, "fullnameOverride"), full_name
    yield (*subchart, "nameOverride"), name.removeprefix(f"{deploy.release.name}-")
    for path, _ in leaves_of(deploy.facts.defaults if deploy.facts else {}, in_lists=False):
        if path[-1] == "existingClaim" and len(detached.claims) == 1:
            yield path, detached.claims[0].ref.name
    if deploy.base and deploy.facts:
        yield from _former_names(deploy.base.defaults, deploy.facts.defaults, detached)


def _former_names(before: Json, after: Json, detached: Detachment) -> Iterator[tuple[FieldPath, object]]:
    """Yields the values that have changed, and that were a part of the claim's name or a switch that was on."""
    for path, value in leaves_of(before, in_lists=False):
        is_name = re.search(r"(?i)name|claim|enabled", path[-1]) and re.fullmatch(r"[\w.-]+", str(value))
        if is_name and value != value_at(after, path) and (value is True or str(value) in detached.mount.claim):
            yield path, value


@rule(*EXISTING, Role.DROPPED, Role.FORMER, every=True)
def disk_left_behind(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a hostPath, an NFS export or the like that a workload has written to, and no longer mounts."""
    states = earlier_states(old, deploy) if family_of(old.ref) == "workload" else ()
    mounts = {each.disk: each for state in states for each in mounts_of(state.old) if each.disk}
    heirs = [each for each in heirs_of(old, deploy) if runs(each)] if mounts else []
    later = [each for heir in heirs for each in mounts_of(heir.after)]
    for disk, mount in mounts.items():
        same = [each for each in later if runs_same(each, mount)]
        is_still_run = any(program_of(mount.image) in programs_of(heir.after) for heir in heirs)
        if not is_still_run or any(_place_in(each) == _place_in(mount) or each.disk == disk for each in later):
            continue
        instead, doubt = next((each for each in same if each.path == mount.path), None), ""
        if instead is None and any(each.store for each in same):
            doubt = "it has other volumes, and may not need this one"
        elif instead and instead.store and _may_hold_data(instead, heirs[0], deploy, world):
            doubt = f"it gets {instead.disk or f'the claim {instead.claim}'} instead, which may hold the right data"
        message = f"after the deploy, its pods would start without the data in {disk}"
        way = "keep that volume in the chart's values, or first copy the data to the new one"
        yield loss(Code.DATA_DETACHED, message, way, remedies.find_values(world), accept=_IF_MEANT).unless(doubt)


def _place_in(mount: Mount) -> str:
    return f"{mount.disk}/{mount.sub_path}".rstrip("/")


def _may_hold_data(mount: Mount, workload: Transition, deploy: Deploy, world: World) -> bool:
    """Says whether a mount's volume is there before the deploy. A new claim may name one."""
    if mount.disk:  # a database would set itself up in an empty folder, which nobody notices
        return not default_folder(mount.image)
    new = deploy.objects.get(Ref(*CLAIM, workload.ref.namespace, mount.claim))
    spec = value_at(mount.template or (new and new.rendered), ("spec",)) or {}
    is_static = any(spec.get(key) for key in (*SOURCES, "volumeName")) or any(
        ref.group_kind == VOLUME for ref in deploy.objects
    )
    return is_static or bool(data_at(mount, workload.ref.namespace, world))


@rule(*EXISTING, Role.DROPPED, every=True, asks="whether its operator keeps its claims", unread=Harm.RISKS)
def operators_claims(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a custom resource with claims that is renamed or loses its storage. Operators name claims after it."""
    if (
        not (old.ref.is_custom and old.before)
        or pod_spec_of(old.old)
        or (old.ref in deploy.objects and not old.document)
    ):
        return
    new = () if old.document else deploy.having(Role.NEW).values()
    heirs = [each for each in new if each.ref.group_kind == old.ref.group_kind]
    dropped = sorted(_storage_of(old.old) - _storage_of(old.after)) if old.document else []
    if not (dropped or heirs):
        return
    if not (claims := [str(each.ref) for each in _owned_claims(old.before, world) if is_bound(each)]):
        return
    if old.document:
        message = f"it loses {listed(dropped)}, so its operator may start its pods without the data in {listed(claims)}"
        yield warning(Code.DATA_DETACHED, message, "keep that setting in the chart's values")
        return
    names = " or ".join(str(each.ref) for each in heirs)
    message = f"{names} takes its place, and its operator would start that without the data in {listed(claims)}"
    paths = (dotted(keys_in(path)) for each in heirs for path, _ in leaves_of(each.rendered.get("spec")))
    doubt = "the new one names a source, which may hold that data" if any(map(_RESTORES.search, paths)) else ""
    ways = remedies.find_values(world, "to find values that keep the old name"), "or have its operator copy the data"
    yield loss(Code.DATA_DETACHED, message, *ways, accept=_IF_MEANT).unless(doubt)


def _storage_of(body: Json) -> set[str]:
    return {f"spec.{key}" for key, value in (body.get("spec") or {}).items() if value and _STORAGE.match(key)}


def _owned_claims(owner: LiveObject, world: World) -> list[LiveObject]:
    def is_owned(live: LiveObject) -> bool:
        return any(each.get("uid") == owner.uid for each in live.owner_references)

    claims = world.claims(owner.ref.namespace)
    sets = list(filter(is_owned, world.objects(STATEFUL_SET, owner.ref.namespace))) if claims else []
    return [each for each in claims if is_owned(each) or any(mounts_any(one, [each]) for one in sets)]
