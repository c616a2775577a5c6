"""The names of objects and releases."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.kinds import CRD, JOB, NAMESPACE, POD, SECRET

Json = dict[str, Any]

_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_RELEASE_NAME_LIMIT = 53


@dataclass(frozen=True, order=True, slots=True)
class Ref:
    """One object. Refs that differ only in their API version are equal."""

    group: str
    kind: str
    namespace: str  # empty when cluster-scoped
    name: str
    version: str = field(default="v1", compare=False)

    @classmethod
    def of(cls, api_version: str, kind: str, namespace: str, name: str) -> Ref:
        group, _, version = api_version.rpartition("/")
        return cls(group, kind, namespace, name, version)

    @classmethod
    def of_namespace(cls, name: str) -> Ref:
        return cls(*NAMESPACE, "", name)

    @classmethod
    def of_object(cls, body: Json) -> Ref:
        """Returns the ref as the body spells it. A rendered manifest may lack the namespace, or have one too many."""
        metadata = body.get("metadata") or {}
        namespace, name = str(metadata.get("namespace") or ""), str(metadata.get("name") or "")
        return cls.of(body["apiVersion"], body["kind"], namespace, name)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def is_custom(self) -> bool:
        """Whether the kind is unknown to Helm's and kubectl's built-in scheme."""
        return self.group not in _BUILT_IN_GROUPS

    @property
    def is_secret(self) -> bool:
        return self.group_kind == SECRET

    @property
    def runs_a_program(self) -> bool:
        """Whether it is of a kind that runs once, as a hook that could do anything to the cluster."""
        return self.group_kind in {JOB, POD}

    @property
    def is_crd(self) -> bool:
        return self.group_kind == CRD

    def __str__(self) -> str:
        """Returns KIND/NAME, as this tool and kubectl take it."""
        kind = f"{self.kind}.{self.group}" if self.is_custom else self.kind
        return f"{kind.lower()}/{self.name}"

    @property
    def located(self) -> str:
        return f"{self} in namespace {self.namespace}" if self.namespace else str(self)

    def to_json(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "namespace": self.namespace, "name": self.name}

    @classmethod
    def from_json(cls, value: Json) -> Ref:
        return cls.of(value["apiVersion"], value["kind"], value["namespace"], value["name"])


@dataclass(frozen=True, order=True, slots=True)
class Release:
    name: str
    namespace: str

    @staticmethod
    def is_valid_name(name: str) -> bool:
        return len(name) <= _RELEASE_NAME_LIMIT and bool(_RELEASE_NAME.fullmatch(name))

    @classmethod
    def checked(cls, name: str, namespace: str) -> Release:
        """Makes a release from user input, and raises if Helm would refuse its name."""
        if not cls.is_valid_name(name):
            raise AdoptError(
                f'"{name}" is not a valid release name',
                f"Use at most {_RELEASE_NAME_LIMIT} lower-case letters, digits, '-' and '.', "
                "with a letter or digit at both ends.",
            )
        return cls(name, namespace)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def located(self) -> str:
        return f"release {self.name} in namespace {self.namespace}"

    def to_json(self) -> Json:
        return {"name": self.name, "namespace": self.namespace}


def is_path_segment(name: str) -> bool:
    """Whether an object or a namespace can have this name, by the one rule that holds for every kind."""
    return name not in {"", ".", ".."} and "/" not in name and "%" not in name


_BUILT_IN_GROUPS = frozenset(
    {"", "apps", "autoscaling", "batch", "extensions", "policy"}
    | {
        f"{prefix}.k8s.io"
        for prefix in (
            "admissionregistration",
            "apiextensions",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        )
    }
)
