"""Reading and writing objects of any kind."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from helm_adopt.kube.discovery import Discovery, GroupDownError, Resource, discover
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.kinds import CRD
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref, is_path_segment
from helm_adopt.threads import Progress, in_background, no_progress, run_all

if TYPE_CHECKING:
    from helm_adopt.kube.transport import Transport

T = TypeVar("T")
R = TypeVar("R")

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_WHOLE = "application/json"
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
# Objects of one kind in one namespace; fewer are cheaper to get one by one, as are a few among very many.
_LIST_METADATA_FROM, _LIST_WHOLE_FROM, _LISTED_PER_WANTED = 12, 48, 50
_LIST_RESTARTS = 3


@dataclass(frozen=True)
class ClusterIdentity:
    """Tells clusters apart, whatever URL they are reached by. Either part may be unknown."""

    uid: str = ""  # of the kube-system namespace
    ca_fingerprint: str = ""

    def is_same(self, other: ClusterIdentity) -> bool | None:
        """Whether both are one cluster. None when they have no part in common to compare."""
        if self.uid and other.uid:
            return self.uid == other.uid
        if self.ca_fingerprint and other.ca_fingerprint:
            return self.ca_fingerprint == other.ca_fingerprint
        return None

    def to_json(self) -> Json:
        return {"uid": self.uid, "caFingerprint": self.ca_fingerprint}

    @classmethod
    def from_json(cls, value: Json) -> ClusterIdentity:
        return cls(str(value["uid"]), str(value["caFingerprint"]))


@dataclass(frozen=True)
class Lookup:
    """What `get_many` saw. A ref in neither mapping does not exist."""

    found: dict[Ref, LiveObject]
    unreadable: dict[Ref, AdoptError]

    def is_gone(self, ref: Ref) -> bool:
        return ref not in self.found and ref not in self.unreadable

    def all_readable(self) -> dict[Ref, LiveObject]:
        """Returns what was found, for a caller that cannot go on without an answer for every ref."""
        for error in self.unreadable.values():
            raise error
        return self.found


class Cluster:
    """Reads and writes objects. Only the engine calls the methods that write, unless with `dry_run`."""

    def __init__(self, transport: Transport, progress: Progress = no_progress) -> None:
        self.transport = transport
        self.progress = progress
        self._discovery: Future[Discovery] | None = None
        self._discovery_lock = threading.Lock()

    @property
    def discovery(self) -> Discovery:
        return self.start_discovery().result()

    def start_discovery(self) -> Future[Discovery]:
        with self._discovery_lock:
            self._discovery = self._discovery or in_background(lambda: discover(self.transport))
            return self._discovery

    def rediscover(self) -> Discovery:
        """Asks again which kinds are served, as after a CRD was written."""
        self._discovery = in_background(lambda: discover(self.transport))
        return self.discovery

    @cached_property
    def identity(self) -> ClusterIdentity:
        try:
            uid = self.transport.request("GET", "/api/v1/namespaces/kube-system", accept=_METADATA)["metadata"]["uid"]
        except ApiError as error:
            if error.status not in {403, 404}:
                raise
            uid = ""
        return ClusterIdentity(uid, self.transport.ca_fingerprint)

    def map(self, work: Callable[[T], R], items: Iterable[T], activity: str = "reading") -> list[R]:
        """Runs requests in parallel, within the user's --concurrency."""
        return run_all(work, items, self.transport.concurrency, activity, self.progress)

    def get(self, ref: Ref, *, metadata_only: bool = False) -> LiveObject | None:
        """Returns the object, or None when it, its namespace or its kind does not exist."""
        if self.discovery.resource_of(ref) is None:
            return None
        try:
            return self._send("GET", ref, metadata_only=metadata_only)
        except ApiError as error:
            if error.is_not_found:
                return None
            raise

    def definition_of(self, ref: Ref, *, metadata_only: bool = False) -> LiveObject | None:
        """Returns the CRD of an object's kind, or None when there is none or it cannot be read."""
        resource = self.discovery.preferred(*ref.group_kind) if ref.is_custom else None
        if resource is None:
            return None
        crd = Ref(*CRD, "", resource.qualified)
        try:
            return self.get(crd, metadata_only=metadata_only)
        except (ApiError, GroupDownError):
            return None

    def schemas_of(self, refs: Iterable[Ref]) -> dict[Ref, Json]:
        """Returns each object's schema from its CRD, for its defaults. Without one to read, the schema is empty."""
        refs = list(refs)
        samples = {ref.group_kind: ref for ref in refs if ref.is_custom}
        schemas = {
            (kind, version["name"]): value_at(version, ("schema", "openAPIV3Schema"))
            for kind, crd in zip(samples, self.map(self.definition_of, samples.values()), strict=True)
            for version in (crd.at("spec", "versions") if crd else None) or ()
        }
        return {ref: schemas.get((ref.group_kind, ref.version)) or {} for ref in refs}

    def list_objects(
        self,
        resource: Resource,
        namespace: str = "",
        selector: str = "",
        *,
        metadata_only: bool = False,
        page: int = 500,
    ) -> Iterator[LiveObject]:
        """Lists objects page by page, each once. No namespace means all of them."""
        query = {"limit": str(page), **({"labelSelector": selector} if selector else {})}
        path, accept = _collection_path(resource, namespace), _METADATA_LIST if metadata_only else _WHOLE
        seen: set[Ref] = set()
        token, restarts = "", 0
        while True:
            try:
                listing = self.transport.request(
                    "GET", path, query={**query, "continue": token} if token else query, accept=accept
                )
            except ApiError as error:
                if error.status != 410 or restarts == _LIST_RESTARTS:
                    raise _explained(error, "list", resource, namespace) from None
                token, restarts = "", restarts + 1  # the page expired
                continue
            for body in listing.get("items") or []:
                live = _live(resource, body)
                if live.ref not in seen:
                    seen.add(live.ref)
                    yield live
            token = (listing.get("metadata") or {}).get("continue") or ""
            if not token:
                return

    def get_many(self, refs: Iterable[Ref], *, metadata_only: bool = False) -> Lookup:
        """Lists where many refs share a kind and namespace, and gets the others in parallel."""
        wanted = list(dict.fromkeys(refs))
        groups: dict[tuple[str, str, str], set[Ref]] = defaultdict(set)
        for ref in wanted:
            groups[ref.api_version, ref.kind, ref.namespace].add(ref)
        answers: dict[Ref, LiveObject | AdoptError | None] = {}

        def list_group(group: set[Ref]) -> None:
            sample = next(iter(group))
            try:
                resource = self.discovery.resource_of(sample)
                listing = self.list_objects(resource, sample.namespace, metadata_only=metadata_only) if resource else ()
                for count, live in enumerate(listing):
                    if live.ref in group:
                        answers[live.ref] = live
                    if count > _LISTED_PER_WANTED * len(group):
                        return
                answers.update({ref: None for ref in group if ref not in answers})
            except (ApiError, GroupDownError):
                return  # the user may have `get` without `list`

        def get_one(ref: Ref) -> None:
            try:
                answers[ref] = self.get(ref, metadata_only=metadata_only)
            except (ApiError, GroupDownError) as error:
                answers[ref] = error

        fewest = _LIST_METADATA_FROM if metadata_only else _LIST_WHOLE_FROM
        self.map(list_group, [group for group in groups.values() if len(group) >= fewest])
        self.map(get_one, [ref for ref in wanted if ref not in answers])
        return Lookup(
            {ref: answer for ref in wanted if isinstance(answer := answers[ref], LiveObject)},
            {ref: answer for ref in wanted if isinstance(answer := answers[ref], AdoptError)},
        )

    def patch(
        self,
        ref: Ref,
        body: Json,
        *,
        manager: str,
        dry_run: bool,
        content_type: str = MERGE_PATCH,
        force: bool = False,
        strict: bool = False,
        metadata_only: bool = False,
    ) -> LiveObject:
        query = {**_write_query(manager, dry_run, strict), **({"force": "true"} if force else {})}
        return self._send("PATCH", ref, query, body, content_type, metadata_only=metadata_only)

    def replace(self, ref: Ref, body: Json, *, manager: str, dry_run: bool, strict: bool = False) -> LiveObject:
        return self._send("PUT", ref, _write_query(manager, dry_run, strict), body)

    def create(self, ref: Ref, body: Json, *, manager: str, dry_run: bool, strict: bool = False) -> LiveObject:
        return self._send("POST", ref, _write_query(manager, dry_run, strict), body)

    def delete(self, live: LiveObject, *, orphan: bool, dry_run: bool) -> None:
        options = {
            "preconditions": {"uid": live.uid, "resourceVersion": live.resource_version},
            "propagationPolicy": "Orphan" if orphan else "Background",
            **({"dryRun": ["All"]} if dry_run else {}),
        }
        self._send("DELETE", live.ref, body={"apiVersion": "v1", "kind": "DeleteOptions", **options})

    def _send(
        self,
        method: str,
        ref: Ref,
        query: dict[str, str] | None = None,
        body: Json | None = None,
        content_type: str = _WHOLE,
        *,
        metadata_only: bool = False,
    ) -> LiveObject:
        resource = self.discovery.resource_of(ref)
        if resource is None:
            raise AdoptError(f"the cluster does not serve {ref.kind} in {ref.api_version}", "Install its CRD first.")
        path = _collection_path(resource, ref.namespace) + ("" if method == "POST" else f"/{_segment(ref.name)}")
        accept = _METADATA if metadata_only else _WHOLE
        try:
            reply = self.transport.request(
                method, path, query=query, body=body, content_type=content_type, accept=accept
            )
        except ApiError as error:
            verb = {"POST": "create", "PUT": "update"}.get(method, method.lower())
            raise _explained(error, verb, resource, ref.namespace) from None
        return _live(resource, reply)


