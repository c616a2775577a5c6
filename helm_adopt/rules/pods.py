"""Pods that would wait for ever: for an object or a key that is not there, or to be replaced."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.pods import claims_for, replaces_ready_pods, starts_of, written_before
from helm_adopt.forecast.products import SECRET_MAKERS, products_of
from helm_adopt.forecast.removal import users_in
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.kube.quantity import is_less
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.findings import Code, Finding, Harm, blocker, warning
from helm_adopt.model.kinds import CLAIM, CONFIG_MAP, RBAC, STATEFUL_SET, STORAGE_CLASS, VOLUME
from helm_adopt.model.objects import LiveObject, strings_in, value_at
from helm_adopt.model.readiness import POD_REVISION, Evidence, partition_of, unready_state, why_unready
from helm_adopt.model.references import meets, requirements_of
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import needs_of
from helm_adopt.model.workloads import (
    CLAIM_SIZE,
    claim_templates_of,
    containers_of,
    maps_at,
    ordinal_in,
    ordinals_of,
    pod_count_of,
    pod_labels_of,
    pod_template_of,
    pods_of,
    replicas_of,
)
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import deploy_rule, rule


@deploy_rule()
def missing_objects(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Reports what new pods need and will not find. What the deploy itself removes is left to the rules on that."""
    starts = [(change, old, needs_of(change.ref, change.after)) for change, old in starts_of(deploy)]
    world.read_ahead({ref for change, _, needs in starts for ref in needs if ref not in written_before(change, deploy)})
    for change, old, needs in starts:
        is_hook = change.role is Role.HOOK
        last_run = deploy.base.document_of(change.ref, or_hook=True) if is_hook and deploy.base else None
        # In another namespace, it needed other objects.
        was = replace(change.ref, namespace=value_at(old, ("metadata", "namespace")) or change.ref.namespace)
        needed = needs_of(was, last_run.body if last_run else old)
        for target, keys in needs.items():
            with suppress(Unreadable):  # a login that covers only the chart's kinds is no reason for a finding
                body, maker = _found(target, change, deploy, world), deploy.objects.get(target)
                lacking = keys - _keys_of(body) - _keys_of(maker.old if maker and maker.before else {})
                if (lacking or not body) and not _is_made(target, body, change, deploy):
                    finding = _lack(target, lacking if body else set(), change, deploy, world)
                    was_so = target in needed and (not body or lacking <= needed[target])
                    was_so = was_so and not replaces_ready_pods(change, old)
                    # A hook that cannot start fails the deploy, however the last one ended.
                    yield finding.harmless() if was_so and not (is_hook and finding.is_certain) else finding
        with suppress(Unreadable):
            classes = dict.fromkeys(_lacking_classes(change, deploy, world))
            yield from (_lack(each, set(), change, deploy, world) for each in classes)


def _found(target: Ref, user: Transition, deploy: Deploy, world: World) -> Json:
    if written := written_before(user, deploy).get(target):
        return written.after
    return live.body if (live := world.get(target)) else {}


def _keys_of(body: Json) -> set[str]:
    return {str(key) for part in ("data", "binaryData") if isinstance(body.get(part), dict) for key in body[part]}


def _is_made(target: Ref, body: Json, user: Transition, deploy: Deploy) -> bool:
    """Says whether a controller is known to create or fill an object, for something that the deploy has."""
    return body.get("type") == "kubernetes.io/service-account-token" or any(
        target in products_of(ref, each.after)
        or (target.group_kind == CLAIM and target.name.rpartition("-")[0] in claim_templates_of(each.after))
        for ref, each in written_before(user, deploy).items()
    )


def _lacking_classes(user: Transition, deploy: Deploy, world: World) -> Iterator[Ref]:
    """Yields each StorageClass that does not exist, where a new claim of the workload has no volume to bind to."""
    written = written_before(user, deploy)
    for ref, claim in claims_for(user, deploy).items():
        name = value_at(claim, ("spec", "storageClassName"))
        if not name or value_at(claim, ("spec", "volumeName")) or any(each.target.ref == ref for each in deploy.moves):
            continue
        target = Ref(*STORAGE_CLASS, "", str(name))
        if not (_found(target, user, deploy, world) or world.get(ref)):
            coming = (LiveObject(each.ref, each.after) for each in written.values() if each.ref.group_kind == VOLUME)
            if not any(_fits(volume, ref, claim) for volume in (*coming, *world.objects(VOLUME))):
                yield target


