"""What `--move-volumes` creates before anything stops: the new namespace, and the Secrets with their old values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.forecast.deploy import Deploy, Role, Transition, may_call
from helm_adopt.forecast.predictor import Predictor, sent_body
from helm_adopt.forecast.products import products_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.helm.chart_files import templates_with_lookup
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import RELEASE_NAME
from helm_adopt.model.managers import owning_only
from helm_adopt.model.objects import LiveObject, annotation_path, merged, value_at
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import is_password, plain_text, replaced_keys
from helm_adopt.model.steps import Create, Wait
from helm_adopt.model.uses import needs_of
from helm_adopt.rules.passwords import replacement_finding


def carry_secrets(deploy: Deploy, context: Context) -> Cured:
    """Creates each Secret's successor with the old values, where the chart's `lookup` will keep them."""
    pairs = list(_pairs(deploy)) if context.options.move_volumes and deploy.chart else []
    if not (pairs and deploy.chart):
        return Cured(deploy)
    lookups = templates_with_lookup(context.session.helm, deploy.chart)
    plan, expected = Plan(""), dict[Ref, Json]()
    for old, new in (pair for pair in pairs if may_call(pair[1], lookups)):
        shared = {key: value for key, value in old.old["data"].items() if key in new.rendered["data"]}
        kept = {} if deploy.is_blind(new) else _kept(shared, old, new, deploy, context.world)
        if kept or deploy.is_blind(new):
            if passwords := {key: value for key, value in kept.items() if is_password(key)}:
                expected[new.ref] = passwords
            deploy = deploy.amended(
                [replace(new, answer=replace(new.answer, result=merged(new.after, {"data": kept})))]
            )
            plan = _plan_creating(new.ref, _copy(new, shared, deploy), f"with the values of {old.ref.located}").after(
                plan
            )

    def are_kept(_: LiveObject) -> bool:
        rendered = context.world.rendered_as(deploy.release)
        for ref, data in expected.items():
            if lost := [key for key, value in data.items() if value_at(rendered.get(ref), ("data", key)) != value]:
                cause = f"the chart does not keep the value of {listed(lost)} in {ref}"
                raise AdoptError(
                    cause, "Nothing has stopped or moved. Give the chart the live values, and deploy again."
                )
        return True

    checks = tuple((Wait(ref, "", "to keep its values", until=are_kept),) for ref in list(expected)[:1])
    return Cured(deploy, replace(plan, stages=(*plan.stages, *checks)))


def carry_what_pods_need(deploy: Deploy, context: Context) -> Cured:
    """Copies to the new namespace the Secrets and ConfigMaps that the pods name, and that are in neither release."""
    old, world, plan = deploy.former_release, context.world, Plan("")
    if not (context.options.move_volumes and old):
        return Cured(deploy)
    used = {need for each in deploy.having(Role.FORMER).values() for need in needs_of(each.ref, each.old)}
    needs = {need for each in deploy.objects.values() for need in needs_of(each.ref, each.after)}
    made = {product for each in deploy.objects.values() for product in products_of(each.ref, each.after)}
    for ref in sorted(needs - used - made - {each.ref for each in deploy.transitions}):
        was = replace(ref, namespace=old.namespace)
        with suppress(Unreadable):
            source = world.get(was) if was in used and ref.kind in {"Secret", "ConfigMap"} else None
            if source and (there := world.get(ref)):
                if keys := [
                    key for key in replaced_keys(source.body, there.body) if ref.is_secret and is_password(key)
                ]:
                    why = f"since the pods will read {ref.located}, which has another"
                    finding = replacement_finding(was, keys, world.commands, why)
                    plan = Plan.of_findings([replace(finding, ref=was)]).after(plan)
            elif source and not source.owner_references:  # else its controller has to make it there
                metadata = {"name": ref.name, "namespace": ref.namespace}
                world.assume(copy := LiveObject(ref, {**source.body, "metadata": metadata}))
                plan = _plan_creating(ref, copy.body, f"as a copy of {was.located}").after(plan)
    return Cured(deploy, plan)


def _pairs(deploy: Deploy) -> Iterator[tuple[Transition, Transition]]:
    """Yields the Secrets with their successors. A certificate is for the old names, so the chart makes a new one."""
    for old in deploy.having(Role.DROPPED, Role.FORMER).values():
        new = deploy.successor_of(old.ref) if old.ref.is_secret and old.before else None
        values = (old.old.get("data") or {}).values() if new and not (new.before or new.unread) else ()
        if new and values and not any("CERTIFICATE-----" in plain_text(each) for each in values):
            yield old, new


def _kept(values: Json, old: Transition, new: Transition, deploy: Deploy, world: World) -> Json:
    """Returns the old values that the chart would keep, and now does not have.

    Under the old release's name its `lookup` finds the old Secret. Failing that, it may keep what it draws at random.
    """
    now = new.rendered["data"]
    differing = {key: value for key, value in values.items() if now[key] != value}
    with suppress(Unreadable):
        again = world.rendered_with({}).get(new.ref, new.rendered)["data"] if differing else {}
        drawn = {key: value for key, value in differing.items() if again.get(key) != now[key]}
        if differing and deploy.former_release and (then := world.rendered_as(deploy.former_release).get(old.ref)):
            same = (key for key, value in differing.items() if then["data"].get(key) == value)
            return {key: values[key] for key in same if key in drawn or is_password(key)}
        return drawn
    return {}


def _copy(new: Transition, values: Json, deploy: Deploy) -> Json:
    body = {key: value for key, value in sent_body(deploy, new).items() if key not in {"stringData", "immutable"}}
    # Helm 4 must not meet us as the manager of the values.
    managers = owning_only(LiveObject(new.ref, {}), annotation_path(RELEASE_NAME))
    return dict(merged({**body, "data": values}, {"metadata": {"managedFields": managers}}))


def create_namespace(deploy: Deploy, context: Context) -> Cured:
    """Does the work of --create-namespace ahead of Helm, since the claims and Secrets come first."""
    ref = Ref.of_namespace(deploy.release.namespace)
    if not (context.options.move_volumes and deploy.former_release) or ref in deploy.objects:
        return Cured(deploy)
    if ref.name not in Predictor(context.session.cluster, deploy).coming_namespaces:
        return Cured(deploy)
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ref.name, "labels": {"name": ref.name}}}
    return Cured(deploy, _plan_creating(ref, body, "for --create-namespace"))


def _plan_creating(ref: Ref, body: Json, why: str) -> Plan:
    return Plan.of_steps([Create(ref, body)], Outcome.CREATE, Change("add", "object", reason=f"created first, {why}"))
