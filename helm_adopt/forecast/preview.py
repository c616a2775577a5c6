"""The diff of what a deploy will do to an object, and the live settings that it loses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from helm_adopt.forecast.answers import Conflict
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import diff_objects
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor

_BOOKKEEPING = frozenset({MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, "deprecated.daemonset.template.generation"})
_ROLLING_KINDS = frozenset({"Deployment", "StatefulSet", "DaemonSet"})


_SETTING = re.compile(
    r"^spec\.replicas$|^(data|binaryData)\."
    r"|\]\.(resources|env|envFrom|args|command)\b|\.spec\.(nodeSelector|tolerations|affinity|containers\[[^]]*\]$)"
)


def preview_of(live: LiveObject, result: Json, secrets: Redactor, conflicts: Sequence[Conflict] = ()) -> Preview:
    changes = (
        _with_writer(change, conflicts)
        for change in diff_objects(live.ref, live.body, result, secrets)
        if change.part == "field" or change.key not in _BOOKKEEPING
    )
    rolls = live.ref.kind in _ROLLING_KINDS and value_at(result, ("spec", "updateStrategy", "type")) != "OnDelete"
    return Preview(tuple(changes), rolls and value_at(result, ("spec", "template")) != live.at("spec", "template"))


def setting_findings(ref: Ref, preview: Preview, find_values: str) -> Iterator[Finding]:
    """Lists the live settings that are overwritten or removed. A Secret's are `secret-change`."""
    lost = [
        _setting(change)
        for change in preview.changes
        if change.action != "add" and change.part == "field" and _SETTING.search(change.key)
        if not (ref.is_secret or change.key.endswith("[order]"))
    ]
    if lost:
        message = f"the deploy overwrites or removes live settings: {listed(lost, 12)}"
        yield warning(Code.SETTING_LOST, message, "to keep them, put them into the chart's values", find_values)


def _setting(change: Change) -> str:
    name = change.key.removeprefix("spec.template.spec.").removesuffix(".value")
    is_short = isinstance(change.before, int | str) and len(str(change.before)) <= 24 and "\n" not in str(change.before)
    return f"{name} (now {change.before})" if is_short else name


def _with_writer(change: Change, conflicts: Sequence[Conflict]) -> Change:
    key = change.key if change.part == "field" else f"metadata.{change.part}s.{change.key}"
    writers = {
        each.manager for each in conflicts if key == each.key or key.startswith((f"{each.key}.", f"{each.key}["))
    }
    return replace(change, reason=f"replaces the value set by {', '.join(sorted(writers))}") if writers else change
