"""One release record, and a release's history of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from helm_adopt.helm.manifest_scan import readable_refs
from helm_adopt.helm.manifests import Document, Hook, hooks_of, read_manifest
from helm_adopt.helm.records.codec import CorruptRecordError, decode_record
from helm_adopt.kube.discovery import Discovery
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import RECORD_PREFIX, passwords_in
from helm_adopt.model.times import parse_time

REBUILT = "Rebuilt by helm adopt"  # how the description of a rebuilt revision starts
KILLED = "Helm was killed"
# The descriptions that Helm, and we, leave on a revision whose deploy has not succeeded.
_UNFINISHED = re.compile(
    rf'(Upgrade|Rollback|Release) ("[^"]*"|to \d+) failed|Preparing upgrade|Initial install underway|{KILLED}'
)


def record_name(release: Release, revision: int) -> str:
    return f"{RECORD_PREFIX}{release.name}.v{revision}"


def chart_label(payload: Json) -> str:
    """Returns NAME-VERSION, as `helm list` shows a chart."""
    parts = (value_at(payload, ("chart", "metadata", key)) for key in ("name", "version"))
    return "-".join(part for part in parts if part and isinstance(part, str))


def is_same_object(listed: Ref, live: Ref, release_namespace: str) -> bool:
    """Whether a manifest's ref stands for a live object, by Helm's rules for namespaces."""
    same_group = listed.group == live.group or "extensions" in {listed.group, live.group}
    same_place = not live.namespace or (listed.namespace or release_namespace) == live.namespace
    return same_group and same_place and (listed.kind, listed.name) == (live.kind, live.name)


@dataclass(frozen=True)
class Record:
    """One revision. It is decoded on first use; its labels are known without that."""

    live: LiveObject

    @property
    def release(self) -> Release:
        """The release's name, and the namespace in which the record is stored."""
        return Release(self.live.labels.get("name", ""), self.live.ref.namespace)

    @property
    def revision(self) -> int:
        candidates = (self.live.labels.get("version", ""), self.live.ref.name.rpartition(".v")[2])
        return next((int(each) for each in candidates if each.isdecimal()), 0)

    @property
    def write_id(self) -> str:
        """Changes whenever Helm writes the record, and survives our own edits and copies."""
        labels = self.live.labels
        return f"{self.live.ref.name}@{labels.get('modifiedAt') or labels.get('createdAt') or ''}"

    @cached_property
    def _decoded(self) -> Json | CorruptRecordError:
        try:
            return decode_record(
                "Secret" if self.live.ref.is_secret else "ConfigMap", self.live.at("data", "release") or ""
            )
        except CorruptRecordError as error:
            return error

    @property
    def corruption(self) -> CorruptRecordError | None:
        return self._decoded if isinstance(self._decoded, CorruptRecordError) else None

    @property
    def payload(self) -> Json:
        """The decoded release; copy it to change it. Raises CorruptRecordError."""
        if isinstance(self._decoded, CorruptRecordError):
            raise self._decoded
        return self._decoded

    @property
    def partial_payload(self) -> Json:
        """The payload, or the unchecked fields that are left of a corrupt one."""
        return self._decoded.partial or {} if isinstance(self._decoded, CorruptRecordError) else self._decoded

    @property
    def status(self) -> str:
        """The status as Helm sees it: the payload decides, not the label."""
        return str(self.payload["info"].get("status") or "unknown")

    @property
    def manifest(self) -> str:
        return str(self.payload.get("manifest") or "")

    @property
    def target_namespace(self) -> str:
        """The namespace for objects that name none. Flux may store the record elsewhere."""
        return str(self.payload.get("namespace") or self.live.ref.namespace)

    @property
    def chart_name(self) -> str:
        return str(((self.payload.get("chart") or {}).get("metadata") or {}).get("name") or "")

    @property
    def is_server_side(self) -> bool:
        return self.payload.get("apply_method") == "ssa"

    @property
    def description(self) -> str:
        return str(self.payload["info"].get("description") or "")

    @property
    def is_rebuilt(self) -> bool:
        """Whether `release rebuild` wrote it, so that it may differ from what Helm had deployed."""
        return self.description.startswith(REBUILT)

    @property
    def given_values(self) -> Json:
        return self.payload.get("config") or {}

    @property
    def defaults(self) -> Json:
        return value_at(self.partial_payload, ("chart", "values")) or {}

    @property
    def began(self) -> datetime | None:
        """When its deploy began, by the clock of the machine that ran Helm."""
        return parse_time(self.payload["info"].get("last_deployed"))

    @property
    def has_succeeded(self) -> bool:
        """Whether its deploy finished. A rollback that fails marks the revision that it leaves as superseded."""
        return self.status == "deployed" or (self.status == "superseded" and not _UNFINISHED.match(self.description))

    @property
    def rollback_target(self) -> int:
        """The revision that it is a rollback to, or 0."""
        described = re.match(r"Rollback to (\d{1,9})\b", self.description)
        stored = self.payload["info"].get("rollback_revision")
        return stored if isinstance(stored, int) else int(described[1]) if described else 0

    @property
    def is_unfinished_rollback(self) -> bool:
        return self.status == "pending-rollback" or (
            self.description.startswith("Rollback ") and not self.has_succeeded
        )

    @cached_property
    def documents(self) -> list[Document]:
        return read_manifest(self.manifest, f"the manifest of {self.release.located}, revision {self.revision}")

    @property
    def hooks(self) -> list[Hook]:
        return hooks_of(self.payload)

    @cached_property
    def hook_documents(self) -> list[Document]:
        return [each for hook in self.hooks for each in hook.documents(f"a hook of {self.release.located}")]

    @cached_property
    def refs(self) -> list[Ref]:
        """The objects as the manifest spells them. Empty if it cannot be read, which `doctor` reports."""
        return readable_refs(self.manifest)

    def live_refs(self, discovery: Discovery) -> list[Ref]:
        """Returns the objects of this revision as the cluster names them."""
        return list(discovery.resolve(self.refs, self.target_namespace).found)

    @cached_property
    def _by_name(self) -> dict[str, list[Document]]:
        documents = defaultdict(list)
        for document in self.documents:
            documents[document.ref.name].append(document)
        return documents

    def document_of(self, ref: Ref, *, or_hook: bool = False) -> Document | None:
        documents = (*reversed(self._by_name.get(ref.name, ())), *(self.hook_documents if or_hook else ()))
        return next((each for each in documents if is_same_object(each.ref, ref, self.target_namespace)), None)

    def lists(self, ref: Ref) -> bool:
        return self.document_of(ref) is not None


