"""Reads the owners' own objects on one cluster, each of them once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, is_path_segment
from helm_adopt.owners.argo_flux import GitopsApp
from helm_adopt.session import Session

T = TypeVar("T")
GroupKind = tuple[str, str]


@dataclass(frozen=True)
class Found:
    objects: tuple[LiveObject, ...] = ()
    problem: str = ""  # why the server gave no answer, as against "there is none"


class OwnerObjects:
    """Reads and caches the objects of owners. It is safe to share between threads."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, kind: GroupKind, namespace: str, name: str) -> Found:
        def read(resource: Resource) -> list[LiveObject]:
            if not is_path_segment(name) or (resource.namespaced and not is_path_segment(namespace)):
                return []  # an annotation can name anything
            live = self.session.cluster.get(resource.ref(namespace, name))
            return [live] if live else []

        return self._read(("get", kind, namespace, name), kind, read)

    def every(self, kind: GroupKind, selector: str = "", *, metadata_only: bool = False) -> Found:
        def read(resource: Resource) -> list[LiveObject]:
            return list(self.session.cluster.list_objects(resource, "", selector, metadata_only=metadata_only))

        return self._read(("list", kind, selector, metadata_only), kind, read)

    def names(self, kind: GroupKind) -> dict[str, list[Ref]]:
        def index() -> dict[str, list[Ref]]:
            refs: dict[str, list[Ref]] = {}
            for live in self.every(kind, metadata_only=True).objects:
                refs.setdefault(live.ref.name, []).append(live.ref)
            return refs

        return self._once(("names", kind), index)

    def listing(self, kind: GroupKind, ref: Ref) -> list[GitopsApp]:
        """Returns the Applications, Kustomizations or HelmReleases that list the object."""

        def index() -> dict[str, list[GitopsApp]]:
            by_member: dict[str, list[GitopsApp]] = {}
            for app in map(self.app, self.every(kind).objects):
                for name in {member.name for member in app.members or ()}:
                    by_member.setdefault(name, []).append(app)
            return by_member

        return [each for each in self._once(("members", kind), index).get(ref.name, ()) if each.lists(ref)]

    def app(self, live: LiveObject) -> GitopsApp:
        return self._once(("deployer", live.ref), lambda: GitopsApp(live))

    def serves(self, kind: GroupKind) -> bool:
        discovery = self.session.cluster.discovery
        return discovery.preferred(*kind) is not None or any(each.startswith(f"{kind[0]}/") for each in discovery.down)

    def _read(self, key: Hashable, kind: GroupKind, read: Callable[[Resource], list[LiveObject]]) -> Found:
        def answer() -> Found:
            resource = self.session.cluster.discovery.preferred(*kind)
            if resource is None:
                return Found(problem=f"the API {kind[0]} does not answer" if self.serves(kind) else "")
            try:
                return Found(tuple(read(resource)))
            except ApiError as error:
                return Found(problem=error.cause)

        return self._once(key, answer)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._answers:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._answers:
                    self._answers[key] = compute()
        answer: T = self._answers[key]
        return answer
