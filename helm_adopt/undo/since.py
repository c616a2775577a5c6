"""What Helm has done since a run, which its undo must not overwrite, and the way back that is left."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from helm_adopt.engine.runs import Run
from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.commands import object_words
from helm_adopt.model.findings import Code, blocker
from helm_adopt.model.keys import STOPPED, named_release
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Entry, Outcome
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import Delete, MoveVolume, Stage
from helm_adopt.move.rename import ACTION as RENAME
from helm_adopt.move.stopping import way_back_with_volumes
from helm_adopt.session import Session


@dataclass(frozen=True)
class SinceTheRun:
    session: Session
    run: Run
    stages: Sequence[Stage]
    objects: Mapping[Ref, LiveObject]
    histories: Sequence[History]
    newer: Sequence[Record]  # those that the run has not seen
    written_by_helm: Collection[Ref]  # where the records cannot be read

    @cached_property
    def deleted(self) -> set[Ref]:
        return {step.ref for stage in self.stages for step in stage if isinstance(step, Delete)}

    def checked(self, entry: Entry) -> Entry:
        """Blocks an object that Helm has worked on since."""
        for record in self.newer:
            if said := self._objection(entry, record):
                # Deleting what Helm has made in its place would not get the undo through.
                others = () if entry.ref in self.deleted and record.lists(entry.ref) else entry.findings
                return replace(entry, findings=(*others, blocker(Code.PLAN_OUTDATED, said[0], *said[1:])))
        if entry.ref not in self.written_by_helm:
            return entry
        disown = self.session.commands.confirmed("disown", "RELEASE", str(entry.ref))
        finding = blocker(
            Code.PLAN_OUTDATED, "Helm has written to it since the run", f"to take it out of its release: {disown}"
        )
        return replace(entry, findings=(*entry.findings, finding))

    def _objection(self, entry: Entry, record: Record) -> tuple[str, ...]:
        """Returns the message and the remedies, if this revision depends on the object."""
        ref, release, commands = entry.ref, record.release, self.session.commands
        revision = f"revision {record.revision}, {record.status}"
        deployed = f"Helm has deployed {release.located} since the run ({revision})"
        rollback = commands.adopt("rollback", release.name, namespace=release.namespace)
        is_record = ref.name.startswith(f"{RECORD_PREFIX}{release.name}.v") and ref.namespace == release.namespace
        if not (is_record or entry.outcome is Outcome.MOVE or record.lists(ref)):
            return ()
        if self.run.action == RENAME:
            words = (*RENAME.split(), release.name, *(each.name for each in self.run.known_records if each != release))
            return deployed, f"to rename it back: {commands.confirmed(*words, namespace=release.namespace)}"
        if is_record:
            message = (
                f"Helm has worked on {release.located} since the run ({revision}), and relies on this record as it is"
            )
            way = self._has_moved_volumes and self._way_back_with_volumes(release)
            return message, way or f"to go back to an earlier deploy: {rollback}"
        if self._has_moved_volumes:
            return f"{deployed}, and that revision uses the moved volumes", self._way_back_with_volumes(release)
        if ref in self.deleted:
            put_back = self.session.undo_command(self.run.id, str(ref))
            way = self._rollback(release, "to go back to the deploy before the run", "--recreate")
            return f"{deployed}, and that revision lists it", way or f"to put back what the run saved of it: {put_back}"
        disown = commands.confirmed("disown", release.name, *object_words(ref, release), namespace=release.namespace)
        return (
            f"Helm has deployed it since the run ({release.located}, {revision}); "
            "without its ownership metadata the release would still overwrite and delete it",
            f"to take it out of the release and leave it running: {disown}",
            f"to take back only the latest deploy: {rollback}" if record.revision > 1 else "",
        )

    @cached_property
    def _has_moved_volumes(self) -> bool:
        return any(isinstance(step, MoveVolume) for stage in self.stages for step in stage)

    def _way_back_with_volumes(self, release: Release) -> str:
        stopped = (named_release(each, "") for each in self.objects.values() if STOPPED in each.annotations)
        if old := next((each for each in stopped if each and each != release), None):
            return way_back_with_volumes(old, release, self.session.commands)
        return self._rollback(release, "to go back with the volumes", "--move-volumes")

    def _rollback(self, release: Release, aim: str, flag: str) -> str:
        """Returns the remedy that goes to the last good revision among those that the run has seen, if any."""
        seen = {each.partition("@")[0] for each in self.run.known_records.get(release, ())}
        records = (each for history in self.histories if history.release == release for each in history.newest_first())
        if record := next((each for each in records if each.live.ref.name in seen and each.has_succeeded), None):
            words = ("rollback", release.name, str(record.revision), flag)
            return f"{aim}: {self.session.commands.confirmed(*words, namespace=release.namespace)}"
        return ""
