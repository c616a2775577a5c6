"""What `doctor` finds in the running application of each release."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import takewhile

from helm_adopt.doctor.readiness import Unready, find_unready
from helm_adopt.doctor.report import Diagnosis, ErrorAdvice
from helm_adopt.doctor.way_back import body_in, rollback_remedy, way_back
from helm_adopt.engine.runs import START, Status
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Harm, note, warning
from helm_adopt.model.keys import STOPPED
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.readiness import RUNNING_KINDS
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.steps import MoveVolume
from helm_adopt.model.uses import needs_of
from helm_adopt.move.stopping import stopped_for, way_back_with_volumes
from helm_adopt.release_state.revision_checks import rollback_command, rollback_with_volumes
from helm_adopt.session import Session


def with_readiness(
    session: Session, diagnoses: Sequence[Diagnosis], members: Sequence[LiveObject], advice: Sequence[ErrorAdvice]
) -> list[Diagnosis]:
    """Adds a warning for each workload or claim that is not ready, unless a failed wait has been explained by it."""
    listed = {ref for diagnosis in diagnoses for ref in diagnosis.members if ref.group_kind in RUNNING_KINDS}
    running = (live for live in members if live.ref in listed and not live.is_terminating)
    unready = {each.live.ref: each for each in find_unready(session.cluster, running) if each.is_evident}

    stopped = {live.ref: live for live in members if STOPPED in live.annotations}
    moved = set(_moved(session, [each.release for each in diagnoses if each.status == "failed"]))

    def examined(diagnosis: Diagnosis) -> Diagnosis:
        halted = [stopped[ref] for ref in diagnosis.members if ref in stopped]
        if halted or diagnosis.release in moved:
            diagnosis = _with_moves(session, diagnosis, halted)
        own = [unready[ref] for ref in diagnosis.members if ref in unready]
        if not own:
            return diagnosis
        changed = {
            each.ref for each in diagnosis.findings if each.code is Code.SETTING_LOST and each.harm is not Harm.NONE
        }
        findings = _not_ready(session.store.history(diagnosis.release), own, changed, session.commands)
        said = "\n".join([*(each.message for each in advice), *(each.message for each in diagnosis.findings)])
        return diagnosis.with_findings([each for each in findings if each.message not in said])

    return session.cluster.map(examined, diagnoses, "explaining") if unready or stopped or moved else [*diagnoses]


def _moved(session: Session, releases: Sequence[Release]) -> Iterator[Release]:
    """Yields the releases whose volumes a run has moved, if Helm has failed in each run since."""
    runs_in = cache(lambda namespace: session.journal.runs_on(session.cluster.identity, namespace))
    for release in releases:
        with suppress(AdoptError):
            own = (each for each in runs_in(release.namespace) if each.release == release and each.action != START)
            if any(run.steps(MoveVolume) for run in takewhile(lambda run: run.status is Status.DEPLOY_FAILED, own)):
                yield release


def _with_moves(session: Session, diagnosis: Diagnosis, stopped: list[LiveObject]) -> Diagnosis:
    """Adds the workloads that a move has stopped. Once Helm has failed, only a rollback with the volumes goes back."""
    release, commands = diagnosis.release, session.commands
    is_own = diagnosis.status == "failed" and (not stopped or str(release) in map(stopped_for, stopped))
    history = session.store.history(release) if is_own else None
    if not (good := history and (history.wanted_back or history.last_good)):
        return diagnosis.with_findings([_stopped(session, each, release) for each in stopped])
    plain, whole = rollback_command(good, commands), rollback_with_volumes(good, commands)
    findings = (
        replace(each, remedies=tuple(way.replace(plain, whole) for way in each.remedies)) for each in diagnosis.findings
    )
    way = f"to go back with the volumes: {whole}"
    return replace(diagnosis, findings=tuple(findings)).with_findings([_unfinished(each, "", way) for each in stopped])


def _stopped(session: Session, live: LiveObject, release: Release) -> Finding:
    namespace, _, name = stopped_for(live).partition("/")
    other = Release(name, namespace) if name else release
    where = "" if other == release else f" to {other.located}"
    with suppress(AdoptError):
        if other != release and (good := session.store.history(other).last_good):
            message = f"{live.ref} is stopped for a move of its volumes{where}"
            return warning(Code.UNFINISHED_MOVE, message, *_after_a_move(session, release, good), ref=live.ref)
    runs = session.journal.runs_on(session.cluster.identity, other.namespace)
    run = next((each for each in runs if live.ref in each.objects and not each.undoes), None)
    undo = session.commands.confirmed("undo", run.id, namespace=other.namespace) if run else ""
    return _unfinished(live, where, undo and f"to take the move back, if Helm has not deployed it: {undo}")


def _unfinished(live: LiveObject, where: str, way_back: str) -> Finding:
    return warning(
        Code.UNFINISHED_MOVE,
        f"{live.ref} is stopped for a move of its volumes{where}, and that deploy has not finished",
        "to finish the move, run the same deploy with --move-volumes again",
        way_back,
        ref=live.ref,
    )


def _after_a_move(session: Session, old: Release, new: Record) -> tuple[str, ...]:
    """Offers to uninstall the old release only if the new one works, since it is the way back."""
    commands, cluster = session.commands, session.cluster
    running = cluster.get_many(ref for ref in new.live_refs(cluster.discovery) if ref.group_kind in RUNNING_KINDS)
    if not any(each.is_evident for each in find_unready(cluster, running.found.values())):
        retire = commands.adopt("uninstall", old.name, namespace=old.namespace)
        return (f"that release is deployed and ready, so uninstall this one: {retire}",)
    doctor = commands.adopt("doctor", new.release.name, namespace=new.release.namespace)
    return f"that release is not ready; to see why: {doctor}", way_back_with_volumes(old, new.release, commands)


def _not_ready(
    history: History, unready: list[Unready], changed: set[Ref | None], commands: Commands
) -> Iterator[Finding]:
    """`changed` are the objects that someone has changed by hand, for which the deployed revision is the way back."""
    secrets = RecordMask(each.payload for each in (history.latest, history.base) if each).redactor
    for each in unready:
        ref, reason, way = each.live.ref, each.reason, ""
        lacking = [need for need in needs_of(ref, each.live.body) if f'"{need.name}" not found' in reason.quote]
        earlier = (
            way_back(history, ref, each.working) if reason.is_fault and not (reason.is_cure or ref in changed) else None
        )
        if earlier and not needs_of(ref, body_in(earlier, ref)).keys() & lacking:
            way = rollback_remedy(earlier, commands)
        elif outside := [str(need) for need in lacking if not (history.base and history.base.lists(need))]:
            way = f"create {listed(outside)} again, which no revision of the release brings back"
        is_at_work = reason.is_under_way and ref.kind == "Job"
        yield (note if is_at_work else warning)(Code.NOT_READY, each.line(secrets), each.remedy(commands), way, ref=ref)
