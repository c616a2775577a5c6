"""Confirms the marks of Argo CD and Flux against the owner's own list, since marks get copied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from helm_adopt.model.commands import listed
from helm_adopt.model.keys import RELEASE_NAME
from helm_adopt.model.kinds import CRD, GroupKind
from helm_adopt.model.objects import LiveObject
from helm_adopt.owners.application_sets import set_starts_syncs
from helm_adopt.owners.argo_flux import (
    APPLICATION_SET_KIND,
    ARGO_LABELS,
    TRACKING_ID,
    GitopsApp,
    is_guarded,
    opt_out_of,
    tracked_instance,
)
from helm_adopt.owners.argo_names import ARGO_NAMESPACES, Candidate, meant_applications
from helm_adopt.owners.cache import Found, OwnerObjects
from helm_adopt.owners.claim_checks import Claim, ClaimStatus
from helm_adopt.owners.releases import INSTANCE_LABEL
from helm_adopt.owners.rule import Rule
from helm_adopt.owners.table import ARGO_CD, FLUX_HELM_RELEASE, FLUX_KUSTOMIZATION


class GitopsLookup:
    def __init__(self, here: OwnerObjects, hub: OwnerObjects | None, *, thorough: bool) -> None:
        """When `thorough`, the owners' lists are searched even for objects that bear no mark."""
        self._here, self._hub, self._thorough = here, hub, thorough
        self._places = [place for place in (hub, here) if place]

    def confirm(self, live: LiveObject, rule: Rule, marked: Claim | None) -> Claim | None:
        """Checks a rule's claim against the owner's own object. `marked` is what the object's marks alone say."""
        claim = self._argo(live, marked) if rule is ARGO_CD else self._flux(live, rule, marked)
        if claim and rule is FLUX_KUSTOMIZATION and (opt_out := opt_out_of(live)):
            return replace(claim, paused=f"the object has {opt_out}")
        if claim and claim.counts and claim.source and self._place_of(claim).app(claim.source).has_let_go(live):
            return claim.left_over(ClaimStatus.DISMISSED, "the object has left Git, and is guarded against deletion")
        return claim

    def helm_release(self, live: LiveObject) -> Claim:
        """Looks up the HelmRelease that an object's labels name, whether or not it lists the object."""
        return self._by_labels(live, Claim(FLUX_HELM_RELEASE, "", ()), needs_list=False)

    def _place_of(self, claim: Claim) -> OwnerObjects:
        return self._hub if claim.on_hub and self._hub else self._here

    def _argo(self, live: LiveObject, marked: Claim | None) -> Claim | None:
        tracked = "" if live.owner_references else tracked_instance(live)
        # Where there is a tracking-id, Argo CD goes by that, and the label is for display.
        labelled = (
            next(filter(None, map(live.labels.get, ARGO_LABELS)), "") if TRACKING_ID not in live.annotations else ""
        )
        if marked and (instance := tracked or labelled):
            return self._by_instance(live, marked, instance, is_tracking_id=bool(tracked))
        if marked or self._thorough or live.ref.group_kind == CRD:
            return self._by_list(live, ARGO_CD, marked)
        instance = live.labels.get(INSTANCE_LABEL, "")
        if not instance or live.owner_references:
            return None
        candidates, problem = self._applications(instance, live)
        weak = Claim(ARGO_CD, "", (f"label {INSTANCE_LABEL}={instance}",))
        if listers := [each for each in candidates if each.app.lists(live.ref) and each.deploys_here is not False]:
            return _by_sole_lister(live, weak, listers, has_mark=False)
        return weak.doubted(ClaimStatus.SUSPECTED, problem) if problem and not candidates else None

    def _by_instance(self, live: LiveObject, marked: Claim, instance: str, *, is_tracking_id: bool) -> Claim:
        namesakes, problem = self._applications(instance, live)
        meant = meant_applications(live, instance, namesakes, is_tracking_id=is_tracking_id)
        named = replace(marked, name=f"Application {instance.replace('_', '/')}")
        if len(meant) > 1 and (is_tracking_id or meant[0].app.lists(live.ref)):
            return named.doubted(ClaimStatus.UNVERIFIED, f"it may be any of {_names(meant)}")
        # Argo CD prunes what has its tracking-id, so that mark needs no list.
        claim = self._by_name(live, named, meant, problem, needs_list=not is_tracking_id)
        if namesakes and not (meant or problem) and claim.status is ClaimStatus.UNVERIFIED:
            why = "by its namespace, its installation or its destination"
            return replace(claim, doubt=f"the mark does not fit {_names(namesakes)}, {why}")
        return claim

    def _flux(self, live: LiveObject, rule: Rule, marked: Claim | None) -> Claim | None:
        if not (marked and live.labels.get(f"{_kind_of(rule)[0]}/name")):
            return self._by_list(live, rule, marked) if marked or self._thorough else None
        # The CRDs of a chart's crds/ folder get the labels, and may be on no list.
        return self._by_labels(live, marked, needs_list=live.ref.group_kind != CRD)

    def _by_labels(self, live: LiveObject, marked: Claim, *, needs_list: bool) -> Claim:
        group, _ = kind = _kind_of(marked.rule)
        name, namespace = live.labels[f"{group}/name"], live.labels.get(f"{group}/namespace", live.ref.namespace)
        answers = [(place, place.get(kind, namespace, name)) for place in self._places]
        candidates = [each for place, found in answers for each in self._candidates(place, found)]
        problem = next((found.problem for _, found in answers if found.problem), "")
        named = replace(marked, name=f"{namespace}/{name}")
        return self._by_name(live, named, candidates, problem, needs_list=needs_list)

    def _by_name(
        self, live: LiveObject, claim: Claim, candidates: Sequence[Candidate], problem: str, *, needs_list: bool
    ) -> Claim:
        possible = [each for each in candidates if each.deploys_here is not False]
        if not possible:
            if live.owner_references:
                return claim.doubted(ClaimStatus.DISMISSED, "the mark came from the object that owns this one")
            if not (problem or candidates) and RELEASE_NAME in live.annotations and is_guarded(live, claim.rule):
                why = f"{self._absence(claim.rule)}, and the mark looks left over from a hand-over to Helm"
                return claim.left_over(ClaimStatus.SUSPECTED, why)
            elsewhere = "the one of that name deploys to another cluster" if candidates else ""
            return claim.doubted(ClaimStatus.UNVERIFIED, problem or elsewhere or self._absence(claim.rule))
        best = max(possible, key=lambda each: (each.app.lists(live.ref), each.deploys_here is True))
        found = _held(claim, best)
        if best.app.lists(live.ref):
            return replace(found, evidence=(*claim.evidence, _listed(best.app)))
        if needs_list and (best.app.members is not None or live.owner_references):
            return found.doubted(
                ClaimStatus.DISMISSED, "it does not list the object, so the mark is a copy or a leftover"
            )
        return found

    def _by_list(self, live: LiveObject, rule: Rule, marked: Claim | None) -> Claim | None:
        """Searches the owners' lists for an object whose marks name none. A field manager proves only a past write."""
        kind = _kind_of(rule)
        claim = replace(marked, name="") if marked else Claim(rule, "", ())
        listers = [
            each
            for place in self._places
            for app in place.listing(kind, live.ref)
            if (each := self._candidate(place, app)).deploys_here is not False
        ]
        if listers:
            return _by_sole_lister(live, claim, listers, has_mark=marked is not None)
        problem = next(filter(None, (place.every(kind).problem for place in self._places)), "")
        is_copy = rule is ARGO_CD and TRACKING_ID in live.annotations
        if marked and not is_copy and not any(place.serves(kind) for place in self._places):
            problem = self._absence(rule)
        if problem and not live.owner_references:
            return claim.doubted(ClaimStatus.SUSPECTED, problem)
        why = "the tracking-id is a copy from another object" if is_copy else f"no {kind[1]} lists the object"
        return claim.doubted(ClaimStatus.DISMISSED, why) if marked else None

    def _applications(self, instance: str, live: LiveObject) -> tuple[list[Candidate], str]:
        kind = _kind_of(ARGO_CD)
        namespace, _, name = instance.rpartition("_")
        candidates: list[Candidate] = []
        problem = ""
        for place in self._places:
            unlisted = "" if namespace else place.every(kind, metadata_only=True).problem
            if namespace:
                namespaces = [namespace]
            elif unlisted:
                namespaces = list(dict.fromkeys((*ARGO_NAMESPACES, live.ref.namespace)))
            else:
                namespaces = [ref.namespace for ref in place.names(kind).get(name, ())]
            for found in (place.get(kind, each, name) for each in namespaces):
                candidates += self._candidates(place, found)
                problem = problem or unlisted or found.problem
        return candidates, problem

    def _candidates(self, place: OwnerObjects, found: Found) -> Iterator[Candidate]:
        return (self._candidate(place, place.app(live)) for live in found.objects)

    def _candidate(self, place: OwnerObjects, app: GitopsApp) -> Candidate:
        server = self._here.session.cluster.transport.server
        runs_here = place.session.cluster.transport.server == server
        return Candidate(app, place, not runs_here, app.deploys_to(server, runs_there=runs_here))

    def _absence(self, rule: Rule) -> str:
        kind = _kind_of(rule)
        where = "on this cluster or the hub" if self._hub else "on this cluster"
        if any(place.serves(kind) for place in self._places):
            return f"there is no such {kind[1]} {where}"
        return f"there are no {kind[1]}s {where}"


