"""Pairs each object that goes with the one that takes its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping

from helm_adopt.forecast.storage.formats import programs_of
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import containers_of, maps_at, mounts_of, pod_labels_of, pod_spec_of

_LONG_RUNNING = frozenset({"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout"})
_Likeness = Callable[[Ref, Json], Hashable]  # objects with equal values are alike. A false value says nothing


def pair_successors(
    before: Mapping[Ref, Json], after: Mapping[Ref, Json], named: Mapping[Ref, Ref], old_release: str, new_release: str
) -> dict[Ref, Ref]:
    """Pairs as the user has `named` them, then by name, by how workloads use them, and by a unique likeness."""
    going = {ref: body for ref, body in before.items() if ref not in after}
    coming = {ref: body for ref, body in after.items() if ref not in before}
    if not (going and coming):
        return {}
    pairs = {old: new for old, new in named.items() if old in going and new in coming}

    def pair_by(old_likeness: _Likeness, new_likeness: _Likeness | None = None) -> None:
        olds = _grouped({ref: body for ref, body in going.items() if ref not in pairs}, old_likeness)
        taken = set(pairs.values())
        news = _grouped({ref: body for ref, body in coming.items() if ref not in taken}, new_likeness or old_likeness)
        pairs.update((refs[0], news[key][0]) for key, refs in olds.items() if len(refs) == len(news[key]) == 1)

    pair_by(_name)
    pair_by(lambda ref, _: ref.name.replace(old_release, new_release, 1), _name)
    for likeness in (_component, _last_word, _containers, lambda _, body: programs_of(body)):
        pair_by(likeness)
    for old, new in [*pairs.items(), *((ref, ref) for ref in after if ref in before)]:
        for used, instead in uses_in_place(old, before[old], new, after[new]):
            if used in going and instead in coming and instead not in pairs.values():
                pairs.setdefault(used, instead)
    pair_by(_contents_and_last_word)
    pair_by(_contents)
    return pairs


def family_of(ref: Ref) -> Hashable:
    """Returns what the kinds have in common that can take each other's place."""
    return "workload" if ref.kind in _LONG_RUNNING else ref.group_kind


def uses_in_place(old: Ref, old_body: Json, new: Ref, new_body: Json) -> Iterator[tuple[Ref, Ref]]:
    """Yields each Secret, ConfigMap or claim of a workload with the one that its successor has in the same place."""
    before, after = dict(_uses_by_place(old, old_body)), dict(_uses_by_place(new, new_body))
    return ((before[place], after[place]) for place in before if place in after)


def _uses_by_place(ref: Ref, body: Json) -> Iterator[tuple[Hashable, Ref]]:
    volumes = {each.get("name"): each for each in maps_at(pod_spec_of(body), "volumes")}
    places = [(mount.path, volumes.get(mount.volume, {})) for mount in mounts_of(body)]
    for container in containers_of(body):
        places += [(str(each.get("name")), each) for each in maps_at(container, "env")]
        places += [(f"envFrom {index}", each) for index, each in enumerate(maps_at(container, "envFrom"))]
    return (((place, use.target.kind), use.target) for place, part in places for use in uses_of(ref, part))


def _grouped(objects: Mapping[Ref, Json], likeness: _Likeness) -> dict[Hashable, list[Ref]]:
    groups: dict[Hashable, list[Ref]] = defaultdict(list)
    for ref, body in objects.items():
        if value := likeness(ref, body):
            groups[family_of(ref), value].append(ref)
    return groups


def _name(ref: Ref, _: Json) -> Hashable:
    return ref.name


def _component(_: Ref, body: Json) -> Hashable:
    labels = pod_labels_of(body)
    component = labels.get("app.kubernetes.io/component") or labels.get("component")
    return component and (programs_of(body), str(component))


def _last_word(ref: Ref, body: Json) -> Hashable:
    return programs_of(body) and (programs_of(body), ref.name.rpartition("-")[2])


def _containers(_: Ref, body: Json) -> Hashable:
    names = tuple(str(each.get("name")) for each in containers_of(body))
    return names and (programs_of(body), names)


def _contents(ref: Ref, body: Json) -> Hashable:
    """Returns the keys of a Secret or a ConfigMap, a Service's type and ports, or a claim's modes."""
    if ref.kind == "Service":
        ports = sorted(str(each.get("port")) for each in maps_at(body, "spec", "ports"))
        is_headless = value_at(body, ("spec", "clusterIP")) == "None"
        return str(value_at(body, ("spec", "type")) or "ClusterIP"), is_headless, *ports
    parts = value_at(body, ("spec", "accessModes")) if ref.kind == "PersistentVolumeClaim" else body.get("data")
    return frozenset(map(str, parts)) if isinstance(parts, dict | list) else None


def _contents_and_last_word(ref: Ref, body: Json) -> Hashable:
    return (contents := _contents(ref, body)) and (contents, ref.name.rpartition("-")[2])
