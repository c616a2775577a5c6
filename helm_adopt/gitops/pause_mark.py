"""The note that a pause leaves in the cluster. This is a stored format: fields may be added, and never changed."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import FieldPath, LiveObject, annotation_path, digest, label_path
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import AUTOMATED, FLUX_RECONCILE, GitopsApp

VERSION = 1
PAUSED_LABEL = "helm-adopt/paused"

_PREFIX = "helm-adopt/paused-"


class Switch(Enum):
    """A setting that stops a tool: its name in a mark, where it is, and its value during a pause."""

    AUTO_SYNC = "auto-sync", AUTOMATED, None
    SUSPEND = "suspend", ("spec", "suspend"), True
    OPT_OUT = "reconcile", annotation_path(FLUX_RECONCILE), "disabled"

    def __init__(self, word: str, path: FieldPath, off: Any) -> None:
        self.word, self.path, self.off = word, path, off

    @classmethod
    def of(cls, app: GitopsApp) -> Switch:
        return cls.AUTO_SYNC if app.is_argo else cls.SUSPEND


@dataclass(frozen=True)
class PauseMark:
    MOST_OBJECTS: ClassVar[int] = 10

    paused: Ref
    switch: Switch
    before: Any = None
    objects: tuple[Ref, ...] = ()  # those for whose sake the user paused it, or the first of them
    children: tuple[Ref, ...] = ()  # those whose own pause it would undo

    def path_on(self, keeper: Ref) -> FieldPath:
        """Returns the annotation that holds this mark.

        An ApplicationSet keeps the marks of its Applications, since it would wipe them from those.
        """
        suffix = "" if keeper == self.paused else f".{digest(self.paused.name)[:12]}"
        return annotation_path(f"{_PREFIX}{self.switch.word}{suffix}")

    def stored_on(self, keeper: Ref) -> dict[FieldPath, Any]:
        stored = {
            "version": VERSION,
            "paused": _spelled(self.paused),
            "before": self.before,
            "objects": [_spelled(ref) for ref in self.objects],
            "children": [_spelled(ref) for ref in self.children],
        }
        return {label_path(PAUSED_LABEL): "true", self.path_on(keeper): json.dumps(stored, separators=(",", ":"))}


def marks_on(keeper: LiveObject) -> Iterator[PauseMark]:
    """Yields the pause marks on an object, less those that a controller has copied from another."""
    for key, text in keeper.annotations.items():
        for switch in Switch if key.startswith(_PREFIX) else ():
            if key.partition(".")[0] == f"{_PREFIX}{switch.word}":
                mark = _read(keeper.ref, key, switch, text)
                if mark.path_on(keeper.ref) == annotation_path(key):
                    yield mark


def mark_for(keeper: LiveObject, paused: Ref, switch: Switch) -> PauseMark | None:
    return next((mark for mark in marks_on(keeper) if (mark.paused, mark.switch) == (paused, switch)), None)


def erased(keeper: LiveObject, mark: PauseMark) -> dict[FieldPath, Any]:
    is_last = all(each == mark for each in marks_on(keeper))
    return {mark.path_on(keeper.ref): None, **({label_path(PAUSED_LABEL): None} if is_last else {})}


def _read(keeper: Ref, key: str, switch: Switch, text: str) -> PauseMark:
    try:
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise AdoptError(f"{keeper.located} was paused by a newer helm adopt", "Update the plugin.")
        objects, children = (tuple(map(_parsed, stored[field])) for field in ("objects", "children"))
        return PauseMark(_parsed(stored["paused"]), switch, stored["before"], objects, children)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise AdoptError(
            f"the annotation {key} on {keeper.located} is damaged",
            f"Set {'.'.join(switch.path)} by hand, then remove that annotation and the label {PAUSED_LABEL}.",
        ) from None


def _spelled(ref: Ref) -> str:
    return f"{ref.api_version}/{ref.kind}/{ref.namespace}/{ref.name}"


def _parsed(text: str) -> Ref:
    api_version, kind, namespace, name = text.rsplit("/", 3)
    return Ref.of(api_version, kind, namespace, name)
