"""`undo`: the plan that reverts a run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from helm_adopt.engine.inverse import plan_inverse
from helm_adopt.engine.journal import undone_runs
from helm_adopt.engine.reach import within_reach
from helm_adopt.engine.runs import START, Run
from helm_adopt.gitops.resume_checks import with_resume_warnings
from helm_adopt.helm.records.diff import payload_changes
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.helm.records.record import History, Record, record_name
from helm_adopt.helm.records.store import UnsupportedDriverError
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import Create, Delete, Patch, Stage, edited
from helm_adopt.model.times import format_time
from helm_adopt.release_state.record_guards import check_record_write
from helm_adopt.session import Session
from helm_adopt.undo.contents import named_in, plan_putting_back
from helm_adopt.undo.history import find_run, is_asked_for, see_history
from helm_adopt.undo.shown_contents import with_contents_shown
from helm_adopt.undo.since import SinceTheRun

_PROBED_REVISIONS = 30


def plan_undo(session: Session, run_id: str | None, words: Sequence[str] = ()) -> Plan:
    """Plans the reversal of a run. With `words`, only those objects get back what the run saved or changed of them."""
    session.journal.reads_cluster = True
    run = _chosen_run(session, run_id)
    if run is None:
        place = f"in namespace {session.namespace}" if session.settings.has_namespace_flag else "on this cluster"
        return Plan("undo", notes=(f"Every run that changed an object {place} is undone already.",))
    if not run.log.shared_in:
        plan = _plan_undoing(session, run, words, is_named=run_id is not None)
    else:
        session.journal.writes_to_cluster = True  # where the others see that it is undone
        plan = within_reach(session.cluster, session.commands, _plan_undoing(session, run, words, is_named=False), run)
        plan = replace(plan, needs_yes="comes from a run in the cluster, which others can write")
    return with_contents_shown(session, plan, run)


def _plan_undoing(session: Session, run: Run, words: Sequence[str], *, is_named: bool) -> Plan:
    started = f"{run.started:%Y-%m-%d %H:%M:%S} UTC"
    intro = f"Undoing run {run.id}: {run.action}, {started}{run.user and f', by {run.user}'}."
    frame = Plan("undo", run.release, notes=(intro,), undoes=run.id, all_named=is_named)
    same_cluster = run.cluster.is_same(session.cluster.identity)
    if same_cluster is False:
        message = f"run {run.id} was made on another cluster (context {run.context})"
        return replace(frame, findings=(blocker(Code.PLAN_OUTDATED, message, "Switch to that cluster's context."),))
    saved, stages = run.saved(), run.stages()
    if words:
        chosen = named_in(run, dict.fromkeys([*saved, *run.objects]), words, session.cluster.discovery)
        stages = [tuple(step for step in stage if step.ref in chosen and step.ref not in saved) for stage in stages]
        contents = plan_putting_back(session.cluster, [saved[ref] for ref in chosen if ref in saved])
        frame = replace(frame, action="put back", notes=(f"From run {run.id}: {run.action}, {started}.",), undoes="")
        return _reversal(session, run, frame, stages, is_cluster_known=bool(same_cluster)).after(contents)
    if run.id in undone_runs(session.journal.runs_on(run.cluster)):
        return replace(frame, notes=(f"Run {run.id} is undone already.",), undoes="")
    deleted = {step.ref for stage in stages for step in stage if isinstance(step, Delete)}
    if secrets := [str(ref) for ref, each in saved.items() if (ref.is_secret or each.fields) and ref not in deleted]:
        put_back = session.undo_command(run.id, *secrets)
        frame = replace(
            frame,
            notes=(intro, f"The run has saved live values that Helm overwrote. To put only those back: {put_back}"),
        )
    return _reversal(session, run, frame, stages, is_cluster_known=bool(same_cluster))


def _reversal(session: Session, run: Run, frame: Plan, stages: Sequence[Stage], *, is_cluster_known: bool) -> Plan:
    inverse, objects = plan_inverse(session.cluster, stages)
    histories, findings = _read_histories(session, run)
    if not is_cluster_known:
        message = "could not check that the run was made on this cluster: neither its identity nor its CA is known"
        findings.append(warning(Code.UNVERIFIED, message, f"The run's context was {run.context}."))
    created = {step.ref for stage in stages for step in stage if isinstance(step, Create)}
    newer = [
        record
        for history in histories
        for record in history.newest_first()
        if record.write_id not in run.known_records[history.release] and record.live.ref not in created
    ]
    if len(histories) < len(run.known_records):
        newer += _probed_records(session, run)
    touched = {step.ref for step in inverse.steps()}
    findings += (finding for history in histories for finding in _guard_warnings(session, history, touched))
    unread = len(histories) < len(run.known_records)
    written_by_helm = set(_written_by_helm(stages, objects)) if unread else set()
    since = SinceTheRun(session, run, stages, objects, histories, newer, written_by_helm)
    entries = tuple(
        since.checked(entry) if entry.ref in touched or (entry.ref in since.deleted and entry.is_blocked) else entry
        for entry in inverse.entries
    )
    entries = tuple(_with_record_diff(entry, inverse, objects) for entry in entries)
    known = {history.release: history.write_ids for history in histories}
    plan = replace(frame, entries=entries, findings=tuple(findings), stages=inverse.stages, known_records=known)
    return with_resume_warnings(session, plan, objects)


def _guard_warnings(session: Session, history: History, touched: Collection[Ref]) -> list[Finding]:
    """Returns the record guard's findings as warnings, since undo only puts back what Helm or Flux had written."""
    if not any(record.live.ref in touched for record in history.records):
        return []
    return [replace(each.aside(), remedies=()) for each in check_record_write(session, history)]


