"""`resume`: puts back what `pause` switched off, from the object up to the parents that were paused for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from helm_adopt.gitops.edits import PlacedPlan, Switchboard
from helm_adopt.gitops.pause_mark import PAUSED_LABEL, Switch, erased, mark_for
from helm_adopt.gitops.resume_checks import Fights
from helm_adopt.gitops.select import application_set_refusal, deployed_objects, survey_for, words_by_namespace
from helm_adopt.kube.references import find_objects, read_all, resolve_references
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Outcome
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import APPLICATION_SET_KIND, PAUSABLE, Deployer, rule_of
from helm_adopt.owners.claim_checks import Claim, doubt_findings
from helm_adopt.owners.lookup import OwnerSurvey
from helm_adopt.owners.table import FLUX_KUSTOMIZATION
from helm_adopt.session import Session


def plan_resume(session: Session, words: Sequence[str], selector: str | None, gitops_context: str) -> PlacedPlan:
    survey = survey_for(session, words, gitops_context)
    resumer, cluster = _Resumer(survey), survey.session.cluster
    if selector is None:
        refs = resolve_references(cluster.discovery, words, session.namespace)
        found = cluster.get_many(refs, metadata_only=True).found
        # An object may be gone because of the pause. Any other that could not be read is an error.
        unknown = [ref for ref in refs if ref not in found and not resumer.resume_for_missing(ref)]
        named = [*found.values(), *read_all(cluster, unknown, metadata_only=True)]
    else:
        named = find_objects(cluster, words, session.namespace, selector, metadata_only=True)
    for live in deployed_objects(survey, named):
        resumer.resume_for(live)
    placed = resumer.board.plan("resume", Outcome.RESUME, survey.session)
    findings = tuple(dict.fromkeys(resumer.findings))
    return replace(placed, plan=replace(placed.plan, findings=findings, all_named=selector is None))


class _Resumer:
    def __init__(self, survey: OwnerSurvey) -> None:
        self.board = Switchboard()
        self.findings: list[Finding] = []
        self._survey = survey
        self._ended: set[Ref] = set()
        self._fights = Fights(survey, self._ended)

    def resume_for(self, live: LiveObject) -> None:
        survey = self._survey
        if rule_of(live.ref):
            self._end(survey, live)
            if rule_of(live.ref) is FLUX_KUSTOMIZATION:
                self._note_opt_outs(survey.objects.deployer(live))
            return
        had_opt_out = self._end_opt_out(survey, live)
        claims = [claim for claim in survey.claims(live) if claim.rule in PAUSABLE]
        for claim in claims:
            if claim.rule is FLUX_KUSTOMIZATION and had_opt_out:
                continue
            is_meant = claim.counts or claim.is_handed_over
            if is_meant and claim.source:
                self._end(survey.above(claim), claim.source, live.ref)
            elif is_meant and claim.rule is not FLUX_KUSTOMIZATION:
                hub = "if it runs on another cluster, name that one: --gitops-context CONTEXT"
                self.findings.append(blocker(Code.GITOPS_OWNER, f"cannot resume {claim.who}: {claim.doubt}", hub))
            else:
                self.findings += doubt_findings(claim)
        if had_opt_out or any(claim.counts or claim.is_handed_over for claim in claims):
            return
        if live.ref.group_kind == APPLICATION_SET_KIND:
            self.findings.append(application_set_refusal(survey, live, "resume"))
        else:
            self.board.say(survey, live)
            self.board.notes.append(f"No sign that Argo CD or Flux manages {live.ref}.")

    def resume_for_missing(self, ref: Ref) -> bool:
        survey = self._survey
        owners = [
            (survey.above(claim), claim.source)
            for claim in survey.claims(LiveObject(ref, {}))
            if claim.counts and claim.source
        ]
        for place, on_hub in ((survey.objects, False), (survey.hub, True)):
            for rule in PAUSABLE if place and not owners else ():
                assert place and rule.source
                for live in place.every(rule.source, PAUSED_LABEL).objects:
                    mark = mark_for(live, live.ref, Switch.of(Deployer(live)))
                    if mark and ref in mark.objects:
                        owners.append((survey.above(Claim(rule, "", (), on_hub=on_hub)), live))
        for above, source in owners:
            self._end(above, source, ref)
        return bool(owners)

    def _end(self, survey: OwnerSurvey, live: LiveObject, named: Ref | None = None) -> None:
        if live.ref in self._ended:
            return
        self._ended.add(live.ref)
        deployer = survey.objects.deployer(live)
        keeper, mark = self.board.kept_mark(survey, live, Switch.of(deployer))
        if mark is None:
            self.board.say(survey, live)
            state = "is not paused" if deployer.is_switched_on else "was not switched off by `pause`, so it stays off"
            self.board.notes.append(f"{live.ref.located} {state}.")
        elif deployer.is_switched_on:
            self.board.notes.append(f"Someone has switched {live.ref.located} on already; their setting stays.")
        else:
            self.board.flip(survey, live, mark.switch, mark.before)
            self.board.say(survey, live, *self._fights.of_deployer(survey, deployer, mark, named))
        if mark:
            self.board.write(survey, keeper, erased(self.board.as_planned(keeper), mark), last=True)
        self._end_opt_out(survey, live)
        self._release_parents(survey, live)

    def _release_parents(self, survey: OwnerSurvey, child: LiveObject) -> None:
        for claim in survey.claims(child):
            if not (claim.counts and claim.source and claim.rule in PAUSABLE):
                continue
            above, parent = survey.above(claim), claim.source
            keeper, mark = self.board.kept_mark(above, parent, Switch.of(Deployer(parent)))
            if mark is None:
                if claim.rule is not FLUX_KUSTOMIZATION and parent.ref not in self._ended:
                    self._ended.add(parent.ref)
                    self._release_parents(above, parent)  # a run that was cut off may have come this far
                    self._ended.discard(parent.ref)
                continue
            rest = replace(mark, children=tuple(ref for ref in mark.children if ref != child.ref))
            self.board.write(above, keeper, rest.stored_on(keeper.ref))
            if needed_by := [str(ref) for ref in (*rest.objects, *rest.children)]:
                self.board.notes.append(f"{parent.ref.located} stays paused, for {listed(needed_by)}.")
            else:
                self._end(above, parent)

    def _end_opt_out(self, survey: OwnerSurvey, live: LiveObject) -> bool:
        planned = self.board.as_planned(live)
        mark = mark_for(planned, live.ref, Switch.OPT_OUT)
        if mark is None:
            return False
        self.board.write(survey, live, erased(planned, mark))
        if live.at(*mark.switch.path) == mark.switch.off:
            self.board.flip(survey, live, mark.switch, mark.before)
        self.board.say(survey, live, *self._fights.of_opt_out(survey, live))
        return True

    def _note_opt_outs(self, deployer: Deployer) -> None:
        session = self._survey.session
        members = (session.cluster.discovery.placed(ref, "default") for ref in deployer.members or ())
        found = session.cluster.get_many(filter(None, members), metadata_only=True).found
        paused = [ref for ref, live in found.items() if mark_for(self.board.as_planned(live), ref, Switch.OPT_OUT)]
        for namespace, words in words_by_namespace(paused).items():
            resume = session.commands.adopt("resume", *words, namespace=namespace)
            self.board.notes.append(f"It still leaves {listed(words)} alone, by a pause of the object: {resume}")
