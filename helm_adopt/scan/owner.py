"""`owner`: who manages these objects, and on what evidence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from helm_adopt.gitops.parents import parent_findings
from helm_adopt.kube.references import find_objects
from helm_adopt.model.findings import Finding, Severity
from helm_adopt.model.keys import MANAGED_BY, RELEASE_NAME
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Owner
from helm_adopt.model.refs import Ref
from helm_adopt.owners.claim_checks import Standing, doubt_findings, terminating_findings
from helm_adopt.owners.lookup import OwnerSurvey
from helm_adopt.owners.release_checks import stale_findings, unchecked_releases
from helm_adopt.session import Session


@dataclass(frozen=True)
class OwnerReport:
    ref: Ref
    owners: tuple[Owner, ...]
    findings: tuple[Finding, ...]
    remarks: tuple[str, ...]  # on marks that look like an owner's and are not


def report_owners(
    session: Session, words: Sequence[str], selector: str | None, gitops_context: str
) -> list[OwnerReport]:
    survey = OwnerSurvey(session, gitops_context, thorough=True)
    objects = find_objects(session.cluster, words, session.namespace, selector, metadata_only=True)
    survey.examine_chains(objects)
    return [
        OwnerReport(live.ref, tuple(survey.chains(live)), tuple(_findings(survey, live)), tuple(_remarks(survey, live)))
        for live in objects
    ]


def _findings(survey: OwnerSurvey, live: LiveObject) -> Iterator[Finding]:
    yield from terminating_findings(live)
    for claim in survey.claims(live):
        yield from doubt_findings(claim)
        yield from (replace(each, severity=Severity.WARNING) for each in parent_findings(survey, live, claim))
    for each in survey.release_claims(live):
        if not each.counts and not live.owner_references:
            yield from stale_findings(each)
    yield from unchecked_releases(survey.releases.unchecked.get(live.ref))


def _remarks(survey: OwnerSurvey, live: LiveObject) -> Iterator[str]:
    for claim in survey.claims(live):
        if claim.standing is Standing.DISMISSED:
            yield f"not {claim.who}, despite the {claim.evidence[0]}: {claim.doubt}"
    releases = survey.release_claims(live)
    if live.owner_references:
        copied = (each.stored.release for each in releases if not each.counts)
        yield from (f"not {release.located}: Helm's keys were copied from its owner" for release in copied)
    elif not releases and live.labels.get(MANAGED_BY) == "Helm" and RELEASE_NAME not in live.annotations:
        yield f"{MANAGED_BY}=Helm without Helm's annotations: it was rendered from a chart, or has lost its keys"
