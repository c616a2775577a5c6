"""`resume`: puts back what `pause` switched off, from the object up to the parents that were paused for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from helm_adopt.gitops.edits import ClusterPlan, PauseEdits
from helm_adopt.gitops.pause_mark import PAUSED_LABEL, Switch, erased, mark_for
from helm_adopt.gitops.resume_checks import ResumeChecks
from helm_adopt.gitops.select import application_set_refusal, deployed_objects, owner_lookup_for, words_by_namespace
from helm_adopt.kube.references import find_objects, read_all, resolve_references
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Outcome
from helm_adopt.model.refs import Ref
from helm_adopt.owners.argo_flux import APPLICATION_SET_KIND, PAUSABLE, GitopsApp, rule_of
from helm_adopt.owners.claim_checks import Claim, doubt_findings
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.table import FLUX_KUSTOMIZATION
from helm_adopt.session import Session


def plan_resume(session: Session, words: Sequence[str], selector: str | None, gitops_context: str) -> ClusterPlan:
    lookup = owner_lookup_for(session, words, gitops_context)
    resumer, cluster = _Resumer(lookup), lookup.session.cluster
    if selector is None:
        refs = resolve_references(cluster.discovery, words, session.namespace)
        found = cluster.get_many(refs, metadata_only=True).found
        # An object may be gone because of the pause. Any other that could not be read is an error.
        unknown = [ref for ref in refs if ref not in found and not resumer.resume_for_missing(ref)]
        named = [*found.values(), *read_all(cluster, unknown, metadata_only=True)]
    else:
        named = find_objects(cluster, words, session.namespace, selector, metadata_only=True)
    for live in deployed_objects(lookup, named):
        resumer.resume_for(live)
    placed = resumer.edits.plan("resume", Outcome.RESUME, lookup.session)
    findings = tuple(dict.fromkeys(resumer.findings))
    return replace(placed, plan=replace(placed.plan, findings=findings, all_named=selector is None))


class _Resumer:
    def __init__(self, lookup: OwnerLookup) -> None:
        self.edits = PauseEdits()
        self.findings: list[Finding] = []
        self._lookup = lookup
        self._ended: set[Ref] = set()
        self._checks = ResumeChecks(lookup, self._ended)

    def resume_for(self, live: LiveObject) -> None:
        lookup = self._lookup
        if rule_of(live.ref):
            self._end(lookup, live)
            if rule_of(live.ref) is FLUX_KUSTOMIZATION:
                self._note_opt_outs(lookup.objects.app(live))
            return
        had_opt_out = self._end_opt_out(lookup, live)
        claims = [claim for claim in lookup.claims(live) if claim.rule in PAUSABLE]
        for claim in claims:
            if claim.rule is FLUX_KUSTOMIZATION and had_opt_out:
                continue
            is_meant = claim.counts or claim.is_handed_over
            if is_meant and claim.source:
                self._end(lookup.above(claim), claim.source, live.ref)
            elif is_meant and claim.rule is not FLUX_KUSTOMIZATION:
                hub = "if it runs on another cluster, name that one: --gitops-context CONTEXT"
                self.findings.append(blocker(Code.GITOPS_OWNER, f"cannot resume {claim.who}: {claim.doubt}", hub))
            else:
                self.findings += doubt_findings(claim)
        if had_opt_out or any(claim.counts or claim.is_handed_over for claim in claims):
            return
        if live.ref.group_kind == APPLICATION_SET_KIND:
            self.findings.append(application_set_refusal(lookup, live, "resume"))
        elif not self.resume_for_missing(live.ref):  # Helm may have replaced the marks that led to its owner
            self.edits.say(lookup, live)
            self.edits.notes.append(f"No sign that Argo CD or Flux manages {live.ref}.")

    def resume_for_missing(self, ref: Ref) -> bool:
        lookup = self._lookup
        pausers = [
            (lookup.above(claim), claim.source)
            for claim in lookup.claims(LiveObject(ref, {}))
            if claim.counts and claim.source
        ]
        for place, on_hub in ((lookup.objects, False), (lookup.hub, True)):
            for rule in PAUSABLE if place and not pausers else ():
                assert place and rule.source
                for live in place.every(rule.source, PAUSED_LABEL).objects:
                    mark = mark_for(live, live.ref, Switch.of(GitopsApp(live)))
                    if mark and ref in mark.objects:
                        pausers.append((lookup.above(Claim(rule, "", (), on_hub=on_hub)), live))
        for above, source in pausers:
            self._end(above, source, ref)
        return bool(pausers)

    def _end(self, lookup: OwnerLookup, live: LiveObject, named: Ref | None = None) -> None:
        if live.ref in self._ended:
            return
        self._ended.add(live.ref)
        app = lookup.objects.app(live)
        keeper, mark = self.edits.kept_mark(lookup, live, Switch.of(app))
        if mark is None:
            self.edits.say(lookup, live)
            state = "is not paused" if app.is_switched_on else "was not switched off by `pause`, so it stays off"
            self.edits.notes.append(f"{live.ref.located} {state}.")
        elif app.is_switched_on:
            self.edits.notes.append(f"Someone has switched {live.ref.located} on already; their setting stays.")
        else:
            self.edits.set_switch(lookup, live, mark.switch, mark.before)
            self.edits.say(lookup, live, *self._checks.of_deployer(lookup, app, mark, named))
        if mark:
            self.edits.write(lookup, keeper, erased(self.edits.as_planned(keeper), mark), last=True)
        self._end_opt_out(lookup, live)
        self._release_parents(lookup, live)

    def _release_parents(self, lookup: OwnerLookup, child: LiveObject) -> None:
        for claim in lookup.claims(child):
            if not (claim.counts and claim.source and claim.rule in PAUSABLE):
                continue
            above, parent = lookup.above(claim), claim.source
            keeper, mark = self.edits.kept_mark(above, parent, Switch.of(GitopsApp(parent)))
            if mark is None:
                if claim.rule is not FLUX_KUSTOMIZATION and parent.ref not in self._ended:
                    self._ended.add(parent.ref)
                    self._release_parents(above, parent)  # a run that was cut off may have come this far
                    self._ended.discard(parent.ref)
                continue
            rest = replace(mark, children=tuple(ref for ref in mark.children if ref != child.ref))
            self.edits.write(above, keeper, rest.stored_on(keeper.ref))
            if needed_by := [str(ref) for ref in (*rest.objects, *rest.children)]:
                self.edits.notes.append(f"{parent.ref.located} stays paused, for {listed(needed_by)}.")
            else:
                self._end(above, parent)

    def _end_opt_out(self, lookup: OwnerLookup, live: LiveObject) -> bool:
        planned = self.edits.as_planned(live)
        mark = mark_for(planned, live.ref, Switch.OPT_OUT)
        if mark is None:
            return False
        self.edits.write(lookup, live, erased(planned, mark))
        if live.at(*mark.switch.path) == mark.switch.off:
            self.edits.set_switch(lookup, live, mark.switch, mark.before)
        self.edits.say(lookup, live, *self._checks.of_opt_out(lookup, live))
        return True

    def _note_opt_outs(self, app: GitopsApp) -> None:
        session = self._lookup.session
        members = session.cluster.discovery.resolve(app.members or (), "default").found
        found = session.cluster.get_many(members, metadata_only=True).found
        paused = [ref for ref, live in found.items() if mark_for(self.edits.as_planned(live), ref, Switch.OPT_OUT)]
        for namespace, words in words_by_namespace(paused).items():
            resume = session.commands.adopt("resume", *words, namespace=namespace)
            self.edits.notes.append(f"It still leaves {listed(words)} alone, by a pause of the object: {resume}")
