"""Where two values differ, field by field, and the paths that name such places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from helm_adopt.model.objects import FieldPath
from helm_adopt.model.refs import Json

_ITEM_KEYS = ("name", "mountPath", "containerPort", "port", "host", "key", "type")


def fields_of(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yields each value that has no parts, with its path. List items are named as in a diff."""
    _, parts = _as_maps(None, value)
    if not parts:
        yield path, value
    for key, part in parts.items():
        yield from fields_of(part, (*path, key)) if part is not None else ()


def differences(
    before: Any, after: Any, path: FieldPath = (), *, with_order: bool = False
) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Yields each path at which two values differ, with both values.

    List items are matched by name, not by position. `with_order` adds the names of items that have changed places.
    """
    if before == after:
        return
    is_list_item = bool(path) and path[-1].startswith("[")
    if is_list_item and (before is None or after is None):
        yield path, before, after
        return
    old, new = _as_maps(before, after)
    if not old and not new:
        yield path, before, after
    for key in {**old, **new}:
        yield from differences(old.get(key), new.get(key), (*path, key), with_order=with_order)
    if with_order and isinstance(before, list):
        orders = [[key.partition("=")[2][:-1] for key in each if key in old and key in new] for each in (old, new)]
        if orders[0] != orders[1]:
            yield (*path, "[order]"), orders[0], orders[1]


def value_along(value: Any, path: FieldPath) -> Any:
    """Returns the value at a path that is spelled as in a diff, or None."""
    for part in path:
        if isinstance(value, list):
            value = next((value[index] for index in _positions(value, part)), None)
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def with_value_along(value: Any, path: FieldPath, new: Any) -> Any:
    """Returns a copy with another value at such a path. None removes what is there."""
    if not path or (value is None and new is None):
        return new
    inner = with_value_along(value_along(value, path[:1]), path[1:], new)
    if not path[0].startswith("["):
        parts = {**(value if isinstance(value, dict) else {}), path[0]: inner}
        return {key: part for key, part in parts.items() if part is not None or key != path[0]}
    items = value if isinstance(value, list) else []
    index = next(_positions(items, path[0]), len(items))
    key, equals, name = path[0][1:-1].partition("=")
    if equals and isinstance(inner, dict):
        inner = {key: name, **inner}
    return [*items[:index], *([] if inner is None else [inner]), *items[index + 1 :]]


def _positions(items: list[Any], part: str) -> Iterator[int]:
    key, equals, name = part[1:-1].partition("=")
    for index, item in enumerate(items):
        if (isinstance(item, dict) and str(item.get(key)) == name) if equals else str(index) == key:
            yield index


def _as_maps(before: Any, after: Any) -> tuple[Json, Json]:
    """Returns both values by their parts, or two empty maps when they can only be compared whole."""
    present = [value for value in (before, after) if value is not None]
    if all(isinstance(value, dict) for value in present):
        return before or {}, after or {}
    if all(isinstance(value, list) and all(isinstance(item, dict) for item in value) for value in present):
        for key in _ITEM_KEYS:
            if all(len({str(item[key]) for item in items if key in item}) == len(items) for items in present):
                old, new = ({f"[{key}={item[key]}]": item for item in items or ()} for items in (before, after))
                return old, new
        old, new = ({f"[{index}]": item for index, item in enumerate(items or ())} for items in (before, after))
        return old, new
    return {}, {}
