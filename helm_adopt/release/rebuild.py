"""`release rebuild`: a new record for a release whose records are lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from helm_adopt.authorship.chart_fields import is_applied_by_helm
from helm_adopt.helm.records.record import REBUILT, History, Record, chart_label, record_name
from helm_adopt.helm.records.steps import helm_labels, record_body, set_status
from helm_adopt.helm.render import Chart
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import FieldPath, LiveObject, label_path, merged, value_at
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Create, Delete, Patch, Step, edits_to
from helm_adopt.model.times import format_time
from helm_adopt.owners.release_objects import KeyedObjects, find_keyed_objects
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.release.rebuild_contents import Contents, from_chart, from_live_objects
from helm_adopt.release_state.deploy_blockers import explain_lock
from helm_adopt.release_state.find_release import how_to_reach
from helm_adopt.release_state.record_guards import check_record_write
from helm_adopt.session import Session

_HELMS_LABELS = frozenset({"owner", "name", "status", "version", "createdAt", "modifiedAt"})


def plan_rebuild(session: Session, release: Release, chart: Chart | None, gitops_context: str) -> Plan:
    history = session.store.history(release)
    frame = Plan("release rebuild", release, known_records={release: history.write_ids}, all_named=False)
    latest = history.latest
    corrupt = [record for record in history.records if record.revision > (latest.revision if latest else -1)]
    if history.is_busy:
        return replace(frame, findings=tuple(explain_lock(session, history)))
    earlier_try = latest if latest and chart and not corrupt and _is_rebuilt(latest) else None
    if history.deployed and not corrupt and not earlier_try:
        return replace(frame, notes=(f"Revision {history.deployed.revision} is deployed, so no record is missing.",))
    if not history.records and (hint := how_to_reach(session, ReleaseLookup(session).stored(release))):
        raise AdoptError(f"the records of {release.located} are not lost", hint)

    found = find_keyed_objects(session, release.namespace)
    keyed = [live for live in found.by_release.get(release, ()) if not live.is_terminating]
    if not keyed:
        raise _nothing_to_go_by(session, release, found)
    source = _last_with_values(history, earlier_try)
    values = source.partial_payload["config"] if source else {}
    if chart:
        contents = from_chart(session, release, keyed, chart, values)
    else:
        contents = from_live_objects(session, release, keyed)
    if not contents.has_earlier_values:
        source, values = None, {}
    replaced = corrupt[-1] if corrupt else earlier_try
    revision = replaced.revision if replaced else latest.revision + 1 if latest else 1
    payload = _payload(history, revision, {"config": values, **contents.payload}, keyed, chart)
    if earlier_try and all(earlier_try.payload.get(key) == payload.get(key) for key in ("manifest", "config", "chart")):
        return replace(frame, notes=(f"Revision {revision} was rebuilt from this chart and these values already.",))

    clearing = list(_make_room(history, corrupt[:-1], replaced))
    ref = session.store.resource.ref(release.namespace, record_name(release, revision))
    entry, step = _write(ref, payload, contents, history, replaced)
    guards = check_record_write(
        session, history, gitops_context, new_record=Record(LiveObject(ref, record_body(ref, payload)))
    )
    upgrade = session.commands.adopt("upgrade", release.name, "CHART", "--dry-run", namespace=release.namespace)
    find_values = [] if chart or source else [f"To find the lost values: {session.commands.values(release)}"]
    return replace(
        frame,
        entries=(*(each for each, _ in clearing), entry, *contents.drift),
        findings=(*guards, *contents.findings, *found.gaps()),
        # The new record comes last, so a run that is cut off leaves a release that still wants rebuilding.
        stages=(tuple(each for _, each in clearing), (step,)),
        notes=tuple(_notes(history, revision, chart, source)),
        next_steps=(*find_values, f"Next, with your values: {upgrade}"),
    )


def _is_rebuilt(record: Record) -> bool:
    return record.status == "deployed" and record.is_rebuilt


def _nothing_to_go_by(session: Session, release: Release, found: KeyedObjects) -> AdoptError:
    if namespaces := sorted(
        each.namespace for each in found.by_release if each.name == release.name and each != release
    ):
        hint = f"There are objects of a release {release.name} in namespace {listed(namespaces)}: pass that with -n."
    else:
        install = session.commands.adopt("upgrade", "--install", release.name, "CHART", namespace=release.namespace)
        hint = f"Check the name. To make a release of objects that Helm never installed: {install}"
    gap = f" (could not list {listed(list(found.unlisted))})" if found.unlisted else ""
    return AdoptError(f"no object carries the ownership metadata of {release.located}{gap}", hint)


def _last_with_values(history: History, earlier_try: Record | None) -> Record | None:
    """Returns the newest revision that tells its values, if it has any.

    An upgrade without flags would have reused them.
    """
    for record in reversed(history.records):
        values = record.partial_payload.get("config")
        if isinstance(values, dict) and values:
            return record
        if record.corruption is None and record is not earlier_try:
            return None
    return None


def _payload(history: History, revision: int, contents: Json, keyed: Sequence[LiveObject], chart: Chart | None) -> Json:
    release, now = history.release, format_time(datetime.now(timezone.utc))
    first = history.latest and history.latest.payload["info"].get("first_deployed")
    info = {
        "first_deployed": first or min(live.metadata.get("creationTimestamp") or now for live in keyed),
        "last_deployed": now,
        "description": f"{REBUILT} from the {'chart' if chart else 'live objects'}",
        "status": "deployed",
        "notes": value_at(contents, ("info", "notes")) or "",
    }
    # Server-side apply conflicts with the fields of a Helm that wrote client-side.
    method = {"apply_method": "ssa"} if any(map(is_applied_by_helm, keyed)) else {}
    rest = {key: value for key, value in contents.items() if key not in {"name", "info", "apply_method"}}
    return {"name": release.name, "info": info, **rest, "version": revision, "namespace": release.namespace, **method}


def _make_room(history: History, corrupt: Sequence[Record], replaced: Record | None) -> Iterator[tuple[Entry, Step]]:
    for record in corrupt:
        change = Change("remove", "record", reason="corrupt; the journal keeps a copy")
        yield Entry(record.live.ref, Outcome.DELETE, changes=(change,)), Delete(record.live)
    for record in history.newest_first():
        if record.status == "deployed" and record is not replaced:
            yield set_status(record, "superseded")


def _write(
    ref: Ref, payload: Json, contents: Contents, history: History, replaced: Record | None
) -> tuple[Entry, Step]:
    changes = [
        Change("add", "revision", str(payload["version"]), reason=f"deployed, {chart_label(payload)}"),
        *(Change("add", "manifest", _short(each, history.release)) for each in contents.refs),
    ]
    body = record_body(ref, payload)
    if replaced is None:
        # Helm hands a release's own labels on from one revision to the next.
        labels = history.latest.live.labels if history.latest else {}
        own = {key: value for key, value in labels.items() if key not in _HELMS_LABELS}
        return Entry(ref, Outcome.CREATE, changes=tuple(changes)), Create(
            ref, merged(body, {"metadata": {"labels": own}})
        )
    what = f"a corrupt one ({replaced.corruption.problem})" if replaced.corruption else "the one rebuilt earlier"
    changes.insert(0, Change("change", "record", reason=f"replaces {what}; the journal keeps a copy"))
    wanted: dict[FieldPath, str] = {label_path(key): value for key, value in helm_labels(payload).items()}
    edits = edits_to(replaced.live, {**wanted, ("data", "release"): body["data"]["release"]})
    return Entry(replaced.live.ref, Outcome.UPDATE, changes=tuple(changes)), Patch.of(replaced.live, edits)


def _short(ref: Ref, release: Release) -> str:
    return str(ref) if ref.namespace == release.namespace else ref.located


def _notes(history: History, revision: int, chart: Chart | None, source: Record | None) -> Iterator[str]:
    origin = f"from the chart {chart}" if chart else "from the objects that carry the release's ownership metadata"
    yield f"Revision {revision} is built {origin}. The live objects are not touched."
    if source:
        yield f"Its values are the last that could be read, those of revision {source.revision}."
    lost = [] if chart else [*([] if source else ["values"]), "hooks", "notes", "the chart's files"]
    if lost := [*lost, *([] if history.latest else ["history"])]:
        yield f"Not recovered: {', '.join(lost)}."
    if chart is None:
        yield "Give the next upgrade all your values, and not --reuse-values."
        yield "That upgrade deletes each object below that its chart does not render, unless that is marked to be kept."
