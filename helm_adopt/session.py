"""What every workflow works with: the cluster, Helm, the release records and the journal."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from helm_adopt.helm.binary import Helm
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.config.settings import ConnectionSettings
from helm_adopt.kube.transport import Transport
from helm_adopt.model.commands import Commands
from helm_adopt.model.errors import NOTHING_CHANGED, AdoptError
from helm_adopt.model.refs import Release
from helm_adopt.threads import Progress

if TYPE_CHECKING:  # imported on first use, which is after the first request has gone out
    from helm_adopt.engine.journal import Journal
    from helm_adopt.helm.records.store import ReleaseStore


@dataclass(frozen=True)
class Session:
    settings: ConnectionSettings
    environ: Mapping[str, str]
    commands: Commands
    debug: Callable[[str], None]
    progress: Progress
    started: float = field(default_factory=time.time)
    _hubs: dict[str, Session] = field(default_factory=dict, init=False)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(Transport(self.settings, self.environ, self.debug), self.progress)

    @cached_property
    def store(self) -> ReleaseStore:
        from helm_adopt.helm.records.store import ReleaseStore

        return ReleaseStore(self.cluster, self.environ.get("HELM_DRIVER", ""))

    @cached_property
    def helm(self) -> Helm:
        return Helm(self.settings, self.environ, self.debug)

    @cached_property
    def journal(self) -> Journal:
        from helm_adopt.engine.journal import Journal
        from helm_adopt.engine.run_files import state_folder

        return Journal(
            state_folder(self.environ), self.started, lambda: self.cluster, self.environ.get("HELM_ADOPT_JOURNAL", "")
        )

    @property
    def namespace(self) -> str:
        return self.cluster.transport.namespace

    def release(self, name: str) -> Release:
        """Returns a release that the user named, in the namespace of this command."""
        return replace(Release.checked(name, ""), namespace=self.namespace)

    def run_helm(self, words: Sequence[str], *, quiet_stdout: bool = False) -> int:
        """Runs Helm on our own streams, once the progress line is out of its way."""
        self.progress("", 0, 0)
        return self.helm.run(words, quiet_stdout=quiet_stdout)

    def undo_command(self, run_id: str, *words: str) -> str:
        """Returns the command to paste. A run in the cluster is found only in its namespace."""
        return self.commands.adopt(
            "undo", run_id, *words, namespace=self.namespace if self.journal.writes_to_cluster else ""
        )

    def what_was_written(self) -> str:
        """Says what this command has changed so far, here or on a hub."""
        sentences = [
            f"Run {run} has written to the cluster. To undo it: {session.undo_command(run)}"
            for session in (self, *self._hubs.values())
            for run in session.journal.written[:1]
        ]
        return "\n".join([*(["Helm has run."] if self.helm.has_run else []), *sentences]) or NOTHING_CHANGED

    def hub(self, context: str) -> Session:
        """Returns the one session for the context that --gitops-context names, or this one if it names none."""
        if context and context not in self._hubs:
            hub = self._in_context(context)
            try:
                _ = hub.cluster  # a wrong name is an error even if no object leads there
            except AdoptError as error:
                raise AdoptError(f"--gitops-context: {error.cause}", error.next_step) from None
            self._hubs.setdefault(context, hub)
        return self._hubs[context] if context else self

    def _in_context(self, context: str) -> Session:
        # A server, token or certificate that was given for this cluster stays here.
        kept = (
            "kubeconfig",
            "as_user",
            "as_groups",
            "as_uid",
            "request_timeout",
            "qps",
            "burst_limit",
            "concurrency",
            "debug",
        )
        settings = ConnectionSettings(context=context, **{name: getattr(self.settings, name) for name in kept})
        program = self.commands.program
        prefix = "--" if program.startswith("kubectl") else "--kube-"
        words = [
            *(("--kubeconfig", settings.kubeconfig) if settings.kubeconfig else ()),
            *(f"{prefix}context", context),
            *(("--as" if prefix == "--" else "--kube-as-user", settings.as_user) if settings.as_user else ()),
            *(word for group in settings.as_groups for word in (f"{prefix}as-group", group)),
        ]
        return replace(self, settings=settings, commands=Commands(program, tuple(words), consent=self.commands.consent))
