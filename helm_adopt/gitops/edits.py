"""Collects the edits of a pause or a resume, and turns them into stages that keep their order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from helm_adopt.gitops.pause_mark import PauseMark, Switch, mark_for
from helm_adopt.model.changes import Change
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Finding
from helm_adopt.model.objects import FieldPath, LiveObject
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Edit, Patch, Stage, Step, Wait, edits_to
from helm_adopt.owners.argo_flux import rule_of
from helm_adopt.owners.lookup import OwnerLookup
from helm_adopt.owners.table import APPLICATION_SET
from helm_adopt.session import Session


@dataclass(frozen=True)
class ClusterPlan:
    plan: Plan
    session: Session  # of the cluster that it writes to, which may be the hub


@dataclass
class _Row:
    live: LiveObject
    session: Session
    wanted: dict[FieldPath, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    wait: Wait | None = None
    is_switched: bool = False

    @property
    def edits(self) -> list[Edit]:
        return edits_to(self.live, self.wanted)


class PauseEdits:
    def __init__(self) -> None:
        self._rows: dict[Ref, _Row] = {}
        self.notes: list[str] = []

    def as_planned(self, live: LiveObject) -> LiveObject:
        """Returns the object's annotations as the edits so far will leave them."""
        wanted = self._rows[live.ref].wanted if live.ref in self._rows else {}
        changed = {path[2]: value for path, value in wanted.items() if path[:2] == ("metadata", "annotations")}
        annotations = {key: value for key, value in {**live.annotations, **changed}.items() if value is not None}
        return replace(live, body={**live.body, "metadata": {**live.metadata, "annotations": annotations}})

    def kept_mark(self, lookup: OwnerLookup, live: LiveObject, switch: Switch) -> tuple[LiveObject, PauseMark | None]:
        """Returns the object that keeps the mark of this pause, or would, and the mark if there is one."""
        keeper = live
        for claim in lookup.claims(live) if switch is Switch.AUTO_SYNC else ():
            if claim.rule is APPLICATION_SET and not mark_for(live, live.ref, switch):
                keeper = next(iter(lookup.source_of(live, claim).objects), live)
        return keeper, mark_for(self.as_planned(keeper), live.ref, switch)

    def write(self, lookup: OwnerLookup, live: LiveObject, wanted: dict[FieldPath, Any], *, last: bool = False) -> None:
        """Adds edits to an object. With `last`, it is written after all those that have edits so far."""
        self._row(lookup, live).wanted.update(wanted)
        if last:
            self._rows[live.ref] = self._rows.pop(live.ref)

    def set_switch(self, lookup: OwnerLookup, live: LiveObject, switch: Switch, value: Any) -> None:
        self.write(lookup, live, {switch.path: value}, last=True)
        self._rows[live.ref].is_switched = True

    def wait(self, lookup: OwnerLookup, live: LiveObject, wait: Wait) -> None:
        self._row(lookup, live).wait = wait

    def say(self, lookup: OwnerLookup, live: LiveObject, *findings: Finding) -> None:
        self._row(lookup, live).findings += findings

    def plan(self, action: str, outcome: Outcome, home: Session) -> ClusterPlan:
        rows = list(self._rows.values())
        sessions = {id(row.session): row.session for row in rows if row.edits or row.wait}
        if len(sessions) > 1:
            raise AdoptError(
                f"this {action} would write both to this cluster and to the hub, and a run covers one cluster",
                "Name the objects of a Flux Kustomization in one command, and the others in a second.",
            )
        entries = tuple(_entry(row, outcome) for row in rows)
        plan = Plan(action, entries=entries, stages=tuple(_stages(rows)), notes=tuple(dict.fromkeys(self.notes)))
        return ClusterPlan(plan, next(iter(sessions.values()), home))

    def _row(self, lookup: OwnerLookup, live: LiveObject) -> _Row:
        return self._rows.setdefault(live.ref, _Row(live, lookup.session))


def _entry(row: _Row, outcome: Outcome) -> Entry:
    edits = row.edits
    outcome = outcome if row.is_switched else Outcome.UPDATE if edits else Outcome.UNCHANGED
    changes = (Change.of_field(row.live.ref, edit.path, edit.before, edit.after) for edit in edits)
    return Entry(row.live.ref, outcome, tuple(dict.fromkeys(row.findings)), changes=tuple(map(_brief, changes)))


def _brief(change: Change) -> Change:
    is_mark = change.part == "annotation" and change.key.startswith("helm-adopt/paused-")
    return Change(change.action, change.part, change.key, reason="the setting to resume with") if is_mark else change


def _stages(rows: list[_Row]) -> Iterator[Stage]:
    """Orders the writes: owners one by one, then all plain objects together."""
    plain: list[Step] = []
    for row in rows:
        patches = (Patch.of(row.live, edits),) if (edits := row.edits) else ()
        if row.is_switched and rule_of(row.live.ref) is None:
            plain += patches
        else:
            yield from filter(None, (patches, (row.wait,) if row.wait else ()))
    if plain:
        yield tuple(plain)
