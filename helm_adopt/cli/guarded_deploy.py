"""A guarded deploy from start to end: a plan, then Helm, then the plans that follow from how Helm ended."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from helm_adopt.adopt.steps import AdoptionOptions
from helm_adopt.cli.confirm import Pipeline
from helm_adopt.cli.console import Line
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import WriteFlags
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_text import title
from helm_adopt.deploy import after_helm
from helm_adopt.deploy.plan import plan_deploy
from helm_adopt.deploy.state import DeployState
from helm_adopt.engine.execution import execute
from helm_adopt.engine.runs import Run, RunWriter, Status
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.records.store import UnsupportedDriverError
from helm_adopt.helm.signals import interrupted
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import digest
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Release
from helm_adopt.session import Session

_LONGEST_DEPLOY_SECONDS = 16 * 60
_SIGNALLED = 128  # plus the signal's number, as in a shell


def deploy(invocation: Invocation, command: DeployCommand, options: AdoptionOptions, flags: WriteFlags) -> int:
    session, console = invocation.session, invocation.console
    release = session.release(command.arguments[0])
    command = replace(command, flags=session.helm.with_pipes_held(command.flags))
    finished = _pick_up(invocation, release, dry_run=flags.dry_run)
    if finished and command.verb == "install" and finished.command == digest(command.words()):
        console.say(f"That run has installed {release.located}, so there is nothing left to do.")
        return ExitCode.OK
    plan, state = plan_deploy(session, release, command, options)
    pipeline = Pipeline(invocation, plan, flags, on_stderr=True)
    if state is None and not pipeline.plan.is_blocked and not flags.dry_run:
        console.clear_progress()
        return _exit_code(session.helm.run(command.words()))
    stopped = pipeline.review(has_more_to_do=True)
    if stopped is not None or state is None:
        return stopped or ExitCode.OK

    run = pipeline.open_run()
    lock = run.lock()
    if lock is None:
        raise AdoptError(f"run {run.id} is deploying {release.located} right now", "Wait for it to end.")
    session.helm.share(lock)
    state = replace(state, started=time.time())
    run.note_deploy(state.to_json())
    result = execute(session.cluster, pipeline.plan, run, success=Status.DEPLOYING)
    if not result.is_complete:
        return pipeline.report(result)
    view = PlanView(pipeline.plan, dry_run=False, result=result)
    console.err([Line(view.summary() if pipeline.plan.writes else f"{view.counts()}."), Line()])

    code = session.helm.run(command.without_atomic().words())
    ending = _Ending(invocation, run, state)
    try:
        ending.settle(code)
    except AdoptError as error:
        advice = "No adopted object was deleted. Run the same command again, which picks up from here."
        raise AdoptError(f"after Helm: {error.cause}", f"{error.next_step} {advice}".strip()) from None
    if code == 0:
        console.err(map(Line, pipeline.plan.next_steps))
    return _exit_code(code)


def _exit_code(helm_code: int) -> int:
    return ExitCode.INTERRUPTED if helm_code and interrupted.is_set() else helm_code


def _pick_up(invocation: Invocation, release: Release, *, dry_run: bool) -> DeployState | None:
    """Finishes a guarded deploy of this release that was cut off, and returns it if it turns out to have succeeded."""
    session, console = invocation.session, invocation.console
    waiting = (
        run for run in session.journal.read_all()[0] if run.release == release and run.status is Status.DEPLOYING
    )
    earlier = next((run for run in waiting if run.cluster.is_same(session.cluster.identity) is not False), None)
    if earlier is None:
        return None
    if dry_run:
        console.say(f"Run {earlier.id} did not finish. Without --dry-run, this command finishes it first.")
        return None
    run = RunWriter(earlier.path)
    lock = run.lock()
    if lock is None:
        console.say(f"The Helm of run {run.id} is still at work on {release.located}. Waiting for it to end ...")
        lock = run.lock(wait_seconds=_LONGEST_DEPLOY_SECONDS)
    if lock is None:
        raise AdoptError(f"the Helm of run {run.id} is still running", "Wait for it to end, or stop it.")
    with lock:
        if Run.read(run.path).status is not Status.DEPLOYING:
            return None
        console.say(f"Run {run.id} was cut off while Helm ran. Picking up from there.")
        session.helm.share(lock)
        state = DeployState.from_json(earlier.deploy_notes()[-1])
        return state if _Ending(invocation, run, state).settle(None) else None


@dataclass(frozen=True)
class _Ending:
    invocation: Invocation
    run: RunWriter
    state: DeployState

    @property
    def session(self) -> Session:
        return self.invocation.session

    def settle(self, helm_code: int | None) -> bool:
        """`helm_code` is None when nobody saw Helm end. Returns whether the deploy succeeded."""
        helm_succeeded = helm_code == 0
        try:
            history = self.session.store.history(self.state.release)
        except UnsupportedDriverError:
            self.run.end(Status.DONE if helm_succeeded else Status.DEPLOY_FAILED)
            if stale := [str(ref) for ref in self.state.ignored_by_helm]:
                self._say(
                    f"Warning: without the release's records, the chart's values were not written to {listed(stale)}."
                )
            return helm_succeeded
        record = after_helm.our_revision(history, self.state)
        if helm_code is None and not (record and after_helm.was_started_by(record, self.state)):
            # Helm wrote nothing, or others have moved the release on. The next run continues this one.
            self.run.end(Status.INTERRUPTED if history.write_ids <= self.state.write_ids else Status.DEPLOY_FAILED)
            return False
        if record and record.status == "deployed":
            self._confirm(record)
            return True
        if helm_succeeded:
            self.run.end(Status.DONE)  # another deploy has followed already
            return True
        # A Helm that ended by itself left nothing pending: it may have lost the revision to a deploy from elsewhere.
        was_killed = helm_code is None or helm_code > _SIGNALLED
        if record and record.status.startswith("pending-") and was_killed:
            self._write(after_helm.plan_marking_failed(record))
        elif history.is_busy and not (record and record.status == "uninstalling"):
            self.run.end(Status.DEPLOY_FAILED)
            self._say("Another operation is under way on the release, so nothing was cleaned up.")
            return False
        if record is None:
            self._say("Helm wrote no revision, so the adoption is taken back.")
            self._revert()
        elif self.state.is_atomic:
            self._clean_up()
        else:
            self.run.end(Status.DEPLOY_FAILED)
            self._warn_of_failed_revision(record)
        return False

    def _confirm(self, record: Record) -> None:
        updates = after_helm.plan_custom_resources(self.session, record, self.state)
        self._write(updates)
        if updates.entries:
            names = listed([str(entry.ref) for entry in updates.entries])
            self._say(f"Wrote the chart's values to {names}, which client-side Helm had passed over.")
        lost = after_helm.lost_objects(self.session, self.state)
        self.run.end(Status.DONE)
        if lost:
            self._say(f"Warning: gone, replaced or without the keys now: {listed([ref.located for ref in lost])}.")
        elif adopted := sum(map(bool, self.state.exposed.values())):
            self._say(
                f"Revision {record.revision} is deployed with {counted(adopted, 'adopted object')}; no UID changed."
            )

    def _clean_up(self) -> None:
        session, state = self.session, self.state
        self._say("The deploy failed. Cleaning up as the atomic flag would, but sparing the adopted objects.")
        self._write(
            after_helm.plan_sparing_adopted(
                session, Run.read(self.run.path), session.store.history(state.release), state
            )
        )
        if state.clean_up and session.helm.run(state.clean_up, quiet_stdout=True) != 0:
            self.run.end(Status.DEPLOY_FAILED)
            doctor = session.commands.adopt("doctor", state.release.name, namespace=state.release.namespace)
            self._say(f"Helm's {state.clean_up[0]} failed too. The adopted objects are safe from it. Next: {doctor}")
            self._warn_of_deleted()
            return
        self._revert()
        self._say(f"Cleaned up; {counted(len(state.saved), 'adopted object')} kept, as before the run.")

    def _revert(self) -> None:
        history = self.session.store.history(self.state.release)
        reversal = after_helm.plan_reversal(self.session, Run.read(self.run.path), history)
        self._write(reversal)
        self.run.end(Status.REVERTED)
        if reverted := list(dict.fromkeys(str(step.ref) for step in reversal.steps())):
            self._say(f"Put back as before the run: {listed(reverted)}.")

    def _warn_of_failed_revision(self, record: Record) -> None:
        if self.state.exposed:
            self._say(
                f"The failed revision {record.revision} lists the adopted objects, so `helm uninstall` or "
                f"`helm rollback` would delete them. Retry with `{self.session.commands.program} upgrade --install`."
            )
        self._warn_of_deleted()

    def _warn_of_deleted(self) -> None:
        if missing := after_helm.still_deleted(self.session, Run.read(self.run.path)):
            self._say(
                f"Warning: deleted for this deploy, and down until one passes: {listed(list(map(str, missing)))}."
            )

    def _write(self, plan: Plan) -> None:
        """Asks no question: the user has asked for this clean-up with the atomic flag."""
        session = self.session
        for entry in (entry for entry in plan.entries if entry.findings):
            self.invocation.console.err([title(entry), *finding_lines(entry.findings, "    ")])
        if not plan.writes:
            return
        is_clean_up = plan.action == "clean-up"
        plan = replace(plan, release=self.state.release, undoes=self.run.id if is_clean_up else "")
        journal = session.journal.open_run(plan, session.cluster.identity, session.cluster.transport.context)
        result = execute(session.cluster, plan, journal)
        self.invocation.console.clear_progress()  # Helm may write next
        for ref, failure in result.failures.items():
            raise AdoptError(f"{ref.located}: {failure.cause}")
        if result.interrupted:
            raise KeyboardInterrupt

    def _say(self, text: str) -> None:
        self.invocation.console.say(text)
