"""The one guard on every write to a release's records: no running Helm, and no controller that installs it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone

from helm_adopt.helm.manifest_scan import readable_refs
from helm_adopt.helm.records.record import History, Record
from helm_adopt.kube.cluster import Lookup
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.policy import Allowance, allow_words
from helm_adopt.owners.claim_checks import Claim, ClaimStatus, doubt_findings
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.release_state.activity_checks import check_activity
from helm_adopt.release_state.revision_checks import stuck_revisions
from helm_adopt.session import Session


def check_record_write(
    session: Session,
    history: History,
    gitops_context: str = "",
    *,
    new_record: Record | None = None,
    command: Sequence[str] = (),
    is_pausing: bool = False,
) -> list[Finding]:
    """Returns the reasons not to write this release's records now.

    `new_record` is one that the write adds. `command` is the words of the write, for a remedy that can be pasted.
    With `is_pausing`, the same plan pauses Flux first.
    """
    records = [record for record in (history.latest, new_record) if record]
    refs = (ref for record in records for ref in record.live_refs(session.cluster.discovery))
    objects = session.cluster.get_many(refs, metadata_only=True)
    lookup = OwnerLookup(session, gitops_context)
    installers = lookup.installers(history, new_record, objects.found.values())
    return [
        *(finding for claim in installers for finding in _installer_findings(lookup, claim, is_pausing)),
        *check_running_helm(session, history, command, objects),
    ]


def running_installers(
    session: Session, history: History, objects: Iterable[LiveObject], gitops_context: str
) -> list[Claim]:
    """Returns the controllers that are known to install this release, and are not paused."""
    claims = OwnerLookup(session, gitops_context).installers(history, None, objects)
    return [claim for claim in claims if claim.status is ClaimStatus.HOLDS and not claim.paused]


def installer_warning(claim: Claim) -> Finding:
    """Warns a deploy that a controller installs the same release."""
    pause = "to pause it first: --pause-gitops" if claim.source else ""
    message = f"{claim.who} manages the release, and can deploy over this revision"
    return warning(Code.GITOPS_OWNER, message, pause, f"to take the release over: {claim.rule.hand_over}")


def check_running_helm(
    session: Session, history: History, command: Sequence[str] = (), objects: Lookup | None = None
) -> list[Finding]:
    """Looks for signs that Helm is still at work on a stuck revision. `objects` are its own, if already read."""
    if not (stuck := stuck_revisions(history)):
        return []
    record, cluster = stuck[0], session.cluster
    objects = objects or cluster.get_many(record.live_refs(cluster.discovery), metadata_only=True)
    hook_refs = (ref for hook in record.hooks if hook.events != {"test"} for ref in readable_refs(hook.manifest))
    running = (ref for ref in hook_refs if ref.runs_a_program)
    hooks = cluster.get_many(cluster.discovery.resolve(running, record.target_namespace).found)
    allow = allow_words(Allowance(Code.MAYBE_RUNNING))
    override = (
        session.commands.adopt(*command, *allow, namespace=history.release.namespace) if command else " ".join(allow)
    )
    findings = check_activity(
        record, objects.found.values(), hooks.found.values(), datetime.now(timezone.utc), override
    )
    if unreadable := objects.unreadable | hooks.unreadable:
        error = next(iter(unreadable.values()))
        message = (
            f"could not check {listed([str(ref) for ref in unreadable])} for signs of a running Helm: {error.cause}"
        )
        findings.append(warning(Code.UNVERIFIED, message, error.next_step))
    return findings


def _installer_findings(lookup: OwnerLookup, claim: Claim, is_pausing: bool) -> Iterator[Finding]:
    manages = f"{claim.who} manages the release"
    if claim.counts and (claim.paused or (is_pausing and claim.source)):
        message = f"{manages}, and will deploy it again once resumed"
        yield warning(Code.GITOPS_OWNER, message, "change or remove it in Git before that")
    elif claim.counts:
        first = f"the safe way: {claim.rule.hand_over}"
        if source := claim.source:
            pause = lookup.above(claim).session.commands.adopt("pause", str(source.ref), namespace=source.ref.namespace)
            first = f"pause it first: {pause}"
        message = f"{manages}, and deploys over a record that it did not write"
        yield blocker(Code.GITOPS_OWNER, message, first, accept="to go ahead all the same")
    yield from doubt_findings(claim)
