"""A long plan: objects with the same change as one group, and last what restarts, is lost or is blocked."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from helm_adopt.cli.console import Line, Style, paragraph, printable
from helm_adopt.cli.views.changes import INDENT, preview_lines, title, write_lines
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Code, Finding, Severity
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref

_WIDTH = 80
_MOST_NAMES_OF_A_KIND = 6


def folded_blocks(view: PlanView) -> Iterator[list[Line]]:
    plan = view.plan
    restarting = [entry for entry in plan.entries if entry.preview and entry.preview.restarts_pods]
    others = [entry for entry in plan.entries if not (entry.preview and entry.preview.restarts_pods)]
    yield from _groups(plan.entries, lambda entry: write_lines(view, entry))
    yield from _groups(others, lambda entry: preview_lines(view, entry))
    if plan.deploy and plan.deploy.create and (view.dry_run or not plan.deploy.is_next):
        yield [
            Line(f"+ Helm creates {counted(len(plan.deploy.create), 'object')}", Style.BOLD),
            *_names(plan.deploy.create),
        ]
    yield from _findings(plan, Severity.NOTE)
    yield from _groups(restarting, lambda entry: preview_lines(view, entry), names_all=True)
    if plan.deploy and plan.deploy.delete:
        going = plan.deploy.delete
        yield [Line(f"- Helm deletes {counted(len(going), 'object')}", Style.BOLD), *_names(going, names_all=True)]
    yield from _findings(plan, Severity.WARNING)
    yield from _findings(plan, Severity.BLOCKER)


def _groups(
    entries: Iterable[Entry], lines_of: Callable[[Entry], Iterable[Line]], *, names_all: bool = False
) -> Iterator[list[Line]]:
    """Yields each change once under the objects that get it, the largest group first."""
    groups: dict[tuple[Line, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[tuple(lines_of(entry))].append(entry)
    for lines, members in sorted(groups.items(), key=lambda group: -len(group[1])):
        if lines:
            is_deleted = members[0].outcome in {Outcome.RECREATE, Outcome.DELETE}
            yield [*_title(members, names_all=names_all or is_deleted), *lines]


def _findings(plan: Plan, severity: Severity) -> Iterator[list[Line]]:
    """Yields the findings of each code together: each message once, and at the end the remedies that all share."""
    by_code: dict[Code, dict[Finding, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in plan.entries:
        for finding in (each for each in entry.findings if each.severity is severity):
            by_code[finding.code][finding].append(entry)
    if general := [each for each in plan.findings if each.severity is severity]:
        yield list(finding_lines(general))
    for found in by_code.values():
        first = next(iter(found))
        is_shared = len(found) > 1 and not first.allowed
        shared = [remedy for remedy in first.remedies if is_shared and all(remedy in each.remedies for each in found)]
        block = []
        for finding, members in found.items():
            own = replace(finding, remedies=tuple(each for each in finding.remedies if each not in shared))
            block += [*_title(members, names_all=severity is not Severity.NOTE), *finding_lines([own], INDENT)]
        if shared:
            block += [Line(), Line(f"For each {first.code.value} above:")]
            block += (line for remedy in shared for line in paragraph(remedy, "  "))
        yield block


def _title(members: Sequence[Entry], *, names_all: bool) -> list[Line]:
    if len(members) == 1:
        return [title(members[0])]
    heading = Line(f"{title(members[0]).text[0]} {counted(len(members), 'object')}", Style.BOLD)
    return [heading, *_names([entry.ref for entry in members], names_all=names_all)]


def _names(refs: Sequence[Ref], *, names_all: bool = False) -> Iterator[Line]:
    by_kind = defaultdict(list)
    is_spread = len({ref.namespace for ref in refs} - {""}) > 1
    for ref in refs:
        by_kind[str(ref).partition("/")[0] + (f" in {ref.namespace}" if is_spread and ref.namespace else "")].append(
            ref.name
        )
    for kind, names in by_kind.items():
        text = f"{kind}: {listed(sorted(names), len(names) if names_all else _MOST_NAMES_OF_A_KIND)}"
        rows = textwrap.wrap(
            printable(text),
            _WIDTH,
            initial_indent="  ",
            subsequent_indent=INDENT,
            break_on_hyphens=False,
            break_long_words=False,
        )
        yield from (Line(row, Style.BOLD) for row in rows)
