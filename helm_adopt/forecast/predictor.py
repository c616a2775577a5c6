"""Sends the requests of one deploy as dry runs, and sets aside the refusals that the deploy itself will cure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.crd_schemas import UNKNOWN, defined_kind, is_same_along, misfits, served_schemas
from helm_adopt.forecast.deploy import Deploy, Role, Transition, as_stored
from helm_adopt.forecast.ports import as_updated, served_by_freed_ports
from helm_adopt.forecast.predict import predict, predict_creation, predict_replacement
from helm_adopt.helm.patches import Method, as_sent, json_patch
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.errors import Cause
from helm_adopt.model.managers import HELM_MANAGER, has_other_writers
from helm_adopt.model.objects import LiveObject, is_contained, merged, value_at
from helm_adopt.model.refs import Json, Ref

_ANY_NAMESPACE = "default"
_NOUNS = {"ResourceQuota": "quota"}
_CONSULTED_ON_ADMISSION = frozenset(
    {"Namespace", "ServiceAccount", "Secret", "ConfigMap", "Role", "ClusterRole", "ResourceQuota", "PriorityClass"}
    | {"RuntimeClass", "IngressClass", "StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
    | {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}
)
_WORD = re.compile(r"[\w.:-]*\w")


@dataclass(frozen=True)
class Predictor:
    cluster: Cluster
    deploy: Deploy
    hands_over: bool = True  # an adoption takes another release's `helm` entry out of managedFields first

    def answered(self) -> Deploy:
        """Returns the deploy with the server's answer to each request that Helm would send."""
        tried = [each for each in self.deploy.sent if not each.unread]
        answers = self.cluster.map(self.answer, tried, "predicting the deploy")
        deploy = self.deploy.amended(replace(each, answer=answer) for each, answer in zip(tried, answers, strict=True))
        crds = [each for each in deploy.sent if each.ref.is_crd]
        return _without_cured(with_new_schemas(deploy, crds))

    def answer(self, change: Transition) -> Attempt:
        deploy, live = self.deploy, change.before
        if change.role is Role.HOOK:  # a custom resource's CRD may be another by the time that a hook runs
            return Attempt() if change.ref.is_custom or change.ref in deploy.objects else self._creation(change)
        if change.ref in deploy.unserved:
            return Attempt()
        if live is None:
            return self._creation(change) if deploy.is_whole and change.role is Role.NEW else Attempt()
        answer = self._update(change, live)
        minds = deploy.method is Method.SERVER_SIDE and not deploy.flags.is_on("--force-conflicts")
        # When it starts to apply server-side, and in a rollback, Helm takes over what it wrote client-side.
        migrates = deploy.verb == "rollback" or deploy.base is None or not deploy.base.is_server_side
        conflicts = (
            each
            for each in answer.conflicts
            if change.role is Role.CRD_FILE or not (each.is_on_keys or (migrates and each.manager == HELM_MANAGER))
        )
        answer = replace(answer, overridden=answer.conflicts, conflicts=tuple(conflicts) if minds else ())
        is_checked = deploy.is_whole or change.role is not Role.DEPLOYED or answer.conflicts
        return answer if is_checked else Attempt(live.body)

    def _update(self, change: Transition, live: LiveObject) -> Attempt:
        deploy, document, stored = self.deploy, change.document, change.stored
        assert document
        if change.role is Role.CRD_FILE:
            return predict(self.cluster, live, document, Method.SERVER_SIDE, release=None)
        is_deployed = deploy.target.has_deployed(live)
        if is_deployed and stored and stored.body == document.body and self._is_as_deployed(change, live):
            return Attempt(live.body)
        return predict(
            self.cluster,
            live,
            document,
            deploy.method,
            release=deploy.release,
            previous=stored.body if stored else None,
            forgets_helm=self.hands_over and not deploy.target.owns_helms_entry(live),
            helm_version=deploy.helm_version,
            is_completed=not is_deployed,
        )

    def _is_as_deployed(self, change: Transition, live: LiveObject) -> bool:
        """Says whether the object is as Helm left it, so that sending the same manifest again changes nothing."""
        deploy, base = self.deploy, self.deploy.base
        if deploy.method is Method.REPLACE or base is None or base is not deploy.history.latest or base.is_rebuilt:
            return False
        if base.is_server_side != (deploy.method is Method.SERVER_SIDE):
            return False
        is_shared = has_other_writers(live, ignoring_helm=not base.is_server_side)
        return not is_shared and is_contained(as_stored(sent_body(deploy, change)), live.body)

    def _creation(self, change: Transition) -> Attempt:
        """Tries a new object or a hook. One whose namespace is yet to come is tried elsewhere, for what is invalid."""
        ref, body, is_hook = change.ref, sent_body(self.deploy, change), change.role is Role.HOOK
        method = self.deploy.hook_method if is_hook else self.deploy.method
        if ref.namespace not in self.coming_namespaces:
            return (predict_replacement if is_hook else predict_creation)(self.cluster, ref, body, method)
        body = merged(body, {"metadata": {"namespace": _ANY_NAMESPACE}})
        attempt = predict_replacement(self.cluster, replace(ref, namespace=_ANY_NAMESPACE), body, method)
        return attempt if attempt.is_invalid else Attempt()

    @cached_property
    def coming_namespaces(self) -> set[str]:
        """The namespaces that do not exist yet, and will when Helm needs them."""
        deploy, own = self.deploy, Ref.of_namespace(self.deploy.release.namespace)
        rendered = (each for each in deploy.transitions if each.ref.group_kind == own.group_kind and each.document)
        coming = {each.ref.name for each in rendered if not (each.before or each.unread)}
        is_made = deploy.installs and deploy.flags.is_on("--create-namespace")
        return (
            coming | {own.name} if is_made and self.cluster.get_many([own], metadata_only=True).is_gone(own) else coming
        )


