"""What every action works with."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from helm_adopt.engine.journal import Journal, state_folder
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.records.store import ReleaseStore
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.connect import connect
from helm_adopt.kube.pool import Progress
from helm_adopt.kube.settings import ConnectionSettings
from helm_adopt.model.commands import Commands
from helm_adopt.model.refs import Release


@dataclass(frozen=True)
class Session:
    settings: ConnectionSettings
    environ: Mapping[str, str]
    commands: Commands
    debug: Callable[[str], None]
    progress: Progress
    started: float = field(default_factory=time.time)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(connect(self.settings, self.environ, self.debug), self.progress)

    @cached_property
    def store(self) -> ReleaseStore:
        return ReleaseStore(self.cluster, self.environ.get("HELM_DRIVER", ""))

    @cached_property
    def helm(self) -> Helm:
        return Helm(self.settings, self.environ, self.debug)

    @cached_property
    def journal(self) -> Journal:
        return Journal(state_folder(self.environ), self.started)

    @property
    def namespace(self) -> str:
        return self.cluster.transport.namespace

    def release(self, name: str) -> Release:
        """A release that the user named, in the namespace of this command."""
        return replace(Release.checked(name, ""), namespace=self.namespace)
