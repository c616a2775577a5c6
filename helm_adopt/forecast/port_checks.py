"""Node ports that pass between the Services of one deploy, which a dry run of each by itself cannot see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref

_SERVICE = ("", "Service")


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
