"""An object's title, and its changes as lines. Unless the view is verbose, they leave out what no reviewer reads."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import unified_diff
from itertools import islice
from typing import Any

from helm_adopt.cli.console import Line, Style
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.plan import Entry, Outcome, Preview

INDENT = "    "
STYLES = {"+": Style.GREEN, "-": Style.RED, "~": Style.YELLOW}
_SIGNS = {"add": "+", "remove": "-", "change": "~"}
_ENTRY_SIGNS = {
    **dict.fromkeys((Outcome.BLOCKED, Outcome.SKIPPED), "!"),
    **dict.fromkeys((Outcome.DELETE, Outcome.RECREATE), "-"),
    **dict.fromkeys((Outcome.SPARE, Outcome.OWNED, Outcome.UNCHANGED), "="),
    Outcome.CREATE: "+",
}
_LONGEST_VALUE, _LONGEST_TEXT_DIFF, _LONGEST_TEXT_DIFF_IN_MARKDOWN = 240, 16, 150

_POD = re.compile(r"^spec\.(jobTemplate\.spec\.)?template\.spec\.")
_ROUTINE = re.compile(
    r"(label |field spec\.(\w+\.)*metadata\.labels\.)(?P<label>helm\.sh/chart|chart|app\.kubernetes\.io/version)"
    r"|(annotation |field spec\.(\w+\.)*metadata\.annotations\.)(?P<checksum>\S*checksum\S*)"
)
_SCHEMA = re.compile(r"spec\.versions\[[^]]*\]\.schema\.openAPIV3Schema\.")
_IMAGE = re.compile(r'"(?:\w*[iI]mage)": "[^"]*"|"[^"\s]+/[^"\s]+:[^"\s/]+"')


def title(view: PlanView, entry: Entry) -> Line:
    sign = _ENTRY_SIGNS.get(view.helms_outcome(entry) or entry.outcome, "~")
    return Line(f"{sign} {entry.ref}  {entry.ref.namespace or 'cluster-scoped'}", Style.BOLD)


def diff_lines(view: PlanView, entry: Entry) -> list[Line]:
    return [*write_lines(view, entry), *preview_lines(view, entry)]


def write_lines(view: PlanView, entry: Entry) -> Iterator[Line]:
    for change in view.changes(entry):
        yield from _change_lines(change, INDENT, f"{change.part:<11} ")


def preview_lines(view: PlanView, entry: Entry) -> Iterator[Line]:
    if not (entry.preview and view.shows_preview(entry) and (lines := list(_preview_diff(view, entry)))):
        return
    restart = ", and restarts its pods" if entry.restarts_pods else ""
    if entry.outcome is Outcome.RECREATE:
        yield Line(f"{INDENT}its replacement differs in this{restart}:")
    elif restart or view.changes(entry) or not view.is_deploy:
        yield Line(f"{INDENT}the {view.plan.action if view.is_deploy else 'next deploy'} changes this{restart}:")
    yield from lines


def is_routine(change: Change) -> bool:
    """Says whether it gives a chart label, a version label or a checksum a new value, as most upgrades do."""
    return change.action != "remove" and not change.reason and bool(_ROUTINE.fullmatch(f"{change.part} {change.key}"))


def routine_lines(view: PlanView) -> list[Line]:
    """Returns one line for the routine changes of all objects."""
    routine = [(each.ref, change) for each in view.plan.entries for change in (each.preview or Preview()).changes]
    routine = [] if view.is_verbose else [pair for pair in routine if is_routine(pair[1])]
    if not (refs := list(dict.fromkeys(ref for ref, _ in routine))):
        return []
    labels = [each for _, each in routine if "checksum" not in each.key]
    what = " and ".join(["chart or version labels"] * bool(labels) + ["checksums"] * (len(labels) < len(routine)))
    values = listed(list(dict.fromkeys(_values(each) for each in labels if not each.hidden)), 2)
    where = counted(len(refs), "object") if refs[1:] else refs[0]
    return [Line(f"~ new {what} on {where}" + (values and f": {values}"), Style.DIM)]


def _preview_diff(view: PlanView, entry: Entry) -> Iterator[Line]:
    assert entry.preview
    indent, changes = INDENT + "  ", entry.preview.changes
    if not view.is_verbose:
        of_pods = [each for each in changes if each.key.startswith("spec.template.")]
        if entry.restarts_pods and of_pods and all(map(is_routine, of_pods)):
            names = [each.key.split(".", 4)[4] for each in of_pods]
            yield Line(f"{indent}~ its pods change only in these labels or annotations: {listed(names)}", Style.YELLOW)
        kept = [each for each in changes if not (entry.ref.is_crd and _SCHEMA.match(each.key))]
        yield from _schema_lines(entry.preview.schema, indent) if len(kept) < len(changes) else ()
        changes = tuple(kept)
    yield from field_lines(view, changes)


def field_lines(view: PlanView, changes: Iterable[Change]) -> Iterator[Line]:
    """Yields what Helm changes in an object or a hook."""
    most = 0
    if not view.is_verbose:
        most = _LONGEST_TEXT_DIFF_IN_MARKDOWN if view.is_markdown else _LONGEST_TEXT_DIFF
        changes = (replace(each, key=_POD.sub("", each.key)) for each in changes if not is_routine(each))
    for change in changes:
        yield from _change_lines(change, INDENT + "  ", "" if change.part == "field" else f"{change.part} ", most)


def _schema_lines(fields: tuple[Change, ...], indent: str) -> Iterator[Line]:
    for action, verb in (("add", "gains"), ("remove", "loses"), ("change", "has other rules for")):
        if names := sorted((each.key for each in fields if each.action == action), key=len):
            sign, shown = _SIGNS[action], listed(names, len(names) if action == "remove" else 3)
            yield Line(f"{indent}{sign} the schema {verb} {counted(len(names), 'field')}: {shown}", STYLES[sign])
    if not fields:
        yield Line(f"{indent}~ the schema changes only in descriptions, or in a version that is not served")


def _change_lines(change: Change, indent: str, part: str, most: int = 0) -> Iterator[Line]:
    lists = change.before, change.after
    if all(map(_is_texts, lists)) and (any("\n" in "".join(each) for each in lists) or all(map(_is_long, lists))):
        change = replace(change, before=_as_lines(change.before), after=_as_lines(change.after))
    sign = _SIGNS[change.action]
    values = [value for value in (change.before, change.after) if value is not None]
    is_text_block = any(isinstance(value, str) and "\n" in value.strip() for value in values)
    if change.hidden:
        shown = ": (value hidden)"
    elif is_text_block:
        shown = ":" if change.key else ""
    else:
        shown = (": " if values and change.key else "") + _values(change)
    if change.reason:
        shown += f"    ({change.reason})" if change.key or values else change.reason
    yield Line(f"{indent}{sign} {part}{change.key}{shown}".rstrip(), STYLES[sign])
    for text in _text_diff(change, most) if is_text_block else ():
        yield Line(f"{indent}    {text}", STYLES.get(text[0], Style.DIM))


def _as_lines(items: list[str]) -> str:
    """Returns a list such as `args` as a text, since few of its items or of a script's lines change."""
    return "\n".join(each.rstrip("\n") if "\n" in each else json.dumps(each, ensure_ascii=False) for each in items)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_long(items: list[str]) -> bool:
    return len(items) > 1 and len(json.dumps(items)) > _LONGEST_VALUE


