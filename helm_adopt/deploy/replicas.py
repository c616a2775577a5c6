"""The cures that keep the running count of an autoscaled workload, which Helm would set to 1."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.engine.runs import START
from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.hot_fixes import written_in_place
from helm_adopt.forecast.world import Unreadable
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.amendments import amended
from helm_adopt.helm.records.steps import replacing
from helm_adopt.kube.cluster import Cluster
from helm_adopt.model.findings import Code, note, warning
from helm_adopt.model.managers import sharing
from helm_adopt.model.objects import merged, value_at
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Patch, edits_to
from helm_adopt.model.workloads import REPLICAS, replicas_of

_AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")


def keep_replicas(deploy: Deploy, context: Context) -> Cured:
    """Keeps Helm from removing `replicas` from a workload when that field leaves the chart."""
    plan, base = Plan("keep replicas"), deploy.base
    for change in deploy.having(*EXISTING).values():
        live, stored, result = change.before, change.stored, change.answer.result
        if not (base and live and stored and result) or value_at(change.rendered, REPLICAS) is not None:
            continue
        if (
            replicas_of(result) == replicas_of(live.body)
            or deploy.method is Method.REPLACE
            or not _is_autoscaled(change, deploy, context)
        ):
            continue
        if deploy.method is Method.SERVER_SIDE:  # an apply removes only what no other manager has
            patch = Patch.of(live, (), managers_after=sharing(live, REPLICAS))
            plan = plan.after(Plan("", stages=((patch,),)).without_asking())
        else:  # a patch removes only what the last revision has
            without = replacing(base, {change.ref: merged(stored.body, {"spec": {"replicas": None}})})
            deploy = deploy.with_manifest(base, amended(deploy.manifest_of(base), deploy.mark, without))
        kept = merged(result, {"spec": {"replicas": replicas_of(live.body)}})
        deploy = deploy.amended([replace(change, answer=replace(change.answer, result=kept))])
        message = (
            f"the chart leaves spec.replicas to an autoscaler, so the count stays at {replicas_of(live.body)}, "
            "where plain Helm would reset it"
        )
        plan = plan.after(Plan.of_findings([note(Code.SETTING_LOST, message, ref=change.ref)]))
    return Cured(deploy, plan)


def restore_replicas(deploy: Deploy, context: Context) -> Cured:
    """Notes the count of each workload that is renamed, replaced or created anew, for `plan_counts`."""
    counts, findings = {}, []
    for old in deploy.having(*EXISTING, Role.DROPPED).values():
        new, count = written_in_place(old, deploy), replicas_of(old.old) if old.before else 1
        is_anew = new.role is Role.NEW or new.fate is Fate.RECREATED or deploy.method is Method.REPLACE
        is_reset = count != 1 and new.document and is_anew and value_at(new.rendered, REPLICAS) is None
        if is_reset and _is_autoscaled(new, deploy, context):
            counts[new.ref] = counts[old.ref] = count  # a failed atomic deploy creates the old one again
            message = f"it has 1 replica until Helm ends, and then gets back the {count} that its autoscaler has set"
            findings += [(warning if new is old else note)(Code.SETTING_LOST, message, ref=new.ref)] if count else []
    return Cured(replace(deploy, counts=counts) if counts else deploy, Plan.of_findings(findings))


def plan_counts(cluster: Cluster, counts: Mapping[Ref, int]) -> Plan:
    """Scales these workloads up after Helm. An autoscaler would take minutes to come back from 1."""
    found = cluster.get_many(counts).all_readable().values()
    patches = (
        Patch.of(
            live, edits_to(live, {REPLICAS: counts[live.ref]}), managers_after=live.managed_fields, exact_managers=True
        )
        for live in found
        if 0 < replicas_of(live.body) < counts[live.ref]
    )
    return Plan.of_steps(patches, Outcome.RESTORE, action=START)


def _is_autoscaled(change: Transition, deploy: Deploy, context: Context) -> bool:
    scalers = [each.after for each in deploy.objects.values() if each.ref.namespace == change.ref.namespace]
    with suppress(Unreadable):
        others = context.world.objects(_AUTOSCALER, change.ref.namespace)
        scalers += (each.body for each in others if each.ref not in deploy.having(Role.DROPPED))
    targets = (target for body in scalers if (target := value_at(body, ("spec", "scaleTargetRef"))))
    return any(
        (each.get("kind") or "Deployment", each.get("name")) == (change.ref.kind, change.ref.name) for each in targets
    )
