"""A plan: what was found, and what would be written. The diff, the writes and the journal all derive from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from helm_adopt.model.changes import Change
from helm_adopt.model.findings import Finding
from helm_adopt.model.objects import FieldPath, LiveObject
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import Delete, Patch, Stage, Step, Wait


class Outcome(Enum):
    """What happens to an object: the word before the write, and the word after it."""

    ADOPT = "to-adopt", "adopted"
    HAND_OVER = "to-hand-over", "handed-over"
    RECREATE = "to-recreate", "deleted"
    DISOWN = "to-disown", "disowned"
    PAUSE = "to-pause", "paused"
    RESUME = "to-resume", "resumed"
    RESTORE = "to-restore", "restored"
    UPDATE = "to-update", "updated"
    CREATE = "to-create", "created"
    DELETE = "to-delete", "deleted"
    SPARE = "to-spare", "spared"
    STOP = "to-stop", "stopped"
    MOVE = "to-move", "moved"
    BLOCKED = "blocked", "blocked"
    SKIPPED = "skipped", "skipped"
    OWNED = "already-owned", "already-owned"
    UNCHANGED = "unchanged", "unchanged"


@dataclass(frozen=True, slots=True)
class Owner:
    """Who else manages an object."""

    tool: str
    name: str
    evidence: tuple[str, ...] = ()
    writes_again: str = ""
    hand_over: str = ""
    verified: bool = True
    parent: Owner | None = None

    def to_json(self) -> Json:
        return {
            "tool": self.tool,
            "name": self.name,
            "evidence": list(self.evidence),
            "fightsBack": self.writes_again,
            "handOver": self.hand_over,
            "verified": self.verified,
            "parent": self.parent and self.parent.to_json(),
        }


@dataclass(frozen=True, slots=True)
class Preview:
    """What the next deploy will do to an object."""

    changes: tuple[Change, ...] = ()
    restarts_pods: bool = False
    schema: tuple[Change, ...] = ()  # sums up the changes to a CRD's schemas, as one for each field


@dataclass(frozen=True, slots=True)
class Saved:
    """An object as it was before Helm overwrote it."""

    live: LiveObject
    fields: tuple[FieldPath, ...] = ()  # those to put back, spelled as in a diff. None stands for all


@dataclass(frozen=True, slots=True)
class DeploySummary:
    """The objects that Helm will create, change and delete."""

    create: tuple[Ref, ...] = ()
    change: tuple[Ref, ...] = ()
    delete: tuple[Ref, ...] = ()
    replace: tuple[Ref, ...] = ()  # hooks that exist, which Helm deletes to run them
    dependents: Mapping[Ref, Ref] = field(default_factory=dict)  # what Kubernetes then deletes, and with which object
    successors: Mapping[Ref, Ref] = field(default_factory=dict)  # from an object that goes to the one in its place
    unknown: tuple[Ref, ...] = ()  # they could not be read, so Helm may create or change them
    new_hooks: Mapping[Ref, tuple[Change, ...]] = field(default_factory=dict)  # with how the last revision's differ

    def to_json(self) -> Json:
        parts = {"create": self.create, "change": self.change, "delete": self.delete, "replace": self.replace}
        return {
            **{verb: [ref.to_json() for ref in refs] for verb, refs in (parts | {"unknown": self.unknown}).items()},
            "newHooks": [
                {**ref.to_json(), "changes": [each.to_json() for each in changes]}
                for ref, changes in self.new_hooks.items()
            ],
            "dependents": [{**ref.to_json(), "goesWith": root.to_json()} for ref, root in self.dependents.items()],
            "successors": [{"from": old.to_json(), "to": new.to_json()} for old, new in self.successors.items()],
        }


@dataclass(frozen=True, slots=True)
class Entry:
    """One object in a plan. Its diff comes from the plan's steps, unless `changes` says it better."""

    ref: Ref
    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    owners: tuple[Owner, ...] = ()
    changes: tuple[Change, ...] = ()
    preview: Preview | None = None
    by_helm: Outcome | None = None  # the deploy creates or deletes it

    def __post_init__(self) -> None:
        if self.findings:  # so that `--allow CODE:KIND/NAME` finds them
            own = tuple(each if each.ref else replace(each, ref=self.ref) for each in self.findings)
            object.__setattr__(self, "findings", own)

    @property
    def is_blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    def after(self, first: Entry) -> Entry:
        """Returns one entry with what both say of the object."""
        is_idle = self.outcome is Outcome.UNCHANGED or (
            self.outcome is Outcome.OWNED and first.outcome is not Outcome.UNCHANGED
        )
        return Entry(
            self.ref,
            first.outcome if is_idle else self.outcome,
            tuple(dict.fromkeys(first.findings + self.findings)),
            self.owners or first.owners,
            first.changes + self.changes if first.outcome is Outcome.STOP else self.changes or first.changes,
            self.preview or first.preview,
            self.by_helm or first.by_helm,
        )

    @property
    def is_deleted(self) -> bool:
        return self.outcome in {Outcome.RECREATE, Outcome.DELETE}

    @property
    def restarts_pods(self) -> bool:
        return bool(self.preview and self.preview.restarts_pods)


