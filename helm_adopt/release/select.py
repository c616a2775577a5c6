"""The records that a command names, or what to say when they are not there."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone

from helm_adopt.health.activity_checks import check_activity
from helm_adopt.helm.records.record import History, Record
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding
from helm_adopt.model.refs import Release
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.session import Session


def read_history(session: Session, release: Release) -> History:
    """A history with at least one record, readable or not."""
    history = session.store.history(release)
    if not history.records:
        doctor = session.commands.adopt("doctor", release.name, namespace=release.namespace)
        hint = stored_elsewhere(session, release) or _namesakes(session, release) or f"To find out why: {doctor}"
        raise AdoptError(f"{release.located} has no records", hint)
    return history


def stored_elsewhere(session: Session, release: Release) -> str:
    """How to reach this release's records, where they are under the other driver or in another namespace."""
    records = ReleaseLookup(session).stored(release).history.records
    if not records:
        return ""
    ref, store = records[-1].live.ref, session.store
    if ref.kind != store.resource.kind:
        return f"They are kept in {ref.kind}s: set HELM_DRIVER={store.under_other_driver().driver}."
    return f"They are kept in namespace {ref.namespace}: pass that with -n."


def _namesakes(session: Session, release: Release) -> str:
    with suppress(ApiError):
        records = session.store.records(name=release.name, metadata_only=True)
        if namespaces := sorted({record.release.namespace for record in records}):
            return f"There is a release of that name in namespace {listed(namespaces)}: pass that with -n."
    return ""


def check_idle(history: History) -> list[Finding]:
    """A Helm that is still running overwrites the records when it ends."""
    if not history.is_busy or history.latest is None:
        return []
    return check_activity(history.latest, (), (), datetime.now(timezone.utc), f"--allow {Code.MAYBE_RUNNING.value}")


def chosen_record(history: History, revision: int | None) -> Record:
    """Without a revision, the newest that Helm can read, or else the newest."""
    if revision is None:
        return history.latest or history.records[-1]
    for record in history.records:
        if record.revision == revision:
            return record
    revisions = listed([str(record.revision) for record in reversed(history.records)], 20)
    raise AdoptError(f"{history.release.located} has no revision {revision}", f"It has these: {revisions}.")


def readable_record(session: Session, history: History, revision: int | None) -> Record:
    record, release = chosen_record(history, revision), history.release
    if record.corruption:
        raise AdoptError(
            f"revision {record.revision} of {release.located} is corrupt: {record.corruption.problem}",
            f"For the ways to repair it: {session.commands.adopt('doctor', release.name, namespace=release.namespace)}",
        )
    return record
