"""What has to be out of the way before a release's records are changed: a running Helm, and Flux."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone

from helm_adopt.health.activity_checks import check_activity
from helm_adopt.health.revision_checks import check_lock, stuck_revisions
from helm_adopt.helm.manifest_scan import listed_refs
from helm_adopt.helm.records.record import History, Record
from helm_adopt.kube.cluster import Lookup
from helm_adopt.kube.discovery import GroupDownError
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.owners.claim_checks import doubt_findings
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.table import FLUX_HELM_RELEASE
from helm_adopt.session import Session

_HOOKS_THAT_RUN = frozenset({("batch", "Job"), ("", "Pod")})
_FLUX_LABEL = "helm.toolkit.fluxcd.io/name"


def activity_findings(session: Session, history: History, words: Sequence[str]) -> list[Finding]:
    """`words` are the repair's command."""
    if not (stuck := stuck_revisions(history)):
        return []
    record, cluster = stuck[0], session.cluster
    hooks = (hook for hook in record.payload.get("hooks") or [] if set(hook.get("events") or ()) != {"test"})
    hook_refs = (ref for hook in hooks for ref in _readable(hook.get("manifest") or ""))
    running = _placed(session, record, (ref for ref in hook_refs if ref.group_kind in _HOOKS_THAT_RUN))
    objects, live_hooks = cluster.get_many(placed_refs(session, record), metadata_only=True), cluster.get_many(running)
    override = session.commands.adopt(*words, "--allow", Code.MAYBE_RUNNING.value, namespace=history.release.namespace)
    now = datetime.now(timezone.utc)
    findings = check_activity(record, objects.found.values(), live_hooks.found.values(), now, override)
    return [*findings, *_unseen(objects, live_hooks)]


def lock_findings(session: Session, history: History) -> list[Finding]:
    """The lock as one finding, which also says how long to wait where a plain `unlock` would be blocked."""
    activity = activity_findings(session, history, ("release", "unlock", history.release.name))
    running = next((each for each in activity if each.code is Code.MAYBE_RUNNING), None)
    locks = check_lock(history, session.commands, must_wait=running is not None)
    if running is None:
        return locks
    wait, override = running.remedies
    return [
        replace(lock, message=f"{lock.message}. {running.message}", remedies=(wait, *lock.remedies, override))
        for lock in locks
    ]


def readable_refs(record: Record) -> list[Ref]:
    """Nothing for a manifest that cannot be read, which the check of its APIs reports."""
    return _readable(record.manifest)


def placed_refs(session: Session, record: Record) -> list[Ref]:
    """The objects of a revision, as the cluster would name them."""
    return _placed(session, record, readable_refs(record))


def _readable(manifest: str) -> list[Ref]:
    try:
        return listed_refs(manifest)
    except AdoptError:
        return []


def _placed(session: Session, record: Record, refs: Iterable[Ref]) -> list[Ref]:
    placed = []
    for ref in refs:
        with suppress(GroupDownError):
            placed.append(session.cluster.discovery.placed(ref, record.target_namespace))
    return [ref for ref in placed if ref and ref.name and "/" not in ref.name + ref.namespace]


def _unseen(*lookups: Lookup) -> list[Finding]:
    errors = {ref: error for lookup in lookups for ref, error in lookup.unreadable.items()}
    if not (first := next(iter(errors.values()), None)):
        return []
    message = f"could not check {listed([str(ref) for ref in errors])} for signs of a running Helm: {first.cause}"
    return [warning(Code.UNVERIFIED, message, first.next_step)]


def flux_findings(session: Session, history: History, gitops_context: str) -> list[Finding]:
    """Flux takes a record that someone else has edited for a foreign one, and upgrades over it."""
    if not (history.latest and (marked := _marked_by_flux(session, history.latest))):
        return []
    lookup = OwnerLookup(session, gitops_context)
    claim = next((each for each in lookup.claims(marked) if each.rule is FLUX_HELM_RELEASE and each.counts), None)
    if claim is None:
        return []
    if claim.paused:
        return [note(Code.GITOPS_OWNER, f"{claim.who} manages the release, and will deploy it again once resumed")]
    remedies = [f"to repair it all the same: --allow {Code.GITOPS_OWNER.value}"]
    if source := claim.source:
        pause = lookup.above(claim).session.commands.adopt("pause", str(source.ref), namespace=source.ref.namespace)
        remedies.insert(0, f"pause it first: {pause}")
    message = f"{claim.who} manages the release, and upgrades over a record that it did not write"
    return [blocker(Code.GITOPS_OWNER, message, *remedies), *doubt_findings(claim)]


def _marked_by_flux(session: Session, record: Record) -> LiveObject | None:
    """Flux labels the objects as it renders them, so the record has the labels even where no object exists."""
    if _FLUX_LABEL not in record.manifest or not (refs := placed_refs(session, record)):
        return None
    try:
        bodies = {(document.ref.kind, document.ref.name): document.body for document in record.documents}
    except AdoptError:
        return None
    stored = (LiveObject(ref, bodies[ref.kind, ref.name]) for ref in refs)
    return next((each for each in stored if _FLUX_LABEL in each.labels), None)