def _text_diff(change: Change, most: int) -> list[str]:
    """Returns the diff of two texts. Beyond `most` lines it loses its context, and then its end, but never an image."""
    before, after = (str(each).removesuffix("\n").split("\n") if each else [] for each in (change.before, change.after))
    diff = islice(unified_diff(before, after, n=2, lineterm=""), 2, None)
    rows = ["..." if text.startswith("@@") else text for text in diff]
    if not most or len(rows) <= most:
        return rows
    rows = [text for text in rows if text[0] in "+-"]
    if len(rows) <= most:
        return rows
    shown = [text for index, text in enumerate(rows) if index < most // 3 or "image" in text.lower()]
    rest = len(rows) - len(shown)
    return shown + [f"... and {counted(rest, 'more changed line')}: --verbose shows all"] * bool(rest)


def _values(change: Change) -> str:
    return " -> ".join(_value(each, change.key) for each in (change.before, change.after) if each is not None)


def _value(value: Any, key: str) -> str:
    if isinstance(value, dict):  # the key has a list item's name already
        value = {name: part for name, part in value.items() if not key.endswith(f"[{name}={part}]")}
    is_plain = isinstance(value, str) and value and value == value.strip()
    text = value if is_plain else json.dumps(value, ensure_ascii=False)
    if len(text) <= _LONGEST_VALUE or key.endswith("image"):
        return text
    images = "".join(f"{each[0]}, ... " for each in _IMAGE.finditer(text) if each.end() > _LONGEST_VALUE)
    return f"{text[:_LONGEST_VALUE]}... {images}(-o json has all of it)"
