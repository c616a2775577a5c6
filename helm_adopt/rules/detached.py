"""Deploys after which the data stays, and the program that used it starts without it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from helm_adopt.forecast.deploy import RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.storage.claims import Detachment, claims_at, detachments, heirs_of, mounts_with, runs_same
from helm_adopt.forecast.storage.folders import Place, place_of, places_of
from helm_adopt.forecast.storage.formats import REFUSED, default_folder, program_of, programs_of, step_between
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, loss
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import FieldPath, leaves_of, strings_in, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import uses_of
from helm_adopt.model.value_paths import assigned, spelled
from helm_adopt.model.workloads import (
    Mount,
    containers_of,
    is_bound,
    maps_at,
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
_IF_MEANT = "to start without that data"


@rule(*_ROLES, every=True, asks="whether its pods keep their data")
def claims_left_behind(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    for each in detachments(old, deploy, world) if old.is_changed or old.document is None else ():
        if not (claims := [claim for claim in each.claims if is_bound(claim) or _is_awaited(each, world)]):
            continue
        names, heirs = listed([str(claim.ref) for claim in claims]), " or ".join(str(heir.ref) for heir in each.heirs)
        who = "its pods" if heirs == str(old.ref) and each.heirs[0].ref == old.ref else f"{heirs} takes its place, and"
        finding = loss(Code.DATA_DETACHED, f"{who} would start without the data in {names}", accept=_IF_MEANT)
        if _is_only_a_copy(old, deploy):
            yield finding.unless("as a replica, it gets that data again").harmless()
        else:
            doubt = _doubt(each, deploy, world)
            ways = () if doubt else (_keeping_values(each, deploy, world), *remedies.move_volumes(each, deploy, world))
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


def _doubt(detached: Detachment, deploy: Deploy, world: World) -> str:
    """Says why starting without these claims may be harmless."""
    old, mount, _, heirs = detached
    if not any(program_of(mount.image) in programs_of(heir.after) for heir in heirs):
        return "it runs another program, which may not need that data"
    instead = [(heir, each) for heir in heirs for each in detached.mounts_in_place(heir)]
    for heir, each in (pair for pair in instead if pair[1].claim):
        claims = claims_at(each, world.claims(heir.ref.namespace))
        if bound := [str(claim.ref) for claim in claims if is_bound(claim) and claim not in detached.claims]:
            return f"it gets {listed(bound)} instead, which may hold the right data"
        new = deploy.objects.get(Ref(*CLAIM, heir.ref.namespace, each.claim))
        spec = value_at(each.template or (new and new.rendered), ("spec",)) or {}
        is_taken = any(spec.get("volumeName") == volume_of(claim).name for claim in detached.claims)
        if not is_taken and any(spec.get(key) for key in ("dataSource", "dataSourceRef", "volumeName", "selector")):
            return "its new claim names a source, which may hold that data"
    others = {each.claim for each in mounts_of(old.old)} - {"", mount.claim}
    if not any(each.path == mount.path for _, each in instead) and any(
        each.claim in others for heir in heirs for each in mounts_of(heir.after)
    ):
        return "it keeps its other claims, and may not need this one"
    return ""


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
                return f"to {aim}: {deploy.flags_to_set(assignment)}"
    if deploy.rolls_back_to or detached.heirs[0].ref.namespace != detached.old.ref.namespace:
        return ""
    return remedies.find_values(world, f"to find values that {aim}")


def _candidates(detached: Detachment, deploy: Deploy) -> Iterator[tuple[FieldPath, object]]:
    """Yields the values that commonly name a workload or a claim, or turn one off, each with what would keep it."""
    document, name = detached.heirs[0].document, detached.old.ref.name
    subchart = tuple(re.findall(r"/charts/([^/]+)", document.source if document else ""))
    for path, value in leaves_of(deploy.values_before, in_lists=False):
        is_name = re.search(r"(?i)name|claim|enabled", path[-1]) and re.fullmatch(r"[\w.-]+", str(value))
        if (
            is_name
            and value != value_at(deploy.values_after, path)
            and (value is True or str(value) in detached.mount.claim)
        ):
            yield path, value
    for path, value in leaves_of(deploy.values_after, in_lists=False):
        if path[-1] == "enabled" and value is False and value_at(deploy.values_before, path) is None:
            yield path, True
    for full_name in dict.fromkeys((name, name.rpartition("-")[0] or name, detached.mount.claim)):
        yield (*subchart, "fullnameOverride"), full_name
    yield (*subchart, "nameOverride"), name.removeprefix(f"{deploy.release.name}-")
    for path, _ in leaves_of(deploy.facts.defaults if deploy.facts else {}, in_lists=False):
        if path[-1] == "existingClaim" and len(detached.claims) == 1:
            yield path, detached.claims[0].ref.name


@rule(*_ROLES, every=True, asks="whether its pods find their data")
def folder_moves(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a claim that stays, while the same program looks for its files in another place."""
    before = [each for each in mounts_of(old.old) if each.claim]
    heirs = heirs_of(old, deploy) if before else []
    for mount in before if len(heirs) == 1 else ():
        name = mount.claim_of(old.old)
        after = [
            each
            for each in mounts_with(Ref(*CLAIM, old.ref.namespace, name), heirs[0], deploy)
            if runs_same(each, mount)
        ]
        after = [each for each in after if each.container.get("name") == mount.container.get("name")] or after
        if not (after and (move := _move(mount, after, old, heirs[0], deploy))):
            continue
        if claims := [str(each.ref) for each in claims_at(mount, world.claims(old.ref.namespace)) if is_bound(each)]:
            was, now, doubt = move
            volume = f", in {now.mount.claim or f'the volume {now.mount.volume}'}" if now.mount else ", in no volume"
            if now.mount in after:
                volume = f", which is then the claim's folder {now.in_volume}" if _where(was) == _where(now) else ""
            yield loss(
                Code.DATA_DETACHED,
                f"its pods read their data from {listed(claims)} {_where(was)}. After the deploy they would look "
                f"for it {_where(now)}{volume}, and start without it",
                "keep the mountPath, the subPath and the setting for the data folder in the chart's values",
                remedies.find_values(world),
                accept="if the files are in the new place, or are not needed",
            ).unless(doubt or _mover(old, heirs[0]))


