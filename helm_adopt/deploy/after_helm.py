"""The plans that come after Helm in a guarded deploy, by how Helm ended."""

from __future__ import annotations

import socket
from dataclasses import replace
from datetime import datetime

from helm_adopt.deploy.state import DeployState
from helm_adopt.engine.inverse import plan_inverse
from helm_adopt.engine.runs import Run
from helm_adopt.helm.patches import as_sent
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.records.steps import plan_forgetting, rewrite_record
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.changes import Change, dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, Policy, warning
from helm_adopt.model.keys import has_keys
from helm_adopt.model.managers import HELM_MANAGER, OUR_MANAGER, owns, same_entries, with_entries, written_by_others
from helm_adopt.model.objects import LiveObject, contents_of, value_at
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Create, Delete, Edit, Patch, Stage, Wait, edits_between, merge_patch
from helm_adopt.session import Session

_SECONDS_TO_FIRST_RECORD = 180  # within which a Helm that we started has written its revision


def our_revision(history: History, state: DeployState) -> Record | None:
    """The revision that this deploy wrote, while it is the latest."""
    latest = history.latest
    return latest if latest and latest.revision == state.revision and latest.write_id not in state.write_ids else None


def was_started_by(record: Record, state: DeployState) -> bool:
    """Whether a revision that is found later is this deploy's, and not that of a Helm elsewhere."""
    stamp = str(record.payload["info"].get("last_deployed") or "")
    zone = "+00:00" if stamp.endswith("Z") else stamp[-6:]
    try:
        began = datetime.fromisoformat(stamp[:19] + zone).timestamp()
    except ValueError:
        return False
    return state.host == socket.gethostname() and -1 <= began - state.started <= _SECONDS_TO_FIRST_RECORD


def plan_marking_failed(record: Record) -> Plan:
    info = {**record.payload["info"], "status": "failed", "description": "Helm was killed"}
    entry, patch = rewrite_record(
        record, {**record.payload, "info": info}, [Change("change", "status", "", record.status, "failed")]
    )
    return Plan("clean-up", entries=(entry,), stages=((patch,),))


def plan_sparing_adopted(session: Session, run: Run, history: History, state: DeployState) -> Plan:
    """Takes the adopted objects out of the failed revisions, so that Helm's clean-up skips them, and restores them."""
    last_good = history.last_good.revision if history.last_good else 0
    failed = [record for record in history.newest_first() if record.revision > last_good]
    found = session.cluster.get_many(live.ref for live in state.saved).all_readable()
    restores = session.cluster.map(lambda saved: _restore(session, saved, found.get(saved.ref)), state.saved)
    stage = tuple(patch for _, patch in restores if patch)
    plan = Plan("clean-up", entries=tuple(entry for entry, _ in restores), stages=(stage,) if stage else ())
    recreated = _recreated_by_helm(session, run)
    forgetting = plan_forgetting(failed, [*state.exposed, *(live.ref for live in recreated)])
    deletions: tuple[Stage, ...] = (
        tuple(Delete(live, orphan=True) for live in recreated),
        tuple(map(Wait.until_gone, recreated)),
    )
    return replace(plan, stages=(*plan.stages, *filter(None, deletions))).after(forgetting)


def _recreated_by_helm(session: Session, run: Run) -> list[LiveObject]:
    """What Helm created for an object whose pods and claims we spared. Helm's own delete would take those along."""
    spared = {
        step.ref: step.saved.uid for stage in run.stages() for step in stage if isinstance(step, Delete) and step.orphan
    }
    return [live for live in session.cluster.get_many(spared).all_readable().values() if live.uid != spared[live.ref]]


