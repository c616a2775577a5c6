"""GitOps tools as they bear on a repair: one that would undo it, and those that we left paused."""

from __future__ import annotations

from helm_adopt.actions.owner_objects import checked_hub
from helm_adopt.actions.owner_survey import OwnerSurvey
from helm_adopt.actions.paused import find_paused
from helm_adopt.actions.repair_guards import placed_refs
from helm_adopt.actions.session import Session
from helm_adopt.checks.claims import doubt_findings
from helm_adopt.checks.owner_rules import FLUX_HELM_RELEASE
from helm_adopt.helm.records import History, Record
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.objects import LiveObject

_FLUX_LABEL = "helm.toolkit.fluxcd.io/name"


def gitops_session(session: Session, gitops_context: str) -> Session:
    return checked_hub(session, gitops_context).session if gitops_context else session


def flux_findings(session: Session, history: History, gitops_context: str) -> list[Finding]:
    """Flux takes a record that someone else has edited for a foreign one, and upgrades over it."""
    if not (history.latest and (marked := _marked_by_flux(session, history.latest))):
        return []
    survey = OwnerSurvey(session, gitops_context)
    claim = next((each for each in survey.claims(marked) if each.rule is FLUX_HELM_RELEASE and each.counts), None)
    if claim is None:
        return []
    if claim.paused:
        return [note(Code.GITOPS_OWNER, f"{claim.who} manages the release, and will deploy it again once resumed")]
    remedies = [f"to repair it all the same: --allow {Code.GITOPS_OWNER.value}"]
    if source := claim.source:
        pause = survey.above(claim).session.commands.adopt("pause", str(source.ref), namespace=source.ref.namespace)
        remedies.insert(0, f"pause it first: {pause}")
    message = f"{claim.who} manages the release, and upgrades over a record that it did not write"
    return [blocker(Code.GITOPS_OWNER, message, *remedies), *doubt_findings(claim)]


def pause_findings(session: Session, namespace: str, gitops_context: str) -> list[Finding]:
    findings = []
    for place in [session, *([gitops_session(session, gitops_context)] if gitops_context else [])]:
        pauses, problems = find_paused(place, namespace)
        for paused, to_resume in pauses:
            resume = place.commands.adopt("resume", str(to_resume), namespace=to_resume.namespace)
            message = f"{paused.located} is still paused by {session.commands.program}, so Git is not being deployed"
            findings.append(warning(Code.GITOPS_OWNER, message, f"once Git is as it should be: {resume}"))
        findings += (warning(Code.UNVERIFIED, problem) for problem in problems)
    return list(dict.fromkeys(findings))


def _marked_by_flux(session: Session, record: Record) -> LiveObject | None:
    """Flux labels the objects as it renders them, so the record has the labels even where no object exists."""
    if _FLUX_LABEL not in record.manifest or not (refs := placed_refs(session, record)):
        return None
    try:
        bodies = {(document.ref.kind, document.ref.name): document.body for document in record.documents}
    except AdoptError:
        return None
    stored = (LiveObject(ref, bodies[ref.kind, ref.name]) for ref in refs)
    return next((each for each in stored if _FLUX_LABEL in each.labels), None)
