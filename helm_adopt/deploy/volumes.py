"""`--move-volumes`: the cure that gives new claims the volumes of old ones, and its way back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.forecast.deploy import Deploy, Role
from helm_adopt.forecast.storage.claims import Detachment
from helm_adopt.forecast.storage.moves import creatable, moves_for, refused_step, wanted_moves, workloads_on
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import RESOURCE_POLICY, STOPPED, holds_data
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import stored_data
from helm_adopt.model.steps import MoveVolume
from helm_adopt.model.workloads import claims_of, is_bound, volume_of
from helm_adopt.move.stopping import plan_stopping


def move_volumes(deploy: Deploy, context: Context) -> Cured:
    """Stops the workloads on the old claims, and moves each volume. That is the last thing before Helm."""
    world = context.world
    if not context.options.move_volumes:
        return Cured(deploy)

    def stays(detached: Detachment) -> bool:
        """Says whether the user has chosen to leave a volume that the new pods cannot read, or have another for."""
        allows = context.options.policy.allows
        if not allows(Code.DATA_DETACHED, detached.old.ref):
            return False
        is_unreadable = refused_step(detached) and not allows(Code.DATA_FORMAT, detached.heirs[0].ref)
        return bool(is_unreadable) or any(each.is_occupied for each in moves_for(detached, deploy, world))

    try:
        moves = wanted_moves(deploy, world, stays)
        workloads = [each for move in moves for each in workloads_on(move.source, deploy, world)]
        deploy = replace(deploy, moves=tuple(moves))
        behind = list(_left_behind(deploy, world))
    except Unreadable as error:
        finding = blocker(Code.UNVERIFIED, f"could not check which volumes move: {error.cause}", error.next_step)
        return Cured(deploy, Plan.of_findings([finding]))
    steps = [
        MoveVolume(volume_of(old), creatable(old, volume_of(old)), creatable(new, volume_of(old)))
        for old, new, _ in moves
    ]
    for step in steps:
        world.assume(step.target)
    plan = Plan.of_steps(steps, Outcome.MOVE).after(plan_stopping(workloads, deploy.release))
    refusals = (
        blocker(
            Code.MISSING_RIGHT if refusal.lacks_right else Code.CANNOT_MOVE,
            f"the server refuses a write that the move needs: {refusal.cause}",
            refusal.next_step,
            ref=step.ref,
        )
        for step in plan.steps()
        if (refusal := world.refusal_of(step))
    )
    plan = plan.after(Plan.of_findings([*refusals, *behind]))
    if not moves:
        return Cured(deploy, plan)
    stopped = listed(list(dict.fromkeys(str(each.ref) for each in workloads)))
    asks = f"{stopped and f'stops {stopped} and '}moves {counted(len(moves), 'volume')}"
    return Cured(deploy, replace(plan, needs_yes=asks, all_named=False, next_steps=tuple(_next_steps(deploy, world))))


def workloads_of_moves(deploy: Deploy, plan: Plan) -> tuple[Ref, ...]:
    """Returns the workloads that may have to be started or stopped after Helm."""
    claims = [claim for move in deploy.moves for claim in (move.source, move.target)]
    workloads = (
        each.ref
        for each in deploy.transitions
        if each.role is not Role.HOOK
        if claims_of(each.after or each.old, claims)
        or (each.document and each.before and STOPPED in each.before.annotations)
    )
    return tuple(dict.fromkeys((*workloads, *(each.ref for each in plan.entries if each.outcome is Outcome.STOP))))


def _left_behind(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Says what the old release's uninstall, and the deletion of its namespace, would still take."""
    former, old = deploy.having(Role.FORMER).values(), deploy.former_release
    if old is None or not former:
        return

    def is_lost(live: LiveObject) -> bool:
        if live.ref.group_kind == CLAIM:
            return is_bound(live) and all(live.ref != each.source.ref for each in deploy.moves)
        if live.ref.is_secret:  # the rule on passwords judges one that has a successor
            return (
                live.ref not in deploy.successors and not set(stored_data(live.body).values()) <= deploy.carried_values
            )
        return holds_data(live.ref) or bool(live.at("status", "loadBalancer", "ingress") and live.ref.kind == "Service")

    claims = [each for each in world.claims(old.namespace) if each.ref not in deploy.objects]
    own = {each.ref: each.before for each in former if each.before}
    own |= {claim.ref: claim for each in former for claim in claims_of(each.old, claims)}
    if lost := [str(ref) for ref, live in own.items() if is_lost(live)]:
        message = f"the data, password or address of {listed(lost)} stays behind in {old.located}"
        yield warning(Code.NOT_MOVED, message, "save what you need before you uninstall the old release")
    if old.namespace != deploy.release.namespace:
        others = [str(each.ref) for each in claims if each.ref not in own and is_lost(each)]
        if others := others + [str(ref) for ref in deploy.objects if ref.namespace == old.namespace]:
            yield warning(
                Code.NOT_MOVED, f"deleting namespace {old.namespace} afterwards would delete {listed(others)}"
            )


def _next_steps(deploy: Deploy, world: World) -> Iterator[str]:
    if old := deploy.former_release:
        uninstall = world.commands.adopt("uninstall", old.name, namespace=old.namespace)
        yield (
            f"The workloads of {old.located} that had these volumes stay stopped. To "
            f"uninstall that release: {uninstall}"
        )
    released = deploy.having(Role.DROPPED, Role.FORMER)
    sources = (each.source for each in deploy.moves)
    if empty := [each.ref for each in sources if each.ref not in released or RESOURCE_POLICY in each.annotations]:
        delete = world.commands.kubectl("delete", "--ignore-not-found", *map(str, empty), namespace=empty[0].namespace)
        yield f"The old claims hold no data now, and show as Lost. To delete them: {delete}"
