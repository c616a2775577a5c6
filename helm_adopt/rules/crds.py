"""Changes to a CRD that its live objects would not survive, and files of crds/ that the cluster does not have."""

from __future__ import annotations

from collections.abc import Iterator

from helm_adopt.forecast.crd_schemas import (
    UNKNOWN,
    ahead_of,
    defined_kind,
    differs,
    may_harm,
    misfits,
    served_schemas,
    storage_version,
)
from helm_adopt.forecast.deploy import EXISTING, Deploy, Role, Transition
from helm_adopt.forecast.world import World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, loss, note, warning
from helm_adopt.model.kinds import CRD
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Ref
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import deploy_rule, rule

_SKIP = "to leave crds/ out of the deploy: --skip-crds"


@rule(*EXISTING, Role.CRD_FILE, kind=CRD, asks="whether its objects still fit")
def crd_loses_data(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports live objects that lose a field under the new schema, or no longer fit it."""
    before, after, kind = served_schemas(change.old), served_schemas(change.after), defined_kind(change.old)
    stored, own = storage_version(change.old), deploy.having(*EXISTING, Role.DROPPED)
    pairs = {(version, version) for version in before}
    if value_at(change.after, ("spec", "conversion", "strategy")) != "Webhook":  # then fields are stored as they are
        pairs.add((stored, storage_version(change.after)))
    found: set[tuple[bool, Ref, str]] = set()
    for old, new in pairs if change.before else ():
        if old not in before or new not in after or not may_harm(before[old], after[new]):
            continue
        for live in world.objects(kind, "", old):
            if old == stored or f"{kind[0]}/{old}" in {each.get("apiVersion") for each in live.managed_fields}:
                broken = misfits(live.body, after[new], before[old]) - misfits(live.body, before[old])
                broken &= misfits(own[live.ref].after, after[new]) if live.ref in own else broken
                found |= {
                    (why == UNKNOWN, live.ref, field if why == UNKNOWN else f"{field} {why}") for field, why in broken
                }
    if lost := sorted(f"{field} from {ref.located}" for is_lost, ref, field in found if is_lost):
        ways = "use a chart whose CRD has those fields, or first move their values elsewhere"
        yield loss(Code.DATA_LOSS, f"its new schema drops {listed(lost)}", ways)
    if unfit := sorted(f"{ref.located} ({why})" for is_lost, ref, why in found if not is_lost):
        ways = "first change those objects to fit, or use a chart whose CRD accepts them"
        yield loss(Code.DATA_LOSS, f"its new schema would make these objects invalid: {listed(unfit)}", ways)


@rule(*EXISTING, Role.CRD_FILE, kind=CRD, asks="whether a version that it stops serving is in use")
def crd_stops_serving(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    if change.before is None or change.answer.rejections:  # the server itself keeps a stored version from going
        return
    kind, own = defined_kind(change.old), deploy.having(*EXISTING, Role.DROPPED)
    stored = change.before.at("status", "storedVersions") or [storage_version(change.old)]
    for version in sorted(served_schemas(change.old).keys() - served_schemas(change.after).keys()):
        api, start = f"{kind[0]}/{version}", f"it stops serving {version}, but"
        # We write crds/ before Helm reads the last revision.
        if change.role is Role.CRD_FILE and (
            listing := [
                str(ref)
                for ref, each in own.items()
                if each.stored and (each.stored.ref.api_version, ref.kind) == (api, kind[1])
            ]
        ):
            way = "first deploy a version of the chart whose CRD serves both, and whose objects use the new one"
            yield blocker(
                Code.REMOVED_API,
                f"{start} the last revision lists {listed(listing)} in that version, so Helm would fail",
                way,
            )
        live = [
            each
            for each in world.objects(kind, "", version)
            if each.ref not in own
            or own[each.ref].after.get("apiVersion") == api
            or own[each.ref].after is own[each.ref].old
        ]
        if live and version in stored:
            message = f"{start} {listed([each.ref.located for each in live])} may still be stored in that version"
            yield loss(
                Code.DATA_LOSS, message, *remedies.leave_stored_version(change.before, change.after, world.commands)
            )
        elif written := [
            each.ref.located for each in live if any(one.get("apiVersion") == api for one in each.managed_fields)
        ]:
            yield warning(
                Code.DATA_LOSS,
                f"{start} something has written {listed(written)} in that version",
                "move whatever writes it to a newer version",
            )


@rule(Role.CRD_FILE, kind=CRD)
def crd_downgrade(change: Transition, _: Deploy, __: World) -> Iterator[Finding]:
    if signs := change.before and ahead_of(change.old, change.rendered):
        message = (
            f"the deploy would replace it with the CRD in crds/, which looks older: that one lacks {listed(signs)}"
        )
        yield loss(Code.CRD_OUTDATED, message, "use a version of the chart that has the cluster's CRD", _SKIP)


@rule(Role.CRD_FILE, kind=CRD, every=True)
def outdated_crd(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    """Reports a file of crds/ that the deploy does not apply, and that the cluster lacks or has otherwise."""
    if not _is_passed_over(change) or (change.before and not differs(change.old, change.rendered)):
        return
    state, way = "it differs from the chart's crds/, which Helm does not upgrade", remedies.upgrade_crds()
    if change.before is None:
        state = "it is in the chart's crds/ and not in the cluster, and an upgrade does not create it"
    elif signs := ahead_of(change.old, change.rendered):
        state = f"it looks newer than the one in the chart's crds/, which lacks {listed(signs)}"
        way = "use a version of the chart that has the cluster's CRD"
        if ahead_of(change.rendered, change.old):  # each has something that the other lacks
            way += f"; or if the chart's is the newer one: {remedies.replace_crd(change.ref)}"
    elif lacking := ahead_of(change.rendered, change.old):
        state += f", and lacks {listed(lacking, 3)}"
    if needs := _needs(change, deploy):
        # Some charts apply their CRDs in a Job. Helm looks up the kinds before it runs any.
        job = next((ref for ref in deploy.first_hooks if ref.runs_a_program and "crd" in ref.name), None)
        doubt = f"the hook {job} may apply it first" if job and needs.keys().isdisjoint(deploy.unserved) else ""
        wants = listed([f"{ref} ({why})" for ref, why in needs.items()])
        yield blocker(Code.CRD_OUTDATED, f"{state}. These objects need the chart's CRD: {wants}", way).unless(doubt)
    elif change.before and signs and not ahead_of(change.rendered, change.old):
        yield note(Code.CRD_OUTDATED, state)
    else:
        yield warning(Code.CRD_OUTDATED, state, way, _SKIP)


@deploy_rule()
def unread_crds(deploy: Deploy, _: World) -> Iterator[Finding]:
    if unread := [each.unread for each in deploy.having(Role.CRD_FILE).values() if each.unread and not each.is_sent]:
        yield note(Code.UNVERIFIED, f"could not compare the chart's crds/ with the cluster: {unread[0].cause}")


def waiting_for_crds(deploy: Deploy) -> set[Ref]:
    """Returns the objects whose refusal `crd-outdated` explains."""
    return {
        ref for each in deploy.having(Role.CRD_FILE).values() if _is_passed_over(each) for ref in _needs(each, deploy)
    }


def _is_passed_over(change: Transition) -> bool:
    is_served = change.rendered.get("apiVersion") == change.ref.api_version
    return change.ref.is_crd and is_served and not (change.is_sent or change.unread)


def _needs(crd: Transition, deploy: Deploy) -> dict[Ref, str]:
    """Returns the objects that only the chart's CRD would take as they are, each with the reason."""
    kind, live, wanted = defined_kind(crd.rendered), served_schemas(crd.old), served_schemas(crd.rendered)
    needs = {}
    for each in deploy.sent:
        ref = each.ref
        if ref.group_kind == kind and ref.version in wanted:
            gained = misfits(each.rendered, live.get(ref.version)) - misfits(each.rendered, wanted[ref.version])
            if gained or ref.version not in live:
                needs[ref] = listed(sorted(map(" ".join, gained)), 3) or f"{ref.version} is not served"
    return needs
