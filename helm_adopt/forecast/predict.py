"""Asks the server, as a dry run, what it would make of the request that Helm will send."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from helm_adopt.forecast.object_checks import Conflict, Forecast
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method, as_sent, json_patch, strategic_patch
from helm_adopt.kube.cluster import APPLY_PATCH, STRATEGIC_PATCH, Cluster
from helm_adopt.kube.errors import ApiError, Cause
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.refs import Json, Ref, Release

# An apply by a manager that owns nothing removes nothing, just as Helm's will once its old entry is handed over.
_NEWCOMER = "helm-adopt-preview"
_CONFLICT = re.compile(r'conflict with ("(?:[^"\\]|\\.)*")(?: with subresource "(\w+)")?')
_TAKEN_BY_THE_LIVE_ONE = "already allocated"


def predict(
    cluster: Cluster,
    live: LiveObject,
    document: Document,
    method: Method,
    *,
    release: Release | None,
    previous: Json | None = None,
    forgets_helm: bool = False,
) -> Forecast:
    """Sends Helm's request for one existing object as a dry run.

    `release` is None for a CRD from crds/, which gets no keys. `previous` is the object in Helm's base revision.
    """
    ref, answer = live.ref, Forecast(live, document)
    body = as_sent(document.body, ref, release)
    earlier = as_sent(previous, ref, release) if previous else {}
    try:
        if method is Method.SERVER_SIDE:
            manager = _NEWCOMER if forgets_helm else HELM_MANAGER
            try:
                result = cluster.patch(ref, body, manager=manager, dry_run=True, content_type=APPLY_PATCH)
            except ApiError as error:
                if error.status != 409:
                    raise
                # The conflicts hide any other objection, and the result.
                answer = replace(answer, conflicts=tuple(filter(None, map(_conflict, error.causes))))
                result = cluster.patch(ref, body, manager=manager, dry_run=True, content_type=APPLY_PATCH, force=True)
        elif method is Method.REPLACE:
            current = cluster.get(ref, metadata_only=True) or live
            versioned = merged(body, {"metadata": {"resourceVersion": current.resource_version}})
            result = cluster.replace(ref, versioned, manager=HELM_MANAGER, dry_run=True)
        elif ref.is_custom:
            answer = replace(answer, is_ignored=True)
            result = cluster.patch(ref, json_patch(earlier, body), manager=HELM_MANAGER, dry_run=True)
        else:
            patch = strategic_patch(earlier, body, ref.kind)
            result = cluster.patch(ref, patch, manager=HELM_MANAGER, dry_run=True, content_type=STRATEGIC_PATCH)
    except ApiError as error:
        if not _is_rejection(error):
            return replace(answer, unchecked=error.cause)
        refusal = refusal_to_create(cluster, ref, body)
        return replace(answer, rejections=_causes(error), is_creatable=not (refusal and _is_rejection(refusal)))
    return replace(answer, result=result.body)


def refusal_to_create(cluster: Cluster, ref: Ref, body: Json, *, strict: bool = False) -> ApiError | None:
    """Returns the server's objection to this body as a new object, less what only a live one of that name causes.

    The server validates a new object before it notices that the name is taken.
    """
    try:
        cluster.create(ref, body, manager=HELM_MANAGER, dry_run=True, strict=strict)
    except ApiError as error:
        is_taken = bool(error.causes) and all(_TAKEN_BY_THE_LIVE_ONE in cause.message for cause in error.causes)
        return None if is_taken or error.reason == "AlreadyExists" or "exceeded quota" in error.cause else error
    return None


def _conflict(cause: Cause) -> Conflict | None:
    match = _CONFLICT.match(cause.message)
    if match is None:
        return None
    try:
        manager = json.loads(match[1])
    except ValueError:
        manager = match[1].strip('"')
    return Conflict(manager, cause.field, match[2] or "")


def _is_rejection(error: ApiError) -> bool:
    if error.status == 500:  # so the server reports a body that does not fit the schema
        return any(words in error.cause for words in ("typed patch object", "cannot unmarshal", "merge key"))
    return error.status in {400, 403, 413, 422} and not error.lacks_right and "dry run" not in error.cause


def _causes(error: ApiError) -> tuple[Cause, ...]:
    return tuple(cause for cause in error.causes if cause.field) or (Cause(error.reason, "", error.cause),)
