"""The answer of `chart`, as lines and as facts."""

from __future__ import annotations

from collections.abc import Iterator

from helm_adopt.chart.make import MadeChart
from helm_adopt.cli.console import Line, Style, table
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.refs import Json


def chart_facts(made: MadeChart) -> Json:
    return {
        "blocked": made.is_blocked,
        "dir": None if made.is_blocked else str(made.folder),
        "findings": [finding.to_json() for finding in made.findings],
        "objects": [
            {
                **each.ref.to_json(),
                "template": each.template,
                "unchanged": each.is_unchanged,
                "findings": [finding.to_json() for finding in each.findings],
            }
            for each in made.objects
        ],
        "secretsLeft": [ref.to_json() for ref in made.secrets],
        "next": [] if made.is_blocked else [f"Next: {made.next_command}"],
    }


def chart_lines(made: MadeChart) -> Iterator[Line]:
    if not made.is_blocked:
        yield from (*table([("OBJECT", "FILE"), *((str(each.ref), each.template) for each in made.objects)]), Line())
    for each in made.objects:
        if each.findings:
            yield Line(f"{each.ref}  {each.ref.namespace or 'cluster-scoped'}", Style.BOLD)
            yield from (*finding_lines(each.findings, "    "), Line())
    if made.findings:
        yield from (*finding_lines(made.findings), Line())
    if made.is_blocked:
        yield Line("The chart was not written, and nothing was changed.", Style.BOLD)
        return
    if made.secrets:
        names = listed([str(ref) for ref in made.secrets], len(made.secrets))
        yield Line(f"Left in the cluster, and not in the chart: {names}.")
    yield Line(
        f"Wrote a chart of {counted(len(made.objects), 'object')} to {made.folder}. {_verdict(made)}", Style.BOLD
    )
    yield Line(f"Next: {made.next_command}")


def _verdict(made: MadeChart) -> str:
    if doubtful := sum(not each.is_unchanged for each in made.objects):
        return f"Installing it may change {doubtful} of them."
    return "Installing it changes nothing but ownership metadata and keep annotations, and restarts no pod."