@dataclass(frozen=True)
class Plan:
    action: str  # the command, as `history` shows it: "adopt", "release unlock" ...
    release: Release | None = None
    entries: tuple[Entry, ...] = ()
    findings: tuple[Finding, ...] = ()  # those about no one object
    stages: tuple[Stage, ...] = ()  # in order; the steps of one stage run in parallel
    notes: tuple[str, ...] = ()  # sentences shown above the diff
    next_steps: tuple[str, ...] = ()  # lines shown once it is carried out
    # Each touched release's `History.write_ids`. Undo takes any other record as a sign that Helm has run since.
    known_records: Mapping[Release, frozenset[str]] = field(default_factory=dict)
    all_named: bool = True  # the user named every object, so a plan without a warning needs no question
    needs_yes: str = ""  # why it does, even without a terminal; completes "this plan ..."
    undoes: str = ""
    deploy: DeploySummary | None = None  # where the whole deploy is known
    saved: tuple[Saved, ...] = ()  # what Helm will overwrite, for the journal to keep
    unasked: frozenset[Ref] = frozenset()  # written only so that Helm's command loses nothing, which needs no consent

    def __post_init__(self) -> None:
        object.__setattr__(self, "stages", tuple(filter(None, self.stages)))

    @classmethod
    def of_steps(cls, steps: Iterable[Step], outcome: Outcome, *changes: Change, action: str = "") -> Plan:
        """Returns a plan of one stage, in which each step's object has this outcome and, if given, this diff."""
        stage = tuple(steps)
        return cls(action, entries=tuple(Entry(step.ref, outcome, changes=changes) for step in stage), stages=(stage,))

    @classmethod
    def of_findings(cls, findings: Iterable[Finding]) -> Plan:
        """Returns a plan that has each finding in the entry of its object."""
        by_ref: dict[Ref | None, list[Finding]] = defaultdict(list)
        for finding in findings:
            by_ref[finding.ref].append(finding)
        entries = (Entry(ref, Outcome.UNCHANGED, tuple(dict.fromkeys(own))) for ref, own in by_ref.items() if ref)
        return cls("", entries=tuple(entries), findings=tuple(dict.fromkeys(by_ref.get(None, ()))))

    def steps(self) -> Iterator[Step]:
        return (step for stage in self.stages for step in stage)

    def all_findings(self) -> Iterator[Finding]:
        yield from self.findings
        yield from (finding for entry in self.entries for finding in entry.findings)

    @property
    def writes(self) -> bool:
        return any(not isinstance(step, Wait) for step in self.steps())

    @property
    def is_blocked(self) -> bool:
        outcomes = {entry.outcome for entry in self.entries}
        return (
            any(finding.blocks for finding in self.findings)
            or Outcome.BLOCKED in outcomes
            or outcomes == {Outcome.SKIPPED}
        )

    @property
    def needs_consent(self) -> bool:
        return bool(self._asked)

    @property
    def _asked(self) -> set[Ref]:
        return {step.ref for step in self.steps() if not isinstance(step, Wait)} - self.unasked

    @property
    def is_destructive(self) -> bool:
        """Whether it deletes an object or rewrites a release record, other than to guard Helm's command."""
        return any(
            isinstance(step, Delete)
            or (isinstance(step, Patch) and step.ref.name.startswith(RECORD_PREFIX) and not step.metadata_only)
            for step in self.steps()
            if step.ref not in self.unasked
        )

    def without_asking(self) -> Plan:
        """Returns the plan with its writes marked as those that only keep Helm's command from losing something."""
        return replace(self, unasked=frozenset(step.ref for step in self.steps()))

    def under(self, policy: Policy) -> Plan:
        """Returns the plan with allowed findings marked, and without the steps of objects that stay blocked."""
        stopped = Outcome.SKIPPED if policy.skip_blocked else Outcome.BLOCKED
        judged = (
            replace(each, findings=policy.judge(each.findings)) if each.findings else each for each in self.entries
        )
        entries = tuple(replace(entry, outcome=stopped) if entry.is_blocked else entry for entry in judged)
        blocked = {entry.ref for entry in entries if entry.is_blocked}
        stages = (tuple(step for step in stage if step.ref not in blocked) for stage in self.stages)
        return replace(self, entries=entries, findings=policy.judge(self.findings), stages=tuple(stages))

    def after(self, first: Plan) -> Plan:
        """Returns one plan that carries out `first` and then this one, under this one's name."""
        entries: dict[Ref, Entry] = {}
        for entry in (*first.entries, *self.entries):
            entries[entry.ref] = entry.after(entries[entry.ref]) if entry.ref in entries else entry
        return replace(
            self,
            entries=tuple(entries.values()),
            findings=first.findings + self.findings,
            stages=first.stages + self.stages,
            notes=self.notes + first.notes,
            next_steps=first.next_steps + self.next_steps,
            known_records={**first.known_records, **self.known_records},
            all_named=first.all_named and self.all_named,
            needs_yes=first.needs_yes or self.needs_yes,
            deploy=self.deploy or first.deploy,
            saved=first.saved + self.saved,
            unasked=(first.unasked | self.unasked) - first._asked - self._asked,
        )
