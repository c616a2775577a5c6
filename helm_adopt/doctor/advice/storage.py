"""Advice on a StatefulSet or a claim that cannot be updated. None of it deletes a claim."""

from __future__ import annotations

from typing import Any

from helm_adopt.doctor.advice.owners import find_rivals
from helm_adopt.doctor.failed_deploy import FailedDeploy, NamedObject
from helm_adopt.helm.errors.values import RefusalError
from helm_adopt.kube.quantity import is_less
from helm_adopt.model.commands import listed
from helm_adopt.model.kinds import STORAGE_CLASS
from helm_adopt.model.objects import LiveObject, is_contained, leaves_of, value_at
from helm_adopt.model.refs import Ref
from helm_adopt.model.workloads import CLAIM_SIZE, pods_of
from helm_adopt.rules.pods import stranded_pods

_FIXED_FIELDS = ("selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates")
_MARKS = frozenset({"labels", "annotations", "matchLabels"})


def stateful_set_advice(deploy: FailedDeploy, _: RefusalError, found: NamedObject) -> tuple[str, tuple[str, ...]]:
    live, document = found.live, deploy.documents.get(found.ref) if found.ref else None
    changed, before = [], list[str]()
    if live and document:
        spec = document.body.get("spec") or {}
        changed = [f"spec.{key}" for key in _FIXED_FIELDS if _differs(spec.get(key), live.at("spec", key))]
        pods = deploy.session.cluster.get_many(pods_of(live), metadata_only=True)
        before = [each.remedies[0] for each in stranded_pods(live, document.body, pods.found.values(), deploy.commands)]
    fields = listed(changed) or "the selector, serviceName, podManagementPolicy or volumeClaimTemplates"
    rivals = find_rivals(deploy, live)
    message = rivals.message(f"the chart changes {fields} of {found.label}, which cannot change in place")
    return message, (
        *(f"its pods do not match the new selector, so {each}" for each in before),
        *rivals.remedies(deploy, "to create it again, while its pods and claims stay", "--recreate"),
    )


def _differs(wanted: Any, live: Any) -> bool:
    """Whether the chart changes a field. The server adds defaults to it, but no label or annotation."""

    def marks(value: Any) -> set[tuple[Any, ...]]:
        return {path for path, leaf in leaves_of(value) if leaf and _MARKS.intersection(path)}

    return not is_contained(wanted, live) or marks(wanted) != marks(live)


def claim_advice(deploy: FailedDeploy, _: RefusalError, found: NamedObject) -> tuple[str, tuple[str, ...]]:
    live, document = found.live, deploy.documents.get(found.ref) if found.ref else None
    message = f"the chart changes {found.label}. A claim can only grow, once it is bound and if its class allows that"
    if live is None:
        return message, (f"make the chart render the live size and class, and then: {deploy.command()}",)
    storage_class = live.at("spec", "storageClassName")
    has = f"size {live.at(*CLAIM_SIZE)}, " + (f"class {storage_class}" if storage_class else "no class")
    has += f", {' and '.join(live.at('spec', 'accessModes') or ())}"
    remedies = [f"to keep its data, make the chart render what it has ({has}), and then: {deploy.command()}"]
    grows = document and is_less(live.at(*CLAIM_SIZE), value_at(document.body, CLAIM_SIZE))
    if grows and storage_class and live.at("status", "phase") == "Bound" and _can_grow(deploy, live) is False:
        allow = deploy.commands.kubectl("patch", "storageclass", storage_class, "-p", '{"allowVolumeExpansion":true}')
        remedies.append(f"or, if the driver of that class can expand volumes, allow it before you deploy: {allow}")
    remedies.append("For any other change, give the chart's claim a new name and copy the data.")
    return find_rivals(deploy, live).message(message), tuple(remedies)


def _can_grow(deploy: FailedDeploy, claim: LiveObject) -> bool | None:
    """Whether the claim's class allows expansion. None where the class cannot be read."""
    if not (name := claim.at("spec", "storageClassName")):
        return False
    ref = Ref(*STORAGE_CLASS, "", name)
    lookup = deploy.session.cluster.get_many([ref])
    return None if lookup.unreadable else any(each.at("allowVolumeExpansion") for each in lookup.found.values())
