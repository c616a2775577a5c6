"""Groups objects into applications: by their labels, and those without one by what refers to what."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

from helm_adopt.model.keys import RELEASE_NAME, RELEASE_NAMESPACE
from helm_adopt.model.kinds import NAMESPACE
from helm_adopt.model.references import WORKLOADS
from helm_adopt.model.refs import Ref
from helm_adopt.scan.summaries import Summary

T = TypeVar("T")

_INSTALLATION_LABELS = ("app.kubernetes.io/part-of", "app.kubernetes.io/instance")
# A program such as redis may be a part of several applications.
_PROGRAM_LABELS = ("app.kubernetes.io/name", "app", "k8s-app")

_Links = Mapping[Ref, Collection[Ref]]


class Application(NamedTuple):
    namespace: str  # for a cluster-scoped object, the one namespace that it serves
    name: str  # empty where nothing shows one


def application_label(summary: Summary) -> tuple[str, str] | None:
    """Returns the key and value of the label that says best which application the object belongs to."""
    return _label(summary, (*_INSTALLATION_LABELS, *_PROGRAM_LABELS))


def group_by_application(summaries: Mapping[Ref, Summary]) -> dict[Ref, Application]:
    links = _links(summaries)
    names = _labelled(summaries)
    for ref in links:
        if ref not in names and ref.group_kind in WORKLOADS:
            names[ref] = (
                _only(names[other] for other in links[ref] if summaries[other].pod_selector and other in names)
                or ref.name
            )
    _spread(names, links)
    places = defaultdict(set)
    for ref, name in names.items():
        if ref.namespace:
            places[name].add(ref.namespace)
    return {
        ref: Application(
            ref.namespace or _only(_namespaces_served(ref, summaries, links) or places[names.get(ref, "")]) or "",
            names.get(ref, ""),
        )
        for ref in summaries
    }


def _label(summary: Summary, keys: Iterable[str]) -> tuple[str, str] | None:
    labels = summary.live.labels
    for key in keys:
        if value := labels.get(key) or summary.pod_labels.get(key):
            return key, value
    return None


def _labelled(summaries: Mapping[Ref, Summary]) -> dict[Ref, str]:
    """Names objects by label. One with only a program's label goes where the others with that label are."""
    names, programs, installations = {}, [], defaultdict(set)
    for ref, summary in summaries.items():
        installation, program = _label(summary, _INSTALLATION_LABELS), _label(summary, _PROGRAM_LABELS)
        if name := installation[1] if installation else summary.live.annotations.get(RELEASE_NAME):
            names[ref] = name
            installations[ref.namespace, program and program[1]].add(name)
        elif program:
            programs.append((ref, program[1]))
    return names | {ref: _only(installations.get((ref.namespace, name), ())) or name for ref, name in programs}


def _links(summaries: Mapping[Ref, Summary]) -> _Links:
    """Returns, for each object that has any, the objects that it refers to or that refer to it."""
    with_label = defaultdict(list)
    for ref, summary in summaries.items():
        for label in () if summary.live.owner_references else summary.pod_labels.items():
            with_label[ref.namespace, label].append(ref)
    links = defaultdict(set)
    for ref, summary in summaries.items():
        targets = [other for other in summary.references if other in summaries]
        if wanted := summary.pod_selector.items():
            fewest = min((with_label[ref.namespace, label] for label in wanted), key=len)
            targets += (other for other in fewest if wanted <= summaries[other].pod_labels.items())
        for other in targets:
            links[ref].add(other)
            links[other].add(ref)
    return dict(links)


def _spread(names: dict[Ref, str], links: _Links) -> None:
    """Gives each unnamed object the name of its nearest named ones. What several applications share gets none."""
    reached, last = set(names), list(names)
    while last:
        offered = defaultdict(set)
        for ref in last:
            for other in links.get(ref, ()):
                if other not in reached:
                    offered[other].add(names[ref])
        reached.update(offered)
        found = {ref: name for ref, offers in offered.items() if (name := _only(offers))}
        names.update(found)
        last = list(found)


def _namespaces_served(ref: Ref, summaries: Mapping[Ref, Summary], links: _Links) -> set[str]:
    """Returns the namespaces that a cluster-scoped object points at, itself or through the bindings of a role."""
    if ref.group_kind == NAMESPACE:
        return {ref.name}
    if namespace := summaries[ref].live.annotations.get(RELEASE_NAMESPACE):
        return {namespace}
    sources = links.get(ref, ()) if ref.kind == "ClusterRole" else (ref,)
    return {each.namespace for source in sources for each in (source, *summaries[source].references)} - {""}


def _only(values: Iterable[T]) -> T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
