"""A plan for a pull request comment or a job summary: counts and findings first, diffs folded."""

from __future__ import annotations

import re
from collections.abc import Iterator

from helm_adopt.cli.console import Line, printable
from helm_adopt.cli.views.changes import diff_lines, title
from helm_adopt.cli.views.formats import fenced, severity_word
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_text import deploy_lines
from helm_adopt.model.commands import counted
from helm_adopt.model.findings import Severity

_BUDGET = 28_000  # characters each for findings and diffs; GitHub refuses a comment of more than 65,536
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!#@]|:(?=//|\w+:)|(?<=www)\.")
_LINKING = {"@", "#", ":", "."}


def markdown_lines(view: PlanView, heading: str) -> Iterator[Line]:
    yield from (Line(f"### {_escaped(heading)}"), Line(), Line(f"**{_escaped(view.summary())}**"), Line())
    for text in view.plan.notes:
        yield from (Line(f"Note: {_escaped(text)}"), Line())
    if rows := list(_finding_rows(view)):
        yield from (Line("| Finding | Object | What and why | What to do |"), Line("|---|---|---|---|"))
        yield from _within_budget([[row] for row in rows], "finding")
        yield Line()
    yield from _within_budget(list(_folded_diffs(view)), "diff")
    if view.closing:
        yield from fenced(map(Line, view.closing))


def _finding_rows(view: PlanView) -> Iterator[Line]:
    located = [("", finding) for finding in view.plan.findings]
    located += [(entry.ref.located, finding) for entry in view.plan.entries for finding in entry.findings]
    for where, finding in sorted(located, key=lambda pair: list(Severity).index(pair[1].severity)):
        remedies = "<br>".join(map(_escaped, finding.remedies))
        cells = (
            f"{severity_word(finding)} `{finding.code.value}`",
            _escaped(where),
            _escaped(finding.message),
            remedies,
        )
        yield Line(f"| {' | '.join(cells)} |")


def _folded_diffs(view: PlanView) -> Iterator[list[Line]]:
    for entry in view.plan.entries:
        if diff := [Line(line.text.removeprefix("    ")) for line in diff_lines(view, entry)]:
            summary = _escaped(f"{title(entry).text}: {view.outcome(entry).replace('-', ' ')}")
            opening = Line(f"<details><summary>{summary}</summary>")
            yield [opening, Line(), *fenced(diff, "diff"), Line(), Line("</details>"), Line()]
    if deploy := list(deploy_lines(view)):
        yield [*fenced(deploy, "diff"), Line()]


def _within_budget(blocks: list[list[Line]], noun: str) -> Iterator[Line]:
    room, left_out = _BUDGET, 0
    for block in blocks:
        size = sum(len(line.text) + 1 for line in block)
        if size > room:
            left_out += 1
        else:
            room -= size
            yield from block
    if left_out:
        yield from (Line(), Line(f"{counted(left_out, noun)} left out for length: `-o text` has everything."), Line())


def _escaped(text: str) -> str:
    """Escapes text for Markdown.

    Entities are text both in Markdown and in HTML. A zero-width space keeps mentions and URLs from linking.
    """
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};" + ("&#8203;" if mark[0] in _LINKING else ""), printable(text))
