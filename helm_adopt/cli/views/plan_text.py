"""A plan as plain lines."""

from __future__ import annotations

import json
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

from helm_adopt.cli.console import Line, Style, paragraph
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.model.changes import Change
from helm_adopt.model.plan import Entry, Outcome

_SIGNS = {"add": ("+", Style.GREEN), "remove": ("-", Style.RED), "change": ("~", Style.YELLOW)}
_LINE_STYLES = {"+": Style.GREEN, "-": Style.RED}
_ENTRY_SIGNS = {
    Outcome.BLOCKED: "!",
    Outcome.SKIPPED: "!",
    Outcome.CREATE: "+",
    Outcome.DELETE: "-",
    Outcome.RECREATE: "-",
    Outcome.SPARE: "=",
    Outcome.OWNED: "=",
    Outcome.UNCHANGED: "=",
}
_INDENT = "    "
_LONGEST_VALUE = 240


def body_lines(view: PlanView) -> Iterator[Line]:
    """Yields the lines between the heading and the counts."""
    for text in view.plan.notes:
        yield from paragraph(text)
    # Blocked objects come last, where the eye lands.
    for entry in sorted(view.plan.entries, key=lambda entry: entry.is_blocked):
        if details := [*diff_lines(view, entry), *finding_lines(entry.findings, _INDENT)]:
            yield from (Line(), title(entry), *details)
    if deploy := list(deploy_lines(view)):
        yield from (Line(), *deploy)
    if view.plan.findings:
        yield Line()
        yield from finding_lines(view.plan.findings)
    yield Line()


def deploy_lines(view: PlanView) -> Iterator[Line]:
    """Yields what the deploy creates and deletes.

    A command that goes on to deploy has only the counts, in its summary.
    """
    deploy = view.plan.deploy
    if deploy is None or (deploy.is_next and not view.dry_run) or not (deploy.create or deploy.change or deploy.delete):
        return
    if not deploy.is_next:
        yield Line(view.deploy_counts())
    for sign, style, verb, refs in (
        ("+", Style.GREEN, "creates", deploy.create),
        ("-", Style.RED, "deletes", deploy.delete),
    ):
        yield from (
            Line(f"{sign} {ref}  {ref.namespace or 'cluster-scoped'}    (Helm {verb} it)", style) for ref in refs
        )


def closing_lines(view: PlanView) -> Iterator[Line]:
    yield Line(view.summary(), Style.BOLD)
    for text in view.closing:
        yield from paragraph(text)


def title(entry: Entry) -> Line:
    is_changed = entry.outcome is Outcome.OWNED and entry.preview and entry.preview.changes
    sign = "~" if is_changed else _ENTRY_SIGNS.get(entry.outcome, "~")
    return Line(f"{sign} {entry.ref}  {entry.ref.namespace or 'cluster-scoped'}", Style.BOLD)


def diff_lines(view: PlanView, entry: Entry) -> Iterator[Line]:
    for change in view.changes(entry):
        yield from _change_lines(change, _INDENT, with_part=True)
    if entry.preview and entry.preview.changes and view.shows_preview(entry):
        restart = ", and restarts its pods" if entry.preview.restarts_pods else ""
        what = (
            "its replacement differs in this"
            if entry.outcome is Outcome.RECREATE
            else f"the next deploy changes this{restart}"
        )
        yield Line(f"{_INDENT}{what}:")
        for change in entry.preview.changes:
            yield from _change_lines(change, _INDENT + "  ", with_part=False)


def _change_lines(change: Change, indent: str, *, with_part: bool) -> Iterator[Line]:
    sign, style = _SIGNS[change.action]
    part = f"{change.part:<11} " if with_part else "" if change.part == "field" else f"{change.part} "
    start = f"{indent}{sign} {part}{change.key}"
    values = [value for value in (change.before, change.after) if value is not None]
    is_text_block = any(isinstance(value, str) and "\n" in value.strip() for value in values)
    if change.hidden:
        shown = ": (value hidden)"
    elif is_text_block:
        shown = ":" if change.key else ""
    else:
        shown = (": " if values and change.key else "") + " -> ".join(map(_value, values))
    if change.reason:
        shown += f"    ({change.reason})" if change.key or values else change.reason
    yield Line((start + shown).rstrip(), style)
    if is_text_block:
        before, after = (
            str(value or "").removesuffix("\n").split("\n") if value else [] for value in (change.before, change.after)
        )
        for text in islice(unified_diff(before, after, n=2, lineterm=""), 2, None):
            yield Line(f"{indent}    {'...' if text.startswith('@@') else text}", _LINE_STYLES.get(text[0], Style.DIM))


def _value(value: Any) -> str:
    is_plain = isinstance(value, str) and value and value == value.strip()
    text = value if is_plain else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (-o json has all of it)"
