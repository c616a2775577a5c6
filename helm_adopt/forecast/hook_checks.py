"""Hooks that would delete a live object to take its name."""

from __future__ import annotations

from helm_adopt.forecast.crd_schemas import is_crd
from helm_adopt.helm.manifests import Document
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import HOOK, holds_data
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import LiveObject, annotation_path, value_at
from helm_adopt.model.secrets import stored_data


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
        policy = str(value_at(hook.body, annotation_path("helm.sh/hook-delete-policy")))
        is_same = stored_data(hook.body) == (live.at("data") or {}) and "hook-succeeded" not in policy
        return is_same or (is_stored_hook and all(by_helm))
    return is_stored_hook and any(by_helm)