def sent_body(deploy: Deploy, change: Transition) -> Json:
    """Returns an object or a hook as Helm sends it."""
    assert change.document
    is_member = change.role not in {Role.HOOK, Role.CRD_FILE}
    return as_sent(change.document.body, change.ref, deploy.release if is_member else None)


def with_new_schemas(deploy: Deploy, crds: Iterable[Transition]) -> Deploy:
    """Judges the deploy's custom resources by these CRDs, which the server did not have when it answered."""
    for crd in (each for each in crds if not each.unread and each.after.get("spec") != each.old.get("spec")):
        kind, old, new = defined_kind(crd.after), served_schemas(crd.old), served_schemas(crd.after)
        own = [each for each in deploy.sent if each.ref.group_kind == kind]
        # Helm looks up all kinds before it writes a template, and runs its first hooks before that too.
        if crd.role is Role.CRD_FILE:
            deploy = replace(
                deploy,
                unserved=tuple(ref for ref in deploy.unserved if ref.group_kind != kind or ref.version not in new),
            )
            gone = (each.ref for each in own if each.ref.version not in new and each.ref not in deploy.unserved)
            deploy = replace(deploy, unserved=(*deploy.unserved, *gone))
        deploy = deploy.amended(
            replace(each, answer=_under_schema(each, deploy, old.get(each.ref.version), new[each.ref.version]))
            for each in own
            if each.ref.version in new and (crd.role is Role.CRD_FILE or each.ref not in deploy.first_hooks)
        )
    return deploy


