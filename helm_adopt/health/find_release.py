"""Looks for a release that has no record in its namespace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from helm_adopt.health.absence_checks import SearchResult, check_absence
from helm_adopt.helm.records.store import SECRETS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Release
from helm_adopt.owners.cache import gitops_session
from helm_adopt.session import Session

T = TypeVar("T")


class ReleaseSearch:
    """`gaps` says which places could not be searched."""

    def __init__(self, session: Session, gitops_context: str = "") -> None:
        self._session = session
        self._gitops = gitops_session(session, gitops_context)
        self.gaps: list[Finding] = []

    def explain(self, release: Release, keyed: Sequence[LiveObject]) -> list[Finding]:
        """`keyed` are the objects that carry the release's keys."""
        store = self._session.store
        other = store.under_other_driver()
        under_other = self._search(
            "the other storage driver", lambda: list(other.records(release.namespace, release.name, metadata_only=True))
        )
        namesakes = self._search("other namespaces", lambda: store.histories(name=release.name))
        found = SearchResult(
            keyed,
            [
                (each.release.namespace, each.latest.target_namespace if each.latest else each.release.namespace)
                for each in namesakes
            ],
            ("secret" if other.resource is SECRETS else "configmap") if under_other else "",
            self._applications,
            [] if keyed else self._search("this namespace", lambda: self._names_in(release.namespace)),
        )
        return check_absence(release, found, self._session.commands)

    @cached_property
    def _applications(self) -> list[LiveObject]:
        cluster = self._gitops.cluster
        resource = cluster.discovery.preferred("argoproj.io", "Application")
        return self._search("Argo CD's Applications", lambda: list(cluster.list_objects(resource)) if resource else [])

    def _names_in(self, namespace: str) -> list[str]:
        return sorted({record.release.name for record in self._session.store.records(namespace, metadata_only=True)})

    def _search(self, place: str, find: Callable[[], list[T]]) -> list[T]:
        try:
            return find()
        except ApiError as error:
            gap = warning(Code.UNVERIFIED, f"could not search {place} for the release: {error.cause}", error.next_step)
            self.gaps += [] if gap in self.gaps else [gap]
            return []
