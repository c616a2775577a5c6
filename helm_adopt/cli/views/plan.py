"""A plan and how far it got, as the facts that every output format shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from helm_adopt.model.changes import Change, changes_of
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.errors import NOTHING_CHANGED
from helm_adopt.model.findings import Severity
from helm_adopt.model.keys import holds_data
from helm_adopt.model.plan import DeploySummary, Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import RECORD_PREFIX
from helm_adopt.model.steps import MoveVolume

if TYPE_CHECKING:
    from helm_adopt.engine.apply import Result

_FAILED = "failed"
_ENDINGS = {"scale": " to 0", "move": " to another claim"}
_IDLE = {Outcome.OWNED, Outcome.UNCHANGED}
_ACTS = {Outcome.STOP: "stop", Outcome.MOVE: "move", Outcome.RECREATE: "re-create", Outcome.DELETE: "delete"}
_MOST_NAMES_IN_THE_HEADLINE = 3


@dataclass(frozen=True)
class PlanView:
    plan: Plan
    dry_run: bool
    result: Result | None = None
    closing: tuple[str, ...] = ()  # what to do next
    is_verbose: bool = False
    is_deploy: bool = False  # the command is one of Helm's verbs
    is_markdown: bool = False  # its diffs are collapsed, so they can be long
    so_far: str = NOTHING_CHANGED  # what the command had written before this plan

    @cached_property
    def deploy(self) -> DeploySummary:
        """What Helm is known to do."""
        return self.plan.deploy or DeploySummary()

    @cached_property
    def restarting(self) -> list[Ref]:
        return [entry.ref for entry in self.plan.entries if entry.restarts_pods]

    @cached_property
    def replaced_hooks(self) -> list[Ref]:
        """The hooks that Helm deletes, less the Jobs and Pods of earlier runs."""
        return [ref for ref in self.deploy.replace if not ref.runs_a_program]

    @property
    def helm_changes_something(self) -> bool:
        """Whether the deploy changes an object or a hook, or may."""
        plan, deploy = self.plan, self.deploy
        if plan.deploy is None:
            has_diff = any(entry.by_helm or (entry.preview and entry.preview.changes) for entry in plan.entries)
            return has_diff or (self.is_deploy and any(plan.all_findings()))
        is_whole_release = self.is_deploy and plan.action in {"install", "uninstall"}
        return is_whole_release or any((deploy.create, deploy.change, deploy.delete, deploy.unknown, deploy.new_hooks))

    @cached_property
    def _step_changes(self) -> dict[Ref, list[Change]]:
        changes: dict[Ref, list[Change]] = defaultdict(list)
        for step in self.plan.steps():
            changes[step.ref].extend(changes_of(step))
        return changes

    def changes(self, entry: Entry) -> list[Change]:
        return [] if entry.is_blocked else list(entry.changes) or self._step_changes.get(entry.ref, [])

    @cached_property
    def _by_helm(self) -> dict[Ref, Outcome]:
        deploy = self.deploy
        return (
            dict.fromkeys(deploy.change, Outcome.UPDATE)
            | dict.fromkeys((*deploy.delete, *deploy.dependents), Outcome.DELETE)
            | dict.fromkeys(self.replaced_hooks, Outcome.RECREATE)
            | dict.fromkeys(deploy.create, Outcome.CREATE)
        )

    def helms_outcome(self, entry: Entry) -> Outcome | None:
        """Returns what the deploy does to an object that we leave as it is."""
        if entry.outcome not in _IDLE:
            return None
        has_diff = entry.preview and entry.preview.changes
        return entry.by_helm or self._by_helm.get(entry.ref) or (Outcome.UPDATE if has_diff else None)

    def outcome(self, entry: Entry) -> str:
        planned, done = entry.outcome.value
        by_helm = entry.by_helm or self._by_helm.get(entry.ref)
        # An adoption says `already-owned` whatever the next deploy does.
        if by_helm and entry.outcome in (_IDLE if self.is_deploy else {Outcome.UNCHANGED}):
            return by_helm.value[0]
        if self.result and entry.ref in self.result.failures:
            return _FAILED
        return done if self.result and (self.result.is_complete or entry.ref in self.result.written) else planned

    @property
    def is_deploys_log(self) -> bool:
        """Whether Helm's own output follows, so that the plan names the release's objects and leaves out their diff."""
        return self.is_deploy and not (self.dry_run or self.is_markdown or self.is_verbose)

    def shows_preview(self, entry: Entry) -> bool:
        return not (self.is_deploys_log and entry.outcome is Outcome.OWNED and not entry.findings)

    def headline(self) -> str:
        """Returns what a reader must not miss: what blocks, what restarts and what is deleted. It may be empty."""
        plan, deploy, findings = self.plan, self.deploy, list(self.plan.all_findings())
        blockers = []
        for code in dict.fromkeys(each.code for each in findings if each.blocks):
            refs = [each.ref for each in findings if each.blocks and each.code is code and each.ref]
            blockers.append(code.value + (f" on {_first(refs)}" if refs else ""))
        objects = () if plan.action == "release rename" else plan.entries  # its records move, and none is lost
        ours = {verb: [each.ref for each in objects if each.outcome is outcome] for outcome, verb in _ACTS.items()}
        emptied = {each.source.ref for each in plan.steps() if isinstance(each, MoveVolume)}
        deleted = [ref for ref in (*deploy.delete, *deploy.dependents) if ref not in emptied]
        helms = {"restart": self.restarting, "delete": deleted}
        helms["scale"] = [each.ref for each in plan.entries if _is_scaled_to_zero(each)]
        helms["replace"] = [ref for ref in self.replaced_hooks if ref not in deploy.delete]
        if self.is_deploy:
            helms["delete"] += ours.pop("delete")
            ours, helms = {}, ours | helms
        who = f"The {plan.action}" if self.is_deploy else "The next deploy"
        sentences = (
            f"{'Blocked by' if plan.is_blocked else 'In part blocked by'} {', and by '.join(blockers)}."
            if blockers
            else "",
            self._sentence("This command", ours),
            self._sentence(who, helms) or self._all_clear(who),
        )
        text, warnings = " ".join(filter(None, sentences)), sum(each.severity is Severity.WARNING for each in findings)
        return f"{text} {counted(warnings, 'warning')}." if text and warnings else text

    def _sentence(self, subject: str, acts: dict[str, list[Ref]]) -> str:
        form = "would {} {}" if self.plan.is_blocked else "{}s {}"
        parts = [form.format(verb, _first(refs)) + _ENDINGS.get(verb, "") for verb, refs in acts.items() if refs]
        but_last = "".join(f"{each}, " for each in parts[:-1])
        return f"{subject} {but_last}{but_last and 'and '}{parts[-1]}." if parts else ""

    def _all_clear(self, subject: str) -> str:
        """Says that nothing restarts or goes, if the server has answered for every object that changes."""
        unanswered = set(self.deploy.change).difference(entry.ref for entry in self.plan.entries if entry.preview)
        if self.plan.deploy is None or self.plan.is_blocked or self.deploy.unknown or unanswered:
            return ""
        if self.plan.action == "uninstall":
            return f"{subject} removes the release and deletes none of its objects."
        return f"{subject} restarts no workload and deletes nothing."

    def counts(self) -> str:
        """Counts the objects by what we do to them, and the release records apart from those."""
        order = [*(word for outcome in Outcome for word in reversed(outcome.value)), _FAILED]
        counts = Counter(
            (entry.ref.name.startswith(RECORD_PREFIX), order.index(self.outcome(entry)))
            for entry in self.plan.entries
            if entry.outcome not in _IDLE
            or not (self.is_deploy or (entry.outcome is Outcome.UNCHANGED and self.helms_outcome(entry)))
        )
        return ", ".join(
            f"{counted(count, 'release record') if is_record else count} {order[index].replace('-', ' ')}"
            for (is_record, index), count in sorted(counts.items())
        )

    def _sentences(self) -> Iterator[str]:
        plan, deploy = self.plan, self.plan.deploy
        if counts := self.counts():
            yield f"{counts}."
        if deploy and not plan.is_blocked:
            yield (
                f"{'Helm' if self.is_deploy else 'The next deploy'} will create {len(deploy.create)}, "
                f"change {len(deploy.change)} and delete {counted(len(deploy.delete), 'object')}"
                + (f", and may change {len(deploy.unknown)} that could not be read." if deploy.unknown else ".")
            )
        if self.is_deploy and deploy and deploy.new_hooks and not plan.is_blocked:
            yield f"It will run {counted(len(deploy.new_hooks), 'new or changed hook')}."
        if self.result and (plan.writes or plan.saved):
            yield f"Run {self.result.run}" + ("." if self.result.is_complete else " did not finish.")
        elif plan.is_blocked:
            yield self.so_far
        elif not (plan.writes or self.is_deploy or self.helm_changes_something):
            yield "Nothing to do."
        elif self.dry_run:
            yield "Dry run: nothing was changed."
        elif not self.is_deploy or (plan.writes and not self.result):
            yield self.so_far

    def summary(self) -> str:
        return " ".join(self._sentences())

    def to_json(self) -> Json:
        entries = {entry.ref: entry for entry in self.plan.entries}
        others = (Entry(ref, Outcome.UNCHANGED) for ref in self._by_helm if self.is_deploy and ref not in entries)
        restart = [ref.to_json() for ref in self.restarting]
        return {
            "dryRun": self.dry_run,
            "run": self.result.run if self.result else None,
            "blocked": self.plan.is_blocked,
            "summary": f"{self.headline()} {self.summary()}".strip(),
            "notes": list(self.plan.notes),
            "findings": [finding.to_json() for finding in self.plan.findings],
            "objects": [self._entry_json(entry) for entry in (*self.plan.entries, *others)],
            "deploy": self.plan.deploy and {**self.plan.deploy.to_json(), "restart": restart},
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


def _is_scaled_to_zero(entry: Entry) -> bool:
    return any(
        (each.key, each.after) == ("spec.replicas", 0) for each in (entry.preview.changes if entry.preview else ())
    )


def _first(refs: Iterable[Ref]) -> str:
    """Names a few objects: first what holds data, and then what runs or serves."""

    def rank(ref: Ref) -> tuple[bool, bool, bool, bool, Ref]:
        return not holds_data(ref), ref.kind != "StatefulSet", ref.group != "apps", ref.kind != "Service", ref

    ranked = sorted(set(refs), key=rank)
    counts = Counter(map(str, ranked))
    return listed([ref.located if counts[str(ref)] > 1 else str(ref) for ref in ranked], _MOST_NAMES_IN_THE_HEADLINE)
