"""What an object refers to by name: Secrets, ConfigMaps, claims and accounts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from helm_adopt.model.kinds import CLAIM, STORAGE_CLASS
from helm_adopt.model.objects import keys_in, leaves_of, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import containers_of, maps_at, mounts_of, pod_spec_of

_NAMING_FIELDS = {
    "claimName": CLAIM,
    "serviceAccountName": ("", "ServiceAccount"),
    "storageClassName": STORAGE_CLASS,
    "priorityClassName": ("scheduling.k8s.io", "PriorityClass"),
}
# Any kind may have fields such as secretName, credentialsSecretRef or configMap, and a program such flags.
_NAMING_WORDS = {"secret": "Secret", "configmap": "ConfigMap"}
_NAMING_FLAG = re.compile(r"(--[\w.-]*(?:secret|configmap)[\w.-]*)=(?:\S*/)?([\w.-]+)", re.IGNORECASE)
_WITHOUT_REFERENCES = {"ConfigMap", "Secret", "CustomResourceDefinition"}
_ALWAYS_THERE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


@dataclass(frozen=True, slots=True)
class Use:
    target: Ref
    field: str  # the one that names it
    keys: tuple[str, ...] = ()  # those of its data that must be there
    is_optional: bool = False

    def reads(self, *keys: str) -> bool:
        return not self.keys or not set(keys).isdisjoint(self.keys)


def uses_of(ref: Ref, body: Json) -> Iterator[Use]:
    if ref.kind not in _WITHOUT_REFERENCES:
        parts = {key: value for key, value in body.items() if key not in {"metadata", "status", "kind"}}
        yield from _uses([parts, value_at(body, ("metadata", "annotations"))], "", ref.namespace)


def secrets_of_data(ref: Ref, workload: Json) -> list[Use]:
    """Returns the uses of the Secrets that a workload's data may depend on: all, less those of its sidecars."""
    with_data = [each.container for each in mounts_of(workload) if each.claim]
    pod = {**(pod_spec_of(workload) or {}), "imagePullSecrets": None} | ({"containers": with_data} if with_data else {})
    return [use for use in uses_of(ref, pod) if use.target.is_secret]


def needs_of(ref: Ref, body: Json) -> dict[Ref, set[str]]:
    """Returns the objects without which a workload's pods do not start, each with the keys that it must have."""
    spec, containers = pod_spec_of(body) or {}, containers_of(body, with_init=True)
    mounted = {mount.get("name") for each in containers for mount in maps_at(each, "volumeMounts")}
    replaced = {value_at(each, ("metadata", "name")) for each in maps_at(body, "spec", "volumeClaimTemplates")}
    parts = [{"serviceAccountName": spec.get("serviceAccountName")}]
    parts += (each for container in containers for key in ("env", "envFrom") for each in maps_at(container, key))
    for volume in (each for each in maps_at(spec, "volumes") if each.get("name") not in replaced):
        # A kubelet skips a volume that no container mounts, but the scheduler waits for every claim.
        sources = ("secret", "configMap", "projected") if volume.get("name") in mounted else ()
        parts.append({key: volume.get(key) for key in ("persistentVolumeClaim", *sources)})
    needs: dict[Ref, set[str]] = {}
    for use in _uses(parts, "", ref.namespace):
        is_source = use.field != "secretName" and not use.field.startswith("--")  # its volume says if it is optional
        if is_source and not (use.is_optional or (use.target.kind, use.target.name) in _ALWAYS_THERE):
            needs.setdefault(use.target, set()).update(use.keys)
    return needs


def names_by_kind(body: Json) -> set[tuple[str, str]]:
    """Returns the kinds and names that a custom resource's spec points at, as in `issuerRef` or `secretStoreRef`."""
    names = set()
    for path, name in leaves_of(body.get("spec")):
        if path[-1:] == ("name",) and len(path) > 1 and isinstance(name, str):
            field = keys_in(path[:-1])[-1].removesuffix("s").removesuffix("Ref")
            names.add(
                (str(reduce(getitem, path[:-1], body["spec"]).get("kind") or field[:1].upper() + field[1:]), name)
            )
    return names


def _uses(value: Any, field: str, namespace: str) -> Iterator[Use]:
    if isinstance(value, list):
        for child in value:
            yield from _uses(child, field, namespace)
        return
    if isinstance(value, str) and value.startswith("--") and (flag := _NAMING_FLAG.fullmatch(value)):
        field, value = flag.groups()
    reference = value if isinstance(value, dict) else {"name": value}
    name, words = reference.get("secretName") or reference.get("name"), f"{field} {reference.get('kind')}".lower()
    kinds = (("", kind) for word, kind in _NAMING_WORDS.items() if word in words)
    if name and isinstance(name, str) and (kind := _NAMING_FIELDS.get(field) or next(kinds, None)):
        place, _, name = name.rpartition("/")
        place = "" if kind[0] else str(reference.get("namespace") or place or namespace)
        yield Use(Ref(*kind, place, name), field, _needed_keys(reference), bool(reference.get("optional")))
    for key, child in value.items() if isinstance(value, dict) else ():
        yield from _uses(child, key, namespace)


def _needed_keys(reference: Json) -> tuple[str, ...]:
    items = reference["items"] if isinstance(reference.get("items"), list) else [reference]
    keys = (item.get("key") for item in items if isinstance(item, dict))
    return () if reference.get("optional") else tuple(key for key in keys if isinstance(key, str))
