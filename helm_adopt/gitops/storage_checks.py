"""Checks a deploy in the namespace where Flux keeps the records of a release that runs in another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from helm_adopt.helm.records.record import History
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.refs import Ref


def copy_findings(history: History, rendered: Iterable[Ref]) -> Iterator[Finding]:
    """Blocks a deploy that would make copies: Helm puts an object without a namespace into that of -n."""
    records, target, base = history.release, history.target, history.base
    if base is None or records == target:
        return
    here = (ref for ref in rendered if ref.namespace == records.namespace and not base.lists(ref))
    if copies := [str(ref) for ref in here if base.lists(replace(ref, namespace=target.namespace))]:
        yield blocker(
            Code.GITOPS_OWNER,
            f"namespace {records.namespace} has only the records of {target.located}, as Flux keeps them, and Helm "
            f"would make copies of {listed(copies)} here",
            f"to move the release to Helm, deploy with: -n {target.namespace} --from-release {records} --pause-gitops",
        )
