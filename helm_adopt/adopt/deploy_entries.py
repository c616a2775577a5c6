"""The part of a plan that tells what the deploy does beyond the objects that are adopted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from helm_adopt.forecast.deletions import Deletion
from helm_adopt.forecast.release import ReleaseForecast
from helm_adopt.model.commands import Commands
from helm_adopt.model.findings import Code, Finding, Policy, as_warning, blocker, note, warning
from helm_adopt.model.plan import DeploySummary, Entry, Outcome, Plan
from helm_adopt.session import Session


def plan_rest_of_deploy(
    session: Session, forecast: ReleaseForecast, policy: Policy, *, is_guarded: bool, asks_about_all: bool
) -> Plan:
    """Returns the findings on new objects, hooks and deletions, and the counts. It has no steps.

    Unless the user `asks_about_all` of the deploy, only a hook that would replace an object blocks.
    """
    deploy = forecast.checker.predictor.deploy

    def judged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(
            each if asks_about_all or each.code is Code.HOOK_REPLACES_OBJECT else as_warning(each) for each in findings
        )

    entries = {
        ref: Entry(ref, Outcome.UNCHANGED, judged(found)) for ref, found in forecast.other_findings.items() if found
    }
    for deletion in (each for each in forecast.deletions if each.reason_to_spare):
        ref, finding = deletion.live.ref, _deletion_finding(session.commands, deletion, policy, is_guarded)
        outcome = Outcome.SPARE if is_guarded and is_spared(deletion, policy) else Outcome.UNCHANGED
        entries[ref] = Entry(ref, outcome, (*(entries[ref].findings if ref in entries else ()), finding))
    summary = DeploySummary(
        tuple(forecast.creations),
        tuple(
            ref
            for ref, each in forecast.updates.items()
            if each.seen.rejections or (each.preview and each.preview.changes)
        ),
        tuple(each.live.ref for each in forecast.deletions if not (each.is_kept or is_spared(each, policy))),
        is_next=is_guarded,
    )
    by_helm = dict.fromkeys(summary.create, Outcome.CREATE) | dict.fromkeys(summary.delete, Outcome.DELETE)
    return Plan(
        "deploy",
        entries=tuple(replace(entry, by_helm=by_helm.get(ref)) for ref, entry in entries.items()),
        findings=judged(forecast.findings),
        deploy=summary if deploy.is_whole else None,
    )


def with_recreations_counted(plan: Plan) -> Plan:
    """Counts what we delete under what Helm creates, and not under what it changes."""
    deploy, deleted = plan.deploy, [entry.ref for entry in plan.entries if entry.outcome is Outcome.RECREATE]
    if not (deploy and deleted):
        return plan
    change = tuple(ref for ref in deploy.change if ref not in deleted)
    return replace(plan, deploy=replace(deploy, create=(*deploy.create, *deleted), change=change))


def is_spared(deletion: Deletion, policy: Policy) -> bool:
    is_let_go = Code.DATA_LOSS in policy.allow and not (deletion.is_kept or deletion.is_rendered)
    return bool(deletion.reason_to_spare) and not is_let_go


def _deletion_finding(commands: Commands, deletion: Deletion, policy: Policy, is_guarded: bool) -> Finding:
    ref, why = deletion.live.ref, deletion.reason_to_spare
    delete = f"to delete it once nothing needs it: {commands.kubectl('delete', str(ref), namespace=ref.namespace)}"
    if deletion.is_kept:
        return note(
            Code.DATA_SPARED, "it leaves the release, and Helm leaves it running for its keep annotation", delete
        )
    if not is_spared(deletion, policy):
        return blocker(Code.DATA_LOSS, f"Helm deletes it, although {why}")
    if not is_guarded:
        remedy = f"deploy with `{commands.program} upgrade`, which leaves it running unless given --allow data-loss"
        return warning(Code.DATA_SPARED, f"the next deploy with plain Helm deletes it, although {why}", remedy)
    if deletion.is_rendered:
        return warning(Code.DATA_SPARED, f"it gets the keep annotation, or Helm would delete it: {why}")
    message = f"Helm would delete it, but {why}. It leaves the release and stays in the cluster"
    return warning(Code.DATA_SPARED, message, delete, "to have Helm delete it: --allow data-loss")
