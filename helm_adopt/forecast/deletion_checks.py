"""Which of the objects that Helm would delete hold data or are still needed, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from helm_adopt.forecast.crd_schemas import is_crd
from helm_adopt.forecast.loss_checks import AWS_AUTH, claims_of
from helm_adopt.model.commands import listed
from helm_adopt.model.keys import RESOURCE_POLICY, holds_data, named_release
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import is_credential_name, stored_data
from helm_adopt.model.uses import uses_of


@dataclass(frozen=True, repr=False)
class Surroundings:
    """What stays in the cluster when a deploy is over.

    The functions read it on demand, and give None if they cannot.
    """

    release: Release
    staying: Mapping[Ref, Json]  # the release's own objects and those of others that may refer to something
    claims: Callable[[str], Sequence[LiveObject] | None]  # by namespace
    instances: Callable[[Json], Sequence[Ref] | None]  # of a CRD


def reasons_to_spare(
    doomed: Mapping[Ref, LiveObject], workloads: Mapping[Ref, LiveObject], around: Surroundings
) -> dict[Ref, str]:
    """Returns why each object that should stay should. `workloads` are the release's, as they run now."""
    reasons = {ref: why for ref, live in doomed.items() if (why := _own_reason(live, doomed, around))}
    in_use = {use.target for ref, body in around.staying.items() for use in uses_of(ref, body)}
    unused = {ref: live for ref, live in doomed.items() if not (ref.is_secret and ref in in_use)}
    for workload in workloads.values():
        reasons = dict(_secrets_of_data(workload, unused, reasons, around)) | reasons
    # What is spared stays too, and may need more.
    users = {**around.staying, **{ref: doomed[ref].body for ref in reasons}}
    while users:
        needed = defaultdict(list)
        for user, body in users.items():
            for target in {use.target for use in uses_of(user, body) if use.target in doomed} - reasons.keys():
                needed[target].append(str(user))
        reasons |= {ref: f"{listed(names)} still refers to it" for ref, names in needed.items()}
        users = {ref: doomed[ref].body for ref in needed}
    return reasons


def _own_reason(live: LiveObject, doomed: Collection[Ref], around: Surroundings) -> str:
    ref, named = live.ref, named_release(live, around.release.namespace)
    if named and named != around.release:
        return f"it now belongs to {named.located}"
    if ref == AWS_AUTH:
        return "it gives the nodes and users their access to the cluster"
    if is_crd(ref):
        instances = around.instances(live.body)
        if instances is None:
            return "its objects would go with it, and they could not be listed"
        names = [each.located for each in instances if each not in doomed]
        return f"{listed(names, 3)} would go with it" if names else ""
    if ref.group_kind == ("", "Namespace"):
        return "everything in the namespace would go with it"
    if holds_data(ref) and not ref.is_secret:
        return "it holds data"
    if live.annotations.get(RESOURCE_POLICY) == "keep":
        return "it has helm.sh/resource-policy: keep, which an uninstall honours only in the chart"
    return _dependent_claims(live, around) if may_own_claims(ref) else ""


def may_own_claims(ref: Ref) -> bool:
    return bool(ref.namespace) and (ref.is_custom or ref.kind == "StatefulSet")


def _dependent_claims(live: LiveObject, around: Surroundings) -> str:
    deletes_claims = live.at("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    claims = around.claims(live.ref.namespace)
    if claims is None:
        return "its claims would go with it (whenDeleted: Delete)" if deletes_claims else ""
    owned = [each.ref for each in claims if any(owner.get("uid") == live.uid for owner in each.owner_references)]
    names = [str(ref) for ref in dict.fromkeys([*owned, *(claims_of(live, claims) if deletes_claims else ())])]
    return f"Kubernetes would delete {listed(names)} with it" if names else ""


def _secrets_of_data(
    workload: LiveObject, doomed: Mapping[Ref, LiveObject], spared: Collection[Ref], around: Surroundings
) -> Iterator[tuple[Ref, str]]:
    """Yields the Secrets of a workload whose claims stay. The data may open only with the passwords in them."""
    uses = list(uses_of(workload.ref, workload.body))
    secrets = {use.target for use in uses if use.target.is_secret and use.field != "imagePullSecrets"} & doomed.keys()
    if workload.ref not in doomed:  # then only a password that no other Secret carries on is at stake
        secrets = {ref for ref in secrets if _has_last_copy_of_credential(doomed[ref], around.staying)}
    mounted = {use.target for use in uses if use.target.kind == "PersistentVolumeClaim"}
    if not secrets or not (mounted or workload.at("spec", "volumeClaimTemplates")):
        return
    claims = around.claims(workload.ref.namespace)
    its_own = mounted if claims is None else {*claims_of(workload, claims), *(mounted & {each.ref for each in claims})}
    staying = sorted(str(ref) for ref in its_own if ref not in doomed or ref in spared)
    if staying or (claims is None and not mounted):
        why = f"{workload.ref} used it with {listed(staying, 3) or 'its claims'}, whose data stays"
        yield from ((ref, why) for ref in secrets)


def _has_last_copy_of_credential(secret: LiveObject, staying: Mapping[Ref, Json]) -> bool:
    carried_on = {value for ref, body in staying.items() if ref.is_secret for value in stored_data(body).values()}
    return any(is_credential_name(key) and value not in carried_on for key, value in stored_data(secret.body).items())
