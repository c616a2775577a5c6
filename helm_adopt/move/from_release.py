"""`--from-release`: the old release's side of a move."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from helm_adopt.helm.manifests import events_of
from helm_adopt.helm.records.store import UnsupportedDriverError
from helm_adopt.kube.discovery import PODS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.move.dependent_checks import RemainingObjects
from helm_adopt.move.forget import plan_forget, readable_release, remaining_objects
from helm_adopt.owners.release_checks import Membership
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.release_state.find_release import no_such_release
from helm_adopt.release_state.record_guards import check_running_helm
from helm_adopt.session import Session


class Move:
    def __init__(
        self, session: Session, releases: ReleaseLookup, old: Release, new: Release, objects: Sequence[LiveObject]
    ) -> None:
        if old == new:
            apart = releases.kept_apart(new, "")
            advice = "Give the old one as NAMESPACE/NAME."
            if apart.history.records:
                advice = f"To take over from the records that Flux keeps of it: --from-release {apart.address}"
            raise AdoptError(f"--from-release names the release that adopts, {new}", advice)
        self._session, self._new = session, new
        self._stored = stored = readable_release(releases.stored(old))
        self.old_address = stored.address
        self._named = {live.ref for live in objects if releases.named_by(live) == old}
        self._held = {
            live.ref for live in objects if stored.membership_of(live.ref) in {Membership.LISTS, Membership.EARLIER}
        }
        # A pipeline may keep the flag after the old release has gone, so this matters only with something to take.
        if not stored.history.records and not self._named and any(releases.named_by(live) != new for live in objects):
            raise no_such_release(session, old)

    def findings(self, ref: Ref) -> Iterator[Finding]:
        if ref in self._held:
            yield from self._remaining.exposure(ref)
            yield from self._remaining.breakage(ref, self._pods)
        if ref in self._hooks:
            message = f"it is a hook of {self._stored.release.located}, which may delete it each time that hook runs"
            yield blocker(Code.HOOK_REPLACES_OBJECT, message, "first upgrade that release to a chart without the hook")

    def plan(self, refs: Sequence[Ref], gitops_context: str, *, is_pausing: bool) -> Plan:
        session, stored, old = self._session, self._stored, self._stored.release
        moving = [ref for ref in refs if ref in self._held or ref in self._named]
        if not moving:
            notes = (f"Release {old} holds none of these objects, so --from-release has no effect.",)
            return Plan("move", notes=notes if refs and stored.history.records and not self._held else ())
        plan = plan_forget(session, stored, moving, gitops_context, is_pausing=is_pausing)
        plan = replace(plan, findings=(*plan.findings, *self._new_release_findings()))
        if not stored.history.exists:
            return plan
        staying = self._remaining.listing()
        blocked = listed([str(ref) for ref in sorted(self._held.difference(moving))])
        if not (staying or blocked):
            uninstall = session.commands.adopt("uninstall", old.name, namespace=stored.history.release.namespace)
            return replace(
                plan, notes=(f"Nothing stays behind in release {old}.",), next_steps=(f"To retire it: {uninstall}",)
            )
        names = listed([str(ref) for ref in moving])
        sentences = (
            f"The objects that move are taken out of every revision of release {old}. Its chart must stop "
            "rendering them.",
            staying and f"These objects stay in release {old}, so uninstalling it deletes them: {staying}.",
            blocked
            and f"These objects are blocked and stay in release {old}, so uninstalling it deletes them: {blocked}.",
        )
        return replace(
            plan,
            notes=tuple(filter(None, sentences)),
            next_steps=(f"The chart of release {old} must stop rendering {names}, or Helm refuses its next upgrade.",),
        )

    def _new_release_findings(self) -> Iterator[Finding]:
        try:
            yield from check_running_helm(self._session, self._session.store.history(self._new))
        except (ApiError, UnsupportedDriverError) as error:
            message = f"could not check whether Helm is at work on {self._new.located}: {error.cause}"
            yield warning(Code.UNVERIFIED, message, error.next_step)

    @cached_property
    def _hooks(self) -> set[Ref]:
        """The old release's hooks that may run again."""
        refs: set[Ref] = set()
        for record in self._stored.current:
            hooks = (hook for hook in record.hooks if hook.events - events_of("install"))
            documents = (each for hook in hooks for each in hook.documents(f"a hook of {record.release.located}"))
            refs.update(self._session.cluster.discovery.resolve(documents, record.target_namespace).complete())
        return refs

    @cached_property
    def _remaining(self) -> RemainingObjects:
        return remaining_objects(self._session, self._stored, self._held)

    @cached_property
    def _pods(self) -> list[LiveObject]:
        """The running pods that may lose rights. The warning names their workloads in any case."""
        accounts = (account for ref in self._held for account in self._remaining.accounts_served_by(ref))
        pods: list[LiveObject] = []
        for namespace in {namespace for namespace, _ in accounts}:
            try:
                listing = self._session.cluster.list_objects(PODS, namespace)
                pods += (pod for pod in listing if pod.at("status", "phase") not in ("Succeeded", "Failed"))
            except ApiError:
                continue
        return pods
