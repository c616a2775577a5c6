"""What someone has changed in a live object since Helm deployed it, and which of that a deploy overwrites."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition, as_stored
from helm_adopt.kube.quantity import is_equal
from helm_adopt.model.changes import Change, dotted
from helm_adopt.model.diff import differences, value_along
from helm_adopt.model.field_sets import field_set, owns, within
from helm_adopt.model.keys import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY, STOPPED
from helm_adopt.model.managers import KUBERNETES_MANAGERS, OUR_MANAGER, is_helm, is_manual_change, is_one_off_deployer
from helm_adopt.model.objects import FieldPath, LiveObject, contents_of, is_contained
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import COPY_ANNOTATIONS, Redactor
from helm_adopt.model.workloads import REPLICAS, with_names_of

_UNRECORDED = "before-first-apply"  # whom the server credits with the fields of an object that listed no managers
_NO_SETTINGS = COPY_ANNOTATIONS | {MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY, STOPPED}
_RESTARTED = "kubectl.kubernetes.io/restartedAt"
# In an object that no revision vouches for, these are taken to be somebody's choice, whoever wrote them.
_SETTING = re.compile(
    r"^spec\.replicas$|^(data|binaryData)\."
    r"|\]\.(resources|env|envFrom|args|command)\b|\.spec\.(nodeSelector|tolerations|affinity|containers\[[^]]*\]$)"
)
_LONGEST_VALUE = 80
_SOMEONE_SCALING: Json = {"manager": "someone"}


class Setting(NamedTuple):
    """One field that has a value which no revision has."""

    path: FieldPath
    now: Any
    then: Any  # after the deploy
    writers: tuple[Json, ...]  # their entries in managedFields. Who has removed a field is not recorded

    @property
    def is_by_hand(self) -> bool:
        return any(is_one_off_deployer(str(each.get("manager"))) for each in self.writers)

    def spelled(self, ref: Ref, secrets: Redactor) -> str:
        """Returns the field with both values, unless they are secret."""
        change = Change.of_field(ref, self.path, self.now, self.then, hidden=secrets.finds([self.now, self.then]))
        name = change.key if change.part == "field" else f"{change.part} {change.key}"
        name = name.removeprefix("spec.template.spec.").removesuffix(".value")
        then = "" if change.after is None else f"; afterwards {_brief(change.after)}"
        return name if change.hidden else f"{name} (now {'unset' if self.now is None else _brief(change.before)}{then})"


def writers_of(settings: Sequence[Setting]) -> list[str]:
    """Names who has set them, as in `kubectl scale`."""
    return sorted({_writer(entry) for each in settings for entry in each.writers}) or ["someone"]


def written_in_place(change: Transition, deploy: Deploy) -> Transition:
    """Returns the successor of an object that the deploy deletes, or else the object itself."""
    goes = change.role is Role.DROPPED and change.fate is not Fate.SPARED
    return (deploy.successor_of(change.ref) if goes else None) or change


def overwritten_settings(change: Transition, deploy: Deploy) -> list[Setting]:
    """Returns the live values that the deploy overwrites and that no revision has. A Secret's data is left out."""
    live = change.before
    heir = written_in_place(change, deploy)
    if (
        live is None
        or not change.is_changed
        or not (heir.answer.result or heir.fate is Fate.RECREATED or heir is not change)
    ):
        return []
    settings = (
        each
        for each in differing(live, with_names_of(heir.after, live.body))
        if not (live.ref.is_secret and each.path[0] == "data")
    )
    if change.role is Role.HOOK:  # Helm creates it anew, and so only what a person has set counts
        settings = (each for each in settings if each.is_by_hand and each.path[0] != "metadata")
    elif heir is not change:  # a controller sets its fields on the successor too
        settings = (
            each for each in settings if each.is_by_hand or each.now is None or _SOMEONE_SCALING in each.writers
        )
    if change.role is Role.ADOPTED:
        chosen = (each for each in settings if each.now is not None)
        return [
            each for each in chosen if _SETTING.search(dotted(each.path)) or any(map(is_manual_change, each.writers))
        ]
    documents = (
        change.stored,
        *(record.document_of(live.ref, or_hook=change.role is Role.HOOK) for record in deploy.history.current),
    )
    revisions = [as_stored(each.body) for each in documents if each]
    is_stopped = STOPPED in live.annotations  # by us, for a move of its volumes
    return [
        each
        for each in settings
        if _is_someones(each, live, revisions)
        and not (is_stopped and each.path in {("spec", "replicas"), ("spec", "suspend")})
    ]


