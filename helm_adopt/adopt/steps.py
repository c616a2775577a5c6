"""Turns the decision on each object into the checks of its owners and the writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from helm_adopt.adopt.deletion import plan_deletions
from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.owner_checks import Takeover, crd_owner_findings
from helm_adopt.forecast.answers import Conflict
from helm_adopt.model.findings import Code, Finding, note
from helm_adopt.model.keys import RESOURCE_POLICY, has_keys, holds_data, keys_for
from helm_adopt.model.managers import HELM_MANAGER, OUR_MANAGER, handed_over, is_one_off_deployer, same_entries
from helm_adopt.model.objects import LiveObject, annotation_path
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.steps import Delete, Edit, Patch, Step, edits_to
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.session import Session


class Treatment(str, Enum):
    ADOPT = "adopt"
    HAND_OVER = "hand-over"  # without the ownership metadata: a CRD from crds/
    RECREATE = "recreate"
    LEAVE = "leave"


@dataclass(frozen=True, slots=True)
class Decision:
    live: LiveObject
    treatment: Treatment
    drops_helm_update: bool = False  # Helm 4 would conflict with what Helm 3 wrote
    # The rest comes from the chart or Helm's error, and is not in a saved plan.
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[Conflict, ...] = ()


def plan_decisions(
    session: Session,
    target: TargetRelease,
    decisions: Sequence[Decision],
    options: AdoptionOptions,
    templates: Mapping[Ref, str],
    is_blocked: Callable[[Ref], bool] = lambda _: False,
) -> Plan:
    """Checks the owners, and plans the ownership metadata and the hand-over. A deletion is the caller's to add.

    An object that `is_blocked` for another reason stays with its owner.
    """
    release = target.release
    taken = [decision.live for decision in decisions if decision.treatment in {Treatment.ADOPT, Treatment.RECREATE}]
    files = [decision.live for decision in decisions if decision.treatment is Treatment.HAND_OVER]
    takeover = Takeover(session, release, taken, options, templates, files)
    crds = crd_owner_findings(session, release, files)
    planner = _Planner(session, target, options, takeover, crds)
    planned = [planner.plan(decision) for decision in decisions]
    going = [
        entry.ref
        for decision, (entry, steps) in zip(decisions, planned, strict=True)
        if decision.treatment is not Treatment.LEAVE
        and (
            steps
            or decision.treatment is not Treatment.ADOPT
            or not target.has_deployed(decision.live)
            or options.names_former_owner
        )
        and not (options.policy.blocks(entry.findings) or is_blocked(entry.ref))
    ]
    stage = tuple(step for _, steps in planned for step in steps)
    plan = Plan(
        "adopt",
        release,
        tuple(entry for entry, _ in planned),
        stages=(stage,),
        known_records={release: target.history.write_ids},
    )
    return plan.after(takeover.preparation(going))


def standing_conflicts(decisions: Sequence[Decision], plan: Plan) -> dict[Ref, tuple[Conflict, ...]]:
    """Returns the conflicts that the plan's hand-over does not end."""
    standing = {each.live.ref: each.conflicts for each in decisions if each.conflicts}
    for step in plan.steps():
        if isinstance(step, Patch) and step.ref in standing and step.managers_after is not None:
            entries = (
                each
                for each in step.managers_after
                if (each.get("manager"), each.get("operation")) != (HELM_MANAGER, "Apply")
            )
            staying = {entry.get("manager") for entry in entries}
            standing[step.ref] = tuple(each for each in standing[step.ref] if each.manager in staying)
    return standing


def atomic_deletes(session: Session, plan: Plan, options: AdoptionOptions) -> Iterator[Finding]:
    if any(entry.outcome is Outcome.ADOPT and not options.policy.blocks(entry.findings) for entry in plan.entries):
        program = session.commands.program
        yield note(
            Code.ATOMIC_DELETES,
            "a rollback, an uninstall or a failed atomic deploy with plain Helm deletes adopted objects",
            f"use `{program} upgrade`, which keeps them if it fails. `{program} rollback` and `{program} uninstall` "
            "keep those that hold data",
        )


