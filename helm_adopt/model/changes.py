"""Differences as users see them. A Change never holds a secret value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from helm_adopt.model.diff import differences
from helm_adopt.model.managers import names_lost
from helm_adopt.model.objects import FieldPath, contents_of
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, credentials_in, is_schema, is_secret_field, masked
from helm_adopt.model.steps import Create, Delete, MoveVolume, Patch, Step

Action = Literal["add", "remove", "change"]


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    part: str  # label, annotation, field, fields (their managers), object, or a part of a release record
    key: str = ""
    before: Any = None
    after: Any = None
    hidden: bool = False  # there are values, and they are secret
    reason: str = ""

    @classmethod
    def of_field(
        cls, ref: Ref, path: FieldPath, before: Any, after: Any, *, reason: str = "", hidden: bool = False
    ) -> Change:
        action: Action = "add" if before is None else "remove" if after is None else "change"
        if len(path) == 3 and path[:2] in _MARKS:
            part, key = _MARKS[path[:2]], path[2]
        else:
            part, key = "field", dotted(path)
        if hidden or is_secret_field(ref, path, before, after):
            return cls(action, part, key, hidden=True, reason=reason)
        shown = (before, after) if is_schema(ref, path) else (masked(before), masked(after))
        if shown[0] == shown[1] and before != after:
            return cls(action, part, key, hidden=True, reason=reason)
        if shown[0] != before and shown[1] != after and set(credentials_in(before)) != set(credentials_in(after)):
            reason = reason or "a hidden part changes too"
        return cls(action, part, key, *shown, reason=reason)

    def to_json(self) -> Json:
        return {
            "action": self.action,
            "part": self.part,
            "key": self.key,
            "before": self.before,
            "after": self.after,
            "hidden": self.hidden,
            "reason": self.reason,
        }


_MARKS: dict[FieldPath, str] = {("metadata", "labels"): "label", ("metadata", "annotations"): "annotation"}


def dotted(path: FieldPath) -> str:
    """Joins a path of keys and bracketed list items, as in `spec.containers[name=web].image`."""
    return "".join(part if part.startswith("[") else f".{part}" for part in path).removeprefix(".")


def changes_of(step: Step) -> Iterator[Change]:
    if isinstance(step, Patch) and step.amendment:
        yield Change("change", "manifest", reason="amended; the record keeps the earlier text")
    elif isinstance(step, Patch):
        for edit in step.edits:
            is_list = isinstance(edit.before, list) and isinstance(edit.after, list)  # which a patch replaces whole
            parts = list(differences(edit.before, edit.after, edit.path)) if is_list else []
            for path, before, after in parts or [(edit.path, edit.before, edit.after)]:
                yield Change.of_field(step.ref, path, before, after, reason=edit.reason)
        if step.managers_after is not None:
            if dropped := names_lost(step.managers_before, step.managers_after):
                yield Change("change", "fields", reason=f"handed over from {', '.join(dropped)}")
            elif returned := names_lost(step.managers_after, step.managers_before):
                yield Change("change", "fields", reason=f"given back to {', '.join(returned)}")
            elif not step.edits:
                yield Change("change", "fields", reason="managers reset")
    elif isinstance(step, MoveVolume):
        source, target = (f"{each.ref.namespace}/{each.ref.name}" for each in (step.source, step.target))
        yield Change("change", "claim", "", source, target, reason="no data is copied")
    elif isinstance(step, Create):
        yield Change("add", "object", reason="created")
    elif isinstance(step, Delete):
        spared = ", without its dependents" if step.orphan else ""
        yield Change("remove", "object", reason=f"deleted{spared}; the journal keeps a copy")


def diff_objects(ref: Ref, before: Json, after: Json, secrets: Redactor | None = None) -> list[Change]:
    """Leaves out the status and the server's own metadata. Secret values are hidden, wherever `secrets` finds one."""
    return [
        Change.of_field(ref, path, old, new, hidden=bool(secrets and secrets.finds(_searched(path, old, new))))
        for path, old, new in differences(contents_of(before), contents_of(after), with_order=True)
    ]


def _searched(path: FieldPath, *values: Any) -> list[Any]:
    """Leaves out the plain words of a container's image. A Secret often has them, as a user or a database."""
    is_image = path[-1] == "image" and path[-3:-2] in {("containers",), ("initContainers",)}
    return [re.sub(r"\b[a-z]+\b", "", str(each)) if is_image else each for each in values]
