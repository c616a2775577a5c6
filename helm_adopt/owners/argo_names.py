"""Which Application a mark means, where several namespaces or installations of Argo CD use the same name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from helm_adopt.model.kinds import CONFIG_MAP
from helm_adopt.model.objects import LiveObject
from helm_adopt.owners.argo_flux import GitopsApp
from helm_adopt.owners.cache import OwnerObjects

ARGO_NAMESPACES = ("argocd", "openshift-gitops")

_INSTALLATION_ID = "argocd.argoproj.io/installation-id"


@dataclass(frozen=True)
class Candidate:
    """An Application, Kustomization or HelmRelease that may be an object's owner."""

    app: GitopsApp
    place: OwnerObjects
    on_hub: bool
    deploys_here: bool | None

    @property
    def names_another_url(self) -> bool:
        """Whether it runs on this cluster and deploys to a URL that we do not know as this cluster's."""
        return not (self.on_hub or self.deploys_here) and bool(self.app.live.at("spec", "destination", "server"))

    @cached_property
    def installation(self) -> str | None:
        """The ID of its Argo CD, which is empty by default. None if argocd-cm is not there or cannot be read."""
        home = self.app.controller_namespace or self.app.live.ref.namespace
        found = self.place.get(CONFIG_MAP, home, "argocd-cm")
        return next((str(each.at("data", "installationID") or "") for each in found.objects), None)


def meant_applications(
    live: LiveObject, instance: str, namesakes: Sequence[Candidate], *, is_tracking_id: bool
) -> list[Candidate]:
    """Returns the Application that the object's mark means, or all that fit equally well."""
    possible = [
        each
        for each in namesakes
        if each.app.is_called(instance)
        and each.deploys_here is not False
        and (each.app.lists(live.ref) or not each.names_another_url)
        and (not is_tracking_id or _may_have_written(live, instance, each))
    ]
    possible = list({each.app.live.uid: each for each in reversed(possible)}.values())  # the hub may be this cluster
    if len(possible) < 2:
        return possible

    def rank(each: Candidate) -> tuple[bool, ...]:
        is_same = each.installation == live.annotations.get(_INSTALLATION_ID, "")
        return each.app.lists(live.ref), each.deploys_here is True, is_same

    best = max(map(rank, possible))
    return [each for each in possible if rank(each) == best]


def _may_have_written(live: LiveObject, instance: str, each: Candidate) -> bool:
    app, written_by = each.app, live.annotations.get(_INSTALLATION_ID, "")
    if app.lists(live.ref):
        return bool(each.deploys_here) or each.installation in (None, written_by)
    if written_by or each.installation is not None:
        return each.installation == written_by
    # A bare name means Argo CD's own namespace, so a list without the object leaves it to that namespace.
    is_at_home = app.controller_namespace or app.live.ref.namespace in ARGO_NAMESPACES
    return bool(is_at_home) or "_" in instance or app.members is None
