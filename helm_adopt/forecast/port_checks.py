"""Node ports that pass between the Services of one deploy, which a dry run of each by itself cannot see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject, merged, value_at
from helm_adopt.model.refs import Json, Ref

_SERVICE = ("", "Service")
_ASSIGNED = "(assigned by the server)"
_CLUSTER_IPS = ("clusterIP", "clusterIPs")


def node_ports(body: Json) -> set[int]:
    ports = value_at(body, ("spec", "ports"))
    named = [value_at(each, ("nodePort",)) for each in ports] if isinstance(ports, list) else []
    return {
        each for each in (*named, value_at(body, ("spec", "healthCheckNodePort"))) if each and isinstance(each, int)
    }


def shared_port_findings(rendered: Mapping[Ref, Json], live: Mapping[Ref, LiveObject]) -> Iterator[tuple[Ref, Finding]]:
    """Yields each Service that asks for a free node port which an earlier Service of the deploy takes."""
    takers: dict[int, Ref] = {}
    for ref in (each for each in rendered if each.group_kind == _SERVICE):
        for port in sorted(_new_ports(ref, rendered, live)):
            if (first := takers.setdefault(port, ref)) != ref:
                message = f"it asks for the node port {port}, which {first} takes in the same deploy"
                yield ref, blocker(Code.INVALID_MERGE, message, "give one of them another node port, or none")


def served_by_freed_ports(
    rendered: Mapping[Ref, Json], live: Mapping[Ref, LiveObject], results: Mapping[Ref, Json]
) -> Iterator[Ref]:
    """Yields each Service all of whose new node ports are given up by Services that Helm updates before it.

    `rendered` is in Helm's order. Helm deletes last, so a Service that leaves the release frees nothing in time.
    """
    freed: set[int] = set()
    for ref in (each for each in rendered if each.group_kind == _SERVICE):
        is_served = bool(wanted := _new_ports(ref, rendered, live)) and wanted <= freed
        if is_served:
            yield ref
        if ref in live and (is_served or ref in results):
            freed |= node_ports(live[ref].body) - node_ports(results.get(ref, rendered[ref]))


def _new_ports(ref: Ref, rendered: Mapping[Ref, Json], live: Mapping[Ref, LiveObject]) -> set[int]:
    return node_ports(rendered[ref]) - (node_ports(live[ref].body) if ref in live else set())


def without_held_addresses(rendered: Json, live: Json) -> Json:
    """Returns a Service less its cluster IP and the node ports of its live namesake, so that a copy can be tried."""
    if rendered.get("kind") != "Service" or value_at(rendered, ("spec", "clusterIP")) == "None":
        return rendered
    held = node_ports(live)
    spec = {key: value for key, value in (rendered.get("spec") or {}).items() if key not in _CLUSTER_IPS}
    ports = [_without(port, "nodePort", held) for port in spec.get("ports") or ()]
    return {**rendered, "spec": {**_without(spec, "healthCheckNodePort", held), "ports": ports}}


def with_addresses_of(rendered: Json, result: Json) -> Json:
    """Returns the server's copy of such a Service with what was left out of it."""
    spec = rendered.get("spec") or {}
    named = {key: spec[key] for key in (*_CLUSTER_IPS, "healthCheckNodePort") if spec.get(key)}
    named |= {"clusterIPs": [named["clusterIP"]]} if "clusterIP" in named and "clusterIPs" not in named else {}
    pairs = zip(result["spec"].get("ports") or (), spec.get("ports") or (), strict=False)
    ports = [port | ({"nodePort": asked["nodePort"]} if asked.get("nodePort") else {}) for port, asked in pairs]
    return dict(merged(result, {"spec": {**named, "ports": ports or None}}))


def with_assigned_marked(result: Json, rendered: Json, live: Json) -> Json:
    """Returns a predicted Service with a word in place of each new address and port, which a dry run only makes up."""
    if result.get("kind") != "Service":
        return result
    spec, known = result.get("spec") or {}, node_ports(rendered) | node_ports(live)
    marks: dict[str, Any] = {}
    if spec.get("clusterIP") not in (value_at(each, ("spec", "clusterIP")) for each in (rendered, live)):
        marks = {key: _ASSIGNED for key in _CLUSTER_IPS if spec.get(key)}

    def marked(fields: Json, key: str) -> Json:
        return {**fields, key: _ASSIGNED} if fields.get(key) and fields[key] not in known else fields

    ports = {"ports": [marked(port, "nodePort") for port in spec["ports"]]} if spec.get("ports") else {}
    return {**result, "spec": {**marked(spec, "healthCheckNodePort"), **marks, **ports}}


def _without(fields: Any, key: str, held: set[int]) -> Any:
    return merged(fields, {key: None}) if value_at(fields, (key,)) in list(held) else fields


def as_updated(live: LiveObject, rendered: Json) -> Json:
    """Returns a Service as its update will leave it, where the server could not say. A port keeps its defaults."""
    known = {(port["port"], port["protocol"]): port for port in live.at("spec", "ports") or ()}
    wanted = value_at(rendered, ("spec", "ports")) or ()
    ports = [known.get((port.get("port"), port.get("protocol") or "TCP"), {}) | port for port in wanted]
    return dict(merged(merged(live.body, rendered), {"spec": {"ports": ports}}))
