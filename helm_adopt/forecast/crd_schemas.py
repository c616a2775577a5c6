"""What a CustomResourceDefinition defines, whether an object fits its schema, and how two of them differ.

A file of crds/ may never have been seen by a server, so nothing here relies on its form.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from helm_adopt.kube.discovery import Resource
from helm_adopt.model.changes import dotted
from helm_adopt.model.objects import FieldPath, is_contained, merged, value_at
from helm_adopt.model.refs import Json

UNKNOWN = "is not in the schema"
_KEEPS, _EITHER = "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"
_EMBEDDED, _RULES = "x-kubernetes-embedded-resource", "x-kubernetes-validations"
_TYPES = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
}
_MEASURES = {str: "Length", list: "Items", dict: "Properties", int: "imum", float: "imum"}  # after "min" and "max"
_EXACT = {"type", "pattern", "exclusiveMinimum", "exclusiveMaximum", _EITHER}
_KEYWORDS = frozenset(
    {*_EXACT, _KEEPS, _EMBEDDED, _RULES, "enum", "required", "default", "format", "nullable", "allOf", "anyOf", "oneOf"}
    | {"x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type", "multipleOf", "not"}
    | {end + measure for end in ("min", "max") for measure in _MEASURES.values()}
)


class Misfit(NamedTuple):
    field: str
    why: str  # quotes no value of the object


def defined_kind(crd: Json) -> tuple[str, str]:
    return str(value_at(crd, ("spec", "group"))), str(value_at(crd, ("spec", "names", "kind")))


def versions_of(crd: Json) -> dict[str, Json]:
    return {str(each.get("name")): each for each in _list(value_at(crd, ("spec", "versions"))) if _map(each)}


def storage_version(crd: Json) -> str:
    return next((name for name, each in versions_of(crd).items() if each.get("storage")), "")


def served_schemas(crd: Json) -> dict[str, Json]:
    """Returns the schema of each served version."""
    keeps_all = value_at(crd, ("spec", "preserveUnknownFields"))
    schemas = {
        name: value_at(each, ("schema", "openAPIV3Schema"))
        for name, each in versions_of(crd).items()
        if each.get("served")
    }
    return {name: {_KEEPS: True} if keeps_all or not _map(each) else each for name, each in schemas.items()}


def resources_of(crd: Json) -> list[Resource]:
    """Returns what discovery will list for it."""
    (group, kind), plural = defined_kind(crd), str(value_at(crd, ("spec", "names", "plural")))
    is_namespaced = value_at(crd, ("spec", "scope")) != "Cluster"
    return [Resource(group, version, kind, plural, is_namespaced) for version in served_schemas(crd)]


def misfits(body: Json, schema: Json | None, former: Json | None = None) -> set[Misfit]:
    """Returns what the server would drop from an object or refuse in it, less the defaults of a `former` schema.

    The status is its controller's, and does not count. CEL rules, formats and `oneOf` are not evaluated.
    """
    return {each for each in _misfits(body, schema, former, ()) if each.field != "status"} if body else set()


def _misfits(value: Any, schema: Any, former: Any, path: FieldPath) -> Iterator[Misfit]:
    if not isinstance(schema, dict) or value is None or path == ("status",):
        return
    if why := _objection(value, schema):
        yield Misfit(dotted(path), why)
    elif isinstance(value, list):
        items = {**_map(schema.get("items")), _KEEPS: True} if schema.get(_KEEPS) else schema.get("items")
        for item in value:
            yield from _misfits(item, items, _child(former, "[]"), (*path, "[]"))
    elif isinstance(value, dict):
        for key in map(str, _list(schema.get("required"))):
            if key not in value and "default" not in _map(_child(schema, key)):
                yield Misfit(dotted((*path, key)), "is required")
        implied = {"apiVersion", "kind", "metadata"} if schema.get(_EMBEDDED) or not path else set()
        for key in value.keys() - implied:
            if (child := _child(schema, key)) is not None:
                yield from _misfits(value[key], child, _child(former, key), (*path, key))
            elif not (schema.get(_KEEPS) or _is_default(value[key], _map(_child(former, key)))):
                yield Misfit(dotted((*path, key)), UNKNOWN)


def _objection(value: Any, schema: Json) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    types = (int, str) if schema.get(_EITHER) else _TYPES.get(str(schema.get("type")))
    if types and type(value) not in types:
        return f"is not of type {schema.get('type') or 'integer or string'}"
    if value not in (_list(schema.get("enum")) or [value]):
        return "is none of the allowed values"
    size = len(value) if isinstance(value, str | list | dict) else value
    for end, sign in (("min", -1), ("max", 1)):
        key = end + _MEASURES.get(type(value), "")
        is_exclusive = schema.get(f"exclusive{key.title()}")
        if isinstance(bound := schema.get(key), int | float) and (
            sign * (size - bound) > 0 or (is_exclusive and size == bound)
        ):
            return f"is outside the {key}"
    with suppress(re.error):  # Go's patterns have a few forms that Python's lack
        pattern = str(schema.get("pattern") or "")
        if isinstance(value, str) and "[:" not in pattern and not re.search(pattern, value, re.ASCII):
            return "does not match the pattern"
    return ""


def _is_default(value: Any, schema: Json) -> bool:
    """Says whether the server may have filled in all of a value."""
    if "default" in schema and isinstance(value, dict) and value != schema["default"]:
        return all(
            each == _map(schema["default"]).get(key) or _is_default(each, _map(_child(schema, key)))
            for key, each in value.items()
        )
    return bool(value == schema.get("default"))


def is_same_along(old: Json | None, new: Json, field: str) -> bool:
    """Says whether two schemas ask the same of a field, as the server spells it, and of those above it."""
    was, now, path = schema_fields(old), schema_fields(new), tuple(re.sub(r"\[\d+\]", ".[]", field).split("."))
    return all(was.get(path[:depth]) == now.get(path[:depth]) for depth in range(len(path) + 1))


def may_harm(old: Json, new: Json) -> bool:
    """Says whether any object that fits the old schema could be a misfit under the new one."""
    was, now = (
        {path: node for path, node in schema_fields(each).items() if path[:1] != ("status",)} for each in (old, new)
    )
    return (
        any(path[:-1] in now and not now[path[:-1]].get(_KEEPS) for path in was.keys() - now.keys())
        or any(was.get(path[:-1], {}).get(_KEEPS) or (*path[:-1], "*") in was for path in now.keys() - was.keys())
        or any(
            _is_tighter(key, was[path].get(key), now[path].get(key))
            for path in was.keys() & now.keys()
            for key in {*was[path], *now[path]}
        )
    )


def _is_tighter(key: str, old: Any, new: Any) -> bool:
    if old == new or new is None:
        return key == _KEEPS and old != new
    if key == "required":
        return any(each not in _list(old) for each in _list(new))
    if key == "enum":
        return old is None or any(each not in _list(new) for each in old)
    if key.startswith(("min", "max")) and isinstance(new, int | float):
        return old is None or (new > old) == key.startswith("min")
    return key in _EXACT


def differs(live: Json, chart: Json) -> bool:
    """Says whether the chart's CRD defines anything otherwise. Descriptions, metadata and additions to it aside."""

    def outline(crd: Json) -> Json:
        spec = {key: value_at(crd, ("spec", key)) for key in ("names", "scope", "conversion")}
        versions = {  # the empty map that turns a status on would count as contained in any
            name: {**each, "schema": None, "turned on": sorted(_map(each.get("subresources")))}
            for name, each in versions_of(crd).items()
        }
        return {**merged(spec, {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}), "versions": versions}

    def schemas(crd: Json) -> Json:
        return {
            name: schema_fields(value_at(each, ("schema", "openAPIV3Schema")))
            for name, each in versions_of(crd).items()
        }

    return not is_contained(outline(chart), outline(live)) or schemas(chart) != schemas(live)


