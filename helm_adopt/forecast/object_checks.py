"""What the next deploy would do to an object, judged from the server's dry run of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from helm_adopt.forecast.merge_checks import leftover_findings
from helm_adopt.helm.manifests import Document
from helm_adopt.kube.errors import Cause
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.diff import diff_objects
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import HOOK, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, holds_data
from helm_adopt.model.objects import LiveObject, is_contained, value_at
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, stored_data

_IMMUTABLE = re.compile(
    r"immutable|may not (be )?change|cannot (be )?change|updates to statefulset spec|can ?not be less than"
    r"|may not be (decreased|modified)|only dynamically provisioned|pod updates may not",
    re.IGNORECASE,
)
_VALUE_IN_MESSAGE = re.compile(r"Invalid value: [\w.*&]*[{\[].*[}\])]: ")
_BOOKKEEPING = frozenset({MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, "deprecated.daemonset.template.generation"})
_ROLLING_KINDS = frozenset({"Deployment", "StatefulSet", "DaemonSet"})
_LONGEST_REASON = 300


@dataclass(frozen=True)
class Conflict:
    manager: str
    field: str  # as the server spells it: .spec.replicas
    subresource: str = ""

    @property
    def key(self) -> str:
        return self.field.replace('"', "").removeprefix(".")

    @property
    def is_on_keys(self) -> bool:
        return self.field.endswith((MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE)) and self.key.startswith("metadata.")


@dataclass(frozen=True)
class Forecast:
    """The server's answer to what Helm will send."""

    live: LiveObject
    document: Document = field(repr=False)
    result: Json | None = field(default=None, repr=False)
    conflicts: tuple[Conflict, ...] = ()
    rejections: tuple[Cause, ...] = field(default=(), repr=False)
    unchecked: str = ""  # why the server could not be asked
    is_ignored: bool = False  # Helm sends nothing, and `result` is what the chart wants
    is_creatable: bool = True  # false when the chart's object is refused even as a new one

    @property
    def objection(self) -> str:
        """Why there is no result. It may quote the object."""
        return self.unchecked or "; ".join(cause.message for cause in self.rejections)


def preview_of(forecast: Forecast, secrets: Redactor) -> Preview | None:
    live, result = forecast.live, forecast.result
    if result is None:
        return None
    changes = (
        _with_writer(change, forecast.conflicts)
        for change in diff_objects(live.ref, live.body, result, secrets)
        if change.part == "field" or change.key not in _BOOKKEEPING
    )
    rolls = live.ref.kind in _ROLLING_KINDS and value_at(result, ("spec", "updateStrategy", "type")) != "OnDelete"
    return Preview(tuple(changes), rolls and value_at(result, ("spec", "template")) != live.at("spec", "template"))


def _with_writer(change: Change, conflicts: Sequence[Conflict]) -> Change:
    key = change.key if change.part == "field" else f"metadata.{change.part}s.{change.key}"
    writers = {
        each.manager for each in conflicts if key == each.key or key.startswith((f"{each.key}.", f"{each.key}["))
    }
    return replace(change, reason=f"replaces the value set by {', '.join(sorted(writers))}") if writers else change


def rejection_findings(forecast: Forecast, secrets: Redactor) -> Iterator[Finding]:
    if forecast.unchecked:
        message = f"could not check what the deploy would do to it: {secrets.redact(forecast.unchecked)}"
        yield warning(Code.UNVERIFIED, message[: 2 * _LONGEST_REASON])
    ref = forecast.live.ref
    immutable = [cause for cause in forecast.rejections if _IMMUTABLE.search(cause.message)]
    if not forecast.is_creatable:
        reasons = _reasons(forecast.rejections, secrets)
        yield blocker(
            Code.INVALID_MERGE, f"the server refuses the chart's object: {reasons}", "correct the chart or its values"
        )
    elif immutable:
        yield blocker(
            Code.IMMUTABLE_FIELD,
            f"the chart changes what cannot be changed: {_reasons(immutable, secrets)}",
            f"make the chart render the live value of {listed(_differing_fields(forecast, immutable, secrets))}",
            recreate_remedy(ref),
        )
    elif forecast.rejections:
        yield blocker(
            Code.INVALID_MERGE,
            f"the server refuses the chart's values merged with the live: {_reasons(forecast.rejections, secrets)}",
            "first change that field of the live object by hand to what the chart has, or make the chart match it",
            recreate_remedy(ref),
        )


