"""The plans that come after Helm in a guarded deploy, by how Helm ended."""

from __future__ import annotations

from dataclasses import replace

from helm_adopt.deploy.state import DeployState
from helm_adopt.engine.inverse import plan_inverse
from helm_adopt.engine.runs import CLEAN_UP, Run
from helm_adopt.forecast.predict import predict
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.amendments import reverted, with_added
from helm_adopt.helm.records.record import KILLED, History, Record
from helm_adopt.helm.records.steps import amendment, plan_forgetting, set_status
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import has_keys
from helm_adopt.model.managers import HELM_MANAGER, OUR_MANAGER, same_entries, with_entries, written_by_others
from helm_adopt.model.objects import LiveObject, contents_of, value_at
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import Create, Delete, Edit, Patch, Stage, Wait, edited, edits_between, merge_patch
from helm_adopt.session import Session

_MARK = "cleanup"


def plan_marking_failed(record: Record) -> Plan:
    entry, patch = set_status(
        record, "failed", f"Rollback to {record.rollback_target} failed" if record.rollback_target else KILLED
    )
    return Plan(CLEAN_UP, entries=(entry,), stages=((patch,),))


def plan_sparing_adopted(session: Session, run: Run, history: History, state: DeployState) -> Plan:
    """Takes the adopted objects out of the failed revisions, so that Helm's clean-up skips them, and restores them."""
    last_good = history.last_good.revision if history.last_good else 0
    failed = [record for record in history.newest_first() if record.revision > last_good]
    found = session.cluster.get_many(live.ref for live in state.saved).all_readable()
    restores = session.cluster.map(lambda saved: _restore(session, saved, found.get(saved.ref)), state.saved)
    stage = tuple(patch for _, patch in restores if patch)
    plan = Plan(CLEAN_UP, entries=tuple(entry for entry, _ in restores), stages=(stage,))
    recreated = _recreated_by_helm(session, run)
    forgetting = plan_forgetting(failed, [*state.exposed, *(step.ref for step in recreated)])
    deletions: tuple[Stage, ...] = (tuple(recreated), tuple(Wait.until_gone(step.saved) for step in recreated))
    return replace(plan, stages=(*plan.stages, *deletions)).after(forgetting)


def _recreated_by_helm(session: Session, run: Run) -> list[Delete]:
    """Returns the deletion of what Helm created in place of what we deleted.

    Its rollback could not change such an object back, and its delete would take a StatefulSet's pods and claims.
    """
    deleted = {step.ref: step for step in run.steps(Delete)}
    found = session.cluster.get_many(deleted).all_readable()
    return [Delete(live, deleted[ref].orphan) for ref, live in found.items() if live.uid != deleted[ref].saved.uid]


def plan_deleting_created(session: Session, state: DeployState) -> Plan:
    """Deletes what the failed deploy has added to the release, as --cleanup-on-fail would."""
    found = session.cluster.get_many(state.created or ()).all_readable().values()
    deletions = (Delete(live) for live in found if has_keys(live, state.release))
    return Plan.of_steps(deletions, Outcome.DELETE, action=CLEAN_UP)


def _restore(session: Session, saved: LiveObject, live: LiveObject | None) -> tuple[Entry, Patch | None]:
    if live is None or live.uid != saved.uid:
        lost = warning(Code.DATA_LOSS, "it was deleted while Helm ran", "the journal has a copy")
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
            f"it keeps the failed deploy's value of {listed(refused)}, since Kubernetes "
            "does not allow changing that back"
        )
        findings = (warning(Code.IMMUTABLE_FIELD, message),)
    managers = with_entries(saved.managed_fields, others)
    if not possible and same_entries(managers, live.managed_fields):
        return Entry(live.ref, Outcome.UNCHANGED, findings), None
    patch = Patch.of(live, possible, managers_after=managers, exact_managers=True)
    return Entry(live.ref, Outcome.RESTORE, findings), patch


