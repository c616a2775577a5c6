"""The user's side of a guarded deploy. Stdout is Helm's, so all of this goes to stderr."""

from __future__ import annotations

from helm_adopt.cli.confirm import Review
from helm_adopt.cli.console import Line
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import WriteFlags
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_text import title
from helm_adopt.engine.apply import Result
from helm_adopt.helm.signals import interrupted
from helm_adopt.model.plan import Plan


class DeployReview:
    def __init__(self, invocation: Invocation, flags: WriteFlags) -> None:
        self._console = invocation.console
        self._review = Review(invocation, flags, on_stderr=True)

    def approve(self, plan: Plan) -> bool:
        return self._review.approve(plan, has_more_to_do=True)

    def show_result(self, result: Result) -> None:
        if not result.is_complete:
            self._review.report(result)
            return
        view = PlanView(self._review.plan, dry_run=False, result=result)
        self._console.err([Line(view.summary() if view.plan.writes else f"{view.counts()}."), Line()])

    def show_findings(self, plan: Plan) -> None:
        for entry in (entry for entry in plan.entries if entry.findings):
            self._console.err([title(entry), *finding_lines(entry.findings, "    ")])

    def say(self, text: str) -> None:
        self._console.say(text)

    def exit_code(self, helm_code: int | None) -> int:
        """Returns Helm's own exit code where Helm has run, unless it was interrupted."""
        if helm_code is None:
            return self._review.exit_code
        return ExitCode.INTERRUPTED if helm_code and interrupted.is_set() else helm_code
