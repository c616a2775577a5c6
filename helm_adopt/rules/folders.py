"""Deploys after which a volume stays, and the program looks for its files in another folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.storage.claims import (
    data_at,
    heirs_of,
    mounts_after,
    runs_same,
)
from helm_adopt.forecast.storage.folders import Place, Settings, place_of, places_of
from helm_adopt.forecast.storage.formats import REFUSED, default_folder, step_between
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, loss
from helm_adopt.model.kinds import CONFIG_MAP, SECRET
from helm_adopt.model.objects import strings_in, value_at
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import MASK, Redactor, plain_text
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import (
    Mount,
    containers_of,
    maps_at,
    mounts_of,
    pod_spec_of,
)
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import rule


@rule(*RENDERED, Role.DROPPED, Role.FORMER, every=True, asks="whether its pods find their data")
def folder_moves(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a claim that stays, while the same program looks for its files in another place."""
    before = [each for each in mounts_of(old.old) if each.store]
    heirs = heirs_of(old, deploy) if before else []
    for mount in before if len(heirs) == 1 else ():
        after = [each for each in mounts_after(mount, old, heirs[0], deploy) if runs_same(each, mount)]
        after = [each for each in after if each.container.get("name") == mount.container.get("name")] or after
        if not after:
            continue
        sources = [set(uses_of(old.ref, each.container)) for each in (mount, after[0])]
        outside = [use.target for use in sources[0] ^ sources[1]]
        earlier, later = (
            _settings(each, deploy, outside, world, is_after=is_after)
            for each, is_after in ((old, False), (heirs[0], True))
        )
        if not (move := _move(mount, after, old, heirs[0], earlier, later)):
            continue
        if claims := data_at(mount, old.ref.namespace, world):
            was, now, doubt = move
            held = (data for each in (earlier, later) for (kind, _), data in each.items() if kind == "Secret")
            secrets = Redactor(text for text in strings_in(list(held)) if text.startswith("/"))
            volume = f", in {now.mount.store or f'the volume {now.mount.volume}'}" if now.mount else ", in no volume"
            if now.mount in after:
                volume = f", which is then the claim's folder {now.in_volume}" if _where(was) == _where(now) else ""
            message = (
                f"its pods read their data from {listed(claims)} {_where(was)}. After the deploy they would look "
                f"for it {_where(now)}{volume}, and start without it"
            )
            yield loss(
                Code.DATA_DETACHED,
                secrets.redact(message).replace(f"at {MASK}", "in a folder that a Secret names"),
                "keep the mountPath, the subPath and the setting for the data folder in the chart's values",
                remedies.find_values(world),
                accept="if the files are in the new place, or are not needed",
            ).unless(doubt or _mover(old, heirs[0]))


def _move(
    mount: Mount, after: list[Mount], old: Transition, heir: Transition, earlier: Settings, later: Settings
) -> tuple[Place, Place, str] | None:
    """Returns where the data of a mount is, where the program will look instead, and why that may do no harm."""
    container, is_same_image = after[0].container, after[0].image == mount.image
    was = {key: each for key, each in places_of(mount.container, old.old, earlier).items() if each.mount == mount}
    now = places_of(container, heir.after, later)
    mounts = [each for each in mounts_of(heir.after) if each.container is container]
    # Where nothing names a folder, the mount stands for it.
    source = next(iter(was.values()), Place(mount.path, mount))
    inside = [each for each in now.values() if each.mount in after]
    roots = [Place(each.path, each) for each in after]
    if {each.in_volume for each in inside} & {each.in_volume for each in (source, *was.values())}:
        return None

    own = {(each.path, each.sub_path) for each in mounts_of(old.old) if each.store == mount.store}
    new = [each for each in roots if each.mount and (each.folder, each.mount.sub_path) not in own]
    used = [later.get((use.target.kind, use.target.name)) for use in uses_of(heir.ref, heir.after)] if new else []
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
        is_unseen = "" in now and new and any(("ConfigMap", str(each)) not in later for each in names)
        target = next((now[key] for key in was if key in now), (*inside, *now.values())[0])
        return source, target, "a variable from envFrom may name the folder" if is_unseen else ""

    there = place_of(source.folder, mounts)
    if there.mount in after and there.in_volume == source.in_volume:
        is_named = (was.keys() | now.keys()) != {""} and is_same_image
        target = (*inside, *roots)[0]
        is_other = is_named and (was or inside) and source.in_volume not in {each.in_volume for each in inside or roots}
        return (source, target, "the image's default may be that same folder") if is_other else None
    if there.mount and there.mount.store and there.mount not in after and not is_told:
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


def _settings(user: Transition, deploy: Deploy, outside: list[Ref], world: World, *, is_after: bool) -> Settings:
    """Returns the data of the deploy's ConfigMaps and Secrets beside a workload, and of these others."""
    near = (each for each in deploy.transitions if each.ref.namespace == user.ref.namespace)
    bodies = {each.ref: (each.after if is_after else {}) or each.old for each in near}
    for ref in (each for each in outside if each not in bodies):
        with suppress(Unreadable):
            bodies[ref] = live.body if (live := world.get(ref)) else {}
    return {
        (ref.kind, ref.name): {key: plain_text(text) if ref.is_secret else text for key, text in body["data"].items()}
        for ref, body in bodies.items()
        if ref.group_kind in {CONFIG_MAP, SECRET} and isinstance(body.get("data"), dict)
    }


def _mover(old: Transition, heir: Transition) -> str:
    known = [each.get("name") for each in containers_of(old.old, with_init=True)]
    new = (each for each in maps_at(pod_spec_of(heir.after), "initContainers") if each.get("name") not in known)
    movers = (each for each in new if re.search(r"\b(mv|rsync)\b|migrat|upgrade", " ".join(strings_in(each))))
    return next((f"the new init container {each.get('name')} may move the files" for each in movers), "")


def _where(place: Place) -> str:
    return f"at {place.folder}" + (f" (subPath {place.mount.sub_path})" if place.mount and place.mount.sub_path else "")
