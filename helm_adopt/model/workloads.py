"""A workload's pods: their containers, and the claims that they mount.

A body may be a chart's that no server has seen, so any part may have the wrong type.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from helm_adopt.model.kinds import CLAIM, POD, VOLUME
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref

REPLICAS = ("spec", "replicas")
RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")
CLAIM_SIZE = ("spec", "resources", "requests", "storage")
_TEMPLATE_PATHS = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"))
# The sources of a volume that need no claim, each with the fields that say where it is.
_DISKS = {
    "hostPath": ("path",),
    "nfs": ("server", "path"),
    "awsElasticBlockStore": ("volumeID",),
    "azureDisk": ("diskURI",),
    "azureFile": ("shareName",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn", "lun"),
}
_NO_DATA = re.compile(r"^/etc/|/\.?(logs?|cache|te?mp|certs?|ssl|tls)(/|$)")  # of a mountPath
_OF_THE_NODE = re.compile(
    r"^/(boot|dev|etc|lib|proc|run|sys|tmp|usr|var/(cache|log|run|tmp|lib/(containerd|docker|kubelet)))(/|$)|\.sock$"
)


class Mount(NamedTuple):
    """One volume in one of a pod's main containers."""

    container: Json
    volume: str
    path: str
    sub_path: str
    claim: str  # the claim's name or, from a StatefulSet's template, what precedes the ordinal. Empty for other volumes
    template: Json | None
    disk: str = ""  # where a volume without a claim keeps data that outlasts the pod, as in "hostPath /srv/pg"
    is_read_only: bool = False

    @property
    def image(self) -> str:
        return str(self.container.get("image") or "")

    @property
    def store(self) -> str:
        """Its claim or its disk. Empty for a volume that goes with the pod."""
        return self.claim or self.disk

    def claim_of(self, workload: Json, index: int = 0) -> str:
        """Returns the name of the claim that the workload's first pod mounts, or the pod at another index."""
        return f"{self.claim}-{ordinals_of(workload).start + index}" if self.template else self.claim


