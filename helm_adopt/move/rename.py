"""`release rename`: a release's records and its objects' ownership metadata get another name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.helm.records.record import History, Record, record_name
from helm_adopt.helm.records.steps import record_body, set_status
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.keys import RELEASE_NAME, holds_data, named_release
from helm_adopt.model.objects import LiveObject, annotation_path, contents_of, merged, strings_in, value_at
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Create, Delete, Patch, Stage, edited, edits_to
from helm_adopt.move.forget import corruption_findings, objects_of
from helm_adopt.owners.release_checks import StoredRelease
from helm_adopt.owners.release_objects import find_keyed_objects
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.release_state.find_release import no_such_release
from helm_adopt.release_state.record_guards import check_record_write
from helm_adopt.release_state.revision_checks import BEING_RENAMED, RENAME_MARK
from helm_adopt.session import Session

ACTION = "release rename"


def plan_rename(session: Session, old: Release, new: Release, gitops_context: str) -> Plan:
    """Plans a rename in which at most one of the two releases can delete the objects at any time.

    The old release is first marked uninstalled, and that record goes last, since it tells a second run what is left.
    """
    if old == new:
        raise AdoptError(f"release {old.name} has that name already", "Give the present name, then the new one.")
    history, present = session.store.history(old), session.store.history(new)
    frame = Plan(ACTION, new, known_records={old: history.write_ids, new: present.write_ids})
    stored, latest = StoredRelease(history.target, history), history.latest
    if latest is None:
        runs = session.journal.runs_on(session.cluster.identity)
        if present.records and any(
            (run.action, run.release) == (ACTION, new) and old in run.known_records for run in runs
        ):
            return replace(frame, notes=(f"Release {old.name} has been renamed to {new.name} already.",))
        if not history.records:
            raise no_such_release(session, old)
        doctor = session.commands.adopt("doctor", old.name, namespace=old.namespace)
        raise AdoptError(f"every record of {old.located} is corrupt", f"For the ways to repair it: {doctor}")
    mark = BEING_RENAMED.fullmatch(latest.description) if latest.status == "uninstalled" else None
    if obstacle := _obstacle(session, latest, mark["new"] if mark else "", present):
        return replace(frame, findings=(obstacle,))

    records = list(history.newest_first())
    originals = [record.live for record in records]
    payloads = [record.payload for record in records]
    marking: Stage = ()
    if mark:
        payloads[0] = merged(latest.payload, {"info": {"status": mark["status"], "description": mark["text"]}})
    else:
        description = RENAME_MARK.format(new=new.name, status=latest.status, description=latest.description)
        _, patch = set_status(latest, "uninstalled", description)
        marking, originals[0] = (patch,), edited(latest.live, patch)
    patches = tuple(_ownership_patches(session, stored, new.name))
    copied = {record.revision for record in present.records}
    copies = tuple(
        _copy(record, payload, new)
        for record, payload in zip(records, payloads, strict=True)
        if record.revision not in copied
    )
    deletions = tuple(map(Delete, originals))
    made = (Change("add", "record", reason=f"moved from release {old.name}"),)
    gone = (Change("remove", "record", reason=f"moved to release {new.name}"),)
    upgrade = session.commands.adopt("upgrade", new.name, "CHART", "--dry-run", namespace=new.namespace)
    return replace(
        frame,
        entries=(
            *(Entry(step.ref, Outcome.UPDATE) for step in patches),
            *(Entry(step.ref, Outcome.CREATE, changes=made) for step in copies),
            *(Entry(step.ref, Outcome.DELETE, changes=gone) for step in deletions),
        ),
        findings=(
            *check_record_write(session, history, gitops_context, command=(*ACTION.split(), old.name, new.name)),
            *corruption_findings(session, stored),
            *(name_findings(latest, new, session.commands) if latest.revision not in stored.flaws else ()),
        ),
        # The newest copy comes first, so that Helm never takes an old revision for the latest.
        stages=(marking, patches, copies[:1], copies[1:], deletions[1:], deletions[:1]),
        notes=(f"Release {old.name} becomes {new.name}, with its history. No object is renamed or restarted.",),
        next_steps=(f"Deploy it as {new.name} from now on. Next, with your values: {upgrade}",),
    )


def _obstacle(session: Session, latest: Record, begun: str, present: History) -> Finding | None:
    """Blocks where the new name is taken. `begun` is the new name in a rename that was cut off."""
    old, new = latest.release, present.release
    if begun and begun != new.name:
        finish = session.commands.confirmed(*ACTION.split(), old.name, begun, namespace=old.namespace)
        return blocker(
            Code.OTHER_RELEASE, f"the rename of {old.name} to {begun} is half done", f"to finish it: {finish}"
        )
    # Helm hands this time on to each revision, so it also tells a copy that has been upgraded since.
    born = ("info", "first_deployed")
    if begun and present.latest and value_at(present.latest.payload, born) == value_at(latest.payload, born):
        return None
    target = Release(new.name, latest.target_namespace)
    if records := present.records or ReleaseLookup(session).stored(target).history.records:
        message = f"{target.located} exists already: its latest record is {records[-1].live.ref.located}"
        return blocker(
            Code.OTHER_RELEASE,
            message,
            "rename or uninstall that release first",
            "" if begun else "or choose another name",
        )
    return None


def _ownership_patches(session: Session, stored: StoredRelease, name: str) -> Iterator[Patch]:
    """Renames the release on the objects that any revision lists, and on the others that can be found by its name."""
    old = stored.release
    refs = (part.ref for part in objects_of(session, reversed(stored.readable)))
    in_manifests = session.cluster.get_many(refs, metadata_only=True).all_readable().values()
    keyed = find_keyed_objects(session, old.namespace).by_release.get(old, ())
    objects: dict[str, LiveObject] = {live.uid: live for live in (*in_manifests, *keyed)}
    for live in objects.values():
        if named_release(live, old.namespace) == old:
            edits = edits_to(live, {annotation_path(RELEASE_NAME): name})
            # The annotation stays Helm's field, so that no server-side apply of Helm's conflicts with us.
            yield Patch.of(live, edits, managers_after=live.managed_fields, exact_managers=True)


def _copy(record: Record, payload: Json, new: Release) -> Create:
    """Copies a record with its own labels. Helm overrides ownership metadata in a manifest, so that stays as it is."""
    ref = replace(record.live.ref, name=record_name(new, record.revision))
    return Create(ref, merged(contents_of(record.live.body), record_body(ref, {**payload, "name": new.name})))


def name_findings(record: Record, new: Release, commands: Commands) -> Iterator[Finding]:
    """Says which names and selectors hold the old release's name, and which values keep the names."""
    old = record.release.name
    holds_name = re.compile(rf"(?<![a-z0-9]){re.escape(old)}(?![a-z0-9])").search
    values = merged(record.defaults, record.payload.get("config") or {})
    named: list[Ref] = []
    selecting: list[str] = []
    overrides: dict[str, str] = {}
    for document in record.documents:
        ref = document.ref
        subcharts = tuple(re.findall(r"/charts/([^/]+)", document.source.partition("/templates/")[0]))
        key = (*subcharts, "fullnameOverride")
        fixed = str(value_at(values, key) or "")
        selector = value_at(document.body, ("spec", "selector")) if ref.group == "apps" else None
        # A label with the release's name alone comes from that, even where fullnameOverride is the same.
        if any(text == old or (holds_name(text) and not (fixed and fixed in text)) for text in strings_in(selector)):
            selecting.append(str(ref))
        if not holds_name(ref.name) or (fixed and fixed in ref.name):
            continue
        named.append(ref)
        chart = value_at(values, (*subcharts, "nameOverride")) or (record.chart_name, *subcharts)[-1]
        full_name = old if str(chart) in old else f"{old}-{chart}"  # as in the chart that `helm create` writes
        # A record has no subchart's defaults, so only the top chart is known to lack the value.
        if f"{ref.name}-".startswith(f"{full_name}-") and (subcharts or "fullnameOverride" in values):
            overrides[".".join(key)] = full_name

    add = f"add to your next `{commands.program} upgrade`"

    if named:
        volumes = [ref for ref in named if ref.kind in {"StatefulSet", "PersistentVolumeClaim"}]
        with_data = [*volumes, *filter(holds_data, named)]
        names = listed([str(ref) for ref in dict.fromkeys([*with_data, *named])], 10)
        settings = " ".join(f"--set {key}={name}" for key, name in overrides.items())
        yield (warning if with_data else note)(
            Code.NOT_MOVED,
            f'"{old}" is in the name of {names}. Where the chart takes that from the release\'s name, the next upgrade '
            f"deletes the object and creates another{', without its data' if with_data else ''}",
            settings and f"to keep the names, give every upgrade this beside your other values: {settings}",
            f"to find the values that keep the names, after the rename: {commands.values(new)}",
            f"to take the volumes along to new names, {add}: --move-volumes" if volumes else "",
        )
    if selecting:
        yield warning(
            Code.IMMUTABLE_FIELD,
            f'"{old}" is in the selector of {listed(selecting, 10)}. Where the chart takes that from the release\'s '
            "name, the next upgrade cannot change the object in place",
            f"to have it deleted and created again, which restarts its pods, {add}: --recreate",
        )
