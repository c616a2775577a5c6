"""What an ApplicationSet does to its Applications: which settings it restores, when it syncs, how it deletes."""

from __future__ import annotations

from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref
from helm_adopt.owners.argo_flux import AUTOMATED, SKIP_RECONCILE, GitopsApp, ignores_sync_policy, is_automated, maps_in

_CASCADE = "resources-finalizer.argocd.argoproj.io"


def set_ignores_policy(application_set: LiveObject, child: Ref) -> bool:
    rules = maps_in(application_set.at("spec", "ignoreApplicationDifferences"))
    return any(rule.get("name") in (None, "", child.name) and ignores_sync_policy(rule) for rule in rules)


def set_gives_auto_sync(application_set: LiveObject) -> bool:
    return is_automated(application_set.at("spec", "template", *AUTOMATED))


def set_never_updates(application_set: LiveObject) -> bool:
    return application_set.at("spec", "syncPolicy", "applicationsSync") in ("create-only", "create-delete")


def set_keeps_skipping(application_set: LiveObject, child: LiveObject) -> bool:
    """Whether the Application has skip-reconcile, and the ApplicationSet leaves it there."""
    preserved = application_set.at("spec", "preservedFields", "annotations") or ()
    templated = application_set.at("spec", "template", "metadata", "annotations") or ()
    return GitopsApp(child).is_skipped and SKIP_RECONCILE in (*preserved, *templated)


def set_starts_syncs(application_set: LiveObject | None, child: LiveObject) -> bool:
    """Whether a RollingSync syncs this Application, whatever its auto-sync setting.

    Of an ApplicationSet that cannot be read, the Application's last sync tells.
    """
    if application_set is None:
        starter = child.at("status", "operationState", "operation", "initiatedBy", "username")
        return bool(starter == "applicationset-controller") and not GitopsApp(child).is_skipped
    if application_set.at("spec", "strategy", "type") != "RollingSync" or set_keeps_skipping(application_set, child):
        return False
    # Only a step that is there can show that the Application is left out.
    steps = maps_in(application_set.at("spec", "strategy", "rollingSync", "steps"))
    return not steps or any(_selects(step, child.labels) for step in steps)


def _selects(step: Json, labels: dict[str, str]) -> bool:
    return all(
        (labels.get(str(each.get("key"))) in (each.get("values") or ())) == (each.get("operator") == "In")
        for each in maps_in(step.get("matchExpressions"))
    )


def way_out_of_set(application_set: LiveObject, child: LiveObject) -> str:
    """Says how to drop an Application and keep its objects.

    preserveResourcesOnDeletion omits only the finalizer that Argo CD would add. One in the template stays.
    """
    templated = _cascading(application_set.at("spec", "template", "metadata", "finalizers"))
    steps = [f"remove {finalizer} from spec.template.metadata.finalizers" for finalizer in templated]
    if not application_set.at("spec", "syncPolicy", "preserveResourcesOnDeletion"):
        steps.append("set spec.syncPolicy.preserveResourcesOnDeletion")
    elif not templated and (patched := _cascading(child.metadata.get("finalizers"))):
        steps.append(f"remove {patched[0]} from the generator's template or the templatePatch that adds it")
    first = f"in the ApplicationSet, {' and '.join(steps)}; " if steps else ""
    return (
        f"{first}check that the Application has no {_CASCADE}, which would delete its objects; "
        "then take it out of the generator"
    )


def _cascading(finalizers: object) -> list[str]:
    return [each for each in map(str, finalizers if isinstance(finalizers, list) else ()) if each.startswith(_CASCADE)]
