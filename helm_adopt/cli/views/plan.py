"""A plan and how far it got, as the facts that every output format shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from helm_adopt.model.changes import Change, changes_of
from helm_adopt.model.commands import counted
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref

if TYPE_CHECKING:
    from helm_adopt.engine.apply import Result

_FAILED = "failed"


@dataclass(frozen=True)
class PlanView:
    plan: Plan
    dry_run: bool
    result: Result | None = None
    closing: tuple[str, ...] = ()  # what to do next
    is_verbose: bool = False
    is_for_report: bool = False  # which is read later, and so has the diff that a deploy's log leaves out
    width: int = 0  # of the terminal, if the plan is shown on one

    @cached_property
    def _step_changes(self) -> dict[Ref, list[Change]]:
        changes: dict[Ref, list[Change]] = defaultdict(list)
        for step in self.plan.steps():
            changes[step.ref].extend(changes_of(step))
        return changes

    def changes(self, entry: Entry) -> list[Change]:
        return [] if entry.is_blocked else list(entry.changes) or self._step_changes.get(entry.ref, [])

    def outcome(self, entry: Entry) -> str:
        planned, done = entry.outcome.value
        if self.result and entry.ref in self.result.failures:
            return _FAILED
        return done if self.result and (self.result.is_complete or entry.ref in self.result.written) else planned

    def counts(self) -> str:
        order = [*(word for outcome in Outcome for word in reversed(outcome.value)), _FAILED]
        counts = Counter(self.outcome(entry) for entry in self.plan.entries if not entry.is_left_to_helm)
        words = sorted(counts, key=order.index)
        return ", ".join(f"{counts[word]} {word.replace('-', ' ')}" for word in words)

    def deploy_counts(self) -> str:
        deploy = self.plan.deploy
        if deploy is None:
            return ""
        who = "Helm" if deploy.is_next else "The next deploy"
        return (
            f"{who} will create {len(deploy.create)}, change {len(deploy.change)} and "
            f"delete {counted(len(deploy.delete), 'object')}."
        )

    @property
    def is_deploys_log(self) -> bool:
        """Whether Helm's own output follows, so that the plan keeps to findings, our writes and counts."""
        return bool(self.plan.deploy and self.plan.deploy.is_next) and not (self.dry_run or self.is_for_report)

    def shows_preview(self, entry: Entry) -> bool:
        """Says whether to show what the deploy changes. A real deploy leaves that out for the release's own objects."""
        return self.is_verbose or not (self.is_deploys_log and entry.outcome is Outcome.OWNED and not entry.findings)

    def summary(self) -> str:
        plan = self.plan
        runs_helm = bool(plan.deploy and plan.deploy.is_next) and not plan.is_blocked
        if self.result and (plan.writes or plan.saved):
            verdict = f"Run {self.result.run}" + ("." if self.result.is_complete else " did not finish.")
        elif plan.is_blocked:
            verdict = "Nothing was changed."
        elif runs_helm and not self.dry_run and (self.result or not plan.writes):
            verdict = ""
        elif not (plan.writes or runs_helm):
            verdict = "Nothing to do."
        else:
            verdict = "Dry run: nothing was changed." if self.dry_run else "Nothing was changed."
        counts = self.counts()
        sentences = (counts and f"{counts}.", runs_helm and self.deploy_counts(), verdict)
        return " ".join(each for each in sentences if isinstance(each, str) and each)

    def to_json(self) -> Json:
        return {
            "dryRun": self.dry_run,
            "run": self.result.run if self.result else None,
            "blocked": self.plan.is_blocked,
            "notes": list(self.plan.notes),
            "findings": [finding.to_json() for finding in self.plan.findings],
            "objects": [self._entry_json(entry) for entry in self.plan.entries],
            "deploy": self.plan.deploy and self.plan.deploy.to_json(),
            "next": list(self.closing),
        }

    def _entry_json(self, entry: Entry) -> Json:
        failure = self.result.failures.get(entry.ref) if self.result else None
        preview = entry.preview and {
            "changes": [change.to_json() for change in entry.preview.changes],
            "restartsPods": entry.preview.restarts_pods,
        }
        return {
            **entry.ref.to_json(),
            "outcome": self.outcome(entry),
            "owners": [owner.to_json() for owner in entry.owners],
            "changes": [change.to_json() for change in self.changes(entry)],
            "findings": [finding.to_json() for finding in entry.findings],
            "nextDeploy": preview,
            "error": failure.cause if failure else None,
        }
