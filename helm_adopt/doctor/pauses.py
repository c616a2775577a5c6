"""Looks for a forgotten pause that concerns one release, without listing every kind."""

from __future__ import annotations

from collections.abc import Iterable

from helm_adopt.gitops.find_pauses import KEEPER_KINDS, pause_findings
from helm_adopt.gitops.pause_mark import PAUSED_LABEL
from helm_adopt.kube.sweep import list_kinds
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.session import Session


def pauses_of_release(
    session: Session, namespace: str, gitops_context: str, objects: Iterable[LiveObject]
) -> list[Finding]:
    """Makes the full search only once one of the release's `objects`, or any GitOps owner, shows the pause mark."""
    marked, unlisted = list(objects), []
    for place in [session, *([session.hub(gitops_context)] if gitops_context else [])]:
        kinds = filter(None, (place.cluster.discovery.preferred(*kind) for kind in KEEPER_KINDS))
        sweep = list_kinds(place.cluster, kinds, PAUSED_LABEL)
        marked += sweep.objects
        unlisted += sweep.unlisted
    if any(PAUSED_LABEL in live.labels for live in marked):
        return pause_findings(session, namespace, gitops_context)
    message = f"could not look for pauses in {listed(unlisted, 3)}: they cannot be listed"
    return [warning(Code.UNVERIFIED, message)] if unlisted else []