def _restore(session: Session, saved: LiveObject, live: LiveObject | None) -> tuple[Entry, Patch | None]:
    if live is None or live.uid != saved.uid:
        lost = warning(
            Code.DATA_LOSS, "it was deleted while Helm ran", f"the journal in {session.journal.folder} has a copy"
        )
        return Entry(saved.ref, Outcome.UNCHANGED, (lost,)), None
    # What a controller or a person wrote meanwhile stays, such as the volume of a claim that was bound.
    others = written_by_others(saved.managed_fields, live.managed_fields)
    edits = [
        edit
        for edit in edits_between(contents_of(live.body), contents_of(saved.body))
        if not any(owns(entry, edit.path) for entry in others)
    ]
    possible = _accepted(session, live, edits)
    if possible is None:
        alone = [edit for edit in edits if _accepted(session, live, [edit])]
        possible = _accepted(session, live, alone) or []
    findings: tuple[Finding, ...] = ()
    if refused := sorted(dotted(edit.path) for edit in edits if edit not in possible and not edit.is_mark):
        message = (
            f"Kubernetes does not allow the change back of {listed(refused)}, which keeps the failed deploy's value"
        )
        findings = (warning(Code.IMMUTABLE_FIELD, message),)
    managers = with_entries(saved.managed_fields, others)
    if not possible and same_entries(managers, live.managed_fields):
        return Entry(live.ref, Outcome.UNCHANGED, findings), None
    patch = Patch.of(live, possible, managers_after=managers, exact_managers=True)
    return Entry(live.ref, Outcome.RESTORE, findings), patch


def _accepted(session: Session, live: LiveObject, edits: list[Edit]) -> list[Edit] | None:
    """The edits that take effect when sent together, or None when the server refuses them."""
    if not edits:
        return []
    try:
        reply = session.cluster.patch(live.ref, merge_patch(edits), manager=OUR_MANAGER, dry_run=True)
    except ApiError as error:
        if error.status not in {400, 403, 422}:
            raise
        return None
    return [edit for edit in edits if value_at(reply.body, edit.path) == edit.after]


def plan_reversal(session: Session, run: Run, history: History) -> Plan:
    """The rest of what came before Helm: a pause, a move out of another release, a deletion."""
    good = history.last_good

    def stays(ref: Ref) -> bool:
        return good is not None and good.lists(ref)

    stages = [
        tuple(step for step in stage if not isinstance(step, Create) and not stays(step.ref)) for stage in run.stages()
    ]
    return replace(plan_inverse(session.cluster, stages)[0], action="clean-up").under(Policy(skip_blocked=True))


def plan_custom_resources(session: Session, record: Record, state: DeployState) -> Plan:
    """Writes the chart's values to the custom resources that client-side Helm has passed over."""
    wanted, discovery = set(state.ignored_by_helm), session.cluster.discovery
    documents = (each for each in record.documents if wanted and each.ref.is_custom)
    bodies = {
        ref: each.body for each in documents if (ref := discovery.placed(each.ref, record.target_namespace)) in wanted
    }

    def update(ref: Ref) -> Patch | None:
        live = session.cluster.get(ref)
        if live is None:
            return None
        reply = session.cluster.patch(ref, as_sent(bodies[ref], ref, state.release), manager=HELM_MANAGER, dry_run=True)
        edits = list(edits_between(contents_of(live.body), contents_of(reply.body)))
        return Patch.of(live, edits, manager=HELM_MANAGER) if edits else None

    stage = tuple(filter(None, session.cluster.map(update, [ref for ref in bodies if ref])))
    return Plan(
        "update custom resources",
        state.release,
        tuple(Entry(patch.ref, Outcome.UPDATE) for patch in stage),
        stages=(stage,) if stage else (),
        known_records={state.release: state.write_ids},
    )


def still_deleted(session: Session, run: Run) -> list[Ref]:
    deleted = [step.ref for stage in run.stages() for step in stage if isinstance(step, Delete)]
    found = session.cluster.get_many(deleted, metadata_only=True).found
    return [ref for ref in deleted if ref not in found]


def lost_objects(session: Session, state: DeployState) -> list[Ref]:
    """The adopted objects that a good deploy did not leave in the release with their UIDs."""
    found = session.cluster.get_many(state.exposed, metadata_only=True).found
    return [
        ref
        for ref, uid in state.exposed.items()
        if ref not in found or uid not in {"", found[ref].uid} or not has_keys(found[ref], state.release)
    ]