def _write_query(manager: str, dry_run: bool, strict: bool) -> dict[str, str]:
    """Returns a write's parameters. `strict` has the server refuse unknown fields, which it does since 1.25."""
    chosen = {"fieldManager": manager, "dryRun": dry_run and "All", "fieldValidation": strict and "Strict"}
    return {name: value for name, value in chosen.items() if isinstance(value, str)}


def _segment(name: str) -> str:
    if not is_path_segment(name):
        raise AdoptError(f'"{name}" cannot be the name of an object or namespace', "Check the spelling.")
    return quote(name, safe=":", errors="replace")


def _collection_path(resource: Resource, namespace: str) -> str:
    root = f"/apis/{resource.api_version}" if resource.group else f"/api/{resource.version}"
    scope = f"/namespaces/{_segment(namespace)}" if resource.namespaced and namespace else ""
    return f"{root}{scope}/{resource.plural}"


def _live(resource: Resource, body: Json) -> LiveObject:
    """Makes a LiveObject, with the real kind that list items and metadata-only replies lack."""
    metadata = body.get("metadata") or {}
    ref = resource.ref(metadata.get("namespace", ""), metadata.get("name", ""))
    return LiveObject(ref, {**body, "apiVersion": resource.api_version, "kind": resource.kind})


def _explained(error: ApiError, verb: str, resource: Resource, namespace: str) -> ApiError:
    if error.lacks_right:
        where = f"in namespace {namespace}" if namespace and resource.namespaced else "across the cluster"
        error.next_step = f"Ask for the right to {verb} {resource.qualified} {where}, or use a login that has it."
    return error
