"""The runs of `history`, as lines and as facts."""

from __future__ import annotations

from collections.abc import Sequence

from helm_adopt.cli.console import Line, table
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.refs import Json
from helm_adopt.model.times import format_time
from helm_adopt.undo.history import PastRun


def history_lines(past: Sequence[PastRun]) -> list[Line]:
    rows = [
        (
            each.run.id,
            f"{each.run.started:%Y-%m-%d %H:%M:%S}",
            f"{each.run.action} {each.run.undoes}",
            str(each.run.release or ""),
            each.status,
            listed([str(ref) for ref in each.run.objects], 2),
        )
        for each in past
        if each.is_here
    ]
    lines = (
        table([("RUN", "STARTED (UTC)", "COMMAND", "RELEASE", "STATUS", "OBJECTS"), *rows])
        if rows
        else [Line("No runs.")]
    )
    if elsewhere := len(past) - len(rows):
        lines += [Line(), Line(f"Not shown: {counted(elsewhere, 'run')} on other clusters.")]
    return lines


def history_facts(past: Sequence[PastRun]) -> Json:
    runs = [
        {
            "run": each.run.id,
            "started": format_time(each.run.started),
            "command": each.run.action,
            "release": each.run.release and each.run.release.to_json(),
            "status": each.status,
            "undoes": each.run.undoes or None,
            "objects": [ref.to_json() for ref in each.run.objects],
        }
        for each in past
        if each.is_here
    ]
    return {"runs": runs}
