"""Checks what Argo CD or Flux would do to Helm's objects once `resume` or `undo` ends a pause."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from helm_adopt.gitops.edits import PauseEdits
from helm_adopt.gitops.pause_mark import PauseMark, Switch
from helm_adopt.gitops.prune_checks import prune_findings
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import RELEASE_NAME
from helm_adopt.model.objects import LiveObject, annotation_path
from helm_adopt.model.plan import Entry, Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.steps import Patch, edited
from helm_adopt.owners.argo_flux import ARGO_LABELS, GitopsApp, is_guarded, is_opted_out, rule_of, tracked_instance
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.release_checks import Membership
from helm_adopt.owners.table import ARGO_CD, FLUX_HELM_RELEASE, FLUX_KUSTOMIZATION
from helm_adopt.session import Session

_ELSEWHERE = warning(
    Code.UNVERIFIED, "it may deploy to another cluster, so it was not checked whether it would undo Helm's changes"
)


@dataclass(frozen=True)
class ResumeChecks:
    home: OwnerLookup  # of the cluster that has the deployed objects
    resumed: Collection[Ref]  # the deployers that the same run switches on
    given_back: Collection[Ref] = ()  # the objects that it takes from their release

    def of_deployer(
        self, lookup: OwnerLookup, app: GitopsApp, mark: PauseMark, named: Ref | None = None
    ) -> Iterator[Finding]:
        home, cluster = self.home, self.home.session.cluster
        if children := [str(ref) for ref in mark.children if ref not in self.resumed]:
            yield warning(Code.GITOPS_OWNER, f"it may now undo the pause of {listed(children)}", "resume those first")
        is_here = named is not None or app.deploys_to(cluster.transport.server, runs_there=lookup is home)
        if is_here is False:
            yield _ELSEWHERE
            return
        own = app.release if rule_of(app.live.ref) is FLUX_HELM_RELEASE else None
        latest = home.records_of(app).history.latest if own else None
        recorded = latest.live_refs(cluster.discovery) if latest else ()
        refs = [*(app.members or recorded), *mark.objects, *filter(None, [named])]
        members = cluster.discovery.resolve(refs, "default")
        read = cluster.get_many((ref for ref in members.found if ref not in self.given_back), metadata_only=True)
        objects = [live for live in read.found.values() if is_here or _marks(app, live)]
        if not (is_here or objects):
            yield _ELSEWHERE
        contested: dict[Release, list[Ref]] = {}
        for live in objects:
            release = home.releases.named_by(live)
            if release and (release != own or self._is_in_second_release(app, live)) and not app.would_prune(live.ref):
                contested.setdefault(release, []).append(live.ref)
        if contested:
            yield _overwrite_warning(str(app.live.ref), contested)
        yield from prune_findings(app, mark.before, objects, home.session.commands)
        if unread := listed([str(ref) for ref in (*members.down, *read.unreadable)]):
            yield warning(Code.UNVERIFIED, f"could not check whether a Helm release now holds {unread}")
        if own and latest and app.last_revision and latest.revision != app.last_revision:
            message = f"Flux did not write revision {latest.revision} of {own.located}, and will upgrade over it"
            yield warning(Code.GITOPS_OWNER, message, "put that change in Git first")

    def _is_in_second_release(self, app: GitopsApp, live: LiveObject) -> bool:
        """Whether Helm has its own records of the release whose first ones Flux keeps in another namespace."""
        stored = self.home.releases.stored(app.release)
        return stored.address != app.storage and stored.membership_of(live.ref) is Membership.LISTS

    def of_opt_out(self, lookup: OwnerLookup, live: LiveObject) -> Iterator[Finding]:
        if live.ref not in self.given_back and (release := lookup.releases.named_by(live)):
            for claim in lookup.claims(live):
                if claim.rule is FLUX_KUSTOMIZATION and claim.counts:
                    yield _overwrite_warning(claim.who, {release: [live.ref]})


def with_resume_warnings(session: Session, undo: Plan, objects: Mapping[Ref, LiveObject]) -> Plan:
    """Adds the findings of `resume` to an undo that ends a pause."""
    blocked = {entry.ref for entry in undo.entries if entry.is_blocked}
    patches = [step for step in undo.steps() if isinstance(step, Patch) and step.ref in objects]
    resumed: dict[Ref, Any] = {}  # with the setting that each gets back
    opted_in: set[Ref] = set()
    given_back: set[Ref] = set()
    for patch in (each for each in patches if each.ref not in blocked):
        now, paths = objects[patch.ref], {edit.path for edit in patch.edits}
        is_flipped = rule_of(now.ref) and Switch.of(GitopsApp(now)).path in paths
        if is_flipped and GitopsApp(edited(now, patch)).is_switched_on:
            resumed[now.ref] = edited(now, patch).at(*Switch.of(GitopsApp(now)).path)
        if Switch.OPT_OUT.path in paths and is_opted_out(now):
            opted_in.add(now.ref)
        if annotation_path(RELEASE_NAME) in paths:
            given_back.add(now.ref)
    lookup = OwnerLookup(session)
    checks = ResumeChecks(lookup, resumed, given_back)

    def warned(entry: Entry) -> Entry:
        findings = list(checks.of_opt_out(lookup, objects[entry.ref])) if entry.ref in opted_in else []
        if entry.ref in resumed:
            app = GitopsApp(objects[entry.ref])
            _, mark = PauseEdits().kept_mark(lookup, app.live, Switch.of(app))
            mark = replace(mark or PauseMark(entry.ref, Switch.of(app)), before=resumed[entry.ref])
            findings += checks.of_deployer(lookup, app, mark)
        return replace(entry, findings=(*entry.findings, *findings))

    return replace(undo, entries=tuple(map(warned, undo.entries)))


def _marks(app: GitopsApp, live: LiveObject) -> bool:
    """Whether the object has the Application's mark or a hand-over's guard, which shows that it deploys here."""
    instances = (tracked_instance(live), *(live.labels.get(key, "") for key in ARGO_LABELS))
    return app.tracks_by_label(live) or any(map(app.is_called, instances)) or is_guarded(live, ARGO_CD)


def _overwrite_warning(who: str, contested: dict[Release, list[Ref]]) -> Finding:
    held = "; ".join(
        f"{release.located} deploys to {listed(list(map(str, refs)))}" for release, refs in contested.items()
    )
    return warning(Code.GITOPS_OWNER, f"{who} would now overwrite what {held}", "remove those objects from Git first")