def _kind_of(rule: Rule) -> GroupKind:
    assert rule.source
    return rule.source


def _names(candidates: Sequence[Candidate]) -> str:
    return listed(sorted({each.app.name for each in candidates}))


def _listed(app: GitopsApp) -> str:
    return f"its status.{'resources' if app.is_argo else 'inventory'} lists the object"


def _held(claim: Claim, candidate: Candidate) -> Claim:
    app = candidate.app
    held = replace(claim, name=app.name, source=app.live, on_hub=candidate.on_hub, paused=app.how_paused)
    if claim.rule is FLUX_HELM_RELEASE and app.storage != app.release:
        way = (
            f"its records are in namespace {app.storage.namespace}, where Helm would make copies of its objects, so "
            f"deploy the chart in {app.release.namespace} with --from-release {app.storage} --pause-gitops; then "
            "delete the HelmRelease while it is suspended"
        )
        return replace(held, special_hand_over=way)
    for parent in app.live.owner_references if app.is_argo and held.paused else ():
        if parent.get("kind") == APPLICATION_SET_KIND[1]:
            found = candidate.place.get(APPLICATION_SET_KIND, app.live.ref.namespace, str(parent.get("name")))
            if set_starts_syncs(next(iter(found.objects), None), app.live):
                return replace(
                    held, special_threat="yes: at the next commit, when its ApplicationSet's RollingSync syncs it"
                )
    return held


def _by_sole_lister(live: LiveObject, claim: Claim, listers: Sequence[Candidate], *, has_mark: bool) -> Claim:
    """Gives the claim to the owner that lists the object, as a doubt if that may deploy to another cluster.

    A list has no cluster in it, and an owner may deploy the same names elsewhere.
    """
    best = max(listers, key=lambda each: (each.deploys_here is True, each.app.tracks_by_label(live)))
    found = replace(_held(claim, best), evidence=(*claim.evidence, _listed(best.app)))
    # A chart sets the instance label too, so on a Helm release's own object it shows nothing.
    is_only_helms = RELEASE_NAME in live.annotations and not (has_mark or is_guarded(live, claim.rule))
    is_labelled = best.app.tracks_by_label(live) and not is_only_helms
    if best.deploys_here or is_labelled or (has_mark and len(listers) == 1):
        return found
    return found.doubted(ClaimStatus.SUSPECTED, "it lists an object of this name, but perhaps on another cluster")
