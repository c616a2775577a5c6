"""What Helm sends to the API server for an object that exists."""

from __future__ import annotations

from enum import Enum
from typing import Any

from helm_adopt.helm.flags import Flags
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.versions import SERVER_SIDE_APPLY, Version
from helm_adopt.model.keys import keys_for
from helm_adopt.model.objects import merged
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Edit, merge_patch


class Method(Enum):
    SERVER_SIDE = "server-side apply"
    CLIENT_SIDE = "a client-side patch"
    REPLACE = "a replacement"


def is_server_side(version: Version, flags: Flags, followed: Record | None) -> bool:
    """Says whether Helm applies server-side.

    Without the flag it does as the `followed` revision did, if there is one.
    """
    if version not in SERVER_SIDE_APPLY:
        return False
    if flags.last("--server-side") and flags.value("--server-side") != "auto":
        return flags.is_on("--server-side")
    return followed is None or followed.is_server_side


def method_of(version: Version, flags: Flags, followed: Record | None) -> Method:
    if is_server_side(version, flags, followed):
        return Method.SERVER_SIDE
    return Method.REPLACE if flags.is_on("--force", "--force-replace") else Method.CLIENT_SIDE


def as_sent(rendered: Json, ref: Ref, release: Release | None) -> Json:
    """Returns the rendered object in its namespace and, given a release, with the ownership metadata."""
    keys = merge_patch(Edit(path, None, value) for path, value in keys_for(release).items()) if release else {}
    return dict(merged(rendered, merged(keys, {"metadata": {"namespace": ref.namespace}})))


def json_patch(previous: Any, wanted: Any) -> Any:
    """Returns the JSON merge patch that sets all of `wanted`, and removes what only `previous` had."""
    if not isinstance(previous, dict) or not isinstance(wanted, dict):
        return wanted
    return {**dict.fromkeys(previous), **{key: json_patch(previous.get(key), each) for key, each in wanted.items()}}
