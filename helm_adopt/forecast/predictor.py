"""Predicts and checks what one deploy will do to each existing object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.forecast.object_checks import (
    Conflict,
    Forecast,
    rejection_findings,
    replaced_secret_keys,
    secret_change,
)
from helm_adopt.forecast.predict import predict
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.record import History
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor
from helm_adopt.session import Session


@dataclass(frozen=True)
class Predictor:
    session: Session
    history: History
    deploy: NextDeploy

    @property
    def minds_conflicts(self) -> bool:
        """Whether a field that another manager has set stops this deploy."""
        return self.deploy.method is Method.SERVER_SIDE and not self.deploy.flags.is_on("--force-conflicts")

    def predict(self, live: LiveObject, *, forgets_helm: bool) -> Forecast:
        """Sends Helm's request as a dry run. With `forgets_helm`, Helm's old managedFields entry will be gone."""
        cluster, deploy = self.session.cluster, self.deploy
        if live.ref not in deploy.objects:
            return predict(cluster, live, deploy.crds[live.ref], deploy.method, release=None)
        previous = self._previous.get(live.ref)
        return predict(
            cluster,
            live,
            deploy.objects[live.ref],
            deploy.method,
            release=self.history.release,
            previous=previous.body if previous else None,
            forgets_helm=forgets_helm,
        )

    def conflicts(self, seen: Forecast) -> tuple[Conflict, ...]:
        """Returns the conflicts that would stop Helm once the object has its keys."""
        base, is_crd_file = self.history.base, seen.live.ref not in self.deploy.objects
        # When it starts to apply server-side, Helm takes over what it wrote client-side.
        helm_migrates = not is_crd_file and (self.deploy.installs or base is None or not base.is_server_side)
        return tuple(
            conflict
            for conflict in seen.conflicts
            if self.minds_conflicts
            and (is_crd_file or not conflict.is_on_keys)
            and not (helm_migrates and conflict.manager == HELM_MANAGER)
        )

    def findings(self, seen: Forecast, secrets: Redactor) -> Iterator[Finding]:
        yield from rejection_findings(seen, secrets)
        keys = replaced_secret_keys(seen.live, seen.document.body, seen.result)
        if keys and self.deploy.is_blind(seen.document):
            message = f"could not check that `lookup` keeps the live value of {listed([f'data.{key}' for key in keys])}"
            yield warning(Code.UNVERIFIED, message, "read the template, or pass the live value to the chart")
        elif keys:
            yield secret_change(seen.live.ref, keys, self.session.commands)

    @cached_property
    def _previous(self) -> dict[Ref, Document]:
        base = self.history.base
        if base is None or self.deploy.method is not Method.CLIENT_SIDE:
            return {}
        return self.session.cluster.discovery.resolve(base.documents, base.target_namespace).found
