"""HELM_ADOPT_REPORT: one Markdown file with the plans of many runs."""

from __future__ import annotations

import fcntl
from dataclasses import replace
from pathlib import Path

from helm_adopt.cli.console import printable
from helm_adopt.cli.invocation import Invocation
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_markdown import markdown_lines


def append_to_report(invocation: Invocation, view: PlanView, heading: str) -> None:
    """Appends a plan in one piece, whoever else writes. The command goes on if that fails."""
    if not (path := invocation.environ.get("HELM_ADOPT_REPORT")):
        return
    lines = markdown_lines(replace(view, is_for_report=True), heading)
    text = "".join(f"{printable(line.text)}\n" for line in lines)
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(f"\n{text}")
    except OSError as error:
        invocation.console.say(f"Warning: the plan is not in HELM_ADOPT_REPORT: cannot write {path}: {error.strerror}")
