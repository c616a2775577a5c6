"""Remedies that name a flag. A rule offers one by calling this, and never asks whether the flag was given."""

from __future__ import annotations

import json
from dataclasses import replace

from helm_adopt.forecast.crd_schemas import served_schemas, storage_version, versions_of
from helm_adopt.forecast.deploy import Deploy, Transition, VolumeMove
from helm_adopt.forecast.storage.claims import Detachment, all_detachments
from helm_adopt.forecast.storage.fit import obstacles
from helm_adopt.forecast.storage.moves import moves_for, new_mounts
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.helm.versions import SERVER_DRY_RUN, SERVER_SIDE_APPLY
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.findings import Code
from helm_adopt.model.keys import holds_data
from helm_adopt.model.kinds import CLAIM, STATEFUL_SET
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.policy import allow_flag
from helm_adopt.model.refs import Json, Ref, Release


def recreate(ref: Ref) -> str:
    if holds_data(ref):
        return "or give the chart's object another name, and copy the data over"
    if ref.group_kind == STATEFUL_SET:
        return (
            "or have it created anew, which keeps its pods and claims, and grows the claims to a new size: --recreate"
        )
    return "or have it deleted, for Helm to create anew: --recreate"


def replace_in_place(deploy: Deploy) -> str:
    """Offers Helm's flag that replaces every object, unless a claim would make that deploy fail."""
    if any(map(is_unreplaceable, deploy.objects.values())):
        return ""
    flags = "--force-replace --server-side=false" if deploy.helm_version in SERVER_SIDE_APPLY else "--force"
    return f"to have Helm replace each object whole, add to one deploy: {flags}"


def is_unreplaceable(change: Transition) -> bool:
    """Says whether it is a claim whose volume the chart does not name. The server keeps a claim from losing that."""
    has, wanted = (value_at(each, ("spec", "volumeName")) for each in (change.old, change.rendered))
    return change.ref.group_kind == CLAIM and bool(has) and not wanted


def run_lookup(deploy: Deploy) -> str:
    """Says how to have this Helm run `lookup` in a dry run."""
    return "install the chart's CRDs first" if deploy.helm_version in SERVER_DRY_RUN else "use Helm 3.13 or later"


def hand_over() -> str:
    return "to have Helm take the fields over from the tool that deployed it before, leave out --keys-only"


def find_values(world: World, aim: str = "to find the values that render what is running") -> str:
    return f"{aim}: {command}" if (command := world.values_command()) else ""


def reuse_values(deploy: Deploy) -> str:
    return f"to keep the last deploy's values, give them again, or add: {deploy.reuse_flag}" if deploy.chart else ""


def leave_flux(records: Release, target: Release) -> str:
    return f"to move the release to Helm, deploy with: -n {target.namespace} --from-release {records} --pause-gitops"


def resume_rollout(ref: Ref, commands: Commands) -> str:
    return f"to resume it: {commands.kubectl('rollout', 'resume', str(ref), namespace=ref.namespace)}"


def upgrade_crds() -> str:
    return "to have the deploy apply crds/ before Helm runs: --upgrade-crds"


def replace_crd(ref: Ref) -> str:
    return f"--upgrade-crds {allow_flag(Code.CRD_OUTDATED, ref)}"


def dropped_stored_version(crd: LiveObject, chart: Json, commands: Commands) -> tuple[str, ...]:
    """Returns what the server's refusal of `status.storedVersions` means, and then the remedies."""
    kept = versions_of(chart) or {storage_version(crd.body)}
    dropped = listed([each for each in crd.at("status", "storedVersions") or () if each not in kept]) or "a version"
    message = f"the chart drops {dropped} from {crd.ref}, and objects may still be stored in it"
    return message, *leave_stored_version(crd, chart, commands)


def leave_stored_version(crd: LiveObject, chart: Json, commands: Commands) -> tuple[str, ...]:
    """Returns the way out of an old stored version. Editing `storedVersions` alone would leave unreadable objects."""
    now, served = storage_version(crd.body), served_schemas(chart)
    new = next((each for each in (now, storage_version(chart), *served) if each in served), now)
    # An empty patch has the server store an object anew. `kubectl replace` would spoil its last-applied annotation.
    rewrite = commands.kubectl("annotate", crd.ref.name, "--all", "-A", "helm-adopt/none-")
    status = json.dumps({"status": {"storedVersions": [new]}}, separators=(",", ":"))
    forget = commands.kubectl("patch", str(crd.ref), "--subresource=status", "--type=merge", "-p", status)
    last = (
        f"store every object again as {new}, and then drop the old versions from the "
        f"CRD's status: {rewrite} && {forget}"
    )
    between = f"first deploy a version of the chart whose CRD serves both {now} and {new}, and stores {new}"
    return (f"before this deploy, {last}",) if new == now else (between, f"after that, and before this deploy, {last}")


def move_volumes(detached: Detachment, deploy: Deploy, world: World) -> list[str]:
    """Offers the move where it would work, and else says what stands in its way."""
    old, heirs = detached.old.ref, detached.heirs
    if len(heirs) > 1:
        return [f"to give the volumes to {each.ref}: --move-volumes --moved {old}={each.ref}" for each in heirs]
    if len(mounts := new_mounts(detached)) > 1:
        names = (each.claim_of(heirs[0].after) for each in mounts)
        return [move_to(detached.claims[0].ref, name) for name in names]
    return offer_moves(moves_for(detached, deploy, world), deploy, world)


def move_to(claim: Ref, name: str) -> str:
    return f"to give the volumes to {name}: --move-volumes --moved {claim}=pvc/{name}"


def leave_volume(move: VolumeMove, deploy: Deploy, world: World) -> str:
    """Offers to leave the volumes of one mount where they are, while the others move."""
    for old, _, claims, _ in all_detachments(replace(deploy, moves=()), world):
        if move.source.ref in (refs := [each.ref for each in claims]):
            flag = allow_flag(Code.DATA_DETACHED, old.ref, has_namesake=old.ref in deploy.namesakes)
            return f"to leave the data in {listed(list(map(str, refs)))}, and start {move.user} without it: {flag}"
    return ""


def offer_moves(moves: list[VolumeMove], deploy: Deploy, world: World) -> list[str]:
    try:
        why, way = next((each for move in moves for each in obstacles(move, deploy, world)), ("", ""))
    except Unreadable as error:
        why, way = error.cause, ""
    if why or not moves:
        return [why and f"--move-volumes cannot give the new claims these volumes: {why}{way and f'; {way}'}"]
    volumes, claims = "volumes" if moves[1:] else "volume", listed([str(each.target.ref) for each in moves], 3)
    return [f"to move the {volumes} with that data to {claims}, which stops the pods: --move-volumes"]
