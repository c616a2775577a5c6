"""Hooks that would delete a live object to take its name, and hooks that Helm cannot create."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.removal import deletes_to_run, removal_of, users_in
from helm_adopt.forecast.world import World
from helm_adopt.helm.manifests import Document, events_of
from helm_adopt.helm.patches import Method
from helm_adopt.model.commands import listed
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, blocker, loss, note
from helm_adopt.model.keys import HOOK, holds_data
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import is_bound
from helm_adopt.rules.deletions import lost_objects
from helm_adopt.rules.refusals import refused_creation, unless_a_hook_helps
from helm_adopt.rules.registry import deploy_rule, rule

_BEFORE, _AFTER = "before-hook-creation", "hook-succeeded"


@rule(Role.HOOK, every=True, asks="whether anything needs it after its hook has run")
def hook_replaces_object(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    live, hook = change.before, change.document
    if live is None or hook is None or (live.ref.is_crd and not hook.is_list_item):
        return
    is_past = not change.is_sent and hook.hook_events <= events_of("install")
    is_own = is_left_from_a_run(change, deploy)
    is_judged_apart = not change.is_sent and change.ref in deploy.clean_up_hooks
    if is_past or is_judged_apart:
        return
    if change.is_sent and _AFTER in hook.hook_delete_policies and live.ref not in deploy.objects:
        yield from _deleted_in_use(live.ref, deploy, world)
    if is_own and not (_has_gathered_data(live) and deletes_to_run(hook)):
        return
    events, template = (
        ", ".join(sorted(hook.hook_events & deploy.events or hook.hook_events)),
        hook.source and f" in {hook.source}",
    )
    if is_own:
        message = f"it is the chart's {events} hook{template}, so Helm would delete it and what it holds"
        way = "to keep it, make it an ordinary template, or a hook of pre-install alone"
    else:
        message = f"the chart's {events} hook{template} has the same name, so Helm would delete it to run the hook"
        way = "" if deploy.rolls_back_to else "rename the hook, or turn it off in the values"
    # Without its hook, Helm would delete an object that the release had.
    skips = change.is_sent and live.ref not in deploy.having(Role.DROPPED)
    no_hooks = "to run no hook, add to the deploy: --no-hooks" if skips else ""
    finding = loss(Code.HOOK_REPLACES_OBJECT, message, way, no_hooks, accept="if it may be deleted")
    yield finding if change.is_sent else finding.aside()


def _deleted_in_use(ref: Ref, deploy: Deploy, world: World) -> Iterator[Finding]:
    users = users_after(ref.namespace, deploy, world) if ref.kind in {"Secret", "ConfigMap", "ServiceAccount"} else {}
    staying = ((user, body) for user, body in users.items() if user not in deploy.hooks)
    if names := [str(user) for user, body in staying if any(use.target == ref for use in uses_of(user, body))]:
        yield loss(
            Code.HOOK_REPLACES_OBJECT,
            f"it is a hook with the policy {_AFTER}, so Helm would delete it for good, "
            f"and {listed(names)} still names it",
            f"to keep it, take {_AFTER} out of its helm.sh/hook-delete-policy",
            "to run no hook, add to the deploy: --no-hooks",
            accept="if it may be deleted",
        )


def users_after(namespace: str, deploy: Deploy, world: World) -> dict[Ref, Json]:
    """Returns what may name a Secret or the like, as it is after the deploy."""
    own = {each.ref: each.after for each in deploy.transitions if each.role is not Role.CRD_FILE}
    return {live.ref: live.body for live in users_in(namespace, world)} | own


@deploy_rule(asks="what the hooks of the clean-up delete if the deploy fails")
def hooks_of_the_clean_up(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Judges what the uninstall or the rollback after a failed atomic deploy deletes to run its hooks."""
    if not deploy.clean_up_hooks:
        return
    world.read_ahead(deploy.clean_up_hooks)
    replaced = {ref for ref, each in removal_of(deploy, world).going.items() if each.root.role is Role.HOOK}
    documents = ((ref, each) for ref, each in deploy.clean_up_hooks.items() if ref not in replaced)
    hooks = [Transition(ref, Role.HOOK, world.get(ref), each) for ref, each in documents]
    staying = (replace(each, fate=Fate.NONE) for each in deploy.having(*EXISTING).values())
    clean_up = replace(deploy, verb="delete" if deploy.installs else "rollback", transitions=(*staying, *hooks))
    losses = [replace(found, ref=each.ref) for each in hooks for found in hook_replaces_object(each, clean_up, world)]
    for each in (*losses, *lost_objects(clean_up, world)):
        yield replace(each, message=f"if the deploy fails and is cleaned up: {each.message}").with_remedies(
            "to deploy with no clean-up, leave out the atomic flag"
        )
    removal = removal_of(clean_up, world)
    if names := [str(ref) for ref in (*(each.ref for each in removal.starts), *removal.dependents)]:
        yield note(
            Code.ATOMIC_DELETES, f"if the deploy fails, the hooks of the clean-up delete {listed(names, len(names))}"
        )