@dataclass(frozen=True)
class History:
    """Every stored revision of a release, oldest first. Helm skips the corrupt ones, and so do these properties."""

    release: Release
    records: tuple[Record, ...] = ()

    @classmethod
    def of(cls, release: Release, records: Iterable[Record]) -> History:
        return cls(release, tuple(sorted(records, key=lambda record: record.revision)))

    def newest_first(self) -> Iterator[Record]:
        return (record for record in reversed(self.records) if record.corruption is None)

    @cached_property
    def latest(self) -> Record | None:
        return next(self.newest_first(), None)

    @property
    def target(self) -> Release:
        """The release as its objects' keys name it. Flux may store the records in another namespace."""
        return replace(self.release, namespace=self.latest.target_namespace) if self.latest else self.release

    @cached_property
    def deployed(self) -> Record | None:
        """The deployed revision, which Helm finds by its label."""
        labelled = (record for record in reversed(self.records) if record.live.labels.get("status") == "deployed")
        return next((record for record in labelled if record.corruption is None), None)

    @property
    def exists(self) -> bool:
        """Whether Helm has such a release, which it has not after `helm uninstall --keep-history`."""
        return self.latest is not None and self.latest.status != "uninstalled"

    @property
    def base(self) -> Record | None:
        """The revision that `helm upgrade` compares the chart with."""
        if self.latest is None or not self.exists:
            return None
        if self.latest.status == "deployed":  # whatever its label says
            return self.latest
        return self.deployed or (self.latest if self.latest.status in {"failed", "superseded"} else None)

    @cached_property
    def last_good(self) -> Record | None:
        """The newest revision whose deploy succeeded."""
        return self.last_good_before(self.latest.revision + 1) if self.latest and self.exists else None

    def last_good_before(self, revision: int) -> Record | None:
        return next((each for each in self.newest_first() if each.revision < revision and each.has_succeeded), None)

    @property
    def wanted_back(self) -> Record | None:
        """The revision that the latest one, an unfinished rollback, was to bring back.

        Once a rollback has failed, only its contents tell which that was.
        """
        latest = self.latest
        if latest is None or not (latest.is_unfinished_rollback or latest.description.startswith('Release "')):
            return None
        earlier = [each for each in self.newest_first() if each.revision < latest.revision]
        if latest.rollback_target:
            return next((each for each in earlier if each.revision == latest.rollback_target), None)
        same = (
            each for each in earlier if (each.manifest, each.given_values) == (latest.manifest, latest.given_values)
        )
        return next((each for each in same if each.has_succeeded), None)

    @property
    def current(self) -> list[Record]:
        """The revisions whose objects may be live: the last good one, and those after it."""
        good = self.last_good.revision if self.last_good else 0
        return [record for record in self.newest_first() if record.revision >= good]

    @property
    def failures(self) -> list[Record]:
        """The revisions after the last good one, the newest first."""
        return [record for record in self.current if not record.has_succeeded]

    @property
    def is_busy(self) -> bool:
        """Whether an operation is under way, or was killed."""
        return self.latest is not None and self.latest.status.startswith(("pending-", "uninstalling"))

    @property
    def write_ids(self) -> frozenset[str]:
        return frozenset(record.write_id for record in self.records)


def passwords_of(records: Sequence[Record]) -> Iterator[str]:
    """Yields the credentials among the values of these revisions."""
    return passwords_in([each.partial_payload.get("config") for each in records], [each.defaults for each in records])
