"""Stops workloads for a move of their volumes, and starts them again. Each keeps what it had in an annotation."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from helm_adopt.helm.records.record import Record
from helm_adopt.model.changes import Change, dotted
from helm_adopt.model.commands import Commands
from helm_adopt.model.keys import STOPPED
from helm_adopt.model.objects import FieldPath, LiveObject, annotation_path, value_at
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Json, Release
from helm_adopt.model.steps import Patch, edits_to
from helm_adopt.model.workloads import REPLICAS, RETENTION, mounts_any

_SUSPEND, _WHEN_SCALED = ("spec", "suspend"), (*RETENTION, "whenScaled")
_STOPPED_AT: dict[FieldPath, Any] = {REPLICAS: 0, _SUSPEND: True, _WHEN_SCALED: "Retain"}
_MARK: FieldPath = annotation_path(STOPPED)
_WHEN = "stopped before its volumes move, and down until Helm has started the new pods"


def plan_stopping(workloads: Iterable[LiveObject], release: Release) -> Plan:
    def stop(live: LiveObject) -> dict[FieldPath, Any]:
        values = _stop_values(live)
        had = {dotted(path): live.at(*path) for path in values} | _mark_of(live).get("had", {})
        return {**values, _MARK: json.dumps({"release": str(release), "had": had})}

    workloads = (each for each in workloads if _stop_values(each))
    return _plan({live.ref: (live, stop(live)) for live in workloads}.values(), Outcome.STOP, _WHEN)


def plan_starting(workloads: Iterable[LiveObject], empty: Sequence[LiveObject], record: Record | None) -> Plan:
    """Plans the start of each stopped workload that mounts none of the `empty` claims.

    What the `record` sets stands. Helm has set that already, unless it passes over a custom resource.
    """

    def start(live: LiveObject) -> dict[FieldPath, Any]:
        had, document = _mark_of(live).get("had", {}), record and record.document_of(live.ref)
        values: dict[FieldPath, Any] = {_MARK: None}
        for path, stopped in _STOPPED_AT.items():
            if dotted(path) in had and live.at(*path) == stopped:
                wanted = value_at(document and document.body, path)
                values[path] = had[dotted(path)] if wanted is None else wanted
        return values

    stopped = (each for each in workloads if STOPPED in each.annotations and not mounts_any(each, empty))
    return _plan(((live, start(live)) for live in stopped), Outcome.RESTORE, "started again")


def stopped_for(live: LiveObject) -> str:
    """Returns the release whose deploy has stopped a workload, as NAMESPACE/NAME."""
    return str(_mark_of(live).get("release", ""))


def _stop_values(live: LiveObject) -> dict[FieldPath, Any]:
    paths: list[FieldPath] = [_SUSPEND if live.ref.kind == "CronJob" else REPLICAS]
    paths += [_WHEN_SCALED] if live.at(*_WHEN_SCALED) == "Delete" else []
    return {} if live.ref.kind in {"DaemonSet", "Job", "Pod"} else {path: _STOPPED_AT[path] for path in paths}


def _mark_of(live: LiveObject) -> Json:
    with suppress(ValueError, TypeError, KeyError):
        mark = json.loads(live.annotations.get(STOPPED, ""))
        return {"release": mark["release"], "had": dict(mark["had"])}
    return {}


def _plan(wanted: Iterable[tuple[LiveObject, dict[FieldPath, Any]]], outcome: Outcome, reason: str) -> Plan:
    # The fields keep their managers, so that Helm 4 can set them again without a conflict.
    patches = tuple(
        Patch.of(live, edits, managers_after=live.managed_fields, exact_managers=True)
        for live, values in wanted
        if (edits := edits_to(live, values))
    )
    return Plan.of_steps(patches, outcome, Change("change", "pods", reason=reason))


def way_back_with_volumes(old: Release, new: Release, commands: Commands) -> str:
    """Returns the remedy that takes back a move to another release."""
    words = ("upgrade", old.name, "CHART", "--from-release", str(new), "--move-volumes")
    return f"to go back to release {old.name}, with the volumes: {commands.confirmed(*words, namespace=old.namespace)}"
