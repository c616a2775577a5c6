"""The one way from a plan to the cluster: server dry run, show, ask, journal, write, report."""

from __future__ import annotations

import sys
from dataclasses import replace

from helm_adopt.cli.console import Line
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.cli.views.formats import data_lines, document, heading
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_markdown import markdown_lines
from helm_adopt.cli.views.plan_text import body_lines, closing_lines
from helm_adopt.engine.execution import Result, execute, rehearse
from helm_adopt.engine.runs import RunWriter
from helm_adopt.helm.flags import may_hold_secret, split_flags
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Severity, warning
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Json

_ONLY_FOR_REVIEW = {"--dry-run": False, "--detailed-exitcode": False, "--output": True}  # and whether it has a value


def carry_out(invocation: Invocation, plan: Plan, flags: WriteFlags) -> ExitCode:
    pipeline = Pipeline(invocation, plan, flags)
    if (stopped := pipeline.review()) is not None:
        return stopped
    return pipeline.report(execute(invocation.session.cluster, pipeline.plan, pipeline.open_run()))


class Pipeline:
    """`carry_out` in parts, for commands that have something to do between them."""

    def __init__(self, invocation: Invocation, plan: Plan, flags: WriteFlags, *, on_stderr: bool = False) -> None:
        self._invocation = invocation
        self._flags = flags
        self._sink = invocation.console.err if on_stderr else invocation.console.out
        self._shown_on_terminal = flags.output is Format.TEXT and (on_stderr or sys.stdout.isatty())
        self.plan = self._rehearsed(plan.under(flags.policy))

    def review(self, after_dry_run: tuple[str, ...] = (), *, has_more_to_do: bool = False) -> ExitCode | None:
        """Shows the plan and gets consent. Returns the exit code when nothing is to be written."""
        plan, flags = self.plan, self._flags
        if flags.output is Format.TEXT:
            self._sink(self._opening())
        if plan.is_blocked:
            return self._close(ExitCode.BLOCKED)
        if flags.dry_run and (plan.writes or has_more_to_do):
            pending = ExitCode.CHANGES_PENDING if flags.detailed_exitcode and plan.writes else ExitCode.OK
            return self._close(pending, after_dry_run or (self._for_real(),))
        # An undo that finds nothing left to revert is journalled too: that is what marks its run as undone.
        if flags.dry_run or not (plan.stages or plan.undoes or has_more_to_do):
            return self._close(ExitCode.OK, plan.next_steps)
        if refusal := self._lacks_consent():
            self._close(ExitCode.ERROR)
            raise refusal
        return None

    def open_run(self) -> RunWriter:
        session = self._invocation.session
        return session.journal.open_run(self.plan, session.cluster.identity, session.cluster.transport.context)

    def report(self, result: Result) -> ExitCode:
        undo = self._invocation.commands.adopt("undo", result.run)
        if result.is_complete:
            way_back = (f"To undo: {undo}",) if self.plan.writes else ()
            return self._close(ExitCode.OK, (*way_back, *self.plan.next_steps), result)
        done = [str(entry.ref) for entry in self.plan.entries if entry.ref in result.written]
        done += [f"{ref} (in part)" for ref in result.begun]
        not_done = [
            str(ref) for ref in dict.fromkeys(step.ref for step in self.plan.steps()) if ref not in result.written
        ]
        closing = (
            f"Done: {listed(done, 10) or 'nothing'}",
            f"Not done, or not confirmed: {listed(not_done, 10) or 'nothing'}",
            "To finish: run the same command again",
            f"To undo:   {undo}",
        )
        self._close(ExitCode.ERROR, closing, result)
        for ref, failure in list(result.failures.items())[:5]:
            self._invocation.console.error(AdoptError(f"{ref.located}: {failure.cause}", failure.next_step))
        return ExitCode.INTERRUPTED if result.interrupted else ExitCode.ERROR

    def _rehearsed(self, plan: Plan) -> Plan:
        try:
            cluster = self._invocation.session.cluster
            cluster.both(lambda: rehearse(cluster, plan), lambda: plan.writes and cluster.identity)  # for the journal
        except AdoptError as error:
            if not plan.is_blocked:
                raise AdoptError(error.cause, f"Nothing was changed. {error.next_step}") from None
            return replace(plan, findings=(*plan.findings, warning(Code.UNVERIFIED, error.cause, error.next_step)))
        return plan

    @property
    def _needs_yes(self) -> bool:
        return self.plan.needs_yes or self.plan.is_destructive

    def _heading(self) -> Line:
        return heading(self._invocation, self.plan.release)

    def _opening(self) -> list[Line]:
        return [self._heading(), *body_lines(PlanView(self.plan, self._flags.dry_run))]

    def _lacks_consent(self) -> AdoptError | None:
        plan, console = self.plan, self._invocation.console
        if self._flags.yes or not plan.writes:
            return None
        if not console.is_terminal:
            what = (
                "deletes an object or rewrites a release record"
                if plan.is_destructive
                else "reaches beyond what you named"
            )
            return (
                AdoptError(f"this plan {what}, and there is no terminal to ask on", "Pass --yes to go ahead.")
                if self._needs_yes
                else None
            )
        warned = any(finding.severity is not Severity.NOTE for finding in plan.all_findings())
        if plan.all_named and not warned and not self._needs_yes:
            return None
        if not self._shown_on_terminal:
            console.err(self._opening())
        if console.confirm(f"{PlanView(plan, dry_run=False).counts()}. Go ahead?"):
            return None
        return AdoptError("cancelled")

    def _for_real(self) -> str:
        invocation = self._invocation
        _, words = split_flags(invocation.words, _ONLY_FOR_REVIEW.get, short="o")
        if self.plan.undoes:  # the run that was reviewed, whatever is the latest by then
            words = ["undo", self.plan.undoes, *(word for word in words[1:] if word not in self.plan.undoes)]
        consent = ["--yes"] if self._needs_yes and not self._flags.yes and not invocation.console.is_terminal else []
        if may_hold_secret(words) or invocation.console.read_piped_input:
            return f"To go ahead, run the same command without --dry-run{' and with --yes' if consent else ''}."
        return f"Next: {invocation.commands.adopt(*words, *consent, namespace=invocation.session.namespace)}"

    def _close(self, code: ExitCode, closing: tuple[str, ...] = (), result: Result | None = None) -> ExitCode:
        view, output = PlanView(self.plan, self._flags.dry_run, result, closing), self._flags.output
        if output is Format.TEXT:
            self._sink(closing_lines(view))
        elif output is Format.MARKDOWN:
            self._sink(markdown_lines(view, self._heading().text))
        else:
            self._sink(data_lines(output, document(self._invocation, self.plan.release, self._facts(view))))
        return code

    def _facts(self, view: PlanView) -> Json:
        """What the JSON and YAML formats say. A subclass may add to it."""
        return view.to_json()
