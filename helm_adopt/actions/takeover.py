"""Who else has a claim to the objects of an adoption, and what has to happen before they change hands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from helm_adopt.actions.release_lookup import ReleaseLookup
from helm_adopt.actions.session import Session
from helm_adopt.checks.claims import claim_findings, claims_from, terminating_findings
from helm_adopt.checks.owner_marks import signs_on
from helm_adopt.checks.release_claims import release_findings
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Owner, Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.steps import Edit


@dataclass(frozen=True)
class TakeoverOptions:
    from_release: Release | None = None
    pause_gitops: bool = False
    gitops_context: str = ""


class Takeover:
    def __init__(
        self, session: Session, release: Release, objects: Sequence[LiveObject], templates: Mapping[Ref, str]
    ) -> None:
        self._session, self._release, self._templates = session, release, templates
        self._objects = {live.ref: live for live in objects}
        self._claims = {live.ref: claims_from(signs_on(live)) for live in objects}
        self._releases = ReleaseLookup(session, release).claims(objects)

    def owners(self, ref: Ref) -> tuple[Owner, ...]:
        releases = (each.owner() for each in self._releases[ref] if each.counts)
        return (*(claim.owner() for claim in self._claims[ref]), *releases)

    def findings(self, ref: Ref) -> tuple[Finding, ...]:
        findings = list(terminating_findings(self._objects[ref]))
        for each in self._releases[ref]:
            findings += release_findings(each, self._release, self._templates.get(ref, ""), self._session.commands)
        return (*findings, *(finding for claim in self._claims[ref] for finding in claim_findings(claim)))

    def is_former_manager(self, ref: Ref, manager: str) -> bool:
        return any(each.rule.code is Code.OTHER_TOOL and each.rule.writes_as(manager) for each in self._claims[ref])

    def edits(self, ref: Ref) -> tuple[Edit, ...]:
        return ()

    def preparation(self, refs: Sequence[Ref]) -> Plan:
        return Plan("prepare")


def assess_takeover(
    session: Session,
    release: Release,
    objects: Sequence[LiveObject],
    options: TakeoverOptions,
    templates: Mapping[Ref, str],
) -> Takeover:
    return Takeover(session, release, objects, templates)


def crd_owner_findings(
    session: Session, release: Release, objects: Sequence[LiveObject]
) -> Mapping[Ref, tuple[Finding, ...]]:
    """For existing CRDs that Helm 4 would apply over from a chart's crds/ folder."""
    return {
        ref: tuple(
            blocker(
                Code.OTHER_RELEASE,
                f"it belongs to {claim.stored.release.located} ({claim.stored.problem or claim.stored.state}), "
                "and Helm would overwrite it with the one in the chart's crds/ folder",
                "to leave it as it is: --skip-crds",
            )
            for claim in claims
            if claim.counts
        )
        for ref, claims in ReleaseLookup(session, release).claims(objects).items()
        if any(claim.counts for claim in claims)
    }