def plan_without_chart(
    session: Session, target: TargetRelease, decisions: Sequence[Decision], options: AdoptionOptions
) -> Plan:
    """Plans decisions that no deploy comes with, their deletions too."""
    deletions = plan_deletions(each.live for each in decisions if each.treatment is Treatment.RECREATE)
    blocked = {entry.ref for entry in deletions.entries if options.policy.blocks(entry.findings)}
    plan = plan_decisions(session, target, decisions, options, {}, blocked.__contains__)
    return replace(deletions, action=plan.action, release=plan.release).after(plan)


@dataclass(frozen=True)
class _Planner:
    session: Session
    target: TargetRelease
    options: AdoptionOptions
    takeover: Takeover
    crd_findings: Mapping[Ref, tuple[Finding, ...]]

    def plan(self, decision: Decision) -> tuple[Entry, list[Step]]:
        live, release = decision.live, self.target.release
        idle = Outcome.OWNED if has_keys(live, release) else Outcome.UNCHANGED
        entry = Entry(live.ref, idle, decision.findings)
        if decision.treatment is Treatment.LEAVE:
            return entry, []
        claims = self.takeover.findings(live.ref, of_releases=decision.treatment is not Treatment.HAND_OVER)
        findings = (*self.crd_findings.get(live.ref, ()), *claims, *decision.findings)
        owned = replace(entry, findings=findings, owners=self.takeover.owners(live.ref))
        if decision.treatment is Treatment.RECREATE:
            is_ours = live.is_terminating and self._was_deleted_by_us(live)
            findings = tuple(each for each in owned.findings if not (is_ours and each.code is Code.TERMINATING))
            return replace(owned, findings=findings), []

        patch = self._patch(decision)
        if patch is None:
            is_at_stake = decision.conflicts or self.options.names_former_owner
            is_settled = decision.treatment is Treatment.ADOPT and self.target.has_deployed(live) and not is_at_stake
            return (entry if is_settled else owned), []
        gets_keys = decision.treatment is Treatment.ADOPT and not has_keys(live, release)
        outcome = Outcome.ADOPT if gets_keys else Outcome.UPDATE if patch.managers_after is None else Outcome.HAND_OVER
        return replace(owned, outcome=outcome), [patch]

    def _patch(self, decision: Decision) -> Patch | None:
        live = decision.live
        managers: list[Json] | None = None
        if not self.options.keys_only:
            managers = handed_over(
                live.managed_fields, lambda entry: self._is_former(decision, entry), live.ref.api_version
            )
            managers = None if same_entries(managers, live.managed_fields) else managers
        edits: list[Edit] = []
        if decision.treatment is Treatment.ADOPT:
            edits = edits_to(live, {**keys_for(self.target.release)})
            is_new = bool(edits) or (managers is not None and not self.target.has_deployed(live))
            edits += self._keep(live, is_new)
        edits += self.takeover.edits(live.ref)
        if not edits and managers is None:
            return None
        return Patch.of(live, edits, managers_after=managers, fingerprint=live.fingerprint)

    def _keep(self, live: LiveObject, is_new: bool) -> list[Edit]:
        wanted = {annotation_path(RESOURCE_POLICY): "keep"}
        if self.options.keep:
            return edits_to(live, {**wanted}, "a rollback will not delete it")
        by_default = self.options.keep is None and not self.options.keys_only and is_new and holds_data(live.ref)
        return edits_to(live, {**wanted}, "holds data: a rollback will not delete it") if by_default else []

    def _is_former(self, decision: Decision, entry: Json) -> bool:
        manager = str(entry.get("manager", ""))
        if manager == HELM_MANAGER:
            is_foreign = decision.treatment is Treatment.ADOPT and not self.target.owns_helms_entry(decision.live)
            return is_foreign or (decision.drops_helm_update and entry.get("operation") == "Update")
        if manager == OUR_MANAGER:  # we own contents only after an undo has put them back
            return any(conflict.manager == OUR_MANAGER for conflict in decision.conflicts)
        if is_one_off_deployer(manager):
            return True
        return decision.treatment is Treatment.ADOPT and self.takeover.is_former_manager(decision.live.ref, manager)

    def _was_deleted_by_us(self, live: LiveObject) -> bool:
        runs = self.session.journal.runs_on(self.session.cluster.identity)
        return any(step.saved.uid == live.uid for run in runs if live.ref in run.objects for step in run.steps(Delete))
