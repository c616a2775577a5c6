"""Changes to an object that lose data, or make a loss possible."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from helm_adopt.forecast.crd_schemas import defined_kind, pruned_fields, served_schemas
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import RESOURCE_POLICY, holds_data
from helm_adopt.model.objects import FieldPath, LiveObject, annotation_path, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import pod_spec_of, uses_of

AWS_AUTH = Ref("", "ConfigMap", "kube-system", "aws-auth")

_RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")
_IF_MEANT = "if that is meant: --allow data-loss"


def claims_of(stateful_set: LiveObject, claims: Iterable[LiveObject]) -> dict[Ref, int]:
    """Returns the claims that a StatefulSet's templates have made, each with its pod's ordinal."""
    templates = (value_at(each, ("metadata", "name")) for each in stateful_set.at("spec", "volumeClaimTemplates") or ())
    starts = {f"{name}-{stateful_set.ref.name}" for name in templates}
    names = ((claim.ref, *claim.ref.name.rpartition("-")[::2]) for claim in claims)
    return {ref: int(number) for ref, start, number in names if start in starts and number.isdecimal()}


def ordinals_of(stateful_set: Json) -> range:
    first, replicas = (
        value_at(stateful_set, ("spec", "ordinals", "start")) or 0,
        value_at(stateful_set, ("spec", "replicas")),
    )
    return range(first, first + (1 if replicas is None else replicas))


def scale_down_findings(
    live: LiveObject, result: Json, claims: Callable[[], Iterable[LiveObject]]
) -> Iterator[Finding]:
    if live.ref.group_kind != ("apps", "StatefulSet") or value_at(result, (*_RETENTION, "whenScaled")) != "Delete":
        return
    going = set(ordinals_of(live.body)) - set(ordinals_of(result))
    if going and (lost := [str(ref) for ref, number in claims_of(live, claims()).items() if number in going]):
        yield blocker(
            Code.DATA_LOSS,
            f"the deploy scales it down, and with whenScaled: Delete that deletes {listed(lost)}",
            f"keep spec.replicas at {live.at('spec', 'replicas')} in the chart's values, or set whenScaled: Retain",
            _IF_MEANT,
        )


def crd_findings(live: LiveObject, result: Json, objects: Callable[[str], Sequence[LiveObject]]) -> Iterator[Finding]:
    """Reports fields and versions in use that a CRD drops. `objects` lists its objects in one version."""
    before, after = served_schemas(live.body), served_schemas(result)
    for version, schema in before.items():
        if version not in after:
            api_version = f"{defined_kind(live.body)[0]}/{version}"
            users = [each.ref for each in objects(version) if not after or _was_written_in(each, api_version)]
            if users:
                message = f"it stops serving {version}, in which {listed([ref.located for ref in users])} was written"
                yield blocker(
                    Code.DATA_LOSS, message, "move those objects and their writers to a newer version first", _IF_MEANT
                )
        elif schema != after[version]:
            lost = {
                each.ref: fields for each in objects(version) if (fields := pruned_fields(each.body, after[version]))
            }
            if lost:
                names = listed(list(dict.fromkeys(name for fields in lost.values() for name in fields)))
                message = f"its new schema drops {names} from {listed([ref.located for ref in lost])}"
                yield blocker(Code.DATA_LOSS, message, "use a chart whose CRD has those fields", _IF_MEANT)


def _was_written_in(live: LiveObject, api_version: str) -> bool:
    return any(entry.get("apiVersion") == api_version for entry in live.managed_fields)


def access_findings(live: LiveObject, result: Json) -> Iterator[Finding]:
    """Reports the roles, users and groups that EKS's aws-auth would lose. Without theirs, nodes leave the cluster."""
    if live.ref == AWS_AUTH and (lost := sorted(_grants(live.body) - _grants(result))):
        message = f"the deploy takes access to the cluster from {listed(lost)}"
        yield blocker(Code.DATA_LOSS, message, "add those entries to the chart's values", _IF_MEANT)


def _grants(aws_auth: Json) -> set[str]:
    grants = set()
    for part in ("mapRoles", "mapUsers", "mapAccounts"):
        with suppress(AdoptError):  # EKS reads nothing from a part that is not YAML
            lists = load_documents(str(value_at(aws_auth, ("data", part)) or ""))
            for entry in (entry for each in lists if isinstance(each, list) for entry in each):
                who = value_at(entry, ("rolearn",)) or value_at(entry, ("userarn",)) or entry
                groups = value_at(entry, ("groups",))
                grants |= {str(who), *(f"{who} as {group}" for group in (groups if isinstance(groups, list) else ()))}
    return grants


def risk_findings(live: LiveObject, result: Json) -> Iterator[Finding]:
    """Warns of changes that delete nothing today."""
    for risk in _risks(live, result):
        yield warning(Code.DATA_LOSS, risk, "if that is not meant, keep the live setting in the chart's values")


def _risks(live: LiveObject, result: Json) -> Iterator[str]:
    def becomes(path: FieldPath, value: str) -> bool:
        return bool(live.at(*path) != value == value_at(result, path))

    def stops_being(path: FieldPath, value: str) -> bool:
        return bool(live.at(*path) == value != value_at(result, path))

    for event, when in (("whenDeleted", "deleted"), ("whenScaled", "scaled down")):
        if becomes((*_RETENTION, event), "Delete"):
            yield f"{event} becomes Delete, so its claims will go when it is {when}"
    if becomes(("spec", "persistentVolumeReclaimPolicy"), "Delete") or becomes(("reclaimPolicy",), "Delete"):
        yield "its reclaim policy becomes Delete, so the storage will go when its claim does"
    if holds_data(live.ref) and stops_being(annotation_path(RESOURCE_POLICY), "keep"):
        yield "it loses helm.sh/resource-policy: keep, so plain Helm may delete it later"
    if live.ref.group_kind == ("", "Service") and stops_being(("spec", "type"), "LoadBalancer"):
        yield "its load balancer is deleted, and the address may not come back"
    if unmounted := sorted(_storage(live.ref, live.body) - _storage(live.ref, result)):
        yield f"its pods no longer get {listed(unmounted)}, so they start without that data"


def _storage(ref: Ref, body: Json) -> set[str]:
    if pod_spec_of(body) is None:
        return set()
    claims = {str(use.target) for use in uses_of(ref, body) if use.target.kind == "PersistentVolumeClaim"}
    templates = value_at(body, ("spec", "volumeClaimTemplates")) or ()
    return claims | {f"the claims of template {value_at(each, ('metadata', 'name'))}" for each in templates}
