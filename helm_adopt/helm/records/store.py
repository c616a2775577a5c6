"""Reads release records from the cluster, under either of Helm's storage drivers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from helm_adopt.helm.records.record import History, Record
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import CONFIG_MAPS, SECRETS, Resource
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Release

_DRIVERS = {"": SECRETS, "secret": SECRETS, "secrets": SECRETS, "configmap": CONFIG_MAPS, "configmaps": CONFIG_MAPS}


_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


_PAGE = 100  # a record may weigh a megabyte


class UnsupportedDriverError(AdoptError):
    def __init__(self, driver: str) -> None:
        super().__init__(
            f"HELM_DRIVER is {driver}, whose release records this tool cannot read or repair",
            "Only the secret and configmap drivers are supported.",
        )


class ReleaseStore:
    """Reads records. Raises ApiError where that is forbidden, and UnsupportedDriverError."""

    def __init__(self, cluster: Cluster, driver: str) -> None:
        self._cluster = cluster
        self.driver = driver

    @property
    def resource(self) -> Resource:
        if self.driver not in _DRIVERS:
            raise UnsupportedDriverError(self.driver)
        return _DRIVERS[self.driver]

    def under_other_driver(self) -> ReleaseStore:
        return ReleaseStore(self._cluster, "configmap" if self.resource is SECRETS else "secret")

    def records(
        self, namespace: str = "", name: str = "", *, labels: str = "", metadata_only: bool = False
    ) -> Iterator[Record]:
        """Lists records. No namespace means all of them, and no name every release."""
        if name and not _LABEL_VALUE.fullmatch(name):
            return iter(())  # an annotation can name anything, and must not become selector syntax
        selector = ",".join(filter(None, ("owner=helm", name and f"name={name}", labels)))
        listing = self._cluster.list_objects(
            self.resource, namespace, selector, metadata_only=metadata_only, page=500 if metadata_only else _PAGE
        )
        return (Record(live) for live in listing)

    def history(self, release: Release) -> History:
        return History.of(release, self.records(release.namespace, release.name))

    def histories(self, namespace: str = "", name: str = "") -> list[History]:
        grouped = defaultdict(list)
        for record in self.records(namespace, name):
            grouped[record.release].append(record)
        return [History.of(release, records) for release, records in sorted(grouped.items())]
