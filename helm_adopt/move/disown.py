"""`disown`: the release forgets objects, and they go on running without its ownership metadata."""

from __future__ import annotations

from dataclasses import dataclass, replace

from helm_adopt.helm.records.steps import set_status
from helm_adopt.kube.references import find_objects, read_all, resolve_references
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, note
from helm_adopt.model.keys import RESOURCE_POLICY, keys_for
from helm_adopt.model.managers import OUR_MANAGER
from helm_adopt.model.objects import LiveObject, annotation_path
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.steps import Delete, Edit, Patch, Stage, edited, edits_to
from helm_adopt.move.forget import (
    corruption_findings,
    objects_of,
    plan_forget,
    readable_release,
    remaining_objects,
)
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.release_checks import Membership, StoredRelease
from helm_adopt.release_state.find_release import no_such_release
from helm_adopt.release_state.record_guards import check_record_write
from helm_adopt.session import Session

ACTION = "disown"


@dataclass(frozen=True)
class DisownRequest:
    release: str
    words: tuple[str, ...] = ()
    everything: bool = False
    selector: str | None = None
    object_namespace: str = ""
    gitops_context: str = ""


def plan_disown(session: Session, request: DisownRequest) -> Plan:
    if request.everything == bool(request.words) or (request.everything and request.selector is not None):
        raise AdoptError("disown takes either objects or --all", "Name them as KIND/NAME..., or pass --all alone.")
    release = session.release(request.release)
    lookup = OwnerLookup(session, request.gitops_context)
    stored = readable_release(lookup.releases.stored(release))
    refs, objects = _everything(session, stored) if request.everything else _named(session, stored, request)
    if not stored.history.records and not any(lookup.releases.named_by(live) == release for live in objects.values()):
        if not _was_disowned(session, release):
            raise no_such_release(session, release)
        return Plan(ACTION, release, notes=(f"Release {release} has no records any more.",))

    if request.selector is not None and not refs:
        namespace = request.object_namespace or release.namespace
        return Plan(
            ACTION, release, notes=(f"No {request.words[0]} matches {request.selector} in namespace {namespace}.",)
        )

    lookup.examine(objects.values())
    patches = [Patch.of(live, edits) for live in objects.values() if (edits := _key_removal(lookup, stored, live))]
    keyed = {patch.ref for patch in patches}
    remaining = remaining_objects(session, stored, refs)
    entries = tuple(
        _entry(lookup, stored, ref, objects.get(ref), ref in keyed, tuple(remaining.exposure(ref))) for ref in refs
    )
    leaving = [entry.ref for entry in entries if entry.outcome is Outcome.DISOWN]
    keys = Plan(
        ACTION,
        release,
        entries,
        stages=(tuple(patches),),
        known_records={stored.history.release: stored.history.write_ids},
        all_named=not request.everything and request.selector is None,
    )
    if request.everything:
        return _with_retirement(session, stored, keys, request.gitops_context)
    if not leaving:
        return keys
    if stored.history.exists and keyed:
        names = listed([str(ref) for ref in leaving])
        keys = replace(keys, next_steps=(f"The chart must stop rendering {names}, or Helm refuses its next upgrade.",))
    return keys.after(plan_forget(session, stored, leaving, request.gitops_context))


def _everything(session: Session, stored: StoredRelease) -> tuple[list[Ref], dict[Ref, LiveObject]]:
    refs = [part.ref for part in objects_of(session, reversed(stored.readable))]
    found = session.cluster.get_many(refs, metadata_only=True).all_readable()
    return list(found), found


def _named(session: Session, stored: StoredRelease, request: DisownRequest) -> tuple[list[Ref], dict[Ref, LiveObject]]:
    """Returns the named refs, and the objects that exist. One that is gone can still be forgotten."""
    cluster, namespace = session.cluster, request.object_namespace or stored.release.namespace
    if request.selector is not None:
        objects = find_objects(cluster, request.words, namespace, request.selector, metadata_only=True)
        return [live.ref for live in objects], {live.ref: live for live in objects}
    refs = resolve_references(cluster.discovery, request.words, namespace)
    read = cluster.get_many(refs, metadata_only=True)
    absent = (ref for ref in refs if ref not in read.found)
    unknown = [ref for ref in absent if ref in read.unreadable or stored.membership_of(ref) is Membership.NONE]
    return refs, {**read.found, **{live.ref: live for live in read_all(cluster, unknown, metadata_only=True)}}


def _was_disowned(session: Session, release: Release) -> bool:
    runs = session.journal.runs_on(session.cluster.identity)
    return any(run.action == ACTION and run.release == release for run in runs)


def _key_removal(lookup: OwnerLookup, stored: StoredRelease, live: LiveObject) -> list[Edit]:
    named = lookup.releases.named_by(live)
    if named != stored.release and (named or stored.membership_of(live.ref) is not Membership.LISTS):
        return []
    ours = [path for path, value in keys_for(stored.release).items() if live.at(*path) == value]
    keep = annotation_path(RESOURCE_POLICY)
    keepers = {entry.get("manager") for entry in live.managed_fields if owns(entry, keep)}
    return edits_to(live, dict.fromkeys([*ours, *([keep] if keepers == {OUR_MANAGER} else [])]))


def _entry(
    lookup: OwnerLookup,
    stored: StoredRelease,
    ref: Ref,
    live: LiveObject | None,
    loses_keys: bool,
    exposure: tuple[Finding, ...],
) -> Entry:
    if not loses_keys and stored.membership_of(ref) is Membership.NONE:
        return Entry(ref, Outcome.UNCHANGED, (note(Code.STALE_RELEASE, f"release {stored.release} does not hold it"),))
    named = lookup.releases.named_by(live) if live else None
    if named and named != stored.release:
        exposure += (
            note(
                Code.OTHER_RELEASE,
                f"its ownership metadata names {named.located}, and is left as it is; only the release records change",
            ),
        )
    return Entry(ref, Outcome.DISOWN, exposure, lookup.owners(live) if live else ())


def _with_retirement(session: Session, stored: StoredRelease, keys: Plan, gitops_context: str) -> Plan:
    """Adds the deletion of the release's records to a plan.

    Marked uninstalled, the release deletes nothing more, and its records still tell a second run what is left.
    """
    latest = stored.history.latest
    records = {record.live.ref: record.live for record in stored.history.records}
    marking: Stage = ()
    if latest and stored.history.exists and keys.stages:
        _, patch = set_status(latest, "uninstalled", "Disowned")
        marking, records[patch.ref] = (patch,), edited(latest.live, patch)
    last = latest.live.ref if latest else None
    deletions = [
        tuple(Delete(live) for ref, live in records.items() if (ref == last) is is_last) for is_last in (False, True)
    ]
    gone = (Change("remove", "object", reason="deleted; the journal keeps a copy"),)
    return replace(
        keys,
        entries=(*keys.entries, *(Entry(ref, Outcome.DELETE, changes=gone) for ref in records)),
        findings=(
            *keys.findings,
            *check_record_write(session, stored.history, gitops_context),
            *corruption_findings(session, stored),
        ),
        stages=(marking, *keys.stages, *deletions),
        notes=(f"Helm will no longer know release {stored.release}. Its objects go on running.",),
    )