def _move(
    mount: Mount, after: list[Mount], old: Transition, heir: Transition, deploy: Deploy
) -> tuple[Place, Place, str] | None:
    """Returns where the data of a mount is, where the program will look instead, and why that may do no harm."""
    container, is_same_image = after[0].container, after[0].image == mount.image
    earlier, later = _config_maps(old, deploy, is_after=False), _config_maps(heir, deploy, is_after=True)
    was = {key: each for key, each in places_of(mount.container, old.old, earlier).items() if each.mount == mount}
    now = places_of(container, heir.after, later)
    mounts = [each for each in mounts_of(heir.after) if each.container is container]
    # Where nothing names a folder, the mount stands for it.
    source = next(iter(was.values()), Place(mount.path, mount))
    inside = [each for each in now.values() if each.mount in after]
    roots = [Place(each.path, each) for each in after]
    if {each.in_volume for each in inside} & {each.in_volume for each in (source, *was.values())}:
        return None

    own = {(each.path, each.sub_path) for each in mounts_of(old.old) if each.claim == mount.claim}
    new = [each for each in roots if each.mount and (each.folder, each.mount.sub_path) not in own]
    used = [later.get(use.target.name) for use in uses_of(heir.ref, heir.after)] if new else []
    texts = list(strings_in([*(container.get(key) for key in ("env", "args", "command", "workingDir")), *used]))
    is_told = any(  # a setting that we do not know names the new mount
        re.search(rf"{re.escape(each.folder)}(?![\w-])", text)
        for each in new
        if each.folder != mount.path and each.in_volume == Place(mount.path, mount).in_volume
        for text in texts
    )
    if was and now and (was.keys() & now.keys() or inside or default_folder(after[0].image)):
        step = step_between(mount.image, after[0].image)
        if "" in now and (is_told or ("" in was and step and step.effect is REFUSED)):  # `data-format` reports that
            return None
        names = (value_at(each, ("configMapRef", "name")) for each in maps_at(container, "envFrom"))
        is_unseen = "" in now and new and any(str(each) not in later for each in names)
        target = next((now[key] for key in was if key in now), (*inside, *now.values())[0])
        return source, target, "a variable from envFrom may name the folder" if is_unseen else ""

    there = place_of(source.folder, mounts)
    if there.mount in after and there.in_volume == source.in_volume:
        is_named = (was.keys() | now.keys()) != {""} and is_same_image
        target = (*inside, *roots)[0]
        is_other = is_named and (was or inside) and source.in_volume not in {each.in_volume for each in inside or roots}
        return (source, target, "the image's default may be that same folder") if is_other else None
    if there.mount and there.mount.claim and there.mount not in after and not is_told:
        return source, there, ""
    if (
        not new
        or is_told
        or (source.in_volume != "." and any(each.in_volume == source.in_volume for each in new if was))
    ):
        return None
    target = next((each for each in new if each.folder == mount.path), new[0])
    if is_same_image:
        return source, target, ""
    # A new image often brings a new mountPath.
    return (source, target, "the new image may expect that, or move the files") if target.folder == mount.path else None


def _config_maps(user: Transition, deploy: Deploy, *, is_after: bool) -> dict[str, Json]:
    """Returns the data of the deploy's ConfigMaps beside a workload, by name."""
    near = (each for each in deploy.transitions if each.ref.kind == "ConfigMap")
    bodies = ((each.ref, (each.after if is_after else {}) or each.old) for each in near)
    return {
        ref.name: body["data"]
        for ref, body in bodies
        if ref.namespace == user.ref.namespace and isinstance(body.get("data"), dict)
    }


def _mover(old: Transition, heir: Transition) -> str:
    known = [each.get("name") for each in containers_of(old.old, with_init=True)]
    new = (each for each in maps_at(pod_spec_of(heir.after), "initContainers") if each.get("name") not in known)
    movers = (each for each in new if re.search(r"\b(mv|rsync)\b|migrat|upgrade", " ".join(strings_in(each))))
    return next((f"the new init container {each.get('name')} may move the files" for each in movers), "")


def _where(place: Place) -> str:
    return f"at {place.folder}" + (f" (subPath {place.mount.sub_path})" if place.mount and place.mount.sub_path else "")
