"""What a failed deploy has left running. `helm upgrade` compares with the deployed revision, and so overlooks it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.forecast.deploy import Deploy
from helm_adopt.forecast.successors import family_of
from helm_adopt.forecast.world import World
from helm_adopt.model.findings import Code, Finding, Harm, warning
from helm_adopt.model.keys import has_keys
from helm_adopt.model.workloads import claim_templates_of, replicas_of
from helm_adopt.rules.registry import deploy_rule


@deploy_rule(asks="whether a failed deploy has left a workload running", unread=Harm.NONE)
def workloads_left_running(deploy: Deploy, world: World) -> Iterator[Finding]:
    if deploy.verb != "upgrade" or deploy.chart is None:
        return
    revisions = {
        replace(ref, namespace=ref.namespace or record.target_namespace): record.revision
        for record in deploy.history.failures
        for ref in record.refs
        if family_of(ref) == "workload"
    }
    for ref in sorted(revisions.keys() - {each.ref for each in deploy.transitions}):
        live = world.get(ref)
        if live and has_keys(live, deploy.history.target) and replicas_of(live.body) and not live.is_terminating:
            delete = world.commands.kubectl("delete", str(ref), namespace=ref.namespace)
            # Kubernetes may delete a StatefulSet's claims with it.
            condition = (
                " once its claims hold no data that you need" if claim_templates_of(live.body) else f": {delete}"
            )
            yield warning(
                Code.LEFT_BEHIND,
                f"{ref} is from the failed revision {revisions[ref]} and not in this chart, so Helm leaves it running",
                f"a Service may go on using it, so delete it{condition}",
            )
