"""The parts of a body that entries of `metadata.managedFields` stand for."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from helm_adopt.model.objects import FieldPath, value_at
from helm_adopt.model.refs import Json

_ITSELF = "."


def owns(entry: Json, path: FieldPath) -> bool:
    return value_at(entry.get("fieldsV1"), tuple(f"f:{key}" for key in path)) is not None


def field_set(entries: Iterable[Json]) -> Json:
    """Returns one FieldsV1 tree for all that these entries own."""
    tree: Json = {}
    for entry in entries:
        tree = _united(tree, entry.get("fieldsV1") or {})
    if "f:stringData" in tree:  # the server credits what was sent, and stores it as `data`
        tree["f:data"] = _united(tree.get("f:data", {}), tree.pop("f:stringData"))
    return tree


def _united(first: Json, second: Json) -> Json:
    return {key: _united(first.get(key, {}), second.get(key, {})) for key in {**first, **second}}


def leaves(tree: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    children = {key: child for key, child in tree.items() if key != _ITSELF}
    if path and not children:
        yield path
    for key, child in children.items():
        yield from leaves(child, (*path, key))


def without_item_keys(tree: Json, keys: Collection[str] = ()) -> Json:
    """Returns a tree that names values alone. Whoever sets one field of a list item also has the item and its keys."""
    own = {name: sub for name, sub in tree.items() if name != _ITSELF and name.removeprefix("f:") not in keys}
    pruned = {name: without_item_keys(sub, _keys(name)) for name, sub in own.items()}
    return {name: sub for name, sub in pruned.items() if sub or not own[name]}


def within(value: Any, tree: Json, everyones: Json) -> Any:
    """Returns the part of a value that a tree names, with the keys of its list items.

    A leaf stands for a whole value, unless `everyones` shows that the value's parts have owners of their own.
    """
    if not isinstance(value, dict | list) or not (tree or everyones.keys() - {_ITSELF}):
        return value
    if isinstance(value, dict):
        owned = ((key, f"f:{key}") for key in value if f"f:{key}" in tree)
        return {key: within(value[key], tree[name], everyones.get(name, {})) for key, name in owned}
    items = []
    for index, item in enumerate(value):
        if name := _member(tree, index, item):
            part = within(item, {**tree[name], **{f"f:{key}": {} for key in _keys(name)}}, everyones.get(name, {}))
            items.append(part)
    return items


def outside(value: Any, tree: Json) -> Any:
    """Returns a value less the leaves of a tree."""
    if isinstance(value, dict):
        subtrees = ((key, tree.get(f"f:{key}")) for key in value)
        return {key: outside(value[key], sub) if sub else value[key] for key, sub in subtrees if sub != {}}
    if not isinstance(value, list):
        return value
    names = ((item, _member(tree, index, item)) for index, item in enumerate(value))
    return [
        outside(item, tree[name]) if name else item
        for item, name in names
        if not name or (tree[name] and _ITSELF not in tree[name])
    ]


def _member(tree: Json, index: int, item: Any) -> str:
    """Returns the name under which a tree knows a list item: by its keys, its value or its index."""
    for name in tree:
        if name.startswith("k:"):
            if isinstance(item, dict) and all(item.get(key, wanted) == wanted for key, wanted in _keys(name).items()):
                return name
        elif name == f"i:{index}" or (name.startswith("v:") and json.loads(name[2:]) == item):
            return name
    return ""


def _keys(name: str) -> Json:
    keys: Json = json.loads(name[2:]) if name.startswith("k:") else {}
    return keys
