"""Finds what `pause` switched off and nobody has resumed."""

from __future__ import annotations

from helm_adopt.gitops.pause_mark import PAUSED_LABEL, PauseMark, marks_on
from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.sweep import deployable_kinds, list_kinds
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import APPLICATION_SET_KIND, PAUSABLE, GitopsApp, rule_of
from helm_adopt.session import Session
from helm_adopt.threads import both

KEEPER_KINDS = (*(rule.source for rule in PAUSABLE if rule.source), APPLICATION_SET_KIND)


def find_paused(session: Session, namespace: str) -> tuple[list[Ref], list[str]]:
    """Returns what is paused, and what could not be checked. An empty namespace means all of them."""
    cluster = session.cluster
    kinds = [each for each in deployable_kinds(cluster.discovery) if each.namespaced or not namespace]
    # An owner may live in one namespace and deploy to another. Flux's opt-out may be on any kind.
    owner_kinds = [each for each in kinds if (each.group, each.kind) in KEEPER_KINDS]
    owners, others = both(
        lambda: list_kinds(cluster, owner_kinds, PAUSED_LABEL, metadata_only=False),
        lambda: list_kinds(
            cluster, (each for each in kinds if each not in owner_kinds), PAUSED_LABEL, namespace=namespace
        ),
    )
    unlisted = owners.unlisted + others.unlisted
    marks: list[tuple[LiveObject, PauseMark]] = []
    problems: list[str] = []
    for keeper in (*owners.objects, *others.objects):
        try:
            marks += ((keeper, mark) for mark in marks_on(keeper))
        except AdoptError as error:
            problems.append(error.cause)
    if unlisted:
        problems.append(f"could not look for pauses in {listed(sorted(unlisted), 3)}: they cannot be listed")
    concerned = {mark.paused for keeper, mark in marks if _concerns(session, keeper, mark, namespace)}
    while parents := {mark.paused for _, mark in marks if concerned.intersection(mark.children)} - concerned:
        concerned |= parents
    return sorted(concerned), problems


def _concerns(session: Session, keeper: LiveObject, mark: PauseMark, namespace: str) -> bool:
    try:
        paused = keeper if keeper.ref == mark.paused else session.cluster.get(mark.paused)
    except ApiError:
        paused = keeper
    if paused is None:
        return False
    if namespace in {"", paused.ref.namespace, *(ref.namespace for ref in mark.objects)}:
        return True
    return rule_of(paused.ref) is not None and GitopsApp(paused).touches(namespace)


def pause_findings(session: Session, namespace: str, gitops_context: str) -> list[Finding]:
    findings = []
    for place in [session, *([session.hub(gitops_context)] if gitops_context else [])]:
        pauses, problems = find_paused(place, namespace)
        for paused in pauses:
            resume = place.commands.adopt("resume", str(paused), *session.commands.consent, namespace=paused.namespace)
            message = f"{paused.located} is still paused by {session.commands.program}, so Git is not being deployed"
            findings.append(warning(Code.GITOPS_OWNER, message, f"once Git is as it should be: {resume}"))
        findings += (warning(Code.UNVERIFIED, problem) for problem in problems)
    return list(dict.fromkeys(findings))
