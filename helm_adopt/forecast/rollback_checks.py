"""What only a rollback can get wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.kube.cluster import Lookup
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.uses import pod_spec_of, uses_of


def missing_use_findings(
    deploy: NextDeploy, live: Mapping[Ref, LiveObject], look_up: Callable[[list[Ref]], Lookup]
) -> Iterator[tuple[Ref, Finding]]:
    """Yields the workloads that a rollback points at something gone. What was spared is in no revision any more."""
    if deploy.verb != "rollback":
        return
    for ref, document in deploy.objects.items():
        pods = (pod_spec_of(body) or {} for body in (document.body, live[ref].body if ref in live else {}))
        then, now = ({use.target for use in uses_of(ref, pod)} for pod in pods)
        wanted = sorted(then - now - deploy.objects.keys() - deploy.hooks.keys())
        found = look_up(wanted)
        if gone := [str(each) for each in wanted if found.is_gone(each)]:
            message = f"its pods will name {listed(gone)}, which does not exist and which this revision does not create"
            remedy = "create or restore that first, or upgrade with the old values"
            yield ref, warning(Code.MISSING_OBJECT, message, remedy)
