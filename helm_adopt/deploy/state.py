"""What a guarded deploy has to remember while Helm runs. This is a stored format: fields may only be added."""

from __future__ import annotations

from dataclasses import dataclass, field

from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref, Release


@dataclass(frozen=True, repr=False)
class DeployState:
    """What the steps after Helm need to know. The journal stores it, so that a later run can pick up."""

    release: Release
    command: str  # a digest of Helm's command line
    revision: int  # the one that Helm will write
    is_atomic: bool
    clean_up: tuple[str, ...]  # Helm's arguments
    exposed: dict[Ref, str]  # with their UIDs: they exist, and are in no good revision, so a clean-up would delete them
    saved: tuple[LiveObject, ...]  # those objects whole, when they may have to be put back
    ignored_by_helm: tuple[Ref, ...]
    write_ids: frozenset[str]
    host: str
    started: float
    # What --cleanup-on-fail is to delete, where we do that: Helm would delete the re-created objects too.
    created: tuple[Ref, ...] | None = None
    is_rollback: bool = False
    workloads: tuple[Ref, ...] = ()  # those on claims whose volumes move, or have moved
    is_cleaning_up: bool = False  # the deploy has failed, and `revision` is that of the rollback
    made: tuple[Ref, ...] = ()  # those of the exposed objects that a failed revision has created
    counts: dict[Ref, int] = field(default_factory=dict)  # the replicas of autoscaled workloads before the deploy

    @property
    def adopted(self) -> list[Ref]:
        return [ref for ref, uid in self.exposed.items() if uid and ref not in self.made]

    def to_json(self) -> Json:
        return {
            "release": self.release.to_json(),
            "command": self.command,
            "revision": self.revision,
            "atomic": self.is_atomic,
            "cleanUp": self.clean_up,
            "exposed": [{**ref.to_json(), "uid": uid} for ref, uid in self.exposed.items()],
            "saved": [live.body for live in self.saved],
            "ignoredByHelm": [ref.to_json() for ref in self.ignored_by_helm],
            "stamps": sorted(self.write_ids),
            "host": self.host,
            "started": self.started,
            "created": None if self.created is None else [ref.to_json() for ref in self.created],
            "rollback": self.is_rollback,
            "workloads": [ref.to_json() for ref in self.workloads],
            "cleaningUp": self.is_cleaning_up,
            "made": [ref.to_json() for ref in self.made],
            "counts": [{**ref.to_json(), "replicas": count} for ref, count in self.counts.items()],
        }

    @classmethod
    def from_json(cls, value: Json) -> DeployState:
        return cls(
            Release(**value["release"]),
            value["command"],
            value["revision"],
            value["atomic"],
            tuple(value["cleanUp"]),
            {Ref.from_json(each): each["uid"] for each in value["exposed"]},
            tuple(LiveObject(Ref.of_object(body), body) for body in value["saved"]),
            tuple(map(Ref.from_json, value["ignoredByHelm"])),
            frozenset(value["stamps"]),
            value["host"],
            value["started"],
            None if value.get("created") is None else tuple(map(Ref.from_json, value["created"])),
            bool(value.get("rollback")),
            tuple(map(Ref.from_json, value.get("workloads", ()))),
            bool(value.get("cleaningUp")),
            tuple(map(Ref.from_json, value.get("made", ()))),
            {Ref.from_json(each): int(each["replicas"]) for each in value.get("counts", ())},
        )
