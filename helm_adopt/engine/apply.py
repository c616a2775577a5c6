"""The one way from a plan to the cluster: server dry run, approval, journal, write."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from helm_adopt.engine.journal import Journal
from helm_adopt.engine.runs import RunWriter, Status
from helm_adopt.engine.writer import NotWrittenError, Writer
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.errors import NOTHING_CHANGED, AdoptError
from helm_adopt.model.findings import Code, warning
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor, credentials_in, holds_secret_data, is_secret_field, values_in
from helm_adopt.model.steps import Create, Delete, Patch, Step, Wait
from helm_adopt.threads import both

_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Result:
    run: str
    written: frozenset[Ref] = frozenset()  # the objects all of whose steps are done
    failures: dict[Ref, AdoptError] = field(default_factory=dict)
    interrupted: bool = False
    begun: frozenset[Ref] = frozenset()  # those with some steps done, and others not

    @property
    def is_complete(self) -> bool:
        return not self.failures and not self.interrupted


def apply(
    cluster: Cluster,
    journal: Journal,
    plan: Plan,
    approve: Callable[[Plan], bool],
    *,
    on_open: Callable[[RunWriter], None] | None = None,
    success: Status = Status.DONE,
) -> Result | None:
    """Tries a plan as a server dry run and, if it is approved and not blocked, journals and writes it.

    `approve` sees every plan, with what the dry run has added to it. `on_open` may lock the run or add to it before the
    first write. Returns None when nothing was journalled.
    """
    try:
        # The journal will need the cluster's identity.
        both(lambda: _rehearse(cluster, plan), lambda: plan.writes and cluster.identity)
    except AdoptError as error:
        if not plan.is_blocked:
            raise AdoptError(error.cause, f"{NOTHING_CHANGED} {error.next_step}") from None
        plan = replace(plan, findings=(*plan.findings, warning(Code.UNVERIFIED, error.cause, error.next_step)))
    if (plan.writes or plan.saved) and (why := journal.why_not_in_cluster(plan)):
        plan = replace(plan, notes=(*plan.notes, why))
    if not approve(plan) or plan.is_blocked:
        return None
    run = journal.open_run(plan)
    if on_open:
        on_open(run)
    journal.written.append(run.id)
    return _execute(cluster, plan, run, success)


def _rehearse(cluster: Cluster, plan: Plan) -> None:
    """Has the server check every write, with its rights and webhooks, and store none."""
    writer = Writer(cluster, dry_run=True)
    deleted = {step.ref for step in plan.steps() if isinstance(step, Delete)}

    def try_out(step: Step) -> None:
        try:
            writer.carry_out(step)
        except AdoptError as error:
            if isinstance(error, NotWrittenError) and isinstance(step, Create) and step.ref in deleted:
                return  # the plan makes room for it first
            told = _without_secrets(error, step)
            raise AdoptError(f"cannot write {step.ref.located}: {told.cause}", told.next_step) from None

    created = {step.ref for step in plan.steps() if isinstance(step, Create)}
    possible = (
        step
        for step in plan.steps()
        if not (isinstance(step, Patch) and step.ref in created) and Ref.of_namespace(step.ref.namespace) not in created
    )
    cluster.map(try_out, [step for step in possible if not isinstance(step, Wait)], "server dry run")


def _execute(cluster: Cluster, plan: Plan, run: RunWriter, success: Status) -> Result:
    """Journals the plan, then writes it stage by stage. The first failure or an interrupt starts no further step."""
    part = run.intend(plan)
    writer = Writer(cluster, dry_run=False)
    steps = list(plan.steps())
    untouched, done = set(range(len(steps))), set[int]()
    failures: dict[Ref, AdoptError] = {}
    stop, gate = threading.Event(), threading.Lock()

    def carry_out(index: int) -> None:
        with gate:
            if stop.is_set():
                return
            untouched.discard(index)
        try:
            writer.carry_out(steps[index])
            done.add(index)
        except AdoptError as error:
            stop.set()
            failures[steps[index].ref] = _without_secrets(error, steps[index])

    interrupted, first = False, 0
    try:
        for stage in plan.stages:
            cluster.map(carry_out, range(first, first + len(stage)), "writing")
            first += len(stage)
    except KeyboardInterrupt:
        interrupted = True
    with gate:
        stop.set()
    status = Status.INTERRUPTED if interrupted else Status.FAILED if failures else success
    with suppress(AdoptError):  # the intent is stored, and undo needs no more
        run.end(status, part, untouched)
    begun = frozenset(steps[index].ref for index in set(done))
    unfinished = {step.ref for index, step in enumerate(steps) if index not in done}
    return Result(run.id, begun - unfinished, dict(failures), interrupted, begun & unfinished)


def _without_secrets(error: AdoptError, step: Step) -> AdoptError:
    """Returns the error without secret values, since a server or a webhook may quote the request in its refusal."""
    values: list[object] = []
    if isinstance(step, Patch):
        secret = (edit for edit in step.edits if is_secret_field(step.ref, edit.path, edit.before, edit.after))
        values = [[edit.before, edit.after] for edit in secret]
        values += (text for edit in step.edits for text in credentials_in([edit.before, edit.after]))
    elif isinstance(step, Create | Delete):
        body = step.body if isinstance(step, Create) else step.saved.body
        values = list(values_in(body) if holds_secret_data(step.ref) else credentials_in(body))
    next_step = error.next_step
    if isinstance(error, ApiError) and not next_step:
        next_step = "Deal with the server's objection, then run the command again."
    return AdoptError(Redactor(values).redact(error.cause)[:_LONGEST_MESSAGE], next_step)
