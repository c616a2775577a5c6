"""The cures that every deploy check has: re-creating, sparing and adopting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce

from helm_adopt.adopt.deletion import plan_deletions
from helm_adopt.adopt.growth import plan_growth
from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.adopt.steps import Decision, Treatment, atomic_deletes, plan_decisions, standing_conflicts
from helm_adopt.forecast.answers import Attempt, Conflict
from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.removal import Loss, is_kept, is_still_rendered, with_losses_spared
from helm_adopt.helm.records.amendments import amended
from helm_adopt.helm.records.steps import replacing
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Code, Finding, note, warning
from helm_adopt.model.keys import RESOURCE_POLICY, has_keys
from helm_adopt.model.kinds import STATEFUL_SET
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject, annotation_path, merged
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.policy import allow_flag
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Patch, edits_to
from helm_adopt.move.not_moved import not_moved_findings, unmoved_use_findings
from helm_adopt.owners.argo_flux import PAUSABLE
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.release_state.record_guards import installer_warning, running_installers
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.rules.registry import check

_CURED_BY_RECREATING = {Code.IMMUTABLE_FIELD, Code.INVALID_MERGE, Code.MERGE_LEFTOVER}


def recreate(deploy: Deploy, context: Context) -> Cured:
    """Deletes the chosen objects that Helm cannot update, for it to create them."""
    if not context.options.recreate:
        return Cured(deploy)
    blocked = {each.ref for each in check(deploy, context.world) if each.blocks and each.code in _CURED_BY_RECREATING}
    existing = (each for each in deploy.having(*EXISTING).values() if each.before and context.selection.has(each.ref))
    in_the_way = [
        each for each in existing if each.answer.is_creatable and (each.answer.rejections or each.ref in blocked)
    ]
    recreated = [replace(each, fate=Fate.RECREATED, answer=_as_new(each, context)) for each in in_the_way]
    growth = (plan_growth(each, context.world) for each in recreated if each.ref.group_kind == STATEFUL_SET)
    deletions = plan_deletions(each.before for each in recreated if each.before)
    return Cured(deploy.amended(recreated), reduce(Plan.after, growth, deletions))


def _as_new(change: Transition, context: Context) -> Attempt:
    attempt = context.world.try_replacement(change)
    # Without a result, the live object's plain fields stand in for the defaults that the server would set.
    plain = {key: value for key, value in (change.old.get("spec") or {}).items() if isinstance(value, str | bool)}
    result = attempt.result or merged({"spec": plain} if plain else {}, change.rendered)
    return replace(
        attempt,
        result=None
        if attempt.rejections
        else merged(result, {"metadata": {"namespace": change.ref.namespace or None}}),
    )


def spare(deploy: Deploy, context: Context) -> Cured:
    """Takes out of every revision what Helm must not delete, and what it should keep by itself.

    The keep annotation would not do: an uninstall ignores it on a live object, and Helm 3 cannot roll back to a
    revision that lists a kept object.
    """
    deploy, kept, spared = find_spared(deploy, context)
    marked = [each.root for each in spared.values() if is_still_rendered(each.root, deploy)]
    leaving = dict.fromkeys({*kept, *spared} - {each.ref for each in marked})
    for record in deploy.history.newest_first() if leaving else ():
        deploy = deploy.with_manifest(
            record, amended(deploy.manifest_of(record), deploy.mark, replacing(record, leaving))
        )

    def delete(ref: Ref) -> str:
        return (
            "to delete it once nothing needs it: "
            f"{context.session.commands.kubectl('delete', str(ref), namespace=ref.namespace)}"
        )

    message = f"it leaves the release, and stays in the cluster because of its {RESOURCE_POLICY} annotation"
    findings = [note(Code.DATA_SPARED, message, delete(ref), ref=ref) for ref in kept]
    for ref in (each for each in spared if each in leaving):
        fate = "is replaced when the hook of that name runs" if ref in deploy.hooks else "stays in the cluster"
        message = f"Helm would delete it, but {spared[ref].why}. It leaves the release and {fate}"
        let_go = f"to have Helm delete it: {allow_flag(Code.DATA_LOSS, ref, has_namesake=ref in deploy.namesakes)}"
        findings.append(warning(Code.DATA_SPARED, message, delete(ref), let_go, ref=ref))
    entries = tuple(Entry(each.ref, Outcome.SPARE, (each,)) for each in findings if each.ref)
    return Cured(
        deploy, Plan("spare", entries=entries).after(plan_keeping({each.ref: spared[each.ref] for each in marked}))
    )


def find_spared(deploy: Deploy, context: Context) -> tuple[Deploy, list[Ref], dict[Ref, Loss]]:
    """Returns the deploy with nothing lost, what stays for its resource policy, and why each other object stays."""
    dropped = (each for each in deploy.having(Role.DROPPED).values() if each.before and not each.before.is_terminating)
    kept = [replace(each, fate=Fate.SPARED) for each in dropped if is_kept(each, deploy)]

    def may_go(loss: Loss) -> bool:
        is_allowed = any(context.options.policy.allows(Code.DATA_LOSS, ref) for ref in (loss.root.ref, loss.ref))
        return is_allowed and not is_still_rendered(loss.root, deploy)

    cured, spared = with_losses_spared(deploy.amended(kept), context.world, may_go)
    return cured, [each.ref for each in kept if not is_still_rendered(each, deploy)], spared


def plan_keeping(losses: dict[Ref, Loss]) -> Plan:
    """Plans the keep annotation for objects that stay in the release, and that Helm may delete all the same."""
    keep = {annotation_path(RESOURCE_POLICY): "keep"}
    objects = (each.root.before for each in losses.values() if each.root.before)
    patches = tuple(Patch.of(live, edits) for live in objects if (edits := edits_to(live, {**keep})))
    entries = tuple(
        Entry(
            each.ref,
            Outcome.SPARE,
            (
                warning(
                    Code.DATA_SPARED,
                    f"it gets {RESOURCE_POLICY}: keep, since Helm could otherwise delete it: {losses[each.ref].why}",
                ),
            ),
        )
        for each in patches
    )
    return Plan("keep", entries=entries, stages=(patches,)).without_asking()


def adopt(deploy: Deploy, context: Context) -> Cured:
    """Gives the chosen objects the ownership metadata, and takes their fields from former deployers."""
    session, selection, options = context.session, context.selection, context.options
    members = (
        each.before for each in deploy.transitions if each.stored and each.before and each.role is not Role.FORMER
    )
    installers = running_installers(session, deploy.history, members, options.gitops_context)
    to_pause = [claim for claim in installers if options.pause_gitops and claim.rule in PAUSABLE]
    decisions = list(_decisions(deploy, context, is_leaving_flux=bool(to_pause)))
    templates = {ref: each.document.source for ref, each in deploy.objects.items() if each.document}

    def with_conflicts(standing: dict[Ref, tuple[Conflict, ...]]) -> Deploy:
        changes = (each for each in deploy.transitions if each.answer.conflicts)
        return deploy.amended(
            replace(each, answer=replace(each.answer, conflicts=standing.get(each.ref, ()))) for each in changes
        )

    @cache
    def blocked() -> set[Ref | None]:
        return {each.ref for each in check(with_conflicts({}), context.world) if options.policy.blocks([each])}

    # Only where a blocked object is left out does it matter that its owner keeps it.
    plan = plan_decisions(
        session,
        deploy.target,
        decisions,
        options,
        templates,
        lambda ref: options.names_former_owner and ref in blocked(),
    )
    deploy = with_conflicts(standing_conflicts(decisions, plan))
    if selection.chosen is not None:
        deploy = replace(
            deploy,
            asked_about=frozenset(
                each.live.ref
                for each in decisions
                if each.treatment is not Treatment.LEAVE or selection.has(each.live.ref)
            ),
        )
    findings = [
        *(installer_warning(claim) for claim in installers if claim not in to_pause),
        *_left_out(deploy, context, plan, decisions),
    ]
    notes = (*_notes(deploy, decisions), *plan.notes)
    return Cured(deploy, replace(plan, findings=(*plan.findings, *findings), notes=notes), decisions)


def _decisions(deploy: Deploy, context: Context, *, is_leaving_flux: bool) -> Iterator[Decision]:
    """Decides on each object that exists. When Flux installs this very release, its own objects change hands too."""
    selection, target, old = context.selection, deploy.target, context.options.from_release
    old_revisions = list(TargetRelease.read(context.session, old).history.newest_first()) if old else []
    named = {live.ref: live for live in selection.chosen or ()}
    for ref, change in deploy.having(*EXISTING, Role.CRD_FILE).items():
        live, conflicts = change.before, change.answer.conflicts
        if live is None or not change.is_sent or (change.role is Role.CRD_FILE and not change.is_changed):
            continue
        # After Helm's --take-ownership the old release still lists it, and has yet to let go.
        is_moving = is_leaving_flux or any(record.lists(ref) for record in old_revisions)
        is_ours = has_keys(live, target.release)
        is_member = is_ours and (target.has_deployed(live) or change.role is Role.DEPLOYED)
        if change.fate is Fate.RECREATED:
            yield Decision(live, Treatment.RECREATE)
        # Helm will refuse an object without the ownership metadata, which keeps one that was not chosen safe for now.
        elif (is_member and not (is_moving or conflicts or ref in named)) or not (is_ours or selection.has(ref)):
            yield Decision(live, Treatment.LEAVE)
        else:
            treatment = Treatment.HAND_OVER if change.role is Role.CRD_FILE else Treatment.ADOPT
            yield Decision(live, treatment, any(each.manager == HELM_MANAGER for each in conflicts), (), conflicts)
    sent = {each.ref for each in deploy.having(*EXISTING, Role.CRD_FILE).values() if each.is_sent}
    for ref in (each for each in named if each not in deploy.objects and each not in sent):
        namesakes = [other.located for other in deploy.objects if other.group_kind == ref.group_kind]
        rendered = f". Of this kind, the chart renders {listed(namesakes)}" if namesakes else ""
        message = f"the chart does not render it as an object of the release, so Helm will ignore it{rendered}"
        remedy = "add it to the chart, or set the values that make the chart use this name"
        yield Decision(named[ref], Treatment.ADOPT, findings=(warning(Code.NOT_IN_CHART, message, remedy),))


def _left_out(deploy: Deploy, context: Context, plan: Plan, decisions: list[Decision]) -> Iterator[Finding]:
    """Reports what belongs with the adopted objects, and stays outside the release."""
    session, options, chosen = context.session, context.options, context.selection.chosen
    if options.from_release:
        old = ReleaseLookup(session).stored(options.from_release)
        if not (options.move_volumes and deploy.former_release and old.history.records):
            yield from not_moved_findings(session, deploy, old)
        rendered = {ref: each.rendered for ref, each in deploy.objects.items()}
        yield from unmoved_use_findings(
            session, rendered if chosen is None else {each.ref: each.body for each in chosen}, old
        )
    yield from atomic_deletes(session, plan, options)
    new = {entry.ref for entry in plan.entries if entry.outcome is Outcome.ADOPT}
    if adopted := [each.live for each in decisions if each.live.ref in new or each.treatment is Treatment.RECREATE]:
        from helm_adopt.scan.left_behind import left_behind_findings

        rendered_refs = {each.ref for each in deploy.transitions if each.document}
        yield from left_behind_findings(session, adopted, rendered_refs, deploy.chart)


def _notes(deploy: Deploy, decisions: list[Decision]) -> Iterator[str]:
    if deploy.objects and not (
        decisions or deploy.having(*EXISTING) or deploy.history.last_good or deploy.former_release or deploy.moves
    ):
        yield "None of its objects exists yet. If you expected some, check -n, the release's name and the values."
    left: Iterator[LiveObject] = (
        each.live for each in decisions if each.treatment is Treatment.LEAVE and each.live.ref in deploy.objects
    )
    if refused := [str(live.ref) for live in left if not has_keys(live, deploy.release)]:
        yield (
            f"Helm will still refuse {counted(len(refused), 'other object')}: {listed(refused)}. --all-conflicts "
            "adopts those too."
        )
