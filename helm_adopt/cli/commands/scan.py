"""`scan`."""

from __future__ import annotations

from typing import Annotated

import typer

from helm_adopt.cli import options
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format


def scan(
    context: typer.Context,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Every namespace, and all cluster-scoped objects.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="List managed objects too, each with its manager.")] = False,
    selector: options.Selector = None,
    gitops_context: options.GitopsContext = "",
    output: options.Output = Format.TEXT,
) -> ExitCode:
    """List what nothing manages, by application.

    That is what kubectl or a script made, and what is left of releases that are gone. Kubernetes' own objects and
    those that controllers own are left out. It only reads the cluster.
    """
    from helm_adopt.cli.views.formats import show_report
    from helm_adopt.cli.views.scan import scan_facts, scan_lines
    from helm_adopt.scan import unmanaged

    invocation = Invocation.of(context)
    request = unmanaged.ScanRequest(all_namespaces, everything, selector, gitops_context)
    found = unmanaged.scan(invocation.session, request)
    facts = scan_facts(found) if output in {Format.JSON, Format.YAML} else {}
    show_report(invocation, output, None, facts, scan_lines(found, request), everywhere=all_namespaces)
    return ExitCode.OK
