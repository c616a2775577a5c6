"""Manual changes, such as `kubectl scale`, that the next deploy can undo once their fields are handed over."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from helm_adopt.adopt.select import TargetRelease
from helm_adopt.forecast.preview import preview_of
from helm_adopt.helm.records.record import Record, is_same_object
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import diff_objects
from helm_adopt.model.field_sets import field_set, outside
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.managers import is_manual_change, is_one_off_deployer, lost_entries
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Entry, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, stored_data, values_in
from helm_adopt.model.steps import Patch
from helm_adopt.owners.release_checks import StoredRelease
from helm_adopt.session import Session

_LONGEST_VALUE = 80


def with_manual_changes(session: Session, plan: Plan, target: TargetRelease, old: StoredRelease | None) -> Plan:
    """Adds a warning to each object that loses the manager of a manual change.

    What the next deploy sets is taken from the chart, else from the newest stored manifest that has the object.
    """
    previewed = {entry.ref for entry in plan.entries if entry.preview}

    def is_manual(ref: Ref, entry: Json) -> bool:
        # What differs from the release's own manifest was changed by hand, even if with `kubectl apply`.
        is_compared = ref not in previewed and target.lists(ref)
        return is_one_off_deployer(str(entry.get("manager"))) if is_compared else is_manual_change(entry)

    patches = (step for step in plan.steps() if isinstance(step, Patch) and step.managers_after is not None)
    lost = {step.ref: lost_entries(step.managers_before, step.managers_after or ()) for step in patches}
    dropped = {ref: manual for ref in lost if (manual := [entry for entry in lost[ref] if is_manual(ref, entry)])}
    if not dropped:
        return plan
    lookup = session.cluster.get_many(dropped)
    records = StoredRelease(target.release, target.history).current
    records += old.current if old else []
    documents = (each.body for record in records for each in record.documents if each.ref.is_secret)
    secrets = Redactor(list(values_in(body)) for body in documents)

    def warned(entry: Entry) -> Entry:
        live = lookup.found.get(entry.ref)
        if live is None or any(each.code is Code.SETTING_LOST for each in entry.findings):
            return entry
        coming = entry.preview.changes if entry.preview else _back_to_manifest(live, records, secrets)
        return replace(entry, findings=(*entry.findings, *manual_findings(live, dropped[entry.ref], coming, secrets)))

    return replace(plan, entries=tuple(map(warned, plan.entries)))


def manual_findings(
    live: LiveObject, entries: Sequence[Json], coming: Sequence[Change] | None, secrets: Redactor
) -> Iterator[Finding]:
    """Names the fields of these managedFields entries that the deploy changes. `coming` is None if that is unknown."""
    by_hand = diff_objects(live.ref, live.body, outside(live.body, field_set(entries)), secrets)
    writers = listed(sorted({_writer(entry) for entry in entries}))
    keep = "to keep them, first put them into the chart's values"
    if coming is None:
        if fields := [_now(change) for change in by_hand if change.part == "field"]:
            message = f"the next deploy undoes these changes by {writers}, if the chart sets them: {listed(fields, 12)}"
            yield warning(Code.SETTING_LOST, message, keep, "to see what it will set: --chart CHART")
        return
    undone = (each for each in coming if each.action != "add" and any(_overlaps(each, other) for other in by_hand))
    if fields := [_now(change) for change in undone]:
        message = f"the next deploy undoes changes by {writers}: {listed(fields, 12)}"
        yield warning(Code.SETTING_LOST, message, keep)


def _back_to_manifest(live: LiveObject, records: Sequence[Record], secrets: Redactor) -> list[Change] | None:
    """Returns the changes of deploying the stored manifest again, which leaves alone the fields that it lacks."""
    for record in records:
        for document in record.documents:
            if is_same_object(document.ref, live.ref, record.target_namespace):
                body = {**document.body, "data": stored_data(document.body)} if live.ref.is_secret else document.body
                return [change for change in preview_of(live, body, secrets).changes if change.action == "change"]
    return None


def _overlaps(first: Change, second: Change) -> bool:
    short, long = sorted((first.key, second.key), key=len)
    is_inside = first.part == "field" and long.startswith((f"{short}.", f"{short}["))
    return first.part == second.part and (short == long or is_inside)


def _writer(entry: Json) -> str:
    manager = str(entry.get("manager"))
    return f"{manager} scale" if entry.get("subresource") == "scale" else manager.replace("kubectl-", "kubectl ")


def _now(change: Change) -> str:
    name = change.key if change.part == "field" else f"{change.part} {change.key}"
    if change.hidden:
        return name
    return f"{name} (now {_brief(change.before)}{'' if change.after is None else f', then {_brief(change.after)}'})"


def _brief(value: object) -> str:
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
