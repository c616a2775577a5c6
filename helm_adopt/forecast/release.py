"""The forecast for a whole release: what Helm will create, change and delete, and what is wrong with that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from helm_adopt.forecast.answers import Attempt, Conflict, Forecast
from helm_adopt.forecast.checker import Checker
from helm_adopt.forecast.crd_schemas import is_crd
from helm_adopt.forecast.creations import creation_findings, try_creations, unnamed_hook_findings
from helm_adopt.forecast.deletions import Deletion, find_deletions
from helm_adopt.forecast.neighbours import Neighbours
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.forecast.port_checks import (
    as_updated,
    served_by_freed_ports,
    shared_port_findings,
    with_assigned_marked,
)
from helm_adopt.forecast.predictor import Predictor, Prerequisites
from helm_adopt.forecast.preview import preview_of
from helm_adopt.forecast.refusal_checks import (
    flag_findings,
    not_checked,
    repeat_findings,
    size_findings,
    unserved_findings,
)
from helm_adopt.forecast.rollback_checks import missing_use_findings
from helm_adopt.forecast.secret_checks import replaced_secret_keys
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.records.record import History
from helm_adopt.kube.cluster import Lookup
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Finding
from helm_adopt.model.objects import LiveObject, contents_of, merged
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, values_in
from helm_adopt.session import Session


class Standing(NamedTuple):
    """How an existing object stands to the release."""

    is_deployed: bool  # in the last good revision
    forgets_helm: bool  # Helm's managedFields entry is another release's, and will be handed over


@dataclass(frozen=True, repr=False)
class Update:
    seen: Forecast
    is_adoption: bool  # checked as strictly as an object that the release has never deployed
    findings: tuple[Finding, ...]
    conflicts: tuple[Conflict, ...]
    preview: Preview | None


@dataclass(frozen=True, repr=False)
class ReleaseForecast:
    checker: Checker
    updates: dict[Ref, Update]
    creations: list[Ref]
    deletions: list[Deletion]
    other_findings: dict[Ref, list[Finding]]  # on new objects and on hooks
    findings: tuple[Finding, ...]  # on no one object
    at_risk: list[LiveObject]  # Secrets that lose a value which no revision has
    unreadable: dict[Ref, AdoptError]


def forecast_release(
    session: Session,
    history: History,
    deploy: NextDeploy,
    standing: Callable[[LiveObject], Standing],
    guarded_command: str,
) -> ReleaseForecast:
    """Tries what the deploy changes as server dry runs, and checks the answers.

    `guarded_command` is the deploy to suggest. It is empty when this run is that deploy.
    """
    cluster, known = session.cluster, deploy.previous_live
    predictor, neighbours = Predictor(cluster, history, deploy), Neighbours(cluster)
    # Helm sends an object in the chart's API version, which may not be the base revision's.
    versions = {ref: ref.version for ref in deploy.previous}
    wanted = (*deploy.objects, *deploy.crds, *deploy.hooks)
    read = cluster.get_many(ref for ref in wanted if versions.get(ref) != ref.version)
    lookup = Lookup(known.found | read.found, known.unreadable | read.unreadable)
    existing = {ref: standing(lookup.found[ref]) for ref in (*deploy.objects, *deploy.crds) if ref in lookup.found}
    new = [ref for ref in deploy.objects if lookup.is_gone(ref)] if deploy.is_whole else []

    def update(ref: Ref) -> Forecast:
        return predictor.update(
            lookup.found[ref], is_deployed=existing[ref].is_deployed, forgets_helm=existing[ref].forgets_helm
        )

    answers = dict(zip(existing, cluster.map(update, existing, "predicting the deploy"), strict=True))
    attempts = try_creations(predictor, new, lookup, will_be_made=bool(guarded_command))
    rendered = {ref: document.body for ref, document in deploy.objects.items()}
    results = {ref: seen.result for ref, seen in answers.items() if seen.result}
    _set_aside_cured(deploy, answers, attempts, set(served_by_freed_ports(rendered, lookup.found, results)))

    after = {ref: LiveObject(ref, document.body) for ref, document in deploy.objects.items()}
    after |= {ref: LiveObject(ref, _as_it_will_be(seen)) for ref, seen in answers.items() if ref in after}
    bodies = [live.body for live in lookup.found.values()] + [
        each.body for each in (deploy.objects | deploy.hooks).values()
    ]
    secrets = Redactor(list(values_in(body)) for body in bodies if body.get("kind") == "Secret")
    checker = Checker(session, predictor, neighbours, after, secrets, guarded_command)
    updates = {ref: _checked(checker, seen, existing[ref]) for ref, seen in answers.items()}
    deletions = find_deletions(history.target, deploy, after, neighbours) if deploy.is_whole else []
    others = {ref: list(checker.hook_findings(lookup.found[ref])) for ref in deploy.hooks if ref in lookup.found}
    for ref, finding in (
        *creation_findings(checker, attempts, lookup.found),
        *repeat_findings(deploy, new),
        *shared_port_findings(rendered, lookup.found),
        *missing_use_findings(deploy, lookup.found, partial(cluster.get_many, metadata_only=True)),
    ):
        others.setdefault(ref, []).append(finding)

    tried = answers | {ref: attempts[ref] for ref in new}
    unchecked = {ref: each.unchecked for ref, each in tried.items() if each.unchecked}
    findings = (
        *unserved_findings(deploy.unserved, is_next=not guarded_command),
        *flag_findings(
            deploy.flags, deploy.method, updates=not deploy.installs or any(ref in deploy.objects for ref in existing)
        ),
        *unnamed_hook_findings(deploy),
        *size_findings(deploy.payload or {}),
        *_unchecked_findings(
            {ref: why for ref, why in unchecked.items() if ref not in updates or not updates[ref].is_adoption}, secrets
        ),
        *neighbours.findings(),
    )
    replaced_by_hooks = (
        lookup.found[ref] for ref, found in others.items() if ref in lookup.found and any(each.blocks for each in found)
    )
    going = (*replaced_by_hooks, *(each.live for each in deletions if not each.is_kept))
    losing = [
        *((seen.live, replaced_secret_keys(seen.live, seen.document.body, seen.result)) for seen in answers.values()),
        *((live, list(live.at("data") or ())) for live in going if live.ref.is_secret),
    ]
    at_risk = [live for live, keys in losing if checker.is_in_no_revision(live, keys)]
    return ReleaseForecast(checker, updates, new, deletions, others, findings, at_risk, lookup.unreadable)


def _set_aside_cured(
    deploy: NextDeploy, answers: dict[Ref, Forecast], attempts: dict[Ref, Attempt], get_ports: set[Ref]
) -> None:
    """Drops the refusals for want of something that the same deploy brings, or for a port that it frees."""
    written = {
        ref: seen.result
        for ref, seen in answers.items()
        if seen.result
        and contents_of(seen.result) != contents_of(seen.live.body)
        and (not is_crd(ref) or seen.result["spec"] != seen.live.at("spec"))
    }
    written |= {ref: deploy.objects[ref].body for ref in attempts if ref in deploy.objects}
    first_hooks = {ref: hook.body for ref, hook in deploy.first_hooks.items()}
    hooks = {ref: hook.body for ref, hook in deploy.hooks.items() if hook.hook_events & deploy.events}
    for_first_hooks, for_objects, for_last_hooks = (
        Prerequisites(each, deploy.method) for each in (first_hooks, written | first_hooks, written | hooks)
    )

    def is_cured(ref: Ref, document: Document, attempt: Attempt) -> bool:
        is_hook = document is deploy.hooks.get(ref)
        first = (for_first_hooks if ref in first_hooks else for_last_hooks) if is_hook else for_objects
        is_freed = ref in get_ports and attempt.wants_taken_port
        return is_freed or (bool(attempt.rejections) and first.cures(ref, document, attempt))

    for ref, seen in answers.items():
        if is_cured(ref, seen.document, seen):
            result = merged(seen.live.body, seen.document.body) if ref.is_custom else None
            result = as_updated(seen.live, seen.document.body) if ref in get_ports else result
            answers[ref] = replace(seen, result=result, rejections=(), is_creatable=True)
    for ref, attempt in attempts.items():
        if is_cured(ref, deploy.objects.get(ref) or deploy.hooks[ref], attempt):
            attempts[ref] = Attempt()


def _as_it_will_be(seen: Forecast) -> Json:
    return seen.result or dict(merged(seen.document.body, {"metadata": {"uid": seen.live.uid}}))


def _checked(checker: Checker, seen: Forecast, standing: Standing) -> Update:
    deploy, conflicts = checker.predictor.deploy, checker.predictor.conflicts(seen)
    is_adoption = not standing.is_deployed or (
        deploy.verb == "upgrade" and bool(deploy.base and deploy.base.is_rebuilt)
    )
    if not (deploy.is_whole or is_adoption or conflicts):
        return Update(seen, is_adoption, (), (), None)
    shown = seen.result and with_assigned_marked(seen.result, seen.document.body, seen.live.body)
    preview = preview_of(seen.live, shown, checker.secrets, seen.conflicts) if shown else None
    findings = tuple(checker.findings(seen, preview, is_adoption=is_adoption))
    if is_adoption and seen.unchecked:
        findings += (not_checked("what the deploy would do to it", seen.unchecked, checker.secrets),)
    return Update(
        seen, is_adoption, findings, conflicts, None if seen.is_ignored and checker.guarded_command else preview
    )


def _unchecked_findings(reasons: Mapping[Ref, str], secrets: Redactor) -> Iterator[Finding]:
    if reasons:
        what = f"what the deploy would do to {listed([str(ref) for ref in reasons])}"
        yield not_checked(what, next(iter(reasons.values())), secrets)