def ahead_of(one: Json, other: Json) -> list[str]:
    """Returns the signs that one CRD is newer than the other. Labels and annotations of a version decide, if any do."""
    ours, theirs = _version_marks(one), _version_marks(other)
    if marks := sorted(key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]):
        return [f"{key} {'.'.join(map(str, ours[key]))}" for key in marks if ours[key] > theirs[key]]
    latest, schemas = max(map(_rank, versions_of(other)), default=()), served_schemas(other)
    signs = [f"version {name}" for name in versions_of(one) if _rank(name) > latest]
    for name, schema in served_schemas(one).items():
        known = schema_fields(schemas.get(name))
        signs += (dotted(path) for path in schema_fields(schema) if path not in known and path[:-1] in known)
    return list(dict.fromkeys(signs))


def _version_marks(crd: Json) -> dict[str, tuple[int, ...]]:
    marks = (each for part in ("labels", "annotations") for each in _map(value_at(crd, ("metadata", part))).items())
    found = ((key, re.match(r"v?(\d+(?:\.\d+)+)", str(text))) for key, text in marks if key.lower().endswith("version"))
    return {key: tuple(map(int, match[1].split("."))) for key, match in found if match}


def _rank(version: str) -> tuple[int, ...]:
    match = re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", version)
    return (int(match[1]), ("alpha", "beta", None).index(match[2]), int(match[3] or 0)) if match else (0,)


def schema_fields(schema: Any, path: FieldPath = ()) -> dict[FieldPath, Json]:
    """Returns the keywords of each field, as far as the server would store them."""
    if not isinstance(schema, dict):
        return {}
    own = ((key, value) for key, value in schema.items() if key in _KEYWORDS and value is not None)
    found = {path: {key: value for key, value in own if key == "default" or not (value is False or value in ("", []))}}
    for key in (*_map(schema.get("properties")), "[]"):
        found |= schema_fields(_child(schema, key), (*path, key))
    return found | schema_fields(schema.get("additionalProperties"), (*path, "*"))


def _child(schema: Any, key: str) -> Any:
    if key == "[]":
        return _map(schema).get("items")
    return _map(_map(schema).get("properties")).get(key, _map(schema).get("additionalProperties"))


def _map(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
