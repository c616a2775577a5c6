"""The environment variables through which a workload gets its passwords."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import is_password, stored_data
from helm_adopt.model.workloads import containers_of, maps_at

_SOURCES = {"secret": "Secret", "configMap": "ConfigMap"}


class Variable(NamedTuple):
    name: str
    source: Ref  # a Secret, a ConfigMap, or the workload itself
    key: str
    value: str | None  # in base64, as a Secret stores it. None where the source does not have it


def password_variables(ref: Ref, workload: Json, read: Callable[[Ref], Json]) -> Iterator[Variable]:
    """Yields each main container's variables that are called like passwords. `read` gives a source's body."""

    def data_of(source: Ref) -> dict[str, str]:
        body = read(source)
        return stored_data(body if source.is_secret else {"stringData": body.get("data")})

    def sources(part: object, suffix: str) -> Iterator[tuple[Ref, str]]:
        for word, kind in _SOURCES.items():
            if name := value_at(part, (word + suffix, "name")):
                yield Ref("", kind, ref.namespace, str(name)), str(value_at(part, (word + suffix, "key")))

    for container in containers_of(workload):
        found: dict[str, Variable] = {}  # a later one wins
        for each in maps_at(container, "envFrom"):
            for source, _ in sources(each, "Ref"):
                named = ((f"{each.get('prefix') or ''}{key}", key, value) for key, value in data_of(source).items())
                found |= {name: Variable(name, source, key, value) for name, key, value in named if is_password(name)}
        for each in maps_at(container, "env"):
            if is_password(name := str(each.get("name"))):
                is_literal = not each.get("valueFrom") and "$(" not in str(each.get("value"))
                found[name] = Variable(
                    name, ref, name, stored_data({"stringData": each}).get("value", "") if is_literal else None
                )
                for source, key in sources(each.get("valueFrom"), "KeyRef"):
                    found[name] = Variable(name, source, key, data_of(source).get(key))
        yield from found.values()
