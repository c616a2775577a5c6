"""Taking objects out of a release that stays, for a move and for `disown`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from helm_adopt.helm.records.record import Record
from helm_adopt.helm.records.steps import plan_forgetting
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref
from helm_adopt.move.dependent_checks import RemainingObjects
from helm_adopt.owners.release_checks import StoredRelease
from helm_adopt.release_state.record_guards import check_record_write, check_running_helm
from helm_adopt.session import Session


def readable_release(stored: StoredRelease) -> StoredRelease:
    if stored.error:
        cause = f"cannot read the records of {stored.release.located}: {stored.error.cause}"
        raise AdoptError(cause, stored.error.next_step)
    return stored


def objects_of(session: Session, records: Iterable[Record]) -> list[LiveObject]:
    """Returns the objects of these revisions, each from the first that has it, less those of a kind that is gone."""
    objects: dict[Ref, LiveObject] = {}
    for record in records:
        resolved = session.cluster.discovery.resolve(record.documents, record.target_namespace)
        for ref, document in resolved.complete().items():
            objects.setdefault(ref, LiveObject(ref, document.body))
    return list(objects.values())


def remaining_objects(session: Session, stored: StoredRelease, leaving: Collection[Ref]) -> RemainingObjects:
    return RemainingObjects(stored.release, objects_of(session, stored.current), set(leaving))


def plan_forget(
    session: Session, stored: StoredRelease, refs: Collection[Ref], gitops_context: str, *, is_pausing: bool = False
) -> Plan:
    """Plans taking objects out of every revision of a release.

    Newest first: a rollback deletes what the latest revision lists and its target does not.
    """
    first = {record.revision for record in stored.current}
    rest = [record for record in reversed(stored.readable) if record.revision not in first]
    plan = Plan("forget", known_records={stored.history.release: stored.history.write_ids})
    for records in (*([record] for record in stored.current), rest):
        plan = plan_forgetting(records, refs).after(plan)
    if plan.writes:
        guards = check_record_write(session, stored.history, gitops_context, is_pausing=is_pausing)
    else:
        guards = check_running_helm(session, stored.history)
    return replace(plan, findings=(*guards, *corruption_findings(session, stored)))


def corruption_findings(session: Session, stored: StoredRelease) -> Iterator[Finding]:
    if stored.flaws:
        place = stored.history.release
        yield blocker(
            Code.CORRUPT_RECORD,
            f"a record of {stored.release.located} cannot be read, and may still list the objects: {stored.problem}",
            f"to repair it first: {session.commands.adopt('doctor', place.name, namespace=place.namespace)}",
            accept="to leave that record as it is",
        )
