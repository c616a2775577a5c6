"""The strategic merge patch that client-side Helm sends, with its handling of repeated keys.

The patch has two halves: what differs between the live object and the chart, and what the chart has dropped since the
previous revision. A list whose items share a key is where Helm fails, or changes the wrong item.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.objects import FieldPath
from helm_adopt.model.refs import Json

_ORDER, _DELETE_FROM, _RETAIN = "$setElementOrder/", "$deleteFromPrimitiveList/", "$retainKeys"
_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")

# The lists that are merged item by item, and the key of an item. A test holds this against the server's OpenAPI.
_MERGE_KEYS = {
    **dict.fromkeys((*_CONTAINERS, "env", "volumes", "imagePullSecrets", "schedulingGates", "resourceClaims"), "name"),
    **dict.fromkeys(("webhooks", "matchConditions", "variables"), "name"),
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
    "ownerReferences": "uid",
    "finalizers": "",  # the items are their own keys
}
_EXCEPTIONS: dict[tuple[str, ...], str | None] = {
    ("Service", "spec", "ports"): "port",
    ("ServiceAccount", "secrets"): "name",
    ("ServiceAccount", "imagePullSecrets"): None,
    ("Namespace", "spec", "finalizers"): None,
    ("Node", "spec", "podCIDRs"): "",
    ("CSINode", "spec", "drivers"): "name",
    ("MutatingAdmissionPolicy", "spec", "variables"): None,
}


class PatchError(Exception):
    """Helm cannot build its patch. The message holds no value but the items' keys."""

    def __init__(self, path: FieldPath, message: str) -> None:
        super().__init__(message)
        self.field = dotted(path[1:])


def merge_key(path: FieldPath) -> str | None:
    """Returns the key of a merged list's items, or None for a list that is replaced whole.

    A path is the kind, and then the names of fields. The names of list items are left out.
    """
    if path[-1] == "ports" and path[-2] in _CONTAINERS:
        return "containerPort"
    return _EXCEPTIONS.get(path, _MERGE_KEYS.get(path[-1]))


def retains_keys(path: FieldPath) -> bool:
    """Says whether the keys of this map, or of each item, exclude each other, so that a patch keeps only its own."""
    return path[-1] in {"volumes", "resourceClaims"} or path == ("Deployment", "spec", "strategy")


def is_replaced(path: FieldPath) -> bool:
    """Says whether a map is sent whole."""
    return path == ("PodDisruptionBudget", "spec", "selector")


def three_way_patch(previous: Json, wanted: Json, live: Json) -> Json:
    """Returns Helm's patch. An empty one is not sent. Raises PatchError."""
    root = (str(wanted["kind"]),)
    return _joined(_difference(previous, wanted, root, removals=True), _difference(live, wanted, root), root)


def _difference(old: Json, new: Json, path: FieldPath, *, removals: bool = False) -> Json:
    """Returns one half of the patch: with `removals` what `new` lacks, and else what it adds or changes."""
    patch: Json = dict.fromkeys(old.keys() - new.keys()) if removals else {}
    for name, value in new.items():
        before, inner = old.get(name), (*path, name)
        if isinstance(before, dict) and isinstance(value, dict) and not is_replaced(inner):
            if below := _difference(before, value, inner, removals=removals):
                patch[name] = below
        elif isinstance(before, list) and isinstance(value, list) and (key := merge_key(inner)) is not None:
            patch |= _list_difference(before, value, inner, key, removals) if before or value else {}
        elif not removals and (name not in old or before != value):
            patch[name] = value
    kept = sorted(name for name, value in new.items() if value is not None)
    if kept and retains_keys(path) and (patch or any(old[name] is not None for name in old.keys() - new.keys())):
        patch[_RETAIN] = kept
    return patch


def _list_difference(old: list[Any], new: list[Any], path: FieldPath, key: str, removals: bool) -> Json:
    name = path[-1]
    if not old:
        return {} if removals else {name: new}
    if not key:
        gone, added = [each for each in old if each not in new], [each for each in new if each not in old]
        parts = {_DELETE_FROM + name: gone} if removals else {name: added}
        parts[_ORDER + name] = new if (gone if removals else old != new) else []
        return {field: items for field, items in parts.items() if items}
    old_keys, new_keys = _keys(old, key, path), _keys(new, key, path)
    # Go's sort turns items with equal keys around, so repeated ones are paired from the last.
    unpaired = defaultdict(list)
    for item in old:
        unpaired[item[key]].append(item)
    items = []
    for item in reversed(new):
        if unpaired[item[key]]:
            if below := _difference(unpaired[item[key]].pop(), item, path, removals=removals):
                items.append({**below, key: item[key]})
        elif not removals:
            items.append(item)
    items.sort(key=lambda item: new_keys.index(item[key]))
    if removals:
        items += [{"$patch": "delete", key: value} for value, left in unpaired.items() for _ in left]
    is_ordered = bool(items) or (not removals and old_keys != new_keys)
    parts = {name: items, _ORDER + name: [{key: value} for value in new_keys] if is_ordered else []}
    return {field: items for field, items in parts.items() if items}


def _keys(items: list[Any], key: str, path: FieldPath) -> list[Any]:
    if not all(isinstance(item, dict) and isinstance(item.get(key), str | int | float) for item in items):
        raise PatchError(path, f"an item has no {key}, so Helm cannot merge the list")
    return [item[key] for item in items]


def _joined(removals: Json, changes: Json, path: FieldPath) -> Json:
    """Merges the two halves. Where both have a list, items with the same key become one."""
    patch = dict(removals)
    for name, value in changes.items():
        before, inner = patch.get(name), (*path, name)
        key = merge_key(inner) if isinstance(value, list) else None
        if key and _ORDER + name in changes:
            _check_order(value, changes[_ORDER + name], key, inner)
        if isinstance(before, dict) and isinstance(value, dict) and not is_replaced(inner):
            patch[name] = _joined(before, value, inner)
        elif key and isinstance(before, list):
            patch[name] = _joined_items(before, value, changes.get(_ORDER + name) or value, key, inner)
        else:
            patch[name] = value
    return patch


def _joined_items(
    removals: list[Json], changes: list[Json], order: list[Json], key: str, path: FieldPath
) -> list[Json]:
    items, ranks = list(removals), _keys(order, key, path)
    for change in changes:
        index = next((index for index, item in enumerate(items) if item[key] == change[key]), None)
        if index is None:
            items.append(change)
        else:
            items[index] = _joined(items[index], change, path)
    return sorted(items, key=lambda item: len(ranks) if "$patch" in item else ranks.index(item[key]))


def _check_order(items: list[Json], order: list[Json], key: str, path: FieldPath) -> None:
    remaining = iter(each[key] for each in order)
    if not all(item[key] in remaining for item in items):
        repeated = [str(value) for value, count in Counter(each[key] for each in order).items() if count > 1]
        raise PatchError(path, f"the chart lists {key} {listed(repeated)} more than once, and Helm cannot patch that")