def maps_at(body: Any, *path: str) -> list[Json]:
    """Returns the maps in the list at a path."""
    items = value_at(body, path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def pod_template_of(body: Json) -> Json | None:
    """Returns the metadata and spec of a workload's pods, or a Pod itself."""
    templates = [body] if body.get("kind") == "Pod" else (value_at(body, path) for path in _TEMPLATE_PATHS)
    return next((each for each in templates if value_at(each, ("spec", "containers")) is not None), None)


def pod_spec_of(body: Json) -> Json | None:
    spec: Json | None = value_at(pod_template_of(body), ("spec",))
    return spec


def pod_labels_of(body: Json) -> dict[str, str]:
    labels = value_at(pod_template_of(body), ("metadata", "labels"))
    return labels if isinstance(labels, dict) else {}


def containers_of(body: Json, *, with_init: bool = False) -> list[Json]:
    spec = pod_spec_of(body)
    return maps_at(spec, "containers") + (maps_at(spec, "initContainers") if with_init else [])


def ports_of(body: Json) -> list[Json]:
    return [port for each in containers_of(body, with_init=True) for port in maps_at(each, "ports")]


def with_names_of(workload: Json, other: Json) -> Json:
    """Returns a workload with its one renamed container called as in another, so that their fields compare."""
    old, new = ([each.get("name") for each in containers_of(body)] for body in (other, workload))
    gone, come = set(old) - set(new), set(new) - set(old)
    if not len(gone) == len(come) == 1:
        return workload
    copy = deepcopy(workload)
    containers_of(copy)[new.index(come.pop())]["name"] = gone.pop()
    return copy


def replicas_of(body: Json) -> int:
    replicas = value_at(body, REPLICAS)
    return replicas if isinstance(replicas, int) else 1


def pod_count_of(body: Json) -> int:
    """Returns how many pods an object runs at once: none if it is suspended, or no workload."""
    if pod_template_of(body) is None or value_at(body, ("spec", "suspend")):
        return 0
    return int(value_at(body, ("status", "desiredNumberScheduled")) or replicas_of(body))


def ordinals_of(stateful_set: Json) -> range:
    start = value_at(stateful_set, ("spec", "ordinals", "start"))
    first = start if isinstance(start, int) else 0
    return range(first, first + replicas_of(stateful_set))


def pods_of(stateful_set: LiveObject) -> list[Ref]:
    ref = stateful_set.ref
    return [Ref(*POD, ref.namespace, f"{ref.name}-{number}") for number in ordinals_of(stateful_set.body)]


def claim_templates_of(body: Json) -> dict[str, Json]:
    """Returns a StatefulSet's claim templates, each by what precedes the ordinal in the names of its claims."""
    owner = value_at(body, ("metadata", "name"))
    templates = maps_at(body, "spec", "volumeClaimTemplates")
    return {f"{value_at(each, ('metadata', 'name'))}-{owner}": each for each in templates}


def named_claims_of(body: Json) -> dict[str, str]:
    """Returns the claims that a workload's volumes name, by volume."""
    volumes = maps_at(pod_spec_of(body), "volumes")
    names = ((str(each.get("name")), value_at(each, ("persistentVolumeClaim", "claimName"))) for each in volumes)
    return {volume: str(claim) for volume, claim in names if claim}


def has_claims(body: Json) -> bool:
    return bool(claim_templates_of(body) or named_claims_of(body))


def keeps_data(body: Json) -> bool:
    return has_claims(body) or any(each.disk for each in mounts_of(body))


def mounts_of(body: Json) -> Iterator[Mount]:
    templates, named = claim_templates_of(body), named_claims_of(body)
    volumes = {str(each.get("name")): each for each in maps_at(pod_spec_of(body), "volumes")}
    for container in containers_of(body):
        for each in (*maps_at(container, "volumeMounts"), *maps_at(container, "volumeDevices")):
            volume = str(each.get("name"))
            start = f"{volume}-{value_at(body, ('metadata', 'name'))}"
            path = "/" + str(each.get("mountPath") or each.get("devicePath") or "").strip("/")
            sub_path = str(each.get("subPath") or _expanded(each.get("subPathExpr") or "", container)).strip("/")
            claim = start if start in templates else named.get(volume, "")
            is_read_only = bool(each.get("readOnly"))
            disk = "" if claim or is_read_only or _NO_DATA.search(path) else _disk_of(volumes.get(volume, {}), body)
            yield Mount(container, volume, path, sub_path, claim, templates.get(start), disk, is_read_only)


def _expanded(text: str, container: Json) -> str:
    field = ("valueFrom", "fieldRef", "fieldPath")
    values = {each.get("name"): each.get("value") or value_at(each, field) for each in maps_at(container, "env")}
    return re.sub(r"\$\((\w+)\)", lambda found: str(values.get(found[1]) or found[0]), str(text))


def _disk_of(volume: Json, workload: Json) -> str:
    for source, fields in _DISKS.items():
        place = ":".join(str(each) for key in fields if (each := value_at(volume, (source, key)))).rstrip("/")
        is_the_nodes = source == "hostPath" and (workload.get("kind") == "DaemonSet" or _OF_THE_NODE.search(place))
        is_folder = str(value_at(volume, (source, "type")) or "Directory").startswith("Directory")
        if place and is_folder and not (is_the_nodes or value_at(volume, (source, "readOnly"))):
            return f"{source} {place}"
    return ""


def ordinal_in(name: str, start: str) -> int | None:
    """Returns the ordinal of a claim or a pod, if its name is this start and a number."""
    before, _, number = name.rpartition("-")
    return int(number) if before == start and number.isdecimal() else None


def template_claims(stateful_set: Json, claims: Iterable[LiveObject]) -> dict[Ref, int]:
    """Returns the claims that a StatefulSet's templates have made, each with its pod's ordinal."""
    starts = claim_templates_of(stateful_set)
    ordinals = ((claim.ref, ordinal_in(claim.ref.name, start)) for claim in claims for start in starts)
    return {ref: number for ref, number in ordinals if number is not None}


def claims_of(workload: Json, claims: Iterable[LiveObject]) -> list[LiveObject]:
    """Returns those of its namespace's claims that a workload names, or that its templates have made."""
    named = named_claims_of(workload).values()
    return [each for each in claims if each.ref.name in named or template_claims(workload, [each])]


def mounts_any(workload: LiveObject, claims: Iterable[LiveObject]) -> bool:
    return bool(claims_of(workload.body, (each for each in claims if each.ref.namespace == workload.ref.namespace)))


def is_bound(claim: LiveObject) -> bool:
    """Whether a claim has a volume, and so may hold data."""
    phase = claim.at("status", "phase")
    return phase != "Lost" and bool(phase == "Bound" or claim.at("spec", "volumeName"))


def volume_of(claim: LiveObject) -> Ref:
    return Ref(*VOLUME, "", str(claim.at("spec", "volumeName") or ""))


def holder_of(volume: LiveObject) -> Ref:
    """Returns the claim that a volume is bound to."""
    return Ref(*CLAIM, *(str(volume.at("spec", "claimRef", key) or "") for key in ("namespace", "name")))


def is_running_on(pod: LiveObject, claim: Ref) -> bool:
    has_ended = pod.at("status", "phase") in ("Succeeded", "Failed")
    return pod.ref.namespace == claim.namespace and claim.name in named_claims_of(pod.body).values() and not has_ended
