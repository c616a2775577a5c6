"""The user's side of a guarded deploy. Stdout is Helm's, so all of this but the -o of a dry run goes to stderr."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from helm_adopt.cli.confirm import Review
from helm_adopt.cli.console import Line
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.cli.report_file import append_to_report
from helm_adopt.cli.views.formats import heading
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_text import body_lines, headline_lines
from helm_adopt.doctor.watch import watching
from helm_adopt.engine.apply import Result
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.flags import Flag, Flags
from helm_adopt.helm.signals import interrupted
from helm_adopt.helm.versions import TAKE_OWNERSHIP
from helm_adopt.model.errors import NOTHING_CHANGED
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor


class DeployReview:
    def __init__(self, invocation: Invocation, flags: WriteFlags) -> None:
        self._invocation, self._console, self._flags = invocation, invocation.console, flags
        self._review = Review(invocation, flags, is_deploy=True)
        self._worst = ExitCode.OK  # of several releases' plans

    def approve(self, plan: Plan) -> bool:
        if self._flags.output is Format.YAML and plan.action == "uninstall":  # which has a plan for each release
            self._console.out([Line("---")])
        if self._flags.dry_run or plan.is_blocked or plan.needs_consent:
            is_approved = self._review.approve(plan, has_more_to_do=True)
            self._worst = max(self._worst, self._review.exit_code)
            return is_approved
        self._show_plan(plan)
        return True

    def show_start(self, plan: Plan) -> None:
        self._show_plan(plan)
        self._show_summary(None)

    def show_result(self, result: Result) -> None:
        plan = self._review.plan
        if not result.is_complete:
            self._review.report(result)
            self._worst = self._review.exit_code
            return
        self._show_summary(result)
        if plan.saved:
            undo = self._invocation.session.undo_command(result.run, *(str(each.live.ref) for each in plan.saved))
            self.say(f"The journal has saved the live values that this deploy overwrites. To put them back: {undo}")

    def _show_plan(self, plan: Plan) -> None:
        self._review.plan = plan
        view = self._review.view()
        body = body_lines(view, with_notes=plan.action == "rollback")
        self._console.err([*headline_lines(view), *(line for line in body if line.text)])

    def show_findings(self, plan: Plan) -> None:
        self._console.err(
            line for line in body_lines(PlanView(Plan.of_findings(plan.all_findings()), False)) if line.text
        )

    def say(self, text: str) -> None:
        self._console.say(text)

    def run_helm(self, words: Sequence[str], watched: Sequence[Ref], secrets: Redactor) -> int:
        session = self._invocation.session
        with watching(session, watched, self.say, secrets) as watch:
            code = session.run_helm(words)
            if code and not interrupted.is_set():
                watch.report()
        return code

    def after_dry_run(self, command: DeployCommand, plan: Plan) -> int | None:
        session = self._invocation.session
        if not self._invocation.is_stand_in:
            return None
        if command.verb != "rollback" and any(entry.outcome is Outcome.ADOPT for entry in plan.entries):
            if session.helm.version not in TAKE_OWNERSHIP:
                self.say("Helm's own dry run is left out, since this Helm would refuse the objects to adopt.")
                return None
            command = replace(command, flags=Flags((*command.flags, Flag("--take-ownership"))))
        return session.run_helm(command.words()) or None

    @property
    def has_stopped(self) -> bool:
        return self._worst not in {ExitCode.OK, ExitCode.CHANGES_PENDING}

    def exit_code(self, helm_code: int | None) -> int:
        """Returns Helm's own exit code where Helm has run, unless it was interrupted. A 3 promises no write."""
        if helm_code is None:
            has_written = self._invocation.what_was_written() != NOTHING_CHANGED
            return ExitCode.ERROR if self._worst is ExitCode.BLOCKED and has_written else self._worst
        return ExitCode.INTERRUPTED if helm_code and interrupted.is_set() else helm_code

    def _show_summary(self, result: Result | None) -> None:
        view = self._review.view(result)
        if text := view.summary():
            self.say(text)
        append_to_report(self._invocation, view, heading(self._invocation, view.plan.release).text)
