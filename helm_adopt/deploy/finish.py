"""Finishes a guarded deploy once Helm has ended: confirms it, or cleans up after it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from helm_adopt.deploy.after_helm import (
    lost_objects,
    plan_custom_resources,
    plan_deleting_created,
    plan_listing_again,
    plan_marking_failed,
    plan_reversal,
    plan_sparing_adopted,
    plan_way_back,
    still_deleted,
)
from helm_adopt.deploy.endings import Ending, ending_of
from helm_adopt.deploy.replicas import plan_counts
from helm_adopt.deploy.state import DeployState
from helm_adopt.engine.apply import Result, apply
from helm_adopt.engine.reach import within_reach
from helm_adopt.engine.runs import CLEAN_UP, START, Run, RunWriter, Status
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.records.store import UnsupportedDriverError
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor
from helm_adopt.model.steps import MoveVolume
from helm_adopt.model.workloads import mounts_any
from helm_adopt.move.stopping import plan_starting, plan_stopping
from helm_adopt.release_state.revision_checks import rollback_with_volumes
from helm_adopt.session import Session
from helm_adopt.undo.contents import plan_putting_back


class DeployUser(Protocol):
    """What a guarded deploy needs of whoever runs it."""

    def approve(self, plan: Plan) -> bool:
        """Shows the plan that comes before Helm, and says whether to go ahead."""

    def show_start(self, plan: Plan) -> None:
        """Shows the findings and counts of a plan that has nothing to write before Helm."""

    def show_result(self, result: Result) -> None:
        """Shows how far that plan got."""

    def show_findings(self, plan: Plan) -> None:
        """Shows the findings of a plan that comes after Helm."""

    def say(self, text: str) -> None: ...

    def run_helm(self, words: Sequence[str], watched: Sequence[Ref], secrets: Redactor) -> int:
        """Runs the deploy, and says why the objects that Helm waits for are not ready."""

    def after_dry_run(self, command: DeployCommand, plan: Plan) -> int | None:
        """Runs Helm's own dry run, for a caller that reads Helm's output."""

    @property
    def has_stopped(self) -> bool:
        """Whether a plan was blocked, refused or failed."""


def finish_deploy(
    session: Session, user: DeployUser, run: RunWriter, state: DeployState, helm_code: int | None
) -> bool:
    """Returns whether the deploy succeeded. `helm_code` is None when nobody saw Helm end."""
    try:
        history = session.store.history(state.release)
    except UnsupportedDriverError:
        run.end(Status.DONE if helm_code == 0 else Status.DEPLOY_FAILED)
        if stale := [str(ref) for ref in state.ignored_by_helm]:
            user.say(f"Warning: without the release's records, the chart's values were not written to {listed(stale)}.")
        return helm_code == 0
    ending, record = ending_of(history, state, helm_code), history.latest
    finisher = _Finisher(session, user, run, state, run.read() if helm_code is None else None)
    if state.is_cleaning_up and ending is Ending.DEPLOYED:
        finisher.end_clean_up()
        return False
    if state.is_cleaning_up and ending is Ending.NOT_STARTED:
        ending = Ending.FAILED
    if ending is Ending.DEPLOYED and record:
        finisher.confirm(record)
    elif ending in {Ending.FAILED, Ending.KILLED} and record:
        finisher.fail(record, was_killed=ending is Ending.KILLED)
    elif ending is Ending.NO_REVISION:
        user.say("Helm failed before it wrote a revision, so the changes made for this deploy are undone.")
        finisher.revert()
    else:
        # The next run continues one that is interrupted.
        run.end(
            {Ending.FOLLOWED: Status.DONE, Ending.NOT_STARTED: Status.INTERRUPTED}.get(ending, Status.DEPLOY_FAILED)
        )
        if ending is Ending.RIVAL:
            user.say("Another operation is under way on the release, so nothing was cleaned up.")
    return ending in {Ending.DEPLOYED, Ending.FOLLOWED}


def take_back(session: Session, user: DeployUser, run: RunWriter, state: DeployState) -> None:
    """Reverts what came before Helm, for an atomic deploy that failed with workloads stopped."""
    user.say("The deploy is atomic, so the run is taken back.")
    _Finisher(session, user, run, state, None).revert()


@dataclass(frozen=True)
class _Finisher:
    session: Session
    user: DeployUser
    run: RunWriter
    state: DeployState
    picked_up: Run | None  # when another process began it

    def confirm(self, record: Record) -> None:
        self._start([each.source for each in self._moves], record)
        self._scale()
        updates = plan_custom_resources(self.session, record, self.state)
        self._write(updates)
        if updates.entries:
            names = listed([str(entry.ref) for entry in updates.entries])
            self.user.say(f"Wrote the chart's values to {names}, which Helm had left unchanged.")
        lost, unread = lost_objects(self.session, self.state)
        self.run.end(Status.DONE)
        self._warn("these adopted objects are gone, were replaced, or have lost the ownership metadata", lost)
        self._warn("these adopted objects could not be read after the deploy, so they were not checked", unread)
        if not (lost or unread) and (adopted := len(self.state.adopted)):
            self.user.say(
                f"Revision {record.revision} is deployed with {counted(adopted, 'adopted object')}; no UID changed."
            )

    def fail(self, record: Record, *, was_killed: bool) -> None:
        if was_killed:
            self._write(plan_marking_failed(record))
        self._write(plan_deleting_created(self.session, self.state))
        if self.state.is_atomic:
            self._clean_up()
            return
        self._start([each.source for each in self._moves], record)
        self._scale()
        self.run.end(Status.DEPLOY_FAILED)
        if self._moves:
            self._say_that_volumes_stay()
        if (adopted := [str(ref) for ref in self.state.adopted]) and not self.state.is_rollback:
            self.user.say(
                f"The failed revision {record.revision} lists {listed(adopted)}, which the deploy has adopted. "
                "`helm uninstall` or `helm rollback` would delete what it lists, "
                f"so retry with `{self.session.commands.program} upgrade --install`."
            )
        self._warn_of_deleted()

    def revert(self) -> None:
        self._move_volumes_back()
        self._write(plan_listing_again(self.run.read(), self._history()))
        reversal = plan_reversal(self.session, self.run.read(), self._history())
        self._write(reversal)
        self._scale()
        self.run.end(Status.REVERTED)
        if reverted := list(dict.fromkeys(str(step.ref) for step in reversal.steps())):
            self.user.say(f"Put back as before the run: {listed(reverted)}.")

    def _clean_up(self) -> None:
        session, state = self.session, self.state
        self.user.say("The deploy failed. Cleaning up as the atomic flag would, but sparing what existed before.")
        self._move_volumes_back()  # first, since Helm's clean-up deletes the new claims
        run = self.run.read()
        self._write(plan_sparing_adopted(session, run, self._history(), state))
        self._write(plan_listing_again(run, self._history()))
        self._write(plan_way_back(session, self._history()))
        if state.clean_up[:1] == ("rollback",):
            self._note_rollback()
        if state.clean_up and session.run_helm(state.clean_up, quiet_stdout=True) != 0:
            self._move_volumes_back()
            self._scale()
            self.run.end(Status.DEPLOY_FAILED)
            doctor = session.commands.adopt("doctor", state.release.name, namespace=state.release.namespace)
            self.user.say(
                f"Helm's {state.clean_up[0]} failed too. It deleted nothing that was adopted or spared. Next: {doctor}"
            )
            self._warn_of_deleted()
            return
        self.end_clean_up()

    def _note_rollback(self) -> None:
        """Lets a run that picks up tell the revision of our rollback from someone else's."""
        history = self._history()
        revision = max((each.revision for each in history.records), default=0) + 1
        now = replace(self.state, revision=revision, write_ids=history.write_ids, started=time.time())
        self.run.note_deploy(replace(now, is_cleaning_up=True).to_json())

    def end_clean_up(self) -> None:
        session, state, run = self.session, self.state, self.run.read()
        self.revert()
        overwritten = [
            each for ref, each in run.saved().items() if (ref.is_secret or each.fields) and ref not in state.exposed
        ]
        self._write(replace(plan_putting_back(session.cluster, overwritten), action=CLEAN_UP))
        kept = f", with {counted(len(state.saved), 'adopted object')} kept" if state.saved else ""
        self.user.say(f"Cleaned up: the release is as it was before the run{kept}.")
        spared = session.cluster.get_many((ref for ref, uid in state.exposed.items() if not uid), metadata_only=True)
        self._warn("these new objects stay, since deleting them could delete data", list(spared.found))

    @cached_property
    def _moves(self) -> list[MoveVolume]:
        steps = self.run.read().steps(MoveVolume) if self.state.workloads else ()
        return list({step.ref: step for step in steps}.values())

    def _workloads(self) -> list[LiveObject]:
        return list(self.session.cluster.get_many(self.state.workloads).all_readable().values())

    def _start(self, empty: Sequence[LiveObject], record: Record | None) -> None:
        if self.state.workloads:
            self._write(replace(plan_starting(self._workloads(), empty, record), action=START))

    def _scale(self) -> None:
        if self.state.counts:
            self._write(plan_counts(self.session.cluster, self.state.counts))

    def _move_volumes_back(self) -> None:
        """Stops the new workloads, gives each volume back, and starts the workloads that are on the old claims."""

        def pending() -> list[MoveVolume]:
            volumes = self.session.cluster.get_many(each.ref for each in self._moves).all_readable()
            back = (each.inverse() for each in self._moves)
            return [each for each in back if each.ref not in volumes or not each.is_done(volumes[each.ref])]

        new_claims = [each.target for each in self._moves]
        if steps := pending():
            running = (each for each in self._workloads() if mounts_any(each, new_claims))
            self._write(
                replace(
                    Plan.of_steps(steps, Outcome.MOVE).after(plan_stopping(running, self.state.release)),
                    action=CLEAN_UP,
                )
            )
            if pending():
                raise AdoptError("the volumes were not given back", f"Look at run {self.run.id}, and undo it.")
            self.user.say(f"Gave the volumes back to {listed([str(each.target.ref) for each in steps])}.")
        self._start(new_claims, self._history().last_good)

    def _say_that_volumes_stay(self) -> None:
        good, release = self._history().last_good, self.state.release
        text = "The volumes have moved to the new claims. To finish, run the same command again."
        if not good:
            text += f" To go back with them, deploy the old release with: --from-release {release} --move-volumes"
        elif not self.state.is_rollback:
            text += f" To go back with them: {rollback_with_volumes(good, self.session.commands)}"
        self.user.say(text)

    def _history(self) -> History:
        return self.session.store.history(self.state.release)

    def _warn_of_deleted(self) -> None:
        missing, unread = still_deleted(self.session, self.run.read())
        self._warn("these objects were deleted for this deploy, and are missing until a deploy succeeds", missing)
        self._warn(
            "these objects were deleted for this deploy, and could not be read to see whether they are back", unread
        )

    def _warn(self, what: str, refs: Sequence[Ref]) -> None:
        if refs:
            self.user.say(f"Warning: {what}: {listed([ref.located for ref in refs])}.")

    def _write(self, plan: Plan) -> None:
        """Writes a plan without asking, since the user has asked for the deploy and its clean-up."""
        if self.picked_up:
            plan = within_reach(
                self.session.cluster, self.session.commands, plan, self.picked_up, of_release=self.state.release
            )
            plan = plan.under(Policy(skip_blocked=True))
        self.user.show_findings(plan)
        plan = replace(plan, release=self.state.release, undoes=self.run.id if plan.action == CLEAN_UP else "")
        result = apply(self.session.cluster, self.session.journal, plan, lambda plan: plan.writes)
        for ref, failure in result.failures.items() if result else ():
            raise AdoptError(f"{ref.located}: {failure.cause}")
        if result and result.interrupted:
            raise KeyboardInterrupt
