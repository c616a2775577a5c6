"""The three keys by which Helm knows its objects, and the keep annotation."""

from __future__ import annotations

from helm_adopt.model.kinds import CLAIM, CONFIG_MAP, CRD, NAMESPACE, SECRET, VOLUME
from helm_adopt.model.objects import FieldPath, LiveObject, annotation_path, label_path, value_at
from helm_adopt.model.refs import Ref, Release

MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
RESOURCE_POLICY = "helm.sh/resource-policy"
HOOK = "helm.sh/hook"
# The marks of a volume's move. These are stored formats.
STOPPED = "helm-adopt/stopped.v1"  # on a workload: the release that stopped it, and the values that it had
MOVING = "helm-adopt/moving.v1"  # on a volume, until its move is done: the reclaim policy that it had
MOVED = "helm-adopt/moved.v1"  # on both claims: the one that has the volume

AWS_AUTH = Ref(*CONFIG_MAP, "kube-system", "aws-auth")  # who may enter an EKS cluster

_KINDS_WITH_DATA = frozenset(
    {
        NAMESPACE,
        VOLUME,
        CLAIM,
        SECRET,
        CRD,
    }
)


def keys_for(release: Release) -> dict[FieldPath, str]:
    return {
        label_path(MANAGED_BY): "Helm",
        annotation_path(RELEASE_NAME): release.name,
        annotation_path(RELEASE_NAMESPACE): release.namespace,
    }


def has_keys(live: LiveObject, release: Release) -> bool:
    """Whether the object passes Helm's own ownership check."""
    return all(value_at(live.body, path) == value for path, value in keys_for(release).items())


def named_release(live: LiveObject, default_namespace: str) -> Release | None:
    """Returns the release that the annotations name.

    Without the namespace annotation, that is a release in the object's own namespace or, for a cluster-scoped object,
    in `default_namespace`.
    """
    name = live.annotations.get(RELEASE_NAME)
    namespace = live.annotations.get(RELEASE_NAMESPACE) or live.ref.namespace or default_namespace
    return Release(name, namespace) if name else None


def holds_data(ref: Ref) -> bool:
    """Whether deleting an object of this kind loses something that no chart can bring back."""
    return ref.group_kind in _KINDS_WITH_DATA
