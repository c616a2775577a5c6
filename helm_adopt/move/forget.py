"""Taking objects out of a release that stays, for a move and for `disown`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.records.steps import plan_forgetting
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.move.dependent_checks import Part, RemainingObjects
from helm_adopt.owners.release_checks import StoredRelease
from helm_adopt.session import Session


def readable_release(stored: StoredRelease) -> StoredRelease:
    if stored.error:
        cause = f"cannot read the records of {stored.release.located}: {stored.error.cause}"
        raise AdoptError(cause, stored.error.next_step)
    return stored


def no_such_release(session: Session, release: Release) -> AdoptError:
    return AdoptError(
        f"there is no {release.located}",
        f"Check the name and the namespace: {session.commands.helm('list', '--all-namespaces')}",
    )


def parts_of(session: Session, records: Iterable[Record]) -> list[Part]:
    """The objects of these revisions, each from the first that has it. Those of a kind that is gone are gone too."""
    discovery = session.cluster.discovery
    parts: dict[Ref, Part] = {}
    for record in records:
        for document in record.documents:
            listed = document.ref
            if listed.group == "extensions" and not discovery.preferred(*listed.group_kind):
                moved = ("apps", "networking.k8s.io")
                listed = replace(
                    listed, group=next((each for each in moved if discovery.preferred(each, listed.kind)), "")
                )
            if listed.name and (ref := discovery.placed(listed, record.target_namespace)):
                parts.setdefault(ref, Part(ref, document.body))
    return list(parts.values())


def remaining_objects(session: Session, stored: StoredRelease, leaving: Collection[Ref]) -> RemainingObjects:
    return RemainingObjects(stored.release, parts_of(session, stored.current), set(leaving))


def plan_forget(session: Session, stored: StoredRelease, refs: Collection[Ref]) -> Plan:
    """Newest first: a rollback deletes what the latest revision lists and its target does not."""
    first = {record.revision for record in stored.current}
    rest = [record for record in reversed(stored.readable) if record.revision not in first]
    plan = Plan("forget", known_records={stored.history.release: stored.history.write_ids})
    for records in (*([record] for record in stored.current), rest):
        plan = plan_forgetting(records, refs).after(plan)
    return replace(plan, findings=(*busy_findings(session, stored.history), *corruption_findings(session, stored)))


def busy_findings(session: Session, history: History) -> Iterator[Finding]:
    if history.is_busy and (latest := history.latest):
        release = history.release
        unlock = session.commands.adopt("release", "unlock", release.name, namespace=release.namespace)
        yield blocker(
            Code.MAYBE_RUNNING,
            f"{release.located} has an operation under way ({latest.status}, revision {latest.revision})",
            "wait until Helm has finished",
            f"if it was killed: {unlock}",
        )


def corruption_findings(session: Session, stored: StoredRelease) -> Iterator[Finding]:
    if stored.flaws:
        place = stored.history.release
        yield blocker(
            Code.CORRUPT_RECORD,
            f"a record of {stored.release.located} cannot be read, and may still list the objects: {stored.problem}",
            f"to repair it first: {session.commands.adopt('doctor', place.name, namespace=place.namespace)}",
            "to leave that record as it is: --allow corrupt-record",
        )
