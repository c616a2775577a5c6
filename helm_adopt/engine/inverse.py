"""The steps that take back other steps, given the objects as they are now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from helm_adopt.helm.records.amendments import reverted
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.records.steps import amendment
from helm_adopt.kube.cluster import Cluster
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, loss, note
from helm_adopt.model.keys import RELEASE_NAME, RELEASE_NAMESPACE
from helm_adopt.model.kinds import CLAIM, JOB, NAMESPACE
from helm_adopt.model.managers import given_back, same_entries, shows_our_write
from helm_adopt.model.objects import LiveObject, annotation_path, contents_of, value_at
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import Create, Delete, MoveVolume, Patch, Stage, Step, Wait, edited
from helm_adopt.model.workloads import CLAIM_SIZE, holder_of

_RELEASE_KEYS = {annotation_path(RELEASE_NAME), annotation_path(RELEASE_NAMESPACE)}
_JOB_IDENTITY_LABELS = {"controller-uid", "batch.kubernetes.io/controller-uid"}
_BY_HAND = "Look at the object as it is now, and change it by hand if it needs that."
_RECORD_IS_GONE = (
    "Undo does not bring back a revision that Helm has deleted. "
    "After an uninstall, install the release again, which takes back what was spared."
)


def invert(stages: Sequence[Stage], objects: Mapping[Ref, LiveObject]) -> Plan:
    """Plans the steps that take these back. One that was never written, or is reverted already, needs none."""
    inverter = _Inverter(objects)
    inverse: list[Stage] = []
    for stage in reversed(stages):
        steps = [inverse_step for step in stage for inverse_step in inverter.invert(step)]
        inverse.append(tuple(step for step in steps if isinstance(step, Wait)))
        inverse.append(tuple(step for step in steps if not isinstance(step, Wait)))
    refs = dict.fromkeys(step.ref for stage in stages for step in stage if not isinstance(step, Wait))
    entries = (Entry(ref, inverter.outcomes.get(ref, Outcome.UNCHANGED), inverter.findings_of(ref)) for ref in refs)
    return Plan("undo", entries=tuple(entries), stages=tuple(inverse))


class _Inverter:
    """Walks back through the steps, and keeps each object as the inverse so far will leave it."""

    def __init__(self, objects: Mapping[Ref, LiveObject]) -> None:
        self._objects = dict(objects)
        self._findings: dict[Ref, list[Finding]] = defaultdict(list)
        self._created_again: set[Ref] = set()
        self.outcomes: dict[Ref, Outcome] = {}

    def findings_of(self, ref: Ref) -> tuple[Finding, ...]:
        return tuple(dict.fromkeys(self._findings[ref]))

    def invert(self, step: Step) -> Iterable[Step]:
        live = self._objects.get(step.ref)
        if isinstance(step, Patch):
            return self._unamend(step, live) if step.amendment else self._unpatch(step, live)
        if isinstance(step, Create):
            return self._uncreate(step, live)
        if isinstance(step, Delete):
            return self._undelete(step, live)
        if isinstance(step, MoveVolume):
            return self._move_back(step, live)
        return ()

    def _move_back(self, step: MoveVolume, live: LiveObject | None) -> Iterable[Step]:
        if live is None or holder_of(live) not in {step.source.ref, step.target.ref}:
            message = "it has been deleted or given to another claim since the run"
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, message, _BY_HAND))
        if step.inverse().is_done(live) or step.ref in self.outcomes:  # a continued run has the step twice
            return ()
        self.outcomes[step.ref] = Outcome.MOVE
        self._say(step.ref, note(Code.DATA_SPARED, f"{step.target.ref.located} will have no volume"))
        return (step.inverse(),)

    def _unamend(self, step: Patch, live: LiveObject | None) -> Iterable[Step]:
        if live is None or (record := Record(live)).corruption:
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, "it is gone since the run", _RECORD_IS_GONE))
        patches = amendment(record, reverted(record.manifest, step.amendment), step.amendment)
        for patch in patches:
            self._objects[step.ref], self.outcomes[step.ref] = edited(live, patch), Outcome.RESTORE
        return patches

    def _unpatch(self, step: Patch, live: LiveObject | None) -> Iterable[Step]:
        if step.ref.group_kind == CLAIM and any(edit.path == CLAIM_SIZE for edit in step.edits):
            return self._say(step.ref, note(Code.IMMUTABLE_FIELD, "it keeps its size, since a claim cannot shrink"))
        # A record is its contents, whichever copy of it stands in the cluster.
        is_record = step.ref.name.startswith(RECORD_PREFIX)
        is_same = live and (live.uid == step.uid or is_record)
        if live is None or not (is_same or step.ref in self._created_again):
            what = "is gone" if live is None else "was deleted and created again"
            if all(edit.is_mark for edit in step.edits):
                return self._say(step.ref, note(Code.PLAN_OUTDATED, f"it {what}, so there is nothing to revert"))
            remedy = _RECORD_IS_GONE if is_record else _BY_HAND
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, f"it {what} since the run", remedy))
        foreign = [edit for edit in step.edits if value_at(live.body, edit.path) not in (edit.before, edit.after)]
        fields = listed([edit.path[-1] if edit.is_mark else dotted(edit.path) for edit in foreign])
        if any(not edit.is_mark or (edit.path in _RELEASE_KEYS and live.at(*edit.path)) for edit in foreign):
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, f"{fields} changed since the run", _BY_HAND))
        if foreign:
            self._say(
                step.ref,
                note(Code.PLAN_OUTDATED, f"someone has changed {fields} since the run, and undo leaves that as it is"),
            )
        ours = [edit for edit in step.edits if edit not in foreign]
        edits = [edit.inverse() for edit in ours if value_at(live.body, edit.path) == edit.after]
        written = step.managers_before if step.managers_after is None else step.managers_after
        if not edits and not shows_our_write(step.managers_before, written, live.managed_fields):
            return ()
        managers = given_back(step.managers_before, written, live.managed_fields, [edit.path for edit in ours])
        if not edits and same_entries(managers, live.managed_fields):
            return ()
        if step.ref.is_crd and any(edit.path[0] == "spec" for edit in edits):
            self._say(
                step.ref,
                loss(
                    Code.DATA_LOSS,
                    "undo restores its earlier schema, which drops the values that objects have in newer fields",
                ),
            )
        inverse = Patch.of(live, edits, managers_after=managers, exact_managers=True)
        self._objects[step.ref] = edited(live, inverse)
        self.outcomes.setdefault(step.ref, Outcome.RESTORE)
        return (inverse,)

    def _uncreate(self, step: Create, live: LiveObject | None) -> Iterable[Step]:
        if live is None:
            return ()
        if step.ref.group_kind == NAMESPACE or step.ref.is_crd:
            return self._say(
                step.ref,
                note(
                    Code.DATA_LOSS,
                    "the run created it, but undo leaves it, since deleting it would delete what it holds",
                ),
            )
        if not step.made(live):
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, "it was changed since the run made it", _BY_HAND))
        del self._objects[step.ref]
        self.outcomes[step.ref] = Outcome.DELETE
        return (Delete(live, orphan=step.ref.kind == "StatefulSet"),)

    def _undelete(self, step: Delete, live: LiveObject | None) -> Iterable[Step]:
        create = Create(step.ref, _creatable(step.saved))
        if live and not live.is_terminating:
            if live.uid == step.saved.uid or create.made(live):
                return ()
            message = "the run deleted it, and another object of that name has been created since"
            return self._say(step.ref, blocker(Code.PLAN_OUTDATED, message, "Delete that one to get the old one back."))
        self._objects[step.ref] = replace(step.saved, body=create.body)
        self._created_again.add(step.ref)
        self.outcomes[step.ref] = Outcome.RESTORE if step.ref in self.outcomes else Outcome.CREATE
        return (Wait.until_gone(live), create) if live else (create,)

    def _say(self, ref: Ref, finding: Finding) -> Iterable[Step]:
        self._findings[ref].append(finding)
        return ()


def _creatable(saved: LiveObject) -> Json:
    body = contents_of(saved.body)
    if managers := [entry for entry in saved.managed_fields if entry.get("subresource") != "status"]:
        body["metadata"]["managedFields"] = managers
    if saved.ref.group_kind == JOB and not saved.at("spec", "manualSelector"):
        # The server makes a Job's selector from its UID, and refuses the old one.
        template = saved.at("spec", "template")
        spec = {key: value for key, value in body["spec"].items() if key != "selector"}
        body["spec"] = {**spec, "template": {**template, "metadata": _without_job_identity(template["metadata"])}}
        body["metadata"] = _without_job_identity(body["metadata"])
    return body


def _without_job_identity(metadata: Json) -> Json:
    labels = {key: value for key, value in (metadata.get("labels") or {}).items() if key not in _JOB_IDENTITY_LABELS}
    return {**metadata, "labels": labels}


def plan_inverse(cluster: Cluster, stages: Sequence[Stage]) -> tuple[Plan, dict[Ref, LiveObject]]:
    """Returns the inverse of these steps, and the objects that it was derived from."""
    steps = [step for stage in stages for step in stage]
    whole = {step.ref for step in steps if not (isinstance(step, Patch) and step.metadata_only)}
    objects: dict[Ref, LiveObject] = {}
    for refs, metadata_only in ((whole, False), ([step.ref for step in steps if step.ref not in whole], True)):
        objects |= cluster.get_many(refs, metadata_only=metadata_only).all_readable()
    return invert(stages, objects), objects
