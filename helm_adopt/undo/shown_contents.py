"""The diff of saved contents that an undo writes. They may repeat a password, which is hidden there too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from helm_adopt.engine.run_secrets import RUN_LABEL
from helm_adopt.engine.runs import Run
from helm_adopt.helm.records.record import passwords_of
from helm_adopt.kube.discovery import SECRETS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.changes import Change, changes_of
from helm_adopt.model.diff import fields_of
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code
from helm_adopt.model.objects import contents_of
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor, holds_secret_data, values_in
from helm_adopt.model.steps import Create, Patch, Step
from helm_adopt.session import Session


def with_contents_shown(session: Session, plan: Plan, run: Run) -> Plan:
    """Adds the fields of what an untrusted run creates, and hides Secret values in those and in what is put back."""
    untrusted = {each.ref for each in plan.entries if any(one.code is Code.UNTRUSTED_RUN for one in each.findings)}
    saved = run.saved()
    created = {step.ref for step in plan.steps() if isinstance(step, Create)} & untrusted
    patched = (step.ref for step in plan.steps() if isinstance(step, Patch) and not step.metadata_only)
    shown = created | {ref for ref in patched if ref in saved and not holds_secret_data(ref)}
    if not shown:
        return plan
    bodies = [each.live.body for ref, each in saved.items() if ref.is_secret]
    for namespace in {ref.namespace for ref in shown} - {""}:
        with suppress(ApiError):  # whoever may not list them gets the other ways of hiding
            bodies += (
                live.body for live in session.cluster.list_objects(SECRETS, namespace, f"owner!=helm,!{RUN_LABEL}")
            )
    passwords: list[str] = []
    with suppress(AdoptError):
        passwords += passwords_of(session.store.history(run.release).records) if run.release else ()
    secrets = Redactor([*passwords, *(list(values_in(body)) for body in bodies)])
    changes: dict[Ref, list[Change]] = defaultdict(list)
    for step in (each for each in plan.steps() if each.ref in shown):
        changes[step.ref] += _changes(step, secrets, created)
    entries = (replace(each, changes=tuple(changes[each.ref])) if each.ref in shown else each for each in plan.entries)
    return replace(plan, entries=tuple(entries))


def _changes(step: Step, secrets: Redactor, created: Collection[Ref]) -> Iterator[Change]:
    changes = list(changes_of(step))
    if isinstance(step, Create) and step.ref in created:
        fields = fields_of({**contents_of(step.body), "apiVersion": None, "kind": None})
        changes += (Change.of_field(step.ref, path, None, value) for path, value in fields)
    for change in changes:
        is_secret = secrets.finds([change.before, change.after])
        yield replace(change, before=None, after=None, hidden=True) if is_secret else change
