"""An object as the cluster holds it, and paths into its body."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from helm_adopt.model.refs import Json, Ref

FieldPath = tuple[str, ...]

_SERVER_METADATA = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)


def label_path(key: str) -> FieldPath:
    return "metadata", "labels", key


def annotation_path(key: str) -> FieldPath:
    return "metadata", "annotations", key


def value_at(body: Any, path: FieldPath) -> Any:
    """Returns the value at a path, or None when any part of it is absent."""
    for key in path:
        if not isinstance(body, dict):
            return None
        body = body.get(key)
    return body


def leaves_of(
    value: Any, path: tuple[Any, ...] = (), *, in_lists: bool = True
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yields each value that has no parts, with its keys and indexes. Without `in_lists`, a list is one value."""
    if isinstance(value, dict) and (value or not path):
        for key, child in value.items():
            yield from leaves_of(child, (*path, key), in_lists=in_lists)
    elif isinstance(value, list) and value and in_lists:
        for index, item in enumerate(value):
            yield from leaves_of(item, (*path, index))
    else:
        yield path, value


def keys_in(path: tuple[Any, ...]) -> FieldPath:
    """Returns a path from `leaves_of` less its indexes."""
    return tuple(key for key in path if isinstance(key, str))


def strings_in(value: Any) -> Iterator[str]:
    return (leaf for _, leaf in leaves_of(value) if isinstance(leaf, str))


def merged(target: Any, patch: Any) -> Any:
    """Applies a JSON merge patch (RFC 7386) to a copy of a value."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def contents_of(body: Json) -> Json:
    """Returns what a client can set: the body less its status and the server's own metadata."""
    metadata = {key: value for key, value in (body.get("metadata") or {}).items() if key not in _SERVER_METADATA}
    return {**{key: value for key, value in body.items() if key != "status"}, "metadata": metadata}


def is_contained(part: Any, whole: Any) -> bool:
    """Whether everything in `part` is in `whole` too, which may add defaults to it."""
    if isinstance(part, dict):
        return isinstance(whole or {}, dict) and all(is_contained(v, (whole or {}).get(k)) for k, v in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_contained, part, whole))
    return part is None or part == whole or (not part and whole is None)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, slots=True, repr=False)
class LiveObject:
    """An object from the cluster, or from a manifest with the ref that the cluster has for it.

    Its body may hold only `metadata`, and even that may hold secret values.
    """

    ref: Ref
    body: Json

    def __repr__(self) -> str:
        return f"LiveObject({self.ref.located})"

    def at(self, *path: str) -> Any:
        return value_at(self.body, path)

    @property
    def metadata(self) -> Json:
        return self.body.get("metadata") or {}

    @property
    def uid(self) -> str:
        return str(self.metadata.get("uid", ""))

    @property
    def resource_version(self) -> str:
        return str(self.metadata.get("resourceVersion", ""))

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.get("annotations") or {}

    @property
    def managed_fields(self) -> list[Json]:
        return self.metadata.get("managedFields") or []

    @property
    def owner_references(self) -> list[Json]:
        return self.metadata.get("ownerReferences") or []

    @property
    def is_terminating(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    @property
    def fingerprint(self) -> str:
        """Changes when someone edits the object, as far as its metadata shows, and not with its status."""
        # Kubernetes 1.21 does not mark the entries of a subresource.
        writers = [entry for entry in self.managed_fields if "f:status" not in (entry.get("fieldsV1") or {})]
        watched = ("uid", "generation", "labels", "annotations", "ownerReferences", "deletionTimestamp")
        return digest([writers, *(self.metadata.get(key) for key in watched)])


def overlaps(path: FieldPath, others: Iterable[FieldPath]) -> bool:
    """Whether the path is one of the others, or lies above or below one."""
    return any(path[: len(other)] == other[: len(path)] for other in others)
