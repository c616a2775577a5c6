"""Volumes that move to another claim, or have moved."""

from __future__ import annotations

from collections.abc import Iterator

from helm_adopt.forecast.deploy import RENDERED, Deploy, Transition
from helm_adopt.forecast.storage.claims import moved_by_failure, runs
from helm_adopt.forecast.storage.fit import obstacles
from helm_adopt.forecast.storage.moves import moves_back_to
from helm_adopt.forecast.world import World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, Harm, blocker, loss, warning
from helm_adopt.model.objects import leaves_of
from helm_adopt.model.workloads import claims_of, mounts_of, pod_spec_of, volume_of
from helm_adopt.release_state.revision_checks import rollback_with_volumes
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import deploy_rule, rule


@deploy_rule(asks="whether the volumes can move")
def volumes_fit(deploy: Deploy, world: World) -> Iterator[Finding]:
    for move in deploy.moves:
        ref, old = volume_of(move.source), move.source.ref.namespace
        for why, remedy in obstacles(move, deploy, world):
            leave = remedies.leave_volume(move, deploy, world) if move.is_occupied else ""
            yield blocker(Code.CANNOT_MOVE, f"it cannot be moved to {move.target.ref}: {why}", leave, remedy, ref=ref)
        volume = world.get(ref)
        settings = leaves_of([volume.at("spec", "csi"), volume.annotations]) if volume else ()
        if old != move.target.ref.namespace and any(
            value == old and "secret" in str(path).lower() for path, value in settings
        ):
            message = f"its storage driver will go on reading a Secret in the old namespace, {old}"
            yield warning(Code.NOT_MOVED, message, "keep that Secret and its namespace", ref=ref)
    if deploy.moves and (hook := deploy.program_run_before()):
        message = "this hook runs while the workloads are stopped for the move. If it needs them, the deploy fails"
        yield warning(Code.CANNOT_MOVE, message, "if it needs them, run no hook in this deploy: --no-hooks", ref=hook)


@rule(*RENDERED, every=True, asks="whether its claims still have their volumes")
def volume_given_away(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    moving = {each.target.ref for each in deploy.moves}
    moves = [each for each in moves_back_to(change, world) if each.target.ref not in moving]
    if moves and change.ref not in deploy.successors.values():  # then the rule on its predecessor speaks
        pairs = listed([f"{each.target.ref} has given its volume to {each.source.ref.located}" for each in moves], 3)
        finding = loss(Code.DATA_DETACHED, f"its pods would not start: {pairs}", accept="to deploy it all the same")
        yield finding.with_remedies(*remedies.offer_moves(moves, deploy, world))


@deploy_rule(asks="whether a failed deploy has moved a volume", unread=Harm.RISKS)
def volume_with_failed_deploy(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports a volume that a failed deploy has moved to a workload which Helm no longer looks at."""
    good, latest = deploy.history.last_good, deploy.history.latest
    workloads = [each for each in deploy.objects.values() if pod_spec_of(each.after) and runs(each)]
    for claim in moved_by_failure(deploy, world) if workloads else ():
        bodies = (body for each in deploy.transitions for body in (each.old, each.after))
        if any(claims_of(body, [claim]) for body in bodies) or any(each.source == claim for each in deploy.moves):
            continue
        message = "a failed deploy has moved a volume to it, and this deploy's pods would start without that data"
        if good and latest and any(claims_of(each.body, [claim]) for each in latest.documents):
            ways = [f"first go back with the volumes: {rollback_with_volumes(good, world.commands)}"]
        else:
            index = int(number) if (number := claim.ref.name.rpartition("-")[2]).isdecimal() else 0
            mounts = ((each.after, mount) for each in workloads for mount in mounts_of(each.after) if mount.claim)
            names = dict.fromkeys(mount.claim_of(body, index) for body, mount in mounts)
            ways = [remedies.move_to(claim.ref, name) for name in names] or ["keep a claim in the chart's values"]
        yield loss(Code.DATA_DETACHED, message, *ways, accept="to start without that data", ref=claim.ref)
