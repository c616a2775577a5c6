"""Objects as kubectl's command line names them: `secret/a`, `secrets a b`, `cm,secret -l app=web`."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice

from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import Discovery, GroupDownError, Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref

_FORMS = "Name objects as KIND/NAME..., as KIND NAME..., or as KIND[,KIND] -l SELECTOR."
_NAMES_TO_SUGGEST_FROM = 2000


def split_references(words: Sequence[str]) -> list[tuple[str, str]]:
    """Returns pairs of kind and name."""
    if words and "/" not in words[0]:
        if len(words) == 1:
            raise AdoptError(f'"{words[0]}" names no object', _FORMS)
        pairs = [(kind, name) for kind in words[0].split(",") for name in words[1:]]
    else:
        pairs = [(kind, name) for kind, _, name in (word.partition("/") for word in words)]
    for kind, name in pairs:
        if not kind or not name or "/" in name or "," in kind:
            spelled = name if "/" in name and name in words else f"{kind}/{name}".removesuffix("/")
            raise AdoptError(f'"{spelled}" does not fit here as an object', _FORMS)
    return pairs


def resolve_kind(discovery: Discovery, spelling: str) -> Resource:
    """Takes a kind, plural, singular or short name, with `.GROUP` or `.VERSION.GROUP` after it or without."""
    name, dot, qualifier = spelling.lower().partition(".")
    for names_of in (_full_names, _short_names):
        matches = [each for each in discovery.resources if name in names_of(each)]
        if dot:
            exact = [each for each in matches if qualifier.rstrip(".") in _qualifiers(each)]
            matches = exact or [each for each in matches if qualifier and each.group.startswith(f"{qualifier}.")]
        if matches:
            return _only_one(spelling, matches)
    for api_version in discovery.down:
        if dot and qualifier.endswith(api_version.partition("/")[0]):
            raise GroupDownError(api_version)
    known = {known for each in discovery.resources for known in _full_names(each)}
    nearest = get_close_matches(name, known, n=1)
    if nearest == [name]:
        nearest = sorted({each.qualified for each in discovery.resources if name in _full_names(each)})
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "`kubectl api-resources` lists the kinds."
    if discovery.down:
        hint += f" It may also belong to an API that does not answer: {listed(sorted(discovery.down))}."
    raise AdoptError(f'the cluster has no kind "{spelling}"', hint)


def _full_names(resource: Resource) -> tuple[str, ...]:
    return resource.plural, resource.singular or resource.kind.lower(), resource.kind.lower()


def _short_names(resource: Resource) -> tuple[str, ...]:
    return resource.short_names


def _qualifiers(resource: Resource) -> tuple[str, ...]:
    return resource.group, f"{resource.version}.{resource.group}".rstrip(".")


def _only_one(spelling: str, matches: list[Resource]) -> Resource:
    # As in kubectl, Kubernetes' own kind wins over a custom one of the same name.
    if built_in := [each for each in matches if not each.ref("", "").is_custom]:
        return min(built_in, key=lambda each: (each.group != "", each.group == "extensions"))
    choices = sorted({each.qualified for each in matches})
    if len(choices) > 1:
        raise AdoptError(f'the kind "{spelling}" is in several API groups', f"Use one of: {', '.join(choices)}.")
    return matches[0]


def resolve_references(discovery: Discovery, words: Sequence[str], namespace: str) -> list[Ref]:
    pairs = split_references(words)
    resources = {kind: resolve_kind(discovery, kind) for kind in dict(pairs)}
    return list(dict.fromkeys(resources[kind].ref(namespace, name) for kind, name in pairs))


def find_objects(
    cluster: Cluster, words: Sequence[str], namespace: str, selector: str | None = None, *, metadata_only: bool = False
) -> list[LiveObject]:
    """Returns the objects that a command line names. One that is missing or unreadable is an error."""
    if selector is None:
        return read_all(cluster, resolve_references(cluster.discovery, words, namespace), metadata_only=metadata_only)
    if not selector.strip():
        raise AdoptError("the selector is empty, and would match every object", "Pass one such as -l app=web.")
    if len(words) != 1 or "/" in words[0]:
        raise AdoptError("-l takes kinds, and no names", _FORMS)
    resources = dict.fromkeys(
        each for kind in words[0].split(",") if kind for each in _kinds_of(cluster.discovery, kind)
    )
    try:
        listings = cluster.map(
            lambda each: list(cluster.list_objects(each, namespace, selector, metadata_only=metadata_only)), resources
        )
    except ApiError as error:
        if error.status == 400:
            raise AdoptError(f"the selector is not valid: {error.cause}", "Pass one such as -l app=web.") from None
        raise
    return [live for listing in listings for live in listing]


def _kinds_of(discovery: Discovery, word: str) -> list[Resource]:
    """Returns the kinds of a category, such as `all`, or the one kind that the word names."""
    return [each for each in discovery.preferred_resources() if word in each.categories] or [
        resolve_kind(discovery, word)
    ]


def read_all(cluster: Cluster, refs: Sequence[Ref], *, metadata_only: bool = False) -> list[LiveObject]:
    found = cluster.get_many(refs, metadata_only=metadata_only).all_readable()
    if missing := [ref for ref in refs if ref not in found]:
        others = f" (nor {listed([str(ref) for ref in missing[1:]])})" if missing[1:] else ""
        raise AdoptError(f"there is no {missing[0].located}{others}", _where_to_look(cluster, missing[0]))
    return list(found.values())


def _where_to_look(cluster: Cluster, ref: Ref) -> str:
    resource = cluster.discovery.resource_of(ref)
    try:
        listing = cluster.list_objects(resource, ref.namespace, metadata_only=True) if resource else iter(())
        names = [live.ref.name for live in islice(listing, _NAMES_TO_SUGGEST_FROM)]
    except ApiError:
        names = []
    if resource and (nearest := get_close_matches(ref.name, names, n=1)):
        return f"Did you mean {resource.ref(ref.namespace, nearest[0])}?"
    if ref.namespace:
        return "Check the name, and the namespace (-n)."
    return "Check the name."
