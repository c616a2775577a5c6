"""From the words of `pause` and `resume` to the objects whose tool is meant."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from helm_adopt.kube.references import resolve_kind
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import PAUSABLE, rule_of
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.table import ARGO_CD
from helm_adopt.session import Session

_LONGEST_CHAIN = 8


def owner_lookup_for(session: Session, words: Sequence[str], gitops_context: str) -> OwnerLookup:
    """Returns the look-up for these words: on the hub, where they name an Application, Kustomization or HelmRelease."""
    if gitops_context:
        hub = session.hub(gitops_context)
        try:
            kind = resolve_kind(hub.cluster.discovery, words[0].partition("/")[0].partition(",")[0])
        except AdoptError:
            kind = None
        if kind and rule_of(kind.ref("", "")):
            return OwnerLookup(hub, thorough=True)
    return OwnerLookup(session, gitops_context, thorough=True)


def deployed_objects(lookup: OwnerLookup, objects: Sequence[LiveObject]) -> list[LiveObject]:
    """Returns the objects that the tool deploys, such as a Pod's Deployment. An Application is read whole."""
    lookup.examine_chains(objects)
    return list({top.ref: top for top in (_top(lookup, live) for live in objects)}.values())


def words_by_namespace(refs: Iterable[Ref]) -> dict[str, list[str]]:
    """Returns the arguments that name these objects, by namespace."""
    words: dict[str, list[str]] = {}
    for ref in refs:
        words.setdefault(ref.namespace, []).append(str(ref))
    return words


def application_set_refusal(lookup: OwnerLookup, application_set: LiveObject, verb: str) -> Finding:
    ref = application_set.ref
    assert ARGO_CD.source
    children = [
        str(live.ref)
        for live in lookup.objects.every(ARGO_CD.source, metadata_only=True).objects
        if any(owner.get("uid") == application_set.uid for owner in live.owner_references)
    ]
    command = lookup.session.commands.adopt(verb, *(children or ["application/NAME"]), namespace=ref.namespace)
    message = f"{ref} has no switch of its own: its Applications do the syncing"
    return blocker(Code.GITOPS_OWNER, message, f"{verb} its Applications: {command}")


def _top(lookup: OwnerLookup, live: LiveObject) -> LiveObject:
    if rule_of(live.ref):
        return next(iter(lookup.objects.get(live.ref.group_kind, live.ref.namespace, live.ref.name).objects), live)
    for _ in range(_LONGEST_CHAIN):
        claims = [claim for claim in lookup.claims(live) if claim.counts]
        if any(claim.rule in PAUSABLE for claim in claims):
            break
        sources = [source for claim in claims for source in lookup.source_of(live, claim).objects]
        if not sources:
            break
        live = sources[0]
    return live
