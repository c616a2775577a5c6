"""Live parts that a deploy leaves standing beside the chart's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from helm_adopt.helm.patches import merge_key
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, note
from helm_adopt.model.objects import FieldPath, LiveObject, value_at
from helm_adopt.model.refs import Json

# The server defaults none of these, so what stands there was put there by someone.
_OPEN_MAPS = frozenset({"data", "binaryData", "nodeSelector", "selector", "matchLabels", "limits", "requests"})
_OPTIONAL_PARTS = frozenset({"livenessProbe", "readinessProbe", "startupProbe", "command", "args", "envFrom"})
_SELECTOR = ("spec", "selector")


def leftover_findings(live: LiveObject, rendered: Json, result: Json, recreate: str) -> Iterator[Finding]:
    if live.ref.is_custom:
        return  # its CRD may default anything
    wanted = {**rendered, "data": {**(rendered.get("data") or {}), **(rendered.get("stringData") or {})}}
    paths = [
        path
        for part in ("spec", "data", "binaryData")
        for path in _leftovers(wanted.get(part), result.get(part), (part,))
        if live.ref.kind != "Job" or path[:2] != _SELECTOR  # the server writes a Job's selector
    ]
    containers = [path for path in paths if path[-2] == "containers"]
    selects_anew = live.ref.kind == "Service" and value_at(result, _SELECTOR) != live.at(*_SELECTOR)
    united = [path for path in paths if selects_anew and path[:2] == _SELECTOR]
    if containers:
        yield blocker(
            Code.MERGE_LEFTOVER,
            f"{_names(containers)} is not in the chart, and would keep running beside the chart's containers",
            "give the chart's container the live one's name, or add the live one to the chart",
            recreate,
            "if it is a sidecar that should stay: --allow merge-leftover",
        )
    if united:
        yield blocker(
            Code.MERGE_LEFTOVER,
            f"{_names(united)} would stay beside the chart's selector, and the Service may then match no pod",
            "use the live selector's keys in the chart",
            recreate,
        )
    if others := [path for path in paths if path not in containers and path not in united]:
        yield note(
            Code.MERGE_LEFTOVER,
            f"not in the chart, and left as it is: {_names(others)}",
            "add it to the chart if it is needed; else remove it by hand after the deploy",
        )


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
    elif key := merge_key(path[-1], result):
        by_key = {item.get(key): item for item in wanted} if merge_key(path[-1], wanted) else {}
        for item in result:
            item_path = (*path, f"[{key}={item[key]}]")
            if item[key] in by_key:
                yield from _leftovers(by_key[item[key]], item, item_path)
            else:
                yield item_path