def is_left_from_a_run(change: Transition, deploy: Deploy) -> bool:
    """Says whether an earlier run of a hook made the live object. `helm template` prints the annotation too."""
    live, hook = change.before, change.document
    assert live and hook
    is_marked = HOOK in live.annotations
    if is_marked and not holds_data(live.ref):
        return True
    stored = (record.document_of(live.ref, or_hook=True) for record in deploy.history.newest_first())
    was_a_hook = (is_marked or hook.is_list_item) and any(each and each.hook_events for each in stored)
    writers = (each for each in live.managed_fields if owns(each, ("data",)) or not live.ref.is_secret)
    by_helm = [is_helm(str(each.get("manager"))) for each in writers]
    if not live.ref.is_secret:
        return was_a_hook and any(by_helm)
    is_same = change.rendered["data"] == (live.at("data") or {}) and _AFTER not in hook.hook_delete_policies
    return (is_marked and is_same) or (was_a_hook and all(by_helm))


def _has_gathered_data(live: LiveObject) -> bool:
    return is_bound(live) if live.ref.group_kind == CLAIM else holds_data(live.ref) and not live.ref.is_secret


@rule(Role.HOOK, every=True)
def refused_hook(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    live, hook = change.before, change.document
    if hook is None or not change.is_sent:
        return
    if change.answer.rejections:
        finding = refused_creation(change.ref, change.answer, deploy.secrets)
    elif (
        live
        and not (_BEFORE in hook.hook_delete_policies and deletes_to_run(hook))
        and not _can_write_over(change, deploy, world)
    ):
        finding = _name_taken(live, world)
    else:
        return
    yield unless_a_hook_helps(_of_hook(finding, hook, deploy), change, deploy)


def _can_write_over(change: Transition, deploy: Deploy, world: World) -> bool:
    attempt = world.try_apply(change) if deploy.hook_method is Method.SERVER_SIDE else None
    return attempt is not None and not (attempt.rejections or attempt.conflicts)


def _name_taken(live: LiveObject, world: World) -> Finding:
    message = "Helm would fail to create the hook of this name, since it exists and Helm does not delete it first"
    if live.ref.is_crd:
        return blocker(Code.INVALID_MERGE, message, "turn that hook off in the values, or move the CRD to crds/")
    delete = world.commands.kubectl("delete", str(live.ref), namespace=live.ref.namespace)
    return blocker(
        Code.INVALID_MERGE,
        message,
        "give the hook another name" if holds_data(live.ref) else f"if it is left from an earlier run: {delete}",
        f"to have Helm delete it before each run, add {_BEFORE} to the hook's helm.sh/hook-delete-policy",
    )


@deploy_rule()
def unnamed_hooks(deploy: Deploy, _: World) -> Iterator[Finding]:
    """Reports a hook with a generateName, which Helm can neither apply server-side nor delete."""
    for hook in (each for each in deploy.unnamed_hooks if each.hook_events & deploy.events):
        if deploy.hook_method is Method.SERVER_SIDE or hook.hook_delete_policies & {_BEFORE, _AFTER}:
            prefix = value_at(hook.body, ("metadata", "generateName"))
            message = (
                f"the hook {hook.ref.kind} with generateName {prefix} has no name, which "
                "Helm needs to apply or delete it"
            )
            yield _of_hook(blocker(Code.INVALID_MERGE, message, "give it a metadata.name"), hook, deploy)


def _of_hook(finding: Finding, hook: Document, deploy: Deploy) -> Finding:
    """Adds the way to skip hooks. A `post-` hook meets a later cluster than the one that was asked."""
    is_first = f"pre-{deploy.verb}" in hook.hook_events
    later = "" if is_first else "Helm will fail on that, after it has written the objects"
    return finding.with_remedies("it is a hook; to run no hook: --no-hooks").unless(later)
