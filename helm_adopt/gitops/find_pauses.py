"""Finds what `pause` switched off and nobody has resumed."""

from __future__ import annotations

from helm_adopt.gitops.pause_mark import PAUSED_LABEL, PauseMark, marks_on
from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import APPLICATION_SET_KIND, PAUSABLE, GitopsApp, rule_of
from helm_adopt.owners.cache import gitops_session
from helm_adopt.session import Session

_KEEPERS = {*(rule.source for rule in PAUSABLE), APPLICATION_SET_KIND}
_NEVER_DEPLOYED = {"Event", "ComponentStatus", "Node", "Lease", "ControllerRevision"}


def find_paused(session: Session, namespace: str) -> tuple[list[tuple[Ref, Ref]], list[str]]:
    """Pairs of a paused object and what to pass to `resume`, and what could not be checked. "" is all namespaces."""
    cluster = session.cluster
    unlisted: list[str] = []

    def keepers(resource: Resource) -> list[LiveObject]:
        # An owner may live in one namespace and deploy to another. Flux's opt-out may be on any kind.
        is_owner = (resource.group, resource.kind) in _KEEPERS
        try:
            scope = "" if is_owner else namespace
            return list(cluster.list_objects(resource, scope, PAUSED_LABEL, metadata_only=not is_owner))
        except ApiError:
            unlisted.append(resource.qualified)
            return []

    resources = [
        each
        for each in cluster.discovery.preferred_resources()
        if {"list", "patch"} <= each.verbs and each.kind not in _NEVER_DEPLOYED and (each.namespaced or not namespace)
    ]
    marks: list[tuple[LiveObject, PauseMark]] = []
    problems: list[str] = []
    for keeper in (live for found in cluster.map(keepers, resources, "looking for pauses") for live in found):
        try:
            marks += ((keeper, mark) for mark in marks_on(keeper))
        except AdoptError as error:
            problems.append(error.cause)
    if unlisted:
        problems.append(f"could not look for pauses in {listed(sorted(unlisted), 3)}: they cannot be listed")
    concerned = {mark.paused for keeper, mark in marks if _concerns(session, keeper, mark, namespace)}
    while parents := {mark.paused for _, mark in marks if concerned.intersection(mark.children)} - concerned:
        concerned |= parents
    return [(ref, ref) for ref in sorted(concerned)], problems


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
    for place in [session, *([gitops_session(session, gitops_context)] if gitops_context else [])]:
        pauses, problems = find_paused(place, namespace)
        for paused, to_resume in pauses:
            resume = place.commands.adopt("resume", str(to_resume), namespace=to_resume.namespace)
            message = f"{paused.located} is still paused by {session.commands.program}, so Git is not being deployed"
            findings.append(warning(Code.GITOPS_OWNER, message, f"once Git is as it should be: {resume}"))
        findings += (warning(Code.UNVERIFIED, problem) for problem in problems)
    return list(dict.fromkeys(findings))
