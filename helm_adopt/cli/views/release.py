"""The output of `release show`."""

from __future__ import annotations

from typing import Any

from helm_adopt.cli.console import Line, Style, table
from helm_adopt.cli.invocation import Invocation
from helm_adopt.cli.options import Format
from helm_adopt.cli.views.formats import heading, show_report
from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.model.record_parts import RecordPart
from helm_adopt.model.refs import Json, Release
from helm_adopt.model.secrets import MASK
from helm_adopt.model.times import parse_time
from helm_adopt.release.select import chosen_record, read_history
from helm_adopt.release.show import RecordView

_COLUMNS = ("REVISION", "UPDATED", "STATUS", "CHART", "APP VERSION", "DESCRIPTION")
_LONGEST_DESCRIPTION = 120


def show_revisions(
    invocation: Invocation, output: Format, release: Release, revision: int | None, *, show_secrets: bool
) -> None:
    history = read_history(invocation.session, release)
    view = RecordView(history, show_secrets=show_secrets)
    records = history.records if revision is None else (chosen_record(history, revision),)
    summaries = [view.summary(record) for record in records]
    lines = [*table([_COLUMNS, *map(_row, summaries)]), Line()]
    if any(summary["corrupt"] for summary in summaries):
        doctor = invocation.commands.adopt("doctor", release.name, namespace=release.namespace)
        lines.append(Line(f"Helm cannot read a corrupt revision. For the ways to repair it: {doctor}"))
    lines.append(Line(f"To see inside a revision, add --part {'|'.join(part.value for part in RecordPart)}."))
    show_report(invocation, output, release, {"revisions": summaries}, lines)


def _row(summary: Json) -> tuple[str, ...]:
    description = " ".join((summary["corrupt"] or summary["description"]).split())
    if len(description) > _LONGEST_DESCRIPTION:
        description = f"{description[:_LONGEST_DESCRIPTION]}... (-o json has all of it)"
    status = f"corrupt ({summary['status']})" if summary["corrupt"] else summary["status"]
    moment = parse_time(summary["updated"])
    updated = f"{moment:%Y-%m-%d %H:%M:%S %Z}" if moment else ""
    return str(summary["revision"]), updated, status, summary["chart"], summary["appVersion"], description


def show_part(
    invocation: Invocation,
    output: Format,
    release: Release,
    revision: int | None,
    part: RecordPart,
    *,
    show_secrets: bool,
) -> None:
    history = read_history(invocation.session, release)
    record, view = chosen_record(history, revision), RecordView(history, show_secrets=show_secrets)
    content = view.part(record, part)
    text = _as_text(content).replace("\r\n", "\n")
    remarks = [f"Revision {record.revision}: {part.value}" + ("" if content else " (none)")]
    if record.corruption:
        remarks.append(f"The record is corrupt: {record.corruption.problem}. This is what could be read.")
    if not show_secrets and MASK in text:
        remarks.append(f"Secret data and values read {MASK}; --show-secrets prints them.")
    if output is Format.TEXT:
        # Only the part itself goes to stdout, so that it can be saved and given to `release edit`.
        invocation.console.err([heading(invocation, release), *(Line(remark, Style.DIM) for remark in remarks)])
        invocation.console.out_text(text)
        return
    facts = {"revisions": [view.summary(record)], "part": part.value, "masked": not show_secrets, "content": content}
    lines = map(Line, [*remarks, "", *text.expandtabs().removesuffix("\n").split("\n")])
    show_report(invocation, output, release, facts, lines)


def _as_text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(f"---\n# Source: {file['path']}\n{file['text'].rstrip()}\n" for file in content)
    return content if isinstance(content, str) else dump_yaml(content)
