"""Tells a release's own objects from those to which a controller has copied its keys."""

from __future__ import annotations

from helm_adopt.checks.helm_activity import is_helm
from helm_adopt.model.field_sets import owns
from helm_adopt.model.keys import RELEASE_NAME
from helm_adopt.model.managers import OUR_MANAGER, is_one_off_deployer
from helm_adopt.model.objects import LiveObject, annotation_path

KUBERNETES_MANAGERS = frozenset({"kube-controller-manager", "k3s"})

# Left by tools that copy an object, metadata and all, and set no owner reference.
_MARKS_OF_A_COPY = frozenset(
    {
        "generate.kyverno.io/policy-name",
        "kubed.appscode.com/origin",
        "reconcile.external-secrets.io/data-hash",
        "reflector.v1.k8s.emberstack.com/reflects",
        "replicator.v1.mittwald.de/replicated-at",
    }
)


def has_copied_keys(live: LiveObject) -> bool:
    entries = (entry for entry in live.managed_fields if owns(entry, annotation_path(RELEASE_NAME)))
    writers = {str(entry.get("manager", "")) for entry in entries}
    if any(is_helm(name) or name == OUR_MANAGER or is_one_off_deployer(name) for name in writers):
        return False
    marks = {*live.labels, *live.annotations}
    return bool(live.owner_references or writers & KUBERNETES_MANAGERS or marks & _MARKS_OF_A_COPY)
