"""The answer of `owner`, as lines and as facts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from helm_adopt.cli.console import Line, Style, paragraph
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.model.commands import counted
from helm_adopt.model.plan import Owner
from helm_adopt.model.refs import Json

if TYPE_CHECKING:
    from helm_adopt.scan.owner import OwnerReport

_INDENT = "    "


def owner_facts(reports: Sequence[OwnerReport]) -> Json:
    return {
        "findings": [],
        "objects": [
            {
                **report.ref.to_json(),
                "owners": [owner.to_json() for owner in report.owners],
                "findings": [finding.to_json() for finding in report.findings],
                "remarks": list(report.remarks),
            }
            for report in reports
        ],
    }


def owner_lines(reports: Sequence[OwnerReport]) -> Iterator[Line]:
    for report in reports:
        yield Line(f"{report.ref}  {report.ref.namespace or 'cluster-scoped'}", Style.BOLD)
        for owner in report.owners:
            yield from _chain_lines(owner, _INDENT, "managed by")
        if not report.owners:
            yield Line(f"{_INDENT}no owner found")
        for remark in report.remarks:
            yield from paragraph(remark, _INDENT, Style.DIM)
        yield from finding_lines(report.findings, _INDENT)
        yield Line()
    unowned = sum(not report.owners for report in reports)
    yield Line(f"{counted(len(reports), 'object')}, {unowned} with no owner found.", Style.BOLD)


def _chain_lines(owner: Owner, indent: str, lead: str) -> Iterator[Line]:
    doubt = "" if owner.verified else "  (unverified)"
    yield Line(
        f"{indent}{lead} {owner.tool}{owner.name and ': '}{owner.name}{doubt}", Style.YELLOW if doubt else Style.GREEN
    )
    rows = [*(("" if index else "evidence", text) for index, text in enumerate(owner.evidence))]
    for heading, text in (*rows, ("writes again", owner.writes_again), ("hand-over", owner.hand_over)):
        yield Line(f"{indent}  {heading:<12} {text}")
    if owner.parent:
        yield from _chain_lines(owner.parent, indent + "  ", "which is managed by")
