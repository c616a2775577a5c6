"""A plan as plain lines."""

from __future__ import annotations

from collections.abc import Iterator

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
    # Blocked objects come last, where the eye lands.
    entries = sorted(view.plan.entries, key=lambda entry: entry.is_blocked)
    details = ((entry, [*diff_lines(view, entry), *finding_lines(entry.findings, INDENT)]) for entry in entries)
    blocks = [[title(entry), *lines] for entry, lines in details if lines]
    deploy = list(deploy_lines(view))
    is_long = (
        sum(map(len, blocks)) + len(deploy) > _LONGEST_UNFOLDED and len(blocks) + len(deploy) > _MOST_UNFOLDED_OBJECTS
    )
    if is_long and not view.is_verbose:
        yield Line("Objects with the same change are shown together. --verbose shows each.")
        blocks = list(folded_blocks(view))
    else:
        blocks += filter(None, (deploy, list(finding_lines(view.plan.findings))))
    for block in blocks:
        yield from (Line(), *block)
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