def _fits(volume: LiveObject, ref: Ref, claim: Json) -> bool:
    holder, spec = volume.at("spec", "claimRef"), claim["spec"]
    if holder:
        return (holder.get("namespace"), holder.get("name")) == (ref.namespace, ref.name)
    return (
        volume.at("spec", "storageClassName") == spec["storageClassName"]
        and set(spec.get("accessModes") or ()) <= set(volume.at("spec", "accessModes") or ())
        and not is_less(volume.at("spec", "capacity", "storage"), value_at(claim, CLAIM_SIZE))
    )


def _lack(target: Ref, keys: set[str], user: Transition, deploy: Deploy, world: World) -> Finding:
    what, way = f"{target}, which does not exist", "create it first, or correct its name in the chart's values"
    if keys:
        what = f"the key {listed(sorted(keys))}, which {target} does not have"
        way = "add the key first, or correct its name in the chart's values"
    if target not in written_before(user, deploy) and (target in deploy.objects or target in deploy.hooks):
        what += " at that point of the deploy"
        way = (
            f"have Helm create {target} earlier: make it a hook with a lower weight, and without the delete "
            "policy hook-succeeded"
        )
        if keys and target in deploy.objects:
            way = f"deploy in two steps: first the new key of {target}, and then the hook that needs it"
    accept = "if something else provides it"
    finding = blocker(Code.POD_CANNOT_START, f"its pods need {what}", way, accept=accept, ref=user.ref)
    return finding.unless(_doubt(target, user, deploy, world))


def _doubt(target: Ref, user: Transition, deploy: Deploy, world: World) -> str:
    """Says what may yet create an object, or add keys to it."""
    if not deploy.is_whole or deploy.is_blind(user):
        return "the real deploy may render more than this check has seen"
    hooks = {} if user.role is Role.HOOK else {ref: each for ref, each in deploy.hooks.items() if each.is_sent}
    for ref, each in (hooks | written_before(user, deploy)).items():
        if ref != user.ref and _may_make(each, target):
            return f"something may yet provide it through {ref}"
    body = _found(target, user, deploy, world)
    for kind in SECRET_MAKERS if target.is_secret and not body else ():
        try:
            makers = (
                each for each in world.objects(kind, target.namespace) if each.ref not in deploy.having(Role.DROPPED)
            )
            if maker := next((each for each in makers if target in products_of(each.ref, each.body)), None):
                return f"{maker.ref} is yet to make it"
        except Unreadable:
            if kind == SECRET_MAKERS[0] and "secrets-store.csi.k8s.io" in strings_in(pod_template_of(user.after)):
                return "its SecretProviderClass, which cannot be read, may make it"
    if body:
        return "" if _keys_of(body) else "it is empty, so a controller may yet fill it"
    with suppress(Unreadable):
        if (
            target.kind in {"Secret", "ConfigMap"}
            and not deploy.moves
            and not world.get(Ref.of_namespace(target.namespace))
        ):
            return "a controller may copy it into the new namespace"
    return ""


def _may_make(change: Transition, target: Ref) -> bool:
    """Says whether it runs once, grants the right to create such objects, or gives a controller that name."""
    ref, body = change.ref, change.after
    if ref.group == RBAC:
        kinds = {"*", f"{target.kind.lower()}s", f"{target.kind.lower()}es"}
        grants = (each for each in maps_at(body, "rules") if kinds.intersection(strings_in(each.get("resources"))))
        return any({"*", "create"}.intersection(strings_in(each.get("verbs"))) for each in grants)
    if ref.is_custom and ref.group != "monitoring.coreos.com":  # operators name what they make after the resource
        return ref.name in target.name or target.name in strings_in(body.get("spec"))
    annotations = value_at(body, ("metadata", "annotations")) or {}
    names = (value for key, value in annotations.items() if "secret" in key.lower())
    return (ref.runs_a_program and (change.role is Role.HOOK or change.before is None)) or target.name in names