def _under_schema(change: Transition, deploy: Deploy, old: Json | None, new: Json) -> Attempt:
    answer, rendered, is_applied = change.answer, change.rendered, deploy.method is Method.SERVER_SIDE
    live = change.before.body if change.before and change.role is not Role.HOOK else {}
    result = merged(live, json_patch(change.stored.body if change.stored else {}, rendered))
    # What the live object has already is reported with the CRD. Only an apply refuses an unknown field.
    broken = {each for each in misfits(result, new) - misfits(live, new) if each.why != UNKNOWN}
    broken |= {each for each in misfits(rendered, new) if each.why == UNKNOWN and is_applied}
    if broken:
        causes = tuple(Cause("", field, f"{why}, by the chart's CRD") for field, why in sorted(broken))
        return Attempt(rejections=causes, is_invalid=True, is_creatable=False)
    was_misfit = old is None or misfits(rendered, old)
    is_cured = answer.is_invalid and not any(is_same_along(old, new, each.field) for each in answer.rejections)
    if not (was_misfit or is_cured):
        return answer
    # Client-side Helm does not send a field again that the old schema has dropped.
    is_ignored = answer.is_ignored or bool(live and was_misfit and deploy.method is Method.CLIENT_SIDE)
    return replace(
        answer, result=result if live else None, rejections=(), is_creatable=True, is_ignored=is_ignored, unsent=None
    )


def _without_cured(deploy: Deploy) -> Deploy:
    """Drops the refusals for want of something that the same deploy brings, or for a port that it frees."""
    refused = [each for each in deploy.transitions if each.answer.rejections]
    if not refused:
        return deploy
    written = {
        each.ref: each.after
        for each in deploy.sent
        if each.role is not Role.HOOK and each.is_changed and (each.answer.result or not each.before)
    }
    crd_files = {ref: body for ref, body in written.items() if ref not in deploy.objects}
    first_hooks = {ref: each.after for ref, each in deploy.first_hooks.items()}
    hooks = {each.ref: each.after for each in deploy.sent if each.role is Role.HOOK}
    for_first_hooks, for_objects, for_last_hooks = (
        _Prerequisites(each) for each in (crd_files | first_hooks, written | first_hooks, written | hooks)
    )
    get_ports = set(served_by_freed_ports(deploy.objects))

    def cured(change: Transition) -> Transition:
        ref, live, document = change.ref, change.before, change.document
        assert document
        earlier = (
            (for_first_hooks if ref in first_hooks else for_last_hooks) if change.role is Role.HOOK else for_objects
        )
        is_freed = ref in get_ports and change.answer.wants_taken_port
        if not (is_freed or earlier.cures(ref, change.answer)):
            return change
        result = live and (
            as_updated(live, document.body) if is_freed else ref.is_custom and merged(live.body, document.body)
        )
        return replace(change, answer=replace(change.answer, result=result or None, rejections=(), is_creatable=True))

    return deploy.amended(map(cured, refused))


class _Prerequisites:
    """What a deploy creates or changes before it gets to an object, which a dry run of that object cannot see."""

    def __init__(self, written: Mapping[Ref, Json]) -> None:
        self._by_name: dict[str, list[Ref]] = defaultdict(list)
        for ref, body in written.items():
            if ref.kind in _CONSULTED_ON_ADMISSION:
                hooks = (value_at(each, ("name",)) for each in body.get("webhooks") or ())
                for name in (ref.name, *hooks):
                    self._by_name[name].append(ref)

    def cures(self, ref: Ref, attempt: Attempt) -> bool:
        """Says whether a refusal is for want of one of those, which its message names."""
        message = attempt.objection
        named = (each for word in _WORD.findall(message) for each in self._by_name.get(word, ()) if each != ref)
        # A message also names the object itself and its namespace, and a chart gives most of its objects one name.
        return not attempt.is_invalid and any(
            each.name not in {ref.name, ref.namespace} or _names_with_kind(message, each) for each in named
        )


def _names_with_kind(message: str, ref: Ref) -> bool:
    """Says whether a message is about this object by its kind, as in `serviceaccount "web" not found`."""
    return bool(
        re.search(
            rf'(?i)\b{_NOUNS.get(ref.kind, ref.kind)}\S* (with name )?"?{re.escape(ref.name)}\b(" not found|[, ])',
            message,
        )
    )
