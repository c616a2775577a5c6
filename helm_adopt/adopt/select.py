"""Which objects an adoption is about, for which release, and what is known of the deploy to come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from helm_adopt.forecast.answers import Conflict
from helm_adopt.forecast.next_deploy import NextDeploy, deploy_of_chart
from helm_adopt.helm.records.record import History
from helm_adopt.helm.records.store import UnsupportedDriverError
from helm_adopt.helm.render import Chart
from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.references import find_objects, read_all, resolve_references, split_references
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import has_keys
from helm_adopt.model.managers import HELM_MANAGER
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.session import Session
from helm_adopt.threads import both


@dataclass(frozen=True)
class TargetRelease:
    """The release that adopts."""

    history: History  # empty when it could not be read
    unreadable: AdoptError | None = None

    @classmethod
    def read(cls, session: Session, release: Release) -> TargetRelease:
        try:
            return cls(session.store.history(release))
        except (ApiError, UnsupportedDriverError) as error:
            return cls(History(release), error)

    @property
    def release(self) -> Release:
        return self.history.release

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        if self.unreadable is None:
            return ()
        message = f"could not check the state of {self.release.located}: {self.unreadable.cause}"
        return (warning(Code.UNVERIFIED, message, self.unreadable.next_step),)

    def has_deployed(self, live: LiveObject) -> bool:
        """Whether the object is in the manifest that a rollback would go back to."""
        if self.unreadable:
            return has_keys(live, self.release) and any(
                each.get("manager") == HELM_MANAGER for each in live.managed_fields
            )
        return self.lists(live.ref)

    def lists(self, ref: Ref) -> bool:
        return self.history.last_good is not None and self.history.last_good.lists(ref)


@dataclass(frozen=True)
class Selection:
    target: TargetRelease
    chosen: Sequence[LiveObject] | None  # None means every conflict of the deploy
    deploy: NextDeploy | None = None
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    reported_conflicts: dict[Ref, tuple[Conflict, ...]] = field(default_factory=dict)  # from Helm's error text
    is_by_hand: bool = False  # by name or by label
    all_named: bool = False
    needs_yes: str = ""


def select_named(
    session: Session,
    release: Release,
    words: Sequence[str],
    *,
    selector: str | None,
    namespace: str,
    chart: Chart | None,
    recreate: bool,
) -> Selection:
    if selector is None:
        split_references(words)  # a mistake there needs no cluster to be told

    def find() -> list[LiveObject]:
        if recreate and selector is None:
            return _not_yet_deleted(session, release, resolve_references(session.cluster.discovery, words, namespace))
        return find_objects(session.cluster, words, namespace, selector, metadata_only=not recreate and chart is None)

    objects, target = both(find, lambda: TargetRelease.read(session, release))
    selection = Selection(target, objects, is_by_hand=True, all_named=selector is None)
    if selector is not None and not objects:
        return replace(selection, notes=(f"No {words[0]} matches {selector} in namespace {namespace}.",))
    if chart is None:
        return selection
    deploy = deploy_of_chart(session, target.history, chart, installs=not target.history.exists)
    return replace(selection, deploy=deploy, notes=(f"Checked against the chart {chart}.",))


def _not_yet_deleted(session: Session, release: Release, refs: list[Ref]) -> list[LiveObject]:
    """Leaves out what an earlier run has deleted, so that the same command can finish that run."""
    runs = session.journal.runs_on(session.cluster.identity)
    ours = {ref for run in runs if run.release == release for ref in run.objects}
    lookup = session.cluster.get_many(ref for ref in refs if ref in ours)
    return read_all(
        session.cluster, [ref for ref in refs if ref not in ours or ref in lookup.found or ref in lookup.unreadable]
    )
