"""The evidence of an owner that an object bears, and the rules that read it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from helm_adopt.model.findings import Code, Harm
from helm_adopt.model.objects import LiveObject

_LONGEST_VALUE = 160


class Place(str, Enum):
    LABEL = "label"
    ANNOTATION = "annotation"
    MANAGER = "field manager"
    CONTROLLER = "controller ownerReference"  # the key is the owner's kind, and the value its name
    OWNER = "ownerReference"
    IDENTITY = "name"  # the key is the object's kind, and the value NAMESPACE/NAME
    CHART = "chart annotation"  # in the record of the release that lists the object
    INSTALLER = "release installed by"


class Evidence(NamedTuple):
    place: Place
    key: str
    value: str = ""


@dataclass(frozen=True)
class Pattern:
    """A pattern for evidence, with `*` for any text."""

    place: Place
    key: str
    value: str = "*"
    names_owner: bool = False  # only such a value is shown, since others may hold a copy of a Secret

    def fits_key(self, place: Place, key: str) -> bool:
        return place is self.place and _fits(key, self.key)

    def fits_value(self, value: str) -> bool:
        return _fits(value, self.value)

    def owner_name(self, seen: Evidence) -> str:
        if seen.place in {Place.CONTROLLER, Place.OWNER, Place.INSTALLER}:
            return f"{seen.key} {seen.value}"
        return seen.value[:_LONGEST_VALUE] if self.names_owner else ""

    def evidence(self, seen: Evidence) -> str:
        if seen.place is Place.IDENTITY:
            return "its kind and name"
        if seen.place in {Place.CONTROLLER, Place.OWNER, Place.INSTALLER}:
            return f"{seen.place.value} {self.owner_name(seen)}"
        shown = self.names_owner or self.value != "*"
        return f"{seen.place.value} {seen.key}" + (f"={seen.value[:_LONGEST_VALUE]}" if shown else "")


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of owner."""

    tool: str
    code: Code | None  # None for one that is no obstacle to adoption
    harm: Harm
    patterns: tuple[Pattern, ...]
    writes_again: str
    hand_over: str
    source: tuple[str, str] | None = None  # the group and kind of the owner's own object, which a mark names
    installs_releases: bool = False

    def writes_as(self, manager: str) -> bool:
        return any(pattern.fits_key(Place.MANAGER, manager) for pattern in self.patterns)


def _fits(text: str, pattern: str) -> bool:
    """Compares the start first, since compiling every pattern of the table would slow each run."""
    return text.startswith(re.split(r"[*?[]", pattern)[0]) and fnmatchcase(text, pattern)


def evidence_on(live: LiveObject) -> Iterator[Evidence]:
    yield Evidence(Place.IDENTITY, str(live.ref).partition("/")[0], f"{live.ref.namespace}/{live.ref.name}")
    for reference in live.owner_references:
        place = Place.CONTROLLER if reference.get("controller") else Place.OWNER
        yield Evidence(place, str(reference.get("kind", "")), str(reference.get("name", "")))
    yield from (Evidence(Place.LABEL, key, value) for key, value in live.labels.items())
    yield from (Evidence(Place.ANNOTATION, key, value) for key, value in live.annotations.items())
    yield from (Evidence(Place.MANAGER, manager) for manager in writers_of(live))


def writers_of(live: LiveObject) -> list[str]:
    """Returns the field managers, less those that only report a status."""
    entries = (entry for entry in live.managed_fields if entry.get("subresource") != "status")
    return list(dict.fromkeys(str(entry.get("manager", "")) for entry in entries))
