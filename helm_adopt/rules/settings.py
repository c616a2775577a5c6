"""Live settings that a deploy overwrites."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator

from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition, as_stored
from helm_adopt.forecast.hot_fixes import (
    Setting,
    is_same,
    overwritten_settings,
    writers_of,
    written_in_place,
)
from helm_adopt.forecast.world import World
from helm_adopt.helm.patches import Method
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import value_along
from helm_adopt.model.findings import Code, Finding, loss, warning
from helm_adopt.model.workloads import REPLICAS, pod_spec_of, with_names_of
from helm_adopt.rules import remedies
from helm_adopt.rules.hooks import is_left_from_a_run
from helm_adopt.rules.registry import rule


@rule(Role.ADOPTED)
def adopted_settings(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    if lost := [each.spelled(change.ref, deploy.secrets) for each in overwritten_settings(change, deploy)]:
        message = f"the deploy overwrites or removes live settings: {listed(lost, 12)}"
        yield warning(
            Code.SETTING_LOST, message, "to keep them, put them into the chart's values", remedies.find_values(world)
        )


@rule(Role.DEPLOYED, Role.DROPPED, Role.HOOK)
def hot_fixes(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    by_doubt, heir = defaultdict(list), written_in_place(change, deploy)
    is_own = change.role is not Role.HOOK or (change.before and is_left_from_a_run(change, deploy))
    for setting in overwritten_settings(change, deploy) if is_own else ():
        if setting.path == REPLICAS and heir.ref in deploy.counts:
            continue
        if setting.path == REPLICAS and _is_autoscaled([setting]) and value_along(heir.rendered, REPLICAS) is None:
            words = ("scale", str(heir.ref), f"--replicas={setting.now}")
            yield warning(
                Code.SETTING_LOST,
                f"the deploy replaces it, so it goes from {setting.now} replicas to 1 until its autoscaler acts",
                "to bring the count back at once, after the deploy: "
                + world.commands.kubectl(*words, namespace=change.ref.namespace),
            )
        else:
            by_doubt[_doubt(setting, change, deploy)].append(setting)
    for doubt, settings in by_doubt.items():
        fields = listed([each.spelled(change.ref, deploy.secrets) for each in settings], 12)
        writers = writers_of(settings)
        yield loss(
            Code.SETTING_LOST,
            f"the deploy reverts what {listed(writers)} {'have' if writers[1:] else 'has'} "
            "changed since the last deploy: "
            f"{fields}{'' if heir is change else f', since {heir.ref} takes its place'}",
            "to leave the count to the autoscaler, take spec.replicas out of the chart"
            if _is_autoscaled(settings)
            else remedies.find_values(world, "to keep that change, find the values for it"),
            accept="to revert it (the journal keeps a copy)",
        ).unless(doubt)


def _is_autoscaled(settings: list[Setting]) -> bool:
    return any("autoscaler" in each for each in writers_of(settings))


def _doubt(setting: Setting, change: Transition, deploy: Deploy) -> str:
    """Says why overwriting it may be meant, or may do no harm."""
    document = change.stored or (deploy.base and deploy.base.document_of(change.ref, or_hook=True))
    stored = value_along(as_stored(document.body) if document else {}, setting.path)
    wanted = value_along(with_names_of(written_in_place(change, deploy).rendered, change.old), setting.path)
    if not (is_same(stored, wanted) and is_same(wanted, stored)):
        return f"{'the rollback' if deploy.rolls_back_to else 'the new chart'} would change that field in any case"
    if deploy.flags.is_on("--force-conflicts"):
        return "--force-conflicts asks for that"
    is_replaced = deploy.method is Method.REPLACE or change.fate is Fate.RECREATED
    if setting.path[-1] == "caBundle" or (is_replaced and stored is None and not setting.is_by_hand):
        return "its controller may set it again"
    hooks = (each for each in deploy.hooks.values() if _runs_last(each, deploy))
    for hook in (each for each in hooks if each.ref.runs_a_program):
        pod = pod_spec_of(hook.rendered) or {}
        if (
            pod.get("serviceAccountName")
            or "kubectl" in json.dumps(pod)
            or change.ref.kind.lower() in json.dumps(pod).lower()
        ):
            return f"the hook {hook.ref} may set it again"
    return ""


def _runs_last(hook: Transition, deploy: Deploy) -> bool:
    return bool(hook.document and f"post-{deploy.verb}" in hook.document.hook_events)
