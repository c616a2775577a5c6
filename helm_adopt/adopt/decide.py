"""Decides how to treat each existing object that a deploy will touch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.recreate_checks import spares_dependents, stranded_pods
from helm_adopt.adopt.select import Selection, TargetRelease
from helm_adopt.adopt.steps import Decision, Treatment, belongs_to, has_other_writers
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.forecast.object_checks import (
    Forecast,
    hook_finding,
    merge_findings,
    preview_of,
)
from helm_adopt.forecast.predictor import Predictor
from helm_adopt.helm.records.record import Record
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Severity, warning
from helm_adopt.model.keys import has_keys
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor, values_in
from helm_adopt.session import Session

_CURED_BY_RECREATING = {Code.IMMUTABLE_FIELD, Code.INVALID_MERGE, Code.MERGE_LEFTOVER}


@dataclass(frozen=True)
class Decided:
    decisions: list[Decision]
    ignored_by_helm: list[Ref]  # custom resources that client-side Helm will not update
    unreadable: dict[Ref, AdoptError]


def decide(
    session: Session, selection: Selection, deploy: NextDeploy, options: AdoptionOptions, *, guarded_command: str
) -> Decided:
    """Predicts the deploy for each existing object, and decides how to treat it.

    `guarded_command` is the deploy to suggest. It is empty when this run is that deploy.
    """
    cluster, target = session.cluster, selection.target
    # For most objects of a healthy release, the metadata shows that there is nothing to check.
    brief = cluster.get_many([*filter(target.lists, deploy.objects), *deploy.hooks], metadata_only=True)
    decider = _Decider(session, selection, deploy, options, guarded_command)
    settled = {ref: live for ref, live in brief.found.items() if ref in deploy.objects and decider.is_settled(live)}
    unsettled = (ref for ref in deploy.objects if not target.lists(ref) or (ref in brief.found and ref not in settled))
    whole = cluster.get_many([*unsettled, *deploy.crds])
    forecasts = cluster.map(decider.forecast, whole.found.values(), "predicting the deploy")

    bodies = [live.body for live in whole.found.values()] + [
        each.body for each in (*deploy.objects.values(), *deploy.hooks.values())
    ]
    secrets = Redactor(list(values_in(body)) for body in bodies if body.get("kind") == "Secret")
    decisions = {each.live.ref: decider.decision(each, secrets) for each in forecasts}
    decisions |= {ref: Decision(live, Treatment.LEAVE) for ref, live in settled.items()}
    for live in selection.chosen or ():
        if live.ref not in deploy.objects and live.ref not in decisions:
            decisions[live.ref] = Decision(live, Treatment.ADOPT, findings=(_not_in_chart(live.ref, deploy),))
    for ref, hook in deploy.hooks.items():
        if ref in brief.found and (finding := hook_finding(brief.found[ref], hook, deploy.events)):
            decision = decisions.get(ref) or Decision(brief.found[ref], Treatment.LEAVE)
            decisions[ref] = replace(decision, findings=(*decision.findings, finding))
    ignored = [
        each.live.ref for each in forecasts if each.is_ignored and decisions[each.live.ref].treatment is Treatment.ADOPT
    ]
    return Decided(list(decisions.values()), ignored, brief.unreadable | whole.unreadable)


def _not_in_chart(ref: Ref, deploy: NextDeploy) -> Finding:
    namesakes = [other.located for other in deploy.objects if other.group_kind == ref.group_kind]
    rendered = f"; of this kind it renders {listed(namesakes)}" if namesakes else ""
    return warning(
        Code.NOT_IN_CHART,
        f"the chart does not render it as an object of the release, so Helm will ignore it{rendered}",
        "add it to the chart, or set the values that make the chart use this name",
    )


@dataclass(frozen=True)
class _Decider:
    session: Session
    selection: Selection
    deploy: NextDeploy
    options: AdoptionOptions
    guarded_command: str

    def is_settled(self, live: LiveObject) -> bool:
        """Whether Helm will treat it as any other object of its release."""
        return self._is_an_ordinary_member(live) and not (self._predictor.minds_conflicts and has_other_writers(live))

    def _is_an_ordinary_member(self, live: LiveObject) -> bool:
        target = self.selection.target
        # After Helm's --take-ownership the old release still lists it, and has yet to let go.
        is_moving = any(record.lists(live.ref) for record in self._old_revisions)
        is_member = target.has_deployed(live) and has_keys(live, target.release)
        return is_member and not is_moving and live.ref not in self._chosen

    @cached_property
    def _old_revisions(self) -> list[Record]:
        old = self.options.from_release
        return list(TargetRelease.read(self.session, old).history.newest_first()) if old else []

    @cached_property
    def _chosen(self) -> frozenset[Ref]:
        return frozenset(live.ref for live in self.selection.chosen or ())

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.session, self.selection.target.history, self.deploy)

    def forecast(self, live: LiveObject) -> Forecast:
        is_anothers = not self.options.keys_only and not belongs_to(self.selection.target, live)
        return self._predictor.predict(live, forgets_helm=is_anothers)

    def decision(self, seen: Forecast, secrets: Redactor) -> Decision:
        live, target = seen.live, self.selection.target
        is_crd_file, owned = live.ref not in self.deploy.objects, has_keys(live, target.release)
        conflicts = self._predictor.conflicts(seen)
        if self._is_an_ordinary_member(live) and not conflicts:
            return Decision(live, Treatment.LEAVE)
        findings = tuple(self._findings(seen, secrets))
        preview = None if seen.is_ignored and self.guarded_command else preview_of(seen, secrets)
        if self.selection.chosen is not None and live.ref not in self._chosen and not owned:
            # Helm will refuse it, which keeps it safe for now.
            hints = (replace(each, severity=Severity.WARNING) if each.blocks else each for each in findings)
            return Decision(live, Treatment.LEAVE, findings=tuple(hints), preview=preview)
        cured = [each for each in findings if each.blocks and each.code in _CURED_BY_RECREATING]
        is_ours_to_delete = self.selection.chosen is None or live.ref in self._chosen
        if self.options.recreate and cured and seen.is_creatable and not is_crd_file and is_ours_to_delete:
            remaining = (each for each in findings if each.code not in _CURED_BY_RECREATING)
            return Decision(live, Treatment.RECREATE, findings=(*remaining, *self._spared_pods(seen)))
        drops_helm_update = any(conflict.manager == HELM_MANAGER for conflict in conflicts)
        return Decision(
            live,
            Treatment.HAND_OVER if is_crd_file else Treatment.ADOPT,
            drops_helm_update,
            findings,
            conflicts,
            preview,
        )

    def _spared_pods(self, seen: Forecast) -> Iterator[Finding]:
        live = seen.live
        if not spares_dependents(live):
            return
        first = live.at("spec", "ordinals", "start") or 0
        numbers = range(first, first + (live.at("spec", "replicas") or 0))
        refs = (Ref("", "Pod", live.ref.namespace, f"{live.ref.name}-{number}") for number in numbers)
        pods = self.session.cluster.get_many(refs, metadata_only=True)
        yield from stranded_pods(live, seen.document.body, pods.found.values(), self.session.commands)
        for error in list(pods.unreadable.values())[:1]:
            yield warning(
                Code.UNVERIFIED, f"could not check that the chart selects its pods: {error.cause}", error.next_step
            )

    def _findings(self, seen: Forecast, secrets: Redactor) -> Iterator[Finding]:
        yield from self._predictor.findings(seen, secrets)
        if seen.live.ref in self.deploy.objects and not self.selection.target.has_deployed(seen.live):
            yield from merge_findings(seen, guarded_command=self.guarded_command)