def has_other_settings(live: LiveObject) -> bool:
    """Says from its metadata alone whether `changed_by_others` may find anything."""
    return _is_scaled_to_zero(live) or any(
        not (is_helm(manager) or manager in {_UNRECORDED, OUR_MANAGER} or _is_kubernetes(entry))
        for entry, manager in ((each, str(each.get("manager"))) for each in live.managed_fields)
        if entry.get("subresource") != "status"
    )


def changed_by_others(live: LiveObject, stored: Json) -> list[Setting]:
    """Returns the fields of a stored manifest that another manager has changed, and those that were added by hand."""
    settings = (
        each for each in differing(live, as_stored(stored)) if each.writers and not is_same(each.then, each.now)
    )
    return [
        each
        for each in settings
        if each.then is not None or (each.path[0] != "metadata" and any(map(is_manual_change, each.writers)))
    ]


def differing(live: LiveObject, result: Json) -> Iterator[Setting]:
    """Yields each field in which a result differs from the live object, less Helm's and Kubernetes' bookkeeping."""
    others = [
        each
        for each in live.managed_fields
        if not is_helm(str(each.get("manager"))) and each.get("manager") != _UNRECORDED
    ]
    everyones = field_set(live.managed_fields) if others else {}
    parts = [
        (entry, within(live.body, field_set([entry]), everyones))
        for entry in others
        if entry.get("subresource") != "status"
    ]
    for path, now, then in differences(contents_of(live.body), contents_of(result)):
        writers = tuple(entry for entry, part in parts if value_along(part, path) is not None)
        if path == REPLICAS and _is_scaled_to_zero(live):
            writers = (_SOMEONE_SCALING,)
        is_metadata = path[0] == "metadata" and (path[1] not in {"labels", "annotations"} or path[-1] in _NO_SETTINGS)
        if not (is_metadata or path[-1] == _RESTARTED or (writers and all(map(_is_kubernetes, writers)))):
            yield Setting(path, now, then, writers)


def is_same(written: Any, live: Any) -> bool:
    """Says whether a live value is what the server makes of a written one."""
    if written is None or live is None:
        return written is live
    return is_contained(written, live) or is_equal(written, live)


def _is_someones(setting: Setting, live: LiveObject, revisions: Sequence[Json]) -> bool:
    stored = [value_along(each, setting.path) for each in revisions]
    if any(is_same(value, setting.now) for value in stored):
        return False
    if setting.now is None:  # a custom resource also loses what its schema lacks
        return bool(stored) and not live.ref.is_custom
    is_recorded = any(each.get("manager") not in {_UNRECORDED, OUR_MANAGER} for each in live.managed_fields)
    return bool(setting.writers) or (not is_recorded and any(value is not None for value in stored))


def _is_scaled_to_zero(live: LiveObject) -> bool:
    """The server credits a scale to 0 to nobody, and takes the field from its earlier managers."""
    is_zero = live.at(*REPLICAS) == 0 and STOPPED not in live.annotations
    return is_zero and bool(live.managed_fields) and not any(owns(each, REPLICAS) for each in live.managed_fields)


def _is_kubernetes(entry: Json) -> bool:
    return entry.get("manager") in KUBERNETES_MANAGERS and not _scales(entry)


def _scales(entry: Json) -> bool:
    return entry.get("subresource") == "scale" or "f:replicas" in (entry.get("fieldsV1") or {}).get("f:spec", ())


def _writer(entry: Json) -> str:
    manager = str(entry.get("manager"))
    if manager in KUBERNETES_MANAGERS:
        return f"an autoscaler ({manager})"
    return f"{manager} scale" if entry.get("subresource") == "scale" else manager.replace("kubectl-", "kubectl ")


def _brief(value: object) -> str:
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
