"""Node ports that pass between the Services of one deploy, which a dry run of each by itself cannot see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from helm_adopt.forecast.deploy import Transition
from helm_adopt.model.kinds import SERVICE
from helm_adopt.model.objects import LiveObject, merged, value_at
from helm_adopt.model.refs import Json, Ref

_ASSIGNED = "(assigned by the server)"
_CLUSTER_IPS = ("clusterIP", "clusterIPs")


def node_ports(body: Json) -> set[int]:
    ports = value_at(body, ("spec", "ports"))
    named = [value_at(each, ("nodePort",)) for each in ports] if isinstance(ports, list) else []
    return {
        each for each in (*named, value_at(body, ("spec", "healthCheckNodePort"))) if each and isinstance(each, int)
    }


def served_by_freed_ports(objects: Mapping[Ref, Transition]) -> Iterator[Ref]:
    """Yields each Service all of whose new node ports are given up by Services that Helm updates before it.

    Helm deletes last, so a Service that leaves the release frees nothing in time.
    """
    freed: set[int] = set()
    for change in objects.values():
        is_served = bool(wanted := new_ports(change)) and wanted <= freed
        if is_served:
            yield change.ref
        if change.before and change.ref.group_kind == SERVICE and (is_served or change.answer.result):
            freed |= node_ports(change.before.body) - node_ports(change.answer.result or change.rendered)


def new_ports(change: Transition) -> set[int]:
    held = node_ports(change.before.body) if change.before else set()
    return node_ports(change.rendered) - held if change.ref.group_kind == SERVICE else set()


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