def _accepted(session: Session, live: LiveObject, edits: list[Edit]) -> list[Edit] | None:
    """Returns the edits that take effect when sent together, or None when the server refuses them."""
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
    """Plans the reversal of the rest that came before Helm: a pause, a move out of another release, a deletion."""
    good, gone = history.last_good, still_deleted(session, run)[0]
    upgraded_crds = {step.ref for step in run.steps(Patch) if step.ref.is_crd and not step.metadata_only}

    def stays(ref: Ref) -> bool:
        is_own_record = (
            ref.name.startswith(f"{RECORD_PREFIX}{history.release.name}.v")
            and ref.namespace == history.release.namespace
        )
        return is_own_record or ref in upgraded_crds or (good is not None and good.lists(ref) and ref not in gone)

    stages = [
        tuple(step for step in stage if not isinstance(step, Create) and not stays(step.ref)) for stage in run.stages()
    ]
    return replace(plan_inverse(session.cluster, stages)[0], action=CLEAN_UP).under(Policy(skip_blocked=True))


def plan_listing_again(run: Run, history: History) -> Plan:
    """Gives the release's revisions back the manifests that they had before the run."""
    records = {record.live.ref: record for record in history.newest_first()}
    manifests = {ref: record.manifest for ref, record in records.items()}
    for step in reversed([each for each in run.steps(Patch) if each.ref in records]):
        if step.amendment:
            manifests[step.ref] = reverted(manifests[step.ref], step.amendment)
        else:  # a run of format 1 has the whole record
            inverse = replace(step, edits=tuple(edit.inverse() for edit in step.edits))
            manifests[step.ref] = Record(edited(records[step.ref].live, inverse)).manifest
    return _plan_amendments([(records[ref], manifest) for ref, manifest in manifests.items()])


def plan_way_back(session: Session, history: History) -> Plan:
    """Lists in a failed revision the existing objects that only the last good one has, so that Helm can roll back."""
    good, failed = history.last_good, history.latest
    if good is None or failed is None or good is failed:
        return Plan(CLEAN_UP)
    documents = session.cluster.discovery.resolve(good.documents, good.target_namespace).found
    found = session.cluster.get_many((ref for ref in documents if not failed.lists(ref)), metadata_only=True).found
    return _plan_amendments([(failed, with_added(failed.manifest, _MARK, (documents[ref] for ref in found)))])


def _plan_amendments(manifests: list[tuple[Record, str]]) -> Plan:
    patches = (patch for record, manifest in manifests for patch in amendment(record, manifest, _MARK))
    return Plan.of_steps(patches, Outcome.UPDATE, action=CLEAN_UP)


def plan_custom_resources(session: Session, record: Record, state: DeployState) -> Plan:
    """Writes the chart's values to the custom resources that client-side Helm has passed over."""
    cluster = session.cluster
    listed_objects = cluster.discovery.resolve(
        record.documents if state.ignored_by_helm else (), record.target_namespace
    )
    found = cluster.get_many(ref for ref in listed_objects.found if ref in state.ignored_by_helm).all_readable()

    def update(live: LiveObject) -> Patch | None:
        seen = predict(
            cluster,
            live,
            listed_objects.found[live.ref],
            Method.CLIENT_SIDE,
            release=state.release,
            helm_version=session.helm.version,
        )
        if seen.result is None:
            raise AdoptError(f"cannot write the chart's values to {live.ref.located}: {seen.objection}")
        edits = list(edits_between(contents_of(live.body), contents_of(seen.result)))
        return Patch.of(live, edits, manager=HELM_MANAGER) if edits else None

    patches = filter(None, cluster.map(update, found.values()))
    plan = Plan.of_steps(patches, Outcome.UPDATE, action="update custom resources")
    return replace(plan, release=state.release, known_records={state.release: state.write_ids})


def still_deleted(session: Session, run: Run) -> tuple[list[Ref], list[Ref]]:
    """Returns the objects that the run deleted and Helm has not created again, and those that cannot be read."""
    deleted = [step.ref for step in run.steps(Delete)]
    lookup = session.cluster.get_many(deleted, metadata_only=True)
    return [ref for ref in deleted if lookup.is_gone(ref)], list(lookup.unreadable)


def lost_objects(session: Session, state: DeployState) -> tuple[list[Ref], list[Ref]]:
    """Returns the adopted objects that are not in the release with their UIDs, and those that cannot be read."""
    lookup = session.cluster.get_many(state.exposed, metadata_only=True)
    kept = {
        ref
        for ref, live in lookup.found.items()
        if state.exposed[ref] in {"", live.uid} and has_keys(live, state.release)
    }
    return [ref for ref in state.exposed if ref not in kept and ref not in lookup.unreadable], list(lookup.unreadable)
