"""An object's title, and its changes as lines."""

from __future__ import annotations

import json
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

from helm_adopt.cli.console import Line, Style
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.model.changes import Change
from helm_adopt.model.plan import Entry, Outcome

_SIGNS = {"add": ("+", Style.GREEN), "remove": ("-", Style.RED), "change": ("~", Style.YELLOW)}


_LINE_STYLES = {"+": Style.GREEN, "-": Style.RED}


_ENTRY_SIGNS: dict[Outcome | None, str] = {
    Outcome.BLOCKED: "!",
    Outcome.SKIPPED: "!",
    Outcome.CREATE: "+",
    Outcome.DELETE: "-",
    Outcome.RECREATE: "-",
    Outcome.SPARE: "=",
    Outcome.OWNED: "=",
    Outcome.UNCHANGED: "=",
}


INDENT = "    "
_LONGEST_VALUE = 240


def title(entry: Entry) -> Line:
    is_changed = entry.outcome is Outcome.OWNED and entry.preview and entry.preview.changes
    outcome = entry.by_helm if entry.is_left_to_helm else entry.outcome
    sign = "~" if is_changed else _ENTRY_SIGNS.get(outcome, "~")
    return Line(f"{sign} {entry.ref}  {entry.ref.namespace or 'cluster-scoped'}", Style.BOLD)


def diff_lines(view: PlanView, entry: Entry) -> list[Line]:
    return [*write_lines(view, entry), *preview_lines(view, entry)]


def write_lines(view: PlanView, entry: Entry) -> Iterator[Line]:
    for change in view.changes(entry):
        yield from _change_lines(change, INDENT, with_part=True)


def preview_lines(view: PlanView, entry: Entry) -> Iterator[Line]:
    if entry.preview and entry.preview.changes and view.shows_preview(entry):
        restart = ", and restarts its pods" if entry.preview.restarts_pods else ""
        what = (
            "its replacement differs in this"
            if entry.outcome is Outcome.RECREATE
            else f"the next deploy changes this{restart}"
        )
        yield Line(f"{INDENT}{what}:")
        for change in entry.preview.changes:
            yield from _change_lines(change, INDENT + "  ", with_part=False)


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
