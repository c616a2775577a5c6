"""What becomes of a StatefulSet's claims when it is created anew with another claim template."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from helm_adopt.forecast.deploy import Transition
from helm_adopt.forecast.storage.fit import exceeded_quotas
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.kube.quantity import amount_of, is_less
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import differences
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.objects import LiveObject, contents_of, value_at
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Json
from helm_adopt.model.steps import Patch, edits_to
from helm_adopt.model.workloads import CLAIM_SIZE, claim_templates_of, is_bound, ordinal_in


def plan_growth(change: Transition, world: World) -> Plan:
    """Grows the bound claims with their template, which by itself sizes only new ones."""
    before, plan = claim_templates_of(change.old), Plan("")
    added: list[tuple[LiveObject, Decimal | None]] = []
    for start, template in claim_templates_of(change.after).items():
        paths = [each[0] for each in differences(contents_of(before.get(start, template)), contents_of(template))]
        size = value_at(template, CLAIM_SIZE)
        grows = CLAIM_SIZE in paths and is_less(value_at(before[start], CLAIM_SIZE), size)
        try:
            listing = world.claims(change.ref.namespace) if paths else []
        except Unreadable as error:
            finding = blocker(
                Code.UNVERIFIED, f"could not read its claims: {error.cause}", error.next_step, ref=change.ref
            )
            return Plan.of_findings([finding if grows else finding.harmless()])
        claims = [each for each in listing if ordinal_in(each.ref.name, start) is not None]
        for claim in (each for each in claims if grows and is_less(each.at(*CLAIM_SIZE), size)):
            plan = (growing := _growing(claim, size, world)).after(plan)
            more = (amount_of(size) or Decimal()) - (amount_of(claim.at(*CLAIM_SIZE)) or 0)
            added += [(claim, more)] if growing.writes else []
        fields = [
            dotted(path) for path in paths if path[0] in {"spec", "metadata"} and not (grows and path == CLAIM_SIZE)
        ]
        plan = Plan.of_findings(_staying(change, claims, fields)).after(plan)
    message, way = (
        "its claims cannot all grow, since together they would exceed",
        "have the quota raised, or ask for less",
    )
    full = (
        blocker(Code.IMMUTABLE_FIELD, f"{message} {each}", way, ref=change.ref)
        for each in exceeded_quotas(added, world)
    )
    return Plan.of_findings(full).after(plan)


def _growing(claim: LiveObject, size: Json, world: World) -> Plan:
    ref, its_class = claim.ref, claim.at("spec", "storageClassName")
    if claim.at("status", "phase") != "Bound" or not is_bound(claim):
        message = f"it is not bound, so it cannot grow to {size} yet, and stays at {claim.at(*CLAIM_SIZE)}"
        remedy = f"once it is bound, set {dotted(CLAIM_SIZE)} on it"
        return Plan.of_findings([warning(Code.IMMUTABLE_FIELD, message, remedy, ref=ref)])
    patch = Patch.of(claim, edits_to(claim, {CLAIM_SIZE: size}, "grows with its template, and cannot shrink again"))
    error = world.refusal_of(patch)
    if error is None:
        return Plan.of_steps([patch], Outcome.UPDATE)
    if error.lacks_right:
        return Plan.of_findings(
            [blocker(Code.MISSING_RIGHT, f"it cannot grow: {error.cause}", error.next_step, ref=ref)]
        )
    why, remedy = error.cause, ""
    if "resize" in why and its_class:
        allow = world.commands.kubectl("patch", f"storageclass/{its_class}", "-p", '{"allowVolumeExpansion":true}')
        why, remedy = f"StorageClass {its_class} does not allow expansion", f"if its driver can expand volumes: {allow}"
    keep = "or keep the size in the chart's values" if remedy else "keep the size in the chart's values"
    finding = blocker(
        Code.IMMUTABLE_FIELD, f"it cannot grow to {size}: {why}", remedy, keep, accept="to leave it as it is", ref=ref
    )
    return Plan.of_findings([finding])


def _staying(change: Transition, claims: list[LiveObject], fields: list[str]) -> Iterator[Finding]:
    if claims and fields:
        names = listed([str(each.ref) for each in claims], 3)
        message = f"the claim template's new {listed(fields)} applies only to new claims, so it does not change {names}"
        is_of_disk = any(each.startswith("spec.") and each != dotted(CLAIM_SIZE) for each in fields)
        yield (warning if is_of_disk else note)(Code.IMMUTABLE_FIELD, message, ref=change.ref)
