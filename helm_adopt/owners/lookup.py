"""Every claim to a set of objects: the rules of the owner table, each checked with its owner where that can be done."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import HOOK
from helm_adopt.model.kinds import CRD
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.plan import Owner
from helm_adopt.model.refs import Ref, Release, is_path_segment
from helm_adopt.owners.argo_flux import PAUSABLE, GitopsApp
from helm_adopt.owners.cache import Found, OwnerObjects
from helm_adopt.owners.claim_checks import Claim, ClaimStatus, claims_from
from helm_adopt.owners.gitops_claims import GitopsLookup
from helm_adopt.owners.release_checks import Membership, ReleaseClaim, StoredRelease
from helm_adopt.owners.releases import INSTANCE_LABEL, ReleaseLookup
from helm_adopt.owners.rule import Evidence, Place, evidence_on
from helm_adopt.owners.table import FLUX_HELM_RELEASE, K3S_HELM_CONTROLLER, RULES
from helm_adopt.session import Session

_HELM_CHART = ("helm.cattle.io", "HelmChart")
_FLUX_NAME, _FLUX_NAMESPACE = "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"
_LONGEST_CHAIN = 12


class OwnerLookup:
    def __init__(
        self, session: Session, gitops_context: str = "", *, own: Release | None = None, thorough: bool = False
    ) -> None:
        self.session = session
        self.objects = OwnerObjects(session)
        self.hub = OwnerObjects(session.hub(gitops_context)) if gitops_context else None
        self.releases = ReleaseLookup(session, own, thorough=thorough)
        self._own, self._thorough = own, thorough
        self._gitops = GitopsLookup(self.objects, self.hub, thorough=thorough)
        self._claims: dict[Ref, list[Claim]] = {}
        self._release_claims: dict[Ref, list[ReleaseClaim]] = {}

    def examine(self, objects: Iterable[LiveObject]) -> None:
        """Looks up the owners of many objects at once. The other methods do so for one, where they must."""
        new = [live for live in objects if live.ref not in self._claims]
        if not new:
            return
        by_release = self.releases.claims(new)
        self._release_claims.update({live.ref: by_release.get(live.ref, []) for live in new})
        marked = [(live, claims_from([*evidence_on(live), *self._release_evidence(live.ref)])) for live in new]
        # One object for each owner goes first, in parallel. The others then find every answer waiting.
        firsts = {_leads(*pair): pair for pair in marked}
        self.session.cluster.map(lambda pair: self._confirmed(*pair), firsts.values(), "looking up owners")
        self._claims.update({live.ref: self._confirmed(live, claims) for live, claims in marked})
        for live in new:
            known = self._release_claims[live.ref]
            if (apart := self._claim_kept_apart(live)) and all(e.stored.address != apart.stored.address for e in known):
                known.append(apart)

    def claims(self, live: LiveObject) -> list[Claim]:
        self.examine([live])
        return self._claims[live.ref]

    def release_claims(self, live: LiveObject) -> list[ReleaseClaim]:
        self.examine([live])
        return self._release_claims[live.ref]

    def records_of(self, helm_release: GitopsApp) -> StoredRelease:
        """Returns a HelmRelease's own records, even where a second release has the same name and namespace."""
        release, storage = helm_release.release, helm_release.storage
        if storage == release:
            return self.releases.stored(release)
        return self.releases.kept_apart(release, storage.namespace)

    def _claim_kept_apart(self, live: LiveObject) -> ReleaseClaim | None:
        """Finds records that list the object, and that Flux keeps in another namespace than its annotation names."""
        named = self.releases.named_by(live) if _FLUX_NAME in live.labels else None
        if named is None or live.owner_references:
            return None
        if source := self._gitops.helm_release(live).source:
            if (app := GitopsApp(source)).storage == app.release:
                return None
            stored = self.records_of(app)
        else:  # the records outlive a HelmRelease that was deleted while suspended
            stored = self.releases.kept_apart(named, "")
            if stored.error and is_path_segment(beside := live.labels.get(_FLUX_NAMESPACE, "")):
                stored = self.releases.kept_apart(named, beside)
            if stored.error:
                return None  # the HelmRelease's claim is unverified, and blocks
        claim = ReleaseClaim(stored, live.ref, by_keys=named == stored.release)
        return claim if claim.counts and stored.address != self._own else None

    def installers(self, history: History, new_record: Record | None, objects: Iterable[LiveObject]) -> list[Claim]:
        """Returns the claims of controllers that install this release. `objects` are the release's live ones."""
        record = history.latest or new_record
        if record is None:
            return []
        release = Release(history.release.name, record.target_namespace)
        claims = claims_from(self._installer_evidence(release, record))
        if problem := self.objects.every(_HELM_CHART).problem:
            claims.append(Claim(K3S_HELM_CONTROLLER, "", (), ClaimStatus.SUSPECTED, problem))
        # Flux labels objects as it renders them, so the record has the labels even where no object exists.
        rendered = self._helm_releases(_labelled_by_flux(record))
        for name, claim in (self._helm_releases(objects) | rendered).items():
            if claim.source:
                app = GitopsApp(claim.source)
                is_its_own = app.release == release and (app.storage == history.release or history.latest is None)
                claims += [claim] if is_its_own else []
            elif name in rendered or history.latest is None:  # else the labels are left from before a move
                claims.append(claim)
        return claims

    def _helm_releases(self, objects: Iterable[LiveObject]) -> dict[str, Claim]:
        labelled = (live for live in objects if _FLUX_NAME in live.labels)
        samples = {(live.labels[_FLUX_NAME], live.labels.get(_FLUX_NAMESPACE)): live for live in labelled}
        return {claim.name: claim for claim in map(self._gitops.helm_release, samples.values())}

    def above(self, claim: Claim) -> OwnerLookup:
        """Returns the look-up for the cluster that holds this owner's own object."""
        return self._hub_lookup if claim.on_hub else self

    def source_of(self, live: LiveObject, claim: Claim) -> Found:
        """Returns the owner's own object, which for an ownerReference is only read now."""
        if claim.source:
            return Found((claim.source,))
        for reference in live.owner_references:
            kind, name = str(reference.get("kind")), str(reference.get("name"))
            if claim.name == f"{kind} {name}":
                group = str(reference.get("apiVersion")).rpartition("/")[0]
                return self.objects.get((group, kind), live.ref.namespace, name)
        return Found()

    def owners(self, live: LiveObject) -> tuple[Owner, ...]:
        """Returns the owners, the strongest first and without their parents."""
        return tuple(owner for owner, _ in self._ranked(live))

    def chains(self, live: LiveObject, below: tuple[Ref, ...] = ()) -> Iterator[Owner]:
        """Yields the owners, each with the owner of its own object as its parent, and so on up."""
        for owner, claim in self._ranked(live):
            found = self.source_of(live, claim) if claim and len(below) < _LONGEST_CHAIN else Found()
            if found.problem:
                yield replace(owner, evidence=(*owner.evidence, f"its own owner is not known: {found.problem}"))
            elif claim and found.objects and found.objects[0].ref not in (*below, live.ref):
                yield replace(owner, parent=next(self.above(claim).chains(found.objects[0], (*below, live.ref)), None))
            else:
                yield owner

    def examine_chains(self, objects: Sequence[LiveObject]) -> None:
        """Looks up what `chains` will need, level by level."""
        for _ in range(_LONGEST_CHAIN):
            self.examine(objects)
            links = {
                (live.ref.namespace, claim.name): (live, claim)
                for live in objects
                for claim in self._claims[live.ref]
                if claim.counts and not claim.on_hub
            }
            found = self.session.cluster.map(lambda link: self.source_of(*link), links.values(), "looking up owners")
            objects = [source for each in found for source in each.objects if source.ref not in self._claims]

    @cached_property
    def _hub_lookup(self) -> OwnerLookup:
        assert self.hub
        return OwnerLookup(self.hub.session, thorough=self._thorough)

    def _ranked(self, live: LiveObject) -> list[tuple[Owner, Claim | None]]:
        claims = [claim for claim in self.claims(live) if claim.counts]
        return [
            *((claim.owner(), claim) for claim in claims if claim.rule.code),
            *((claim.owner(), None) for claim in self.release_claims(live) if claim.counts),
            *((claim.owner(), claim) for claim in claims if not claim.rule.code),
        ]

    def _holding(self, ref: Ref) -> Iterator[StoredRelease]:
        return (claim.stored for claim in self._release_claims[ref] if claim.membership is Membership.LISTS)

    def _release_evidence(self, ref: Ref) -> Iterator[Evidence]:
        for stored in self._holding(ref):
            yield from self._installer_evidence(stored.release, stored.current[0])

    def _installer_evidence(self, release: Release, record: Record) -> Iterator[Evidence]:
        """Yields the signs of tools that install real releases, and mark the release rather than its objects."""
        annotations = value_at(record.payload, ("chart", "metadata", "annotations")) or {}
        yield from (Evidence(Place.CHART, key, value or "") for key, value in annotations.items())
        for chart in self.objects.every(_HELM_CHART).objects:
            installed = Release(chart.ref.name, chart.at("spec", "targetNamespace") or chart.ref.namespace)
            if installed == release and "helmcharts.helm.cattle.io/unmanaged" not in chart.annotations:
                yield Evidence(Place.INSTALLER, chart.ref.kind, f"{chart.ref.namespace}/{chart.ref.name}")

    def _confirmed(self, live: LiveObject, marked: list[Claim]) -> list[Claim]:
        by_rule = {claim.rule: claim for claim in marked}
        claims = [self._with_source(live, claim) for claim in marked if claim.rule not in PAUSABLE]
        for rule in PAUSABLE:
            if claim := self._gitops.confirm(live, rule, by_rule.get(rule)):
                claims.append(self._with_release(live, claim) if rule is FLUX_HELM_RELEASE else claim)
        if any(self._holding(live.ref)) and (problem := self.objects.every(_HELM_CHART).problem):
            claims.append(Claim(K3S_HELM_CONTROLLER, "", (), ClaimStatus.SUSPECTED, problem))
        return sorted(claims, key=lambda claim: RULES.index(claim.rule))

    def _with_source(self, live: LiveObject, claim: Claim) -> Claim:
        """Adds the controller's own object, where a mark names one in the same namespace."""
        if not (claim.rule.source and claim.name):
            return claim
        found = self.objects.get(claim.rule.source, live.ref.namespace, claim.name)
        named = replace(claim, name=f"{claim.rule.source[1]} {claim.name}")
        if found.problem:
            return named.doubted(ClaimStatus.UNVERIFIED, found.problem)
        return (
            replace(named, source=found.objects[0])
            if found.objects
            else named.doubted(ClaimStatus.DISMISSED, "it is gone")
        )

    def _with_release(self, live: LiveObject, claim: Claim) -> Claim:
        """Checks a HelmRelease's claim against its release's manifest, which was its only list before inventories."""
        if not (claim.source and claim.counts and claim.source.at("status", "inventory") is None):
            return claim
        app, named = GitopsApp(claim.source), self.releases.named_by(live)
        own = app.release
        is_on_no_manifest = named is None and (live.ref.group_kind == CRD or HOOK in live.annotations)
        is_half_moved = named == own == app.storage and bool(claim.paused)
        if is_on_no_manifest or is_half_moved:
            return claim
        stored = self.records_of(app)
        if stored.current and stored.membership_of(live.ref) is Membership.NONE:
            return claim.left_over(ClaimStatus.DISMISSED, f"its {own.located} does not list the object")
        return claim


def _leads(live: LiveObject, claims: list[Claim]) -> tuple[str, ...]:
    """Returns a key that is the same for objects that lead to the same look-ups."""
    names = (claim.name.partition(":")[0] for claim in claims if claim.rule.source)
    return live.ref.namespace, live.labels.get(INSTANCE_LABEL, ""), *names


def _labelled_by_flux(record: Record) -> list[LiveObject]:
    try:
        documents = record.documents if _FLUX_NAME in record.manifest else []
    except AdoptError:
        return []
    return [LiveObject(replace(each.ref, namespace=record.target_namespace), each.body) for each in documents]
