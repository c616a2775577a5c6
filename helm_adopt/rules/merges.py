"""Where the merged object is not the chart's: live parts that stay, and parts of the chart that do not arrive."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.preview import preview_of
from helm_adopt.forecast.world import World
from helm_adopt.helm.patches import Method
from helm_adopt.helm.strategic_merge import merge_key
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.objects import FieldPath, LiveObject, value_at
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json
from helm_adopt.model.workloads import pod_spec_of
from helm_adopt.rules import remedies
from helm_adopt.rules.registry import rule

# The server defaults none of these, so what stands there was put there by someone.
_OPEN_MAPS = frozenset({"data", "binaryData", "nodeSelector", "selector", "matchLabels", "limits", "requests"})
_OPTIONAL_PARTS = frozenset({"livenessProbe", "readinessProbe", "startupProbe", "command", "args", "envFrom"})
_SELECTOR = ("spec", "selector")


@rule(Role.ADOPTED, every=True)
def leftovers(change: Transition, _: Deploy, world: World) -> Iterator[Finding]:
    """Reports live parts that stay beside the chart's, other than what a webhook adds to every such object."""
    live, result = change.before, change.answer.result
    # A CRD may default anything.
    if live is None or result is None or change.fate is Fate.RECREATED or live.ref.is_custom:
        return
    paths = _leftover_paths(change.rendered, result)
    if any(path[-2] in {"containers", "initContainers"} for path in paths) and (
        created := world.try_replacement(change).result
    ):
        paths = [path for path in paths if path in _leftover_paths(created, result)]
    accounts = {(pod_spec_of(body) or {}).get("serviceAccountName") or "default" for body in (live.body, result)}
    containers = [path for path in paths if path[-2] == "containers"]
    starters = [path for path in paths if path[-2] == "initContainers" and len(accounts) > 1]
    selects_anew = live.ref.kind == "Service" and value_at(result, _SELECTOR) != live.at(*_SELECTOR)
    united = [path for path in paths if selects_anew and path[:2] == _SELECTOR]
    recreate = remedies.recreate(live.ref)
    if containers:
        yield blocker(
            Code.MERGE_LEFTOVER,
            f"{_names(containers)} is not in the chart, and would keep running beside the chart's containers",
            "give the chart's container the live one's name, or add the live one to the chart",
            recreate,
            accept="if it is a sidecar that should stay",
        )
    if starters:
        yield blocker(
            Code.MERGE_LEFTOVER,
            f"{_names(starters)} is not in the chart, and would have to start under another ServiceAccount",
            "keep the live ServiceAccount in the chart, or remove that init container by hand first",
            recreate,
            accept="if it needs no rights",
        )
    if united:
        yield blocker(
            Code.MERGE_LEFTOVER,
            f"{_names(united)} would stay beside the chart's selector, and the Service may then match no pod",
            "use the live selector's keys in the chart",
            recreate,
        )
    if others := [path for path in paths if path not in {*containers, *starters, *united}]:
        yield note(
            Code.MERGE_LEFTOVER,
            f"the live object keeps what the chart does not have: {_names(others)}",
            "add it to the chart if it is needed; else remove it by hand after the deploy",
        )


@rule(*EXISTING, every=True)
def lost_list_items(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    """Reports list items of the chart that a client-side patch loses, since it tells items apart by one key alone."""
    live, rendered, result = change.before, change.rendered, change.answer.result
    if live is None or result is None or live.ref.is_custom or deploy.method is not Method.CLIENT_SIDE:
        return
    if change.fate is Fate.RECREATED or (result is live.body and change.role is Role.DEPLOYED):
        return
    root = (live.ref.kind,)
    missing = list(_missing(rendered, result, root))
    new = set(_missing(rendered, live.body, root))
    if lost := [path[1:] for path in missing if path not in new]:
        yield blocker(
            Code.INVALID_MERGE,
            f"Helm's patch would remove or overwrite {_names(lost)}, although the chart has it, because two "
            "items of that list have the same key",
            remedies.replace_in_place(deploy),
            remedies.recreate(live.ref),
        )
    elif missing:
        yield note(
            Code.INVALID_MERGE,
            f"Helm would report success and not add {_names([path[1:] for path in missing])}, because two "
            "items of that list have the same key",
            remedies.replace_in_place(deploy),
        )


@rule(*EXISTING, every=True)
def stale_custom_resource(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    if change.answer.unsent:
        preview = preview_of(LiveObject(change.ref, change.after), change.answer.unsent, deploy.secrets)
        yield from unsent_findings(preview, "set those fields by hand", remedies.replace_in_place(deploy))


def unsent_findings(preview: Preview, *ways: str) -> Iterator[Finding]:
    """Reports the chart's values that client-side Helm does not write to a custom resource."""
    if preview.changes:
        fields = listed([each.key for each in preview.changes])
        message = (
            f"Helm will report success and leave {fields} unchanged, since without server-side apply it sends a "
            "custom resource only what differs between two revisions"
        )
        yield warning(Code.CUSTOM_RESOURCE_NOT_UPDATED, message, *ways)


def _leftover_paths(wanted: Json, result: Json) -> list[FieldPath]:
    kind = str(result.get("kind"))
    return [
        path[1:]
        for part in ("spec", "data", "binaryData")
        for path in _leftovers(wanted.get(part), result.get(part), (kind, part))
        if path[:3] != ("Job", *_SELECTOR)  # the server writes a Job's selector
    ]


def _missing(wanted: Any, result: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yields the items of merged lists that a result lacks. Of a variable that is set twice, the last value counts."""
    if isinstance(wanted, dict):
        for name, child in wanted.items():
            yield from _missing(child, value_at(result, (name,)), (*path, name))
        return
    present = _items(result, path)
    for name, item in _items(wanted, path).items():
        if name not in present or (path[-1] == "env" and (item.get("value") or "") != present[name].get("value", "")):
            yield (*path, name)
        else:
            yield from _missing(item, present[name], (*path, name))


def _items(items: Any, path: FieldPath) -> dict[str, Json]:
    """Returns the items of a merged list by their names in a path. A port's name includes a protocol other than TCP."""
    key = merge_key(tuple(part for part in path if not part.startswith("["))) if isinstance(items, list) else None
    named = (item for item in (items if key else ()) if isinstance(item, dict))
    return {
        f"[{key}={item.get(key)}{'/' + other if (other := item.get('protocol') or 'TCP') != 'TCP' else ''}]": item
        for item in named
    }


def _names(paths: list[FieldPath]) -> str:
    return listed([dotted(path) for path in paths], 8)


def _leftovers(wanted: Any, result: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(result, dict):
        wanted = wanted if isinstance(wanted, dict) else {}
        for key, value in result.items():
            is_optional = key in _OPTIONAL_PARTS or (path[-1] in _OPEN_MAPS and not isinstance(value, dict))
            if is_optional and key not in wanted:
                yield (*path, key)
            else:
                yield from _leftovers(wanted.get(key), value, (*path, key))
        return
    in_chart = _items(wanted, path)
    for name, item in _items(result, path).items():
        yield from _leftovers(in_chart[name], item, (*path, name)) if name in in_chart else [(*path, name)]
