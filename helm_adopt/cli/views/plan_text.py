"""A plan as plain lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from helm_adopt.cli.console import Line, Style, paragraph
from helm_adopt.cli.views.changes import INDENT, diff_lines, title
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_folded import folded_blocks

_LONGEST_UNFOLDED, _MOST_UNFOLDED_OBJECTS = 60, 10


def body_lines(view: PlanView) -> Iterator[Line]:
    """Yields the lines between the heading and the counts."""
    for text in view.plan.notes:
        yield from paragraph(text)
    if is_folded(view):
        yield Line("Objects with the same change are shown together. --verbose shows each.")
        blocks: Iterable[list[Line]] = folded_blocks(view)
    else:
        rest = (list(deploy_lines(view)), list(finding_lines(view.plan.findings)))
        blocks = (*_object_blocks(view), *filter(None, rest))
    for block in blocks:
        yield from (Line(), *block)
    yield Line()


def is_folded(view: PlanView) -> bool:
    """Whether the plan is long, and the user has not asked for each object."""
    if view.is_verbose:
        return False
    lines = 0
    for objects, size in enumerate(chain(map(len, _object_blocks(view)), (1 for _ in deploy_lines(view))), 1):
        lines += size
        if lines > _LONGEST_UNFOLDED and objects > _MOST_UNFOLDED_OBJECTS:
            return True
    return False


def _object_blocks(view: PlanView) -> Iterator[list[Line]]:
    # Blocked objects come last, where the eye lands.
    for entry in sorted(view.plan.entries, key=lambda entry: entry.is_blocked):
        if lines := [*diff_lines(view, entry), *finding_lines(entry.findings, INDENT)]:
            yield [title(entry), *lines]


def deploy_lines(view: PlanView) -> Iterator[Line]:
    """Yields what the deploy creates and deletes.

    A command that goes on to deploy has only the counts, in its summary.
    """
    deploy = view.plan.deploy
    if deploy is None or view.is_deploys_log or not (deploy.create or deploy.change or deploy.delete):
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
