"""Helm's flags for a chart, for any command declared with `cls=ChartCommand`."""

from __future__ import annotations

from typing import Any

import typer
from typer.core import TyperCommand

from helm_adopt.helm.flags import Flags, split_chart_flags

CHART_FLAGS_HELP = """\b
With a chart, these flags are Helm's:
  -f/--values, --set and the other --set-* flags
  --reuse-values, --reset-values, --reset-then-reuse-values
  --version, --repo and the other repository flags, --dependency-update
  --post-renderer, --post-renderer-args
  --no-hooks, --skip-crds, --server-side=MODE, --force-conflicts
"""
_KEY = "helm_adopt.chart_flags"


class ChartCommand(TyperCommand):
    """Sets Helm's flags aside as they are, in their order, so that Helm gives them its own meaning."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_KEY], rest = split_chart_flags(args)
        return super().parse_args(ctx, rest)


def chart_flags(context: typer.Context) -> Flags:
    flags: Flags = context.meta[_KEY]
    return flags
