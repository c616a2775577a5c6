"""Which workloads get new pods in a deploy, and what Helm has written by then."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import claim_templates_of, named_claims_of, ordinals_of, pod_count_of, pod_template_of


def starts_of(deploy: Deploy) -> Iterator[tuple[Transition, Json]]:
    """Yields each workload or hook that will create pods, with the live workload whose place it takes, if that runs."""
    running = {
        deploy.successors.get(each.ref, each.ref): each.old
        for each in deploy.transitions
        if each.before and each.role is not Role.HOOK and pod_count_of(each.old)
    }
    for each in (*deploy.objects.values(), *deploy.hooks.values()):
        if each.is_sent and pod_count_of(each.after) and not (each.ref.is_custom or each.answer.rejections):
            old = {} if each.role is Role.HOOK else running.get(each.ref, {})
            is_anew = each.role is Role.NEW or each.fate is Fate.RECREATED
            grows = pod_count_of(each.after) > pod_count_of(old) and not each.unread
            if is_anew or grows or (old and pod_template_of(each.after) != pod_template_of(old)):
                yield each, old


def replaces_ready_pods(change: Transition, old: Json) -> bool:
    """Says whether pods that are ready give way to new ones. A fault that they have outlived then does harm."""
    is_ready = value_at(old, ("status", "readyReplicas")) or value_at(old, ("status", "numberReady"))
    is_anew = change.role is Role.NEW or (change.fate is Fate.RECREATED and change.ref.kind != "StatefulSet")
    rolls = value_at(change.after, ("spec", "updateStrategy", "type")) != "OnDelete"
    return bool(is_ready) and (is_anew or (rolls and pod_template_of(change.after) != pod_template_of(old)))


def written_before(workload: Transition, deploy: Deploy) -> dict[Ref, Transition]:
    """Returns the objects and hooks that a workload's pods will find. Only a hook's pods cannot wait for later ones."""
    return _written_before(workload.ref if workload.role is Role.HOOK else None, deploy)


@lru_cache(maxsize=4)
def _written_before(hook: Ref | None, deploy: Deploy) -> dict[Ref, Transition]:
    documents = {ref: each.document for ref, each in deploy.hooks.items() if each.document and each.is_sent}
    lasting = [ref for ref, each in documents.items() if "hook-succeeded" not in each.hook_delete_policies]
    if hook is None:
        return {ref: deploy.hooks[ref] for ref in lasting} | deploy.objects
    is_first, turn = hook in deploy.first_hooks, (documents[hook].hook_weight, hook.name)
    event = f"{'pre' if is_first else 'post'}-{deploy.verb}"
    refs = [
        ref for ref, each in documents.items() if event in each.hook_events and (each.hook_weight, ref.name) <= turn
    ]
    earlier = {ref: deploy.hooks[ref] for ref in refs if ref != hook}
    return (
        earlier
        if is_first
        else {r: deploy.hooks[r] for r in lasting if r in deploy.first_hooks} | deploy.objects | earlier
    )


def claims_for(workload: Transition, deploy: Deploy) -> dict[Ref, Json]:
    """Returns the claims of a workload that the deploy has, and those that its templates stand for."""
    body, written = workload.after, written_before(workload, deploy)
    named = (Ref(*CLAIM, workload.ref.namespace, name) for name in named_claims_of(body).values())
    return {ref: written[ref].after for ref in named if ref in written} | {
        Ref(*CLAIM, workload.ref.namespace, f"{start}-{number}"): template
        for start, template in claim_templates_of(body).items()
        for number in ordinals_of(body)
    }


def changes_admission(change: Transition) -> bool:
    """Says whether an object is new, deleted, or changed in its contents or, for a namespace, in its own labels."""

    def parts(body: Json) -> object:
        labels = value_at(body, ("metadata", "labels")) if change.ref.kind == "Namespace" else None
        lasting = {key: value for key, value in (labels or {}).items() if not re.search("chart$|/version$", key)}
        return lasting, {key: value for key, value in body.items() if key not in {"metadata", "status"}}

    return change.before is None or parts(change.old) != parts(change.after)