def _with_record_diff(entry: Entry, inverse: Plan, objects: dict[Ref, LiveObject]) -> Entry:
    """Shows what changes inside a record, in place of its packed payload."""
    if entry.outcome is not Outcome.RESTORE or not entry.ref.name.startswith(RECORD_PREFIX) or entry.ref not in objects:
        return entry
    patches = (step for step in inverse.steps() if isinstance(step, Patch) and step.ref == entry.ref)
    now, restored = Record(objects[entry.ref]), Record(reduce(edited, patches, objects[entry.ref]))
    if now.corruption or restored.corruption:
        return entry
    secrets = RecordMask([now.payload, restored.payload]).redactor
    return replace(entry, changes=tuple(payload_changes(now.payload, restored.payload, secrets)))


def _chosen_run(session: Session, run_id: str | None) -> Run | None:
    if run_id is not None:
        return find_run(session, run_id)
    runs = session.journal.runs_on(session.cluster.identity)
    if not runs:
        raise AdoptError(
            "no run was made on this cluster from this machine, or is stored in this namespace", see_history(session)
        )
    undone, runs = undone_runs(runs), [run for run in runs if is_asked_for(session, run)]
    if not runs:
        raise AdoptError(f"no run was made in namespace {session.namespace} from this machine", see_history(session))
    own = (run for run in runs if not run.undoes and run.action != START)
    return next((run for run in own if run.objects and run.id not in undone), None)


def _read_histories(session: Session, run: Run) -> tuple[list[History], list[Finding]]:
    histories, findings = [], []
    for release in run.known_records:
        try:
            histories.append(session.store.history(release))
        except (ApiError, UnsupportedDriverError) as error:
            message = f"could not check whether Helm has deployed {release.located} since: {error.cause}"
            risk = "if it has, that release can still overwrite and delete these objects after the undo"
            findings.append(warning(Code.UNVERIFIED, message, risk, error.next_step))
    return histories, findings


def _probed_records(session: Session, run: Run) -> list[Record]:
    """Returns the records written since the run, by guessing names, for a login that may `get` but not `list`."""
    try:
        resource = session.store.resource
    except UnsupportedDriverError:
        return []
    refs = (
        resource.ref(release.namespace, record_name(release, revision))
        for release in run.known_records
        for revision in range(1, _PROBED_REVISIONS + 1)
    )
    since = format_time(run.started)
    found = (
        live for live in session.cluster.get_many(refs).found.values() if live.metadata["creationTimestamp"] >= since
    )
    return [record for record in map(Record, found) if record.corruption is None]


def _written_by_helm(stages: Sequence[Stage], objects: dict[Ref, LiveObject]) -> Iterator[Ref]:
    """Yields the objects with a new entry of Helm's in managedFields, which tells of a deploy without any record."""
    for step in (step for stage in stages for step in stage):
        if isinstance(step, Patch) and step.ref in objects:
            entries = objects[step.ref].managed_fields
            if any(entry.get("manager") == HELM_MANAGER and entry not in step.managers_before for entry in entries):
                yield step.ref
