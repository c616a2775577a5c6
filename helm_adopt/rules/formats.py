"""New images that do not start on the files that the old ones wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from helm_adopt.forecast.deploy import EXISTING, Deploy, Role, Transition
from helm_adopt.forecast.storage.claims import claims_at, data_at, earlier_states, heirs_of, mounts_after, runs_same
from helm_adopt.forecast.storage.formats import REFUSED, RISKY, SAFE, Step, step_between, upgrades_files
from helm_adopt.forecast.successors import family_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.helm.deploy_command import ATOMIC_FLAGS
from helm_adopt.helm.manifests import Document
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.kinds import POD
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import Mount, containers_of, maps_at, mounts_of, ordinals_of, pod_spec_of
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import rule

_NO_DATA_FILES = re.compile(r"backup|dump|/logs?$")


@rule(*EXISTING, Role.NEW, Role.DROPPED, Role.FORMER, every=True)
def data_format(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    states = earlier_states(old, deploy) if family_of(old.ref) == "workload" else ()  # a Job is only a client
    yield from dict.fromkeys(finding for state in states for finding in _findings(state, deploy, world))


def _findings(old: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    is_past = not old.old
    if is_past:
        old = replace(old, stored=_last_user(old, deploy))
    for mount in (each for each in mounts_of(old.old) if each.store and not _NO_DATA_FILES.search(each.path)):
        for heir in heirs_of(old, deploy):
            for new in mounts_after(mount, old, heir, deploy):
                finding = _judged(old, mount, heir, new, deploy, world)
                if finding and _has_data(old, mount, world, is_past):
                    yield replace(finding, ref=heir.ref)


def _last_user(new: Transition, deploy: Deploy) -> Document | None:
    """Returns the workload that last had a new one's claims in the release's history, and that has left it since."""
    claims = {each.claim for each in mounts_of(new.after)} - {""}
    present = {(each.ref.kind, each.ref.name) for each in deploy.transitions if each.old}
    for record in deploy.history.newest_first() if claims else ():
        for document in record.documents:
            is_near = (document.ref.namespace or record.target_namespace) == new.ref.namespace
            if (
                is_near
                and family_of(document.ref) == "workload"
                and claims & {each.claim for each in mounts_of(document.body)}
            ):
                return None if (document.ref.kind, document.ref.name) in present else document
    return None


def _step(image: str, new: Mount, workload: Json) -> Step | None:
    """Returns the step from an image to a mount's, which is safe if an init container converts the files."""
    step = step_between(image, new.image)
    majors = (upgrades_files(str(each.get("image"))) for each in maps_at(pod_spec_of(workload), "initContainers"))
    if step and int(step.old.partition(".")[0]) < (major := int(step.new.partition(".")[0])) and major in majors:
        return step._replace(effect=SAFE)
    return step


def _has_data(old: Transition, mount: Mount, world: World, is_past: bool) -> bool:
    with suppress(Unreadable):
        return bool(data_at(mount, old.ref.namespace, world))
    return not is_past  # as the claim of a deployed database nearly always has


def _judged(
    old: Transition, mount: Mount, heir: Transition, new: Mount, deploy: Deploy, world: World
) -> Finding | None:
    step = _step(mount.image, new, heir.after)
    if step and step.effect is not SAFE and not _has_ready_pod(old.old):
        writer = _last_writer(mount, (old.ref, heir.ref), deploy)
        if (last := _step(writer, mount, old.old)) and last.effect is REFUSED:
            step = _step(writer, new, heir.after)
            if step is None or step.effect is SAFE:
                why = (
                    f"no pod has become ready with {last.program} {last.new}, so its files should "
                    f"still be those of {last.old}"
                )
                return note(Code.DATA_FORMAT, why)
    if step is None or (step.effect is SAFE and not (step.is_one_way and deploy.flags.is_on(*ATOMIC_FLAGS))):
        return None
    if step.effect is SAFE:
        why = (
            f"if the deploy fails, it is rolled back to {step.program} {step.old}, which does not start on files "
            f"that {step.new} has written"
        )
        return warning(Code.DATA_FORMAT, why, "take a backup, and leave out the atomic flag for this step")
    ways = [f"keep the image at version {step.old} in the chart's values", f"or {step.way}"]
    if step.effect is RISKY:
        return warning(Code.DATA_FORMAT, step.why, *ways)
    moves = (each for each in deploy.moves if each.user == heir.ref and claims_at(mount, [each.source]))
    ways += (remedies.leave_volume(each, deploy, world) for each in islice(moves, 1))
    finding = blocker(Code.DATA_FORMAT, step.why, *ways, accept="if you have converted the files already")
    return finding.unless(_doubt(old, mount, heir, deploy, world))


def _has_ready_pod(workload: Json) -> bool:
    """Says whether more pods are ready than are left from earlier templates."""
    status = workload.get("status") or {}
    is_settled = workload["kind"] == "StatefulSet" and status.get("currentRevision") == status.get("updateRevision")
    earlier = 0 if is_settled else status.get("replicas", 0) - status.get("updatedReplicas", 0)
    return bool(status.get("readyReplicas", 0) > earlier)


def _last_writer(mount: Mount, names: tuple[Ref, Ref], deploy: Deploy) -> str:
    """Returns the last image in the release's history that could start on the files."""
    writer = ""
    for record in reversed(list(deploy.history.newest_first())):
        for body in (each.body for each in map(record.document_of, names) if each):
            for each in (each for each in mounts_of(body) if each.store and runs_same(each, mount)):
                step = _step(writer, each, body)
                writer = writer if step and step.effect is REFUSED else each.image
    return writer


def _doubt(old: Transition, mount: Mount, heir: Transition, deploy: Deploy, world: World) -> str:
    """Says why the files may not be those of the old image by the time that the new one starts."""

    def mounts_it(body: Json) -> bool:
        return any(mount.store in {each.store, each.claim.rpartition("-")[0]} for each in mounts_of(body))

    first = [str(each.get("name")) for each in maps_at(pod_spec_of(heir.after), "initContainers")]
    converters = [f"the init container {name}" for name in first if "upgrade" in name]
    variables = (each.get("name") for one in containers_of(heir.after) for each in maps_at(one, "env"))
    converters += ["POSTGRESQL_UPGRADE"] if "POSTGRESQL_UPGRADE" in variables else []  # of Red Hat's images
    converters += (f"the hook {ref}" for ref, each in deploy.first_hooks.items() if mounts_it(each.after))
    if converters or not ordinals_of(heir.after):
        return f"{converters[0]} may convert them first" if converters else "it has no replicas for now"
    with suppress(Unreadable):
        pods = (each.body for each in world.objects(POD, old.ref.namespace) if mounts_it(each.body))
        states = (each for pod in pods for each in maps_at(pod, "status", "containerStatuses"))
        own = [each for each in states if str(each.get("image")).endswith(mount.image)]
        if own and all(value_at(each, ("state", "waiting")) and not each.get("restartCount") for each in own):
            return "no pod has started with the current image, so an older one may have written the files"
    return ""
