"""The deploy that an error comes from: its release, its failed revision and the objects that the error names."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from helm_adopt.adopt.from_error import refs_named
from helm_adopt.helm.errors.values import FieldConflictError, NotReadyError, OwnershipError, RefusalError
from helm_adopt.helm.manifest_scan import readable_refs
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.helm.records.record import Record
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import SOME_NAMESPACE, Commands
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref, Release, is_path_segment
from helm_adopt.model.secrets import Redactor, masked
from helm_adopt.session import Session

ObjectError = OwnershipError | FieldConflictError | RefusalError | NotReadyError

_FAILED = re.compile(r'(?:Release|Upgrade|Rollback) "[^"]*" failed: ')


def stored_reason(record: Record) -> str:
    """Returns the error that Helm stored with a failed revision. It may quote secret values."""
    return _FAILED.sub("", str(record.payload["info"].get("description") or ""), count=1)


def unfinished_hooks(record: Record) -> list[Ref]:
    """Returns the hooks whose last run failed, or was still going when Helm last wrote the record."""
    hooks = record.payload.get("hooks")
    return [
        ref
        for hook in (hooks if isinstance(hooks, list) else ())
        if value_at(hook, ("last_run", "phase")) in ("Failed", "Running")
        for ref in readable_refs(str(hook.get("manifest") or ""))
    ]


@dataclass(frozen=True)
class NamedObject:
    label: str  # for a sentence
    ref: Ref | None = None  # None where the error does not tell which it is
    live: LiveObject | None = None
    is_gone: bool = False


def find_object(session: Session, error: ObjectError, namespace: str, known: list[Ref] | None = None) -> NamedObject:
    """Reads the object that an error names. `known` are the release's, which tell what the error leaves out."""
    group = None if isinstance(error, NotReadyError) else error.group
    label = " ".join(filter(None, (error.kind, error.name))) or "an object of the chart"
    refs = [
        ref
        for ref in known or ()
        if ref.name == error.name and error.kind in {"", ref.kind} and error.namespace in {"", ref.namespace}
    ]
    if not refs and is_path_segment(error.name) and namespace != SOME_NAMESPACE:
        refs = refs_named(session, error.kind, error.name, namespace, group)
    lookup = session.cluster.get_many(refs)
    existing = list({live.uid: live for live in lookup.found.values()}.values())
    if len(existing) == 1 and (error.kind or len(refs) == 1):
        return NamedObject(str(existing[0].ref), existing[0].ref, existing[0])
    if len(refs) == 1:
        return NamedObject(str(refs[0]), refs[0], is_gone=lookup.is_gone(refs[0]))
    return NamedObject(label)


@dataclass(frozen=True)
class FailedDeploy:
    session: Session
    release: Release  # either part may be a placeholder
    record: Record | None = None  # the failed revision, where Helm got as far as to write one
    gitops_context: str = ""

    @property
    def commands(self) -> Commands:
        return self.session.commands

    def command(self, *flags: str, asks: bool = False) -> str:
        """Returns the guarded deploy. With `asks`, its flags make it ask before it writes."""
        words = ("upgrade", "--install", self.release.name, "CHART", *flags, *self._namespace_flags)
        return (self.commands.confirmed if asks else self.commands.adopt)(*words, namespace=self.release.namespace)

    def find(self, error: ObjectError) -> NamedObject:
        known = [*self.documents, *self.failed_hooks]
        return find_object(self.session, error, error.namespace or self.release.namespace, known)

    def body_of(self, found: NamedObject) -> Json | None:
        """Returns the object as the failed revision has it."""
        return self.documents[found.ref].body if found.ref in self.documents else None

    def redact(self, text: str) -> str:
        return str(masked(self.secrets.redact(text)))

    @cached_property
    def documents(self) -> dict[Ref, Document]:
        """The objects of the failed revision."""
        with suppress(AdoptError):
            if record := self.record:
                return self.session.cluster.discovery.resolve(record.documents, record.target_namespace).found
        return {}

    @cached_property
    def failed_hooks(self) -> list[Ref]:
        if not (record := self.record):
            return []
        return list(self.session.cluster.discovery.resolve(unfinished_hooks(record), record.target_namespace).found)

    @cached_property
    def secrets(self) -> Redactor:
        return RecordMask([self.record.payload] if self.record else []).redactor

    @cached_property
    def _namespace_flags(self) -> tuple[str, ...]:
        """Helm checks a deploy before it creates the namespace, so one that failed may have left none."""
        if self.record or self.release.namespace == SOME_NAMESPACE:
            return ()
        with suppress(ApiError):
            if not self.session.cluster.get(Ref.of_namespace(self.release.namespace), metadata_only=True):
                return ("--create-namespace",)
        return ()
