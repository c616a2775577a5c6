"""Hooks that would delete a live object to take its name, and hooks that Helm cannot create."""

from __future__ import annotations

from helm_adopt.forecast.crd_schemas import is_crd
from helm_adopt.helm.manifests import Document
from helm_adopt.model.commands import Commands
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import HOOK, holds_data
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.secrets import stored_data

_BEFORE, _AFTER = "before-hook-creation", "hook-succeeded"


def hook_finding(live: LiveObject, hook: Document, events: frozenset[str], *, is_stored_hook: bool) -> Finding | None:
    """Reports a hook that would replace a live object. It blocks if it runs at one of this deploy's `events`.

    `is_stored_hook` says that a revision of this release has a hook of that name.
    """
    now = hook.hook_events & events
    is_past = not now and hook.hook_events <= {"pre-install", "post-install"}
    if is_crd(live.ref) or is_past or _is_leftover(live, hook, is_stored_hook):  # Helm never deletes a hook's CRD
        return None
    make = blocker if now else warning
    template = f" in {hook.source}" if hook.source else ""
    return make(
        Code.HOOK_REPLACES_OBJECT,
        f"the chart's {', '.join(sorted(now or hook.hook_events))} hook{template} has its name: "
        "Helm would delete it to run the hook, whatever marks it carries",
        "rename the hook, or turn it off in the values" + (", or deploy with --no-hooks" if now else ""),
        "if it may go: --allow hook-replaces-object" if now else "",
    )


def _is_leftover(live: LiveObject, hook: Document, is_stored_hook: bool) -> bool:
    """Says whether an earlier run of the hook made it.

    For data, the annotation is no proof: `helm template` prints it too.
    """
    if HOOK not in live.annotations or not holds_data(live.ref):
        return HOOK in live.annotations
    writers = (each for each in live.managed_fields if owns(each, ("data",)) or not live.ref.is_secret)
    by_helm = [is_helm(str(each.get("manager"))) for each in writers]
    if live.ref.is_secret:
        is_same = stored_data(hook.body) == (live.at("data") or {}) and _AFTER not in hook.hook_delete_policies
        return is_same or (is_stored_hook and all(by_helm))
    return is_stored_hook and any(by_helm)


def is_deleted_first(hook: Document) -> bool:
    """Says whether Helm deletes an object of the hook's name before it creates the hook. It never deletes a CRD."""
    return _BEFORE in hook.hook_delete_policies and not is_crd(hook.ref)


def name_taken(live: LiveObject, commands: Commands) -> Finding:
    message = "it exists, Helm does not delete it before it runs the hook of that name, and cannot write over it"
    if is_crd(live.ref):
        return blocker(Code.INVALID_MERGE, message, "turn that hook off in the values, or move the CRD to crds/")
    delete = commands.kubectl("delete", str(live.ref), namespace=live.ref.namespace)
    return blocker(
        Code.INVALID_MERGE,
        message,
        "give the hook another name" if holds_data(live.ref) else f"if it is left from an earlier run: {delete}",
        f"if it may always be deleted, add {_BEFORE} to the hook's helm.sh/hook-delete-policy",
    )


def name_missing(hook: Document, *, is_applied: bool) -> Finding | None:
    """Reports a hook with a generateName, which Helm can neither apply server-side nor delete."""
    if not (is_applied or hook.hook_delete_policies & {_BEFORE, _AFTER}):
        return None
    prefix = value_at(hook.body, ("metadata", "generateName"))
    message = f"the hook {hook.ref.kind} with generateName {prefix} has no name, which Helm needs to apply or delete it"
    return blocker(Code.INVALID_MERGE, message, "give it a metadata.name")