@rule(*EXISTING, kind=CONFIG_MAP, asks="whether a pod needs a key that it loses", unread=Harm.NONE)
def removed_keys(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Blocks the removal of a key that a workload needs, changed or not. `secret-change` does so for a Secret."""
    if lost := _keys_of(change.old) - _keys_of(change.after):
        own = (each for each in deploy.transitions if each.is_sent and each.ref not in deploy.first_hooks)
        users = {live.ref: live.body for live in users_in(change.ref.namespace, world)}
        for ref, body in (users | {each.ref: each.after for each in own}).items():
            if pod_count_of(body) and (keys := lost & needs_of(ref, body).get(change.ref, set())):
                yield blocker(
                    Code.POD_CANNOT_START,
                    f"the deploy removes the key {listed(sorted(keys))}, without which no new pod of {ref} starts",
                    f"keep the key in the chart's values, or first change {ref}",
                    accept="if that is meant",
                )


@rule(*EXISTING, kind=("apps", "Deployment"))
def paused_rollout(change: Transition, _: Deploy, world: World) -> Iterator[Finding]:
    is_paused = value_at(change.after, ("spec", "paused")) and not value_at(change.rendered, ("spec", "paused"))
    if is_paused and pod_template_of(change.after) != pod_template_of(change.old):
        message = "someone has paused it, so its pods will not get the new template"
        yield warning(Code.POD_NOT_REPLACED, message, remedies.resume_rollout(change.ref, world.commands))


@rule(*EXISTING, kind=STATEFUL_SET)
def stuck_pods(change: Transition, _: Deploy, world: World) -> Iterator[Finding]:
    """Names the failing pods that a StatefulSet waits for, when the deploy gives it another template."""
    old, new, status = change.old, LiveObject(change.ref, change.after), change.old.get("status") or {}
    is_parallel = new.at("spec", "podManagementPolicy") == "Parallel"
    if (
        pod_template_of(old) == pod_template_of(new.body)
        or status.get("readyReplicas", 0) >= replicas_of(old)
        or (is_parallel and new.at("spec", "updateStrategy", "type") != "OnDelete")
    ):
        return

    def listing(kind: str) -> list[LiveObject] | None:
        with suppress(Unreadable):  # a new pod would wait for the same claim, so claims give no reason
            return world.objects(("", kind), new.ref.namespace) if kind in {"Pod", "Event"} else None
        return None

    def is_as_wanted(pod: LiveObject) -> bool:
        images = {each.get("image") for each in containers_of(new.body)}
        is_from_before = pod.labels.get(POD_REVISION) == status.get("currentRevision") != status.get("updateRevision")
        return is_from_before and images <= {each.get("image") for each in containers_of(pod.body)}

    evidence = Evidence(listing, time.time())
    for pod in evidence.of("Pod"):
        if ordinal_in(pod.ref.name, new.ref.name) not in ordinals_of(new.body)[partition_of(new) :]:
            continue
        goes = pod.is_terminating or pod.at("status", "phase") == "Failed"
        if unready_state(pod) and not (goes or is_as_wanted(pod)) and (why := why_unready(pod, evidence)).is_fault:
            delete = world.commands.kubectl("delete", "pod", pod.ref.name, namespace=pod.ref.namespace)
            yield warning(
                Code.POD_NOT_REPLACED,
                f"{pod.ref} will stay as it is, since a StatefulSet does not replace a pod "
                f"that is not ready: {why.text}",
                f"to replace it, after the deploy or while Helm waits: {delete}",
            )


@rule(*EXISTING, kind=STATEFUL_SET, asks="that the chart selects its pods", unread=Harm.RISKS)
def orphaned_pods(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    is_stopped = any(move.user == change.ref for move in deploy.moves)
    if change.before and change.fate is Fate.RECREATED and not is_stopped:
        refs = pods_of(change.before)
        world.read_ahead(refs)
        yield from stranded_pods(change.before, change.rendered, filter(None, map(world.get, refs)), world.commands)


def stranded_pods(
    live: LiveObject, rendered: Json, pods: Iterable[LiveObject], commands: Commands
) -> Iterator[Finding]:
    """Blocks a new StatefulSet that would not select the old one's pods, which hold the names that it needs."""
    wanted, new = requirements_of(value_at(rendered, ("spec", "selector"))), pod_labels_of(rendered)
    if stranded := [str(pod.ref) for pod in pods if not meets(pod.labels, wanted)]:
        keys = dict.fromkeys(str(each.get("key")) for each in wanted)
        labels = (f"{key}={new[key]}" if key in new else f"{key}-" for key in keys)
        yield blocker(
            Code.IMMUTABLE_FIELD,
            f"the chart's spec.selector does not match {listed(stranded)}, so the new StatefulSet could neither take "
            "over nor replace its pods",
            "give them the new labels just before the deploy: "
            + commands.kubectl("label", "--overwrite", *stranded, *labels, namespace=live.ref.namespace),
            accept="if you will delete those pods after the deploy",
        )
