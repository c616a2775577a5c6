"""Tells the objects that something manages from those that were only made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from helm_adopt.helm.records.record import is_same_object
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Finding
from helm_adopt.model.keys import HOOK, RELEASE_NAME
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Owner
from helm_adopt.model.refs import Ref, Release
from helm_adopt.owners.claim_checks import claims_from, doubt_findings
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.release_checks import stale_findings, unchecked_releases
from helm_adopt.owners.releases import INSTANCE_LABEL
from helm_adopt.owners.rule import Evidence, evidence_on
from helm_adopt.owners.table import HELM
from helm_adopt.scan.summaries import Summary
from helm_adopt.session import Session

# As values of the managed-by label. Neither keeps a list of what it made.
_ONLY_MAKERS = frozenset({"kubectl", "kustomize"})
_KUBERNETES = Owner("Kubernetes", "", ("its kind, its marks or its field manager",))
_SIGNS_OF_A_RELEASE = frozenset({HELM_MANAGER, HOOK, INSTANCE_LABEL, RELEASE_NAME, "release"})
_DEPLOYED = "status=deployed"


class ManagerLookup:
    def __init__(self, session: Session, gitops_context: str = "") -> None:
        self._session = session
        self._lookup = OwnerLookup(session, gitops_context)
        self._hooks: dict[Ref, Release] = {}
        self._examined: set[Ref] = set()

    def unmanaged(self, summaries: Sequence[Summary]) -> list[Summary]:
        """Returns those that nothing manages. It looks no further into an object than that takes."""
        rest = [each for each in summaries if not each.live.owner_references and not each.is_kubernetes]
        deployed = self._deployed([each.live for each in rest])
        rest = [each for each in rest if each.live.ref not in deployed]
        self.examine(rest)
        return [each for each in rest if not self.managers(each)]

    def examine(self, summaries: Sequence[Summary]) -> None:
        """Looks up the owners of those that show any sign of one."""
        objects = [each.live for each in summaries if _has_sign_of_owner(each.live)]
        self._examined.update(live.ref for live in objects)
        self._lookup.examine(objects)
        self._find_hooks([live.ref for live in objects if HOOK in live.annotations])

    def managers(self, summary: Summary) -> tuple[Owner, ...]:
        """Returns the managers of an examined object, the strongest first."""
        live = summary.live
        if live.ref in self._examined:
            claims = self._lookup.claims(live)
            makers = {claim.rule.tool for claim in claims if not claim.rule.code or claim.name.lower() in _ONLY_MAKERS}
            if owners := tuple(owner for owner in self._lookup.owners(live) if owner.tool not in makers):
                return owners
            if release := self._hooks.get(live.ref):
                return (Owner(HELM.tool, f"release {release}", ("it is one of its hooks",)),)
        return (_KUBERNETES,) if summary.is_kubernetes else ()

    def former_release(self, live: LiveObject) -> Release | None:
        """Returns the release that the ownership metadata names, if that is gone or does not list the object."""
        claims = self._lookup.release_claims(live) if live.ref in self._examined else ()
        return next((claim.stored.release for claim in claims if claim.by_keys and not claim.counts), None)

    def findings(self, live: LiveObject) -> Iterator[Finding]:
        """Yields what is stale about an unmanaged object, and what could not be checked."""
        if live.ref not in self._examined:
            return
        for claim in self._lookup.claims(live):
            yield from doubt_findings(claim)
        for each in self._lookup.release_claims(live):
            yield from stale_findings(each)
        yield from unchecked_releases(self._lookup.releases.unchecked.get(live.ref))

    def _deployed(self, objects: Sequence[LiveObject]) -> set[Ref]:
        """Returns those that the deployed revision of their release lists, which spares reading its whole history."""
        keyed: dict[Release, set[Ref]] = {}
        for live in objects:
            if release := self._lookup.releases.named_by(live):
                keyed.setdefault(release, set()).add(live.ref)
        listed: set[Ref] = set()
        with suppress(AdoptError):  # the owner look-up meets the same error, and reports it
            for record in self._session.store.records(_scope(list(keyed)), labels=_DEPLOYED) if keyed else ():
                if refs := keyed.get(record.release):
                    with suppress(AdoptError):
                        listed.update(refs.intersection(record.live_refs(self._session.cluster.discovery)))
        return listed

    def _find_hooks(self, refs: Sequence[Ref]) -> None:
        """Finds the releases that run these as hooks. A hook has no keys, and is in no manifest."""
        with suppress(AdoptError):  # they then count as unmanaged, with the owner look-up's warning
            records = self._session.store.records(_scope(refs), labels="status notin (superseded,uninstalled)")
            for record in records if refs else ():
                hooks = [document.ref for hook in record.hooks for document in hook.documents("a hook")]
                for ref in refs:
                    if any(is_same_object(hook, ref, record.release.namespace) for hook in hooks):
                        self._hooks[ref] = record.release


def _has_sign_of_owner(live: LiveObject) -> bool:
    """Whether the owner look-up has anything to go by. Argo CD marks no CRD, so only its own list tells for those."""
    return live.ref.kind == "CustomResourceDefinition" or any(map(_is_sign, evidence_on(live)))


@lru_cache(maxsize=4096)
def _is_sign(evidence: Evidence) -> bool:
    return evidence.key in _SIGNS_OF_A_RELEASE or any(claim.rule.code for claim in claims_from([evidence]))


def _scope(things: Sequence[Ref] | Sequence[Release]) -> str:
    """Returns the one namespace that they are in, or none, which means all."""
    namespaces = {each.namespace for each in things} - {""}
    return namespaces.pop() if len(namespaces) == 1 else ""
