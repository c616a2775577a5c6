"""Finds the objects that a deploy will delete, and which of them should stay."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from helm_adopt.forecast.deletion_checks import Surroundings, reasons_to_spare
from helm_adopt.forecast.neighbours import Neighbours
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.versions import MATCHES_BY_GROUP, MATCHES_BY_VERSION, UNINSTALL_CHECKS_KEYS
from helm_adopt.model.keys import RESOURCE_POLICY, has_keys
from helm_adopt.model.objects import LiveObject, annotation_path, value_at
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.uses import pod_spec_of

_NAMED_BY_OTHERS = {("", "Secret"), ("", "ConfigMap"), ("", "ServiceAccount")}
_NOT_AGAIN = frozenset({"pre-install", "post-install"})


@dataclass(frozen=True, repr=False)
class Deletion:
    """An object that the deploy takes out of the release, or that Helm deletes although it stays in it."""

    live: LiveObject
    reason_to_spare: str = ""
    is_kept: bool = False  # Helm leaves it by itself, for its keep annotation
    is_rendered: bool = False  # the chart has it under another API version


def find_deletions(
    release: Release, deploy: NextDeploy, after: Mapping[Ref, LiveObject], neighbours: Neighbours
) -> list[Deletion]:
    """`after` holds each object of the deploy as it will be, with the UID that it has now, if any."""
    rendered = {_identity(ref, document, deploy) for ref, document in deploy.objects.items()}
    lookup = deploy.previous_live
    # One that cannot be read is judged by what the revision has of it.
    standing = {
        ref: lookup.found.get(ref) or LiveObject(ref, deploy.previous[ref].body)
        for ref in deploy.previous
        if not lookup.is_gone(ref)
    }
    dropped = {
        ref: live
        for ref, live in standing.items()
        if _identity(ref, deploy.previous[ref], deploy) not in rendered and not live.is_terminating
    }
    if not dropped:
        return []
    uids = {live.uid for live in after.values()} - {""}
    moved = {ref: live for ref, live in dropped.items() if live.uid in uids}
    leaving = {ref: live for ref, live in dropped.items() if ref not in moved}
    kept = {ref for ref, live in dropped.items() if _is_kept(release, live, deploy)}
    named = {ref.namespace for ref in leaving if ref.group_kind in _NAMED_BY_OTHERS}
    gone = {live.uid for live in leaving.values()}
    others = (
        live
        for live in neighbours.users(named)
        if gone.isdisjoint([live.uid, *(each.get("uid") for each in live.owner_references)])
    )
    staying = {
        live.ref: live.body for live in (*others, *after.values(), *(leaving[ref] for ref in kept - moved.keys()))
    }
    if deploy.verb != "delete":
        staying |= {ref: hook.body for ref, hook in deploy.hooks.items() if hook.hook_events - _NOT_AGAIN}
    around = Surroundings(release, staying, neighbours.claims, neighbours.instances)
    reasons = reasons_to_spare(leaving, {ref: live for ref, live in standing.items() if pod_spec_of(live.body)}, around)
    why_moved = "this Helm takes an object under another apiVersion for another object"
    return [
        *(Deletion(live, reasons.get(ref, ""), ref in kept) for ref, live in leaving.items()),
        *(Deletion(live, why_moved, is_rendered=True) for ref, live in moved.items() if ref not in kept),
    ]


def _identity(ref: Ref, document: Document, deploy: NextDeploy) -> tuple[str, ...]:
    """Returns what this Helm compares to tell whether two manifests have the same object."""
    written, version = document.ref, deploy.helm_version
    api = written.api_version if version in MATCHES_BY_VERSION else written.group if version in MATCHES_BY_GROUP else ""
    return api, ref.kind, ref.namespace, ref.name


def _is_kept(release: Release, live: LiveObject, deploy: NextDeploy) -> bool:
    """Says whether Helm leaves it.

    An uninstall reads the keep annotation from the record, and all else from the object.
    """
    if deploy.verb != "delete":
        return live.annotations.get(RESOURCE_POLICY) == "keep"
    mark = value_at(deploy.previous[live.ref].body, annotation_path(RESOURCE_POLICY))
    return str(mark).strip().lower() == "keep" or (
        deploy.helm_version in UNINSTALL_CHECKS_KEYS and not has_keys(live, release)
    )