def _differing_fields(forecast: Forecast, causes: Sequence[Cause], secrets: Redactor) -> list[str]:
    """Names the fields that differ, each with its live value. The server often names no more than `spec`."""
    live, found = forecast.live, []
    wanted = [
        change
        for change in diff_objects(live.ref, live.body, forecast.document.body, secrets)
        if change.action != "remove" and (change.hidden or not is_contained(change.after, change.before))
    ]
    for cause in causes:
        free = tuple(f"{cause.field}.{name}" for name in re.findall(r"'(\w+)'", cause.message))  # "other than 'x'"
        below = (
            each for each in wanted if f"{each.key}.".startswith(f"{cause.field}.") and not each.key.startswith(free)
        )
        found += [_with_live_value(change) for change in below] or [cause.field]
    return list(dict.fromkeys(found))


def _with_live_value(change: Change) -> str:
    if change.hidden:
        return change.key
    return f"{change.key} ({'unset' if change.before is None else str(change.before)[:80]})"


def recreate_remedy(ref: Ref) -> str:
    if holds_data(ref):
        return "or give the chart's object another name, and copy the data over"
    return "or have it deleted, for Helm to create anew: --recreate"


def _reasons(causes: Sequence[Cause], secrets: Redactor) -> str:
    """Joins the server's reasons, less the whole structures that it repeats in them."""
    texts = (
        (cause.field, _VALUE_IN_MESSAGE.sub("", secrets.redact(cause.message)).partition("\n")[0]) for cause in causes
    )
    return listed(
        list(dict.fromkeys(f"{name}: {text}".removeprefix(": ")[:_LONGEST_REASON] for name, text in texts)), 4
    )


def merge_findings(forecast: Forecast, *, guarded_command: str) -> Iterator[Finding]:
    """Reports what the deploy leaves of the live object, or does not update.

    `guarded_command` is empty in a guarded deploy, which writes a custom resource's values itself.
    """
    live, result = forecast.live, forecast.result
    if result is None:
        return
    yield from leftover_findings(live, forecast.document.body, result, recreate_remedy(live.ref))
    preview = preview_of(forecast, Redactor()) if forecast.is_ignored and guarded_command else None
    if preview and preview.changes:
        yield warning(
            Code.CUSTOM_RESOURCE_NOT_UPDATED,
            f"client-side Helm will report success and leave the live {listed([each.key for each in preview.changes])}",
            f"to have the chart's values written, deploy with: {guarded_command}",
        )


def replaced_secret_keys(live: LiveObject, rendered: Json, result: Json | None = None) -> list[str]:
    """Returns the keys of a live Secret whose values a deploy would replace or remove.

    `result` is the server's dry run of that deploy. Without it, the rendered keys are taken to be merged in.
    """
    if not live.ref.is_secret:
        return []
    now = live.at("data") or {}
    later = {**now, **stored_data(rendered)} if result is None else result.get("data") or {}
    return [key for key, value in now.items() if value and later.get(key) != value]


def secret_change(ref: Ref, keys: Sequence[str], commands: Commands) -> Finding:
    path = keys[0].replace(".", "\\.")
    read = commands.kubectl("get", str(ref), "-o", f"jsonpath={{.data.{path}}}", namespace=ref.namespace)
    return blocker(
        Code.SECRET_CHANGE,
        f"the deploy would replace or remove the live value of {listed([f'data.{key}' for key in keys])}",
        "to keep it, give the chart the live value, or point the chart at the existing Secret",
        f"to read the live value: {read} | base64 -d",
        "if the new value is meant: --allow secret-change",
    )


def conflict_finding(conflicts: Sequence[Conflict], *, is_crd_file: bool = False, keys_only: bool = False) -> Finding:
    fields = listed(list(dict.fromkeys(f"{conflict.key} (by {conflict.manager})" for conflict in conflicts)))
    return blocker(
        Code.FIELD_CONFLICT,
        f"Helm 4 would stop with a conflict, since another manager has set {fields}",
        "to hand over the fields of former deployers, leave out --keys-only" if keys_only else "",
        "to leave the CRD as it is: --skip-crds"
        if is_crd_file
        else "to let that manager have it, leave the field out of the chart",
        "to overwrite it: deploy with --force-conflicts, or with --server-side=false",
    )


def hook_finding(live: LiveObject, hook: Document, events: frozenset[str]) -> Finding | None:
    """Reports a hook that would replace a live object. It blocks if it runs at one of this deploy's `events`."""
    if HOOK in live.annotations:
        return None
    now = hook.hook_events & events
    make = blocker if now else warning
    template = f" in {hook.source}" if hook.source else ""
    return make(
        Code.HOOK_REPLACES_OBJECT,
        f"the chart's {', '.join(sorted(now or hook.hook_events))} hook{template} has its name: "
        "Helm would delete it to run the hook, whatever marks it carries",
        "rename the hook, or turn it off in the values" + (", or deploy with --no-hooks" if now else ""),
        "if it may go: --allow hook-replaces-object" if now else "",
    )
