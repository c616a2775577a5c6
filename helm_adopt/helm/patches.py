"""What Helm sends to the API server for an object that exists."""

from __future__ import annotations

from enum import Enum
from typing import Any

from helm_adopt.helm.flags import Flags
from helm_adopt.helm.records.record import History
from helm_adopt.model.keys import keys_for
from helm_adopt.model.objects import merged
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Edit, merge_patch

# The lists that a strategic merge patch merges item by item, and the fields that may identify an item.
MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets", "webhooks"), ("name",)),
    "volumeMounts": ("mountPath",),
    "hostAliases": ("ip",),
    "topologySpreadConstraints": ("topologyKey",),
    "ports": ("containerPort", "port"),
}
_ONE_OF = {"strategy", "volumes"}  # maps whose keys exclude each other, so that a patch keeps only its own


class Method(Enum):
    SERVER_SIDE = "server-side apply"
    CLIENT_SIDE = "a client-side patch"
    REPLACE = "a replacement"

    @classmethod
    def of(cls, is_helm4: bool, history: History, flags: Flags, *, installs: bool) -> Method:
        if flags.is_on("--force", "--force-replace"):
            return cls.REPLACE
        if not is_helm4:
            return cls.CLIENT_SIDE
        if flags.last("--server-side") and flags.value("--server-side") != "auto":
            server_side = flags.is_on("--server-side")
        else:  # an upgrade follows the last revision, even a failed one
            server_side = installs or history.latest is None or history.latest.is_server_side
        return cls.SERVER_SIDE if server_side else cls.CLIENT_SIDE


def as_sent(rendered: Json, ref: Ref, release: Release | None) -> Json:
    """Returns the rendered object in its namespace and, given a release, with the keys."""
    keys = merge_patch(Edit(path, None, value) for path, value in keys_for(release).items()) if release else {}
    return dict(merged(rendered, merged(keys, {"metadata": {"namespace": ref.namespace}})))


def strategic_patch(previous: Json, wanted: Json, kind: str, name: str = "") -> Json:
    """Returns Helm's three-way patch: all that is wanted, and the removal of what only the previous revision had."""
    patch: Json = dict.fromkeys(previous.keys() - wanted.keys())
    for key, value in wanted.items():
        patch[key] = _patch_value(previous.get(key), value, kind, key)
    if name in _ONE_OF and wanted:
        patch["$retainKeys"] = sorted(key for key, value in wanted.items() if value is not None)
    return patch


def _patch_value(previous: Any, wanted: Any, kind: str, name: str) -> Any:
    if name == "selector" and kind == "PodDisruptionBudget":
        return wanted
    if isinstance(wanted, dict):
        return strategic_patch(previous if isinstance(previous, dict) else {}, wanted, kind, name)
    key = merge_key(name, wanted) if kind not in {"Endpoints", "EndpointSlice", "NetworkPolicy"} else None
    if key is None:
        return wanted
    earlier = {item[key]: item for item in previous} if merge_key(name, previous) == key else {}
    items = [strategic_patch(earlier.pop(item[key], {}), item, kind, name) for item in wanted]
    return [*items, *({"$patch": "delete", key: value} for value in earlier)]


def merge_key(name: str, items: Any) -> str | None:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return None
    return next(
        (key for key in MERGE_KEYS.get(name, ()) if all(isinstance(item.get(key), str | int) for item in items)), None
    )


def json_patch(previous: Any, wanted: Any) -> Any:
    """Returns the JSON merge patch that sets all of `wanted`, and removes what only `previous` had."""
    if not isinstance(previous, dict) or not isinstance(wanted, dict):
        return wanted
    return {**dict.fromkeys(previous), **{key: json_patch(previous.get(key), each) for key, each in wanted.items()}}
