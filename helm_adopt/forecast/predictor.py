"""Sends the requests of one deploy as dry runs, and sets aside the refusals that the deploy itself will cure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from helm_adopt.forecast.answers import Attempt, Conflict, Forecast
from helm_adopt.forecast.crd_schemas import defined_kind, is_crd, pruned_fields, served_schemas
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.forecast.predict import predict, predict_creation, predict_replacement
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method, as_sent
from helm_adopt.helm.records.record import History
from helm_adopt.kube.cluster import Cluster
from helm_adopt.model.managers import HELM_MANAGER, has_other_writers
from helm_adopt.model.objects import LiveObject, is_contained, merged, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import stored_data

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
    history: History
    deploy: NextDeploy

    @property
    def minds_conflicts(self) -> bool:
        """Whether a field that another manager has set stops this deploy."""
        return self.deploy.method is Method.SERVER_SIDE and not self.deploy.flags.is_on("--force-conflicts")

    def update(self, live: LiveObject, *, is_deployed: bool, forgets_helm: bool) -> Forecast:
        """Tries Helm's request for an existing object.

        With `forgets_helm`, Helm's old managedFields entry will be gone.
        """
        deploy, previous = self.deploy, self.deploy.previous.get(live.ref)
        if live.ref not in deploy.objects:
            return predict(self.cluster, live, deploy.crds[live.ref], deploy.method, release=None)
        document = deploy.objects[live.ref]
        if is_deployed and previous and previous.body == document.body and self._is_as_deployed(live):
            return Forecast(result=live.body, live=live, document=document)
        return predict(
            self.cluster,
            live,
            document,
            deploy.method,
            release=self.history.release,
            previous=previous.body if previous else None,
            forgets_helm=forgets_helm,
            helm_version=deploy.helm_version,
            is_completed=not is_deployed,
        )

    def _is_as_deployed(self, live: LiveObject) -> bool:
        """Says whether the object is as Helm left it, so that sending the same manifest again changes nothing."""
        deploy, base = self.deploy, self.deploy.base
        if deploy.method is Method.REPLACE or base is None or base is not self.history.latest or base.is_rebuilt:
            return False
        if base.is_server_side != (deploy.method is Method.SERVER_SIDE) or has_other_writers(
            live, ignoring_helm=not base.is_server_side
        ):
            return False
        body = self._as_sent(live.ref)
        return is_contained(
            {**body, "stringData": None, "data": stored_data(body)} if live.ref.is_secret else body, live.body
        )

    def replacement(self, live: LiveObject) -> Attempt:
        """Tries the chart's object as a new one, although one of its name exists."""
        return predict_replacement(self.cluster, live.ref, self._as_sent(live.ref), self.deploy.method, live)

    def creation(self, ref: Ref, *, coming_namespaces: Collection[str]) -> Attempt:
        """Tries a new object or a hook.

        One whose namespace is yet to come is tried elsewhere, for what is invalid anywhere.
        """
        is_hook = ref not in self.deploy.objects
        method = self.deploy.hook_method if is_hook else self.deploy.method
        body = as_sent(self.deploy.hooks[ref].body, ref, None) if is_hook else self._as_sent(ref)
        if ref.namespace not in coming_namespaces:
            return (predict_replacement if is_hook else predict_creation)(self.cluster, ref, body, method)
        body = merged(body, {"metadata": {"namespace": _ANY_NAMESPACE}})
        attempt = predict_replacement(self.cluster, replace(ref, namespace=_ANY_NAMESPACE), body, method)
        return attempt if attempt.is_invalid else Attempt()

    def can_write_hook_over(self, live: LiveObject) -> bool:
        """Says whether Helm can run a hook while this object of its name exists."""
        if self.deploy.hook_method is not Method.SERVER_SIDE:
            return False
        seen = predict(self.cluster, live, self.deploy.hooks[live.ref], Method.SERVER_SIDE, release=None)
        return not (seen.rejections or seen.conflicts)

    def conflicts(self, seen: Forecast) -> tuple[Conflict, ...]:
        """Returns the conflicts that would stop Helm once the object has its ownership metadata."""
        base, is_crd_file = self.deploy.base, seen.live.ref not in self.deploy.objects
        # When it starts to apply server-side, and in a rollback, Helm takes over what it wrote client-side.
        helm_migrates = not is_crd_file and (self.deploy.verb == "rollback" or base is None or not base.is_server_side)
        return tuple(
            conflict
            for conflict in seen.conflicts
            if self.minds_conflicts
            and (is_crd_file or not conflict.is_on_keys)
            and not (helm_migrates and conflict.manager == HELM_MANAGER)
        )

    def _as_sent(self, ref: Ref) -> Json:
        return as_sent(self.deploy.objects[ref].body, ref, self.history.release)


class Prerequisites:
    """What a deploy creates or changes before it gets to an object, which a dry run of that object cannot see."""

    def __init__(self, written: Mapping[Ref, Json], method: Method) -> None:
        self._method = method
        self._crds = {defined_kind(body): body for ref, body in written.items() if is_crd(ref)}
        self._by_name: dict[str, list[Ref]] = defaultdict(list)
        for ref, body in written.items():
            if ref.kind in _CONSULTED_ON_ADMISSION:
                hooks = (value_at(each, ("name",)) for each in body.get("webhooks") or ())
                for name in (ref.name, *hooks):
                    self._by_name[name].append(ref)

    def cures(self, ref: Ref, document: Document, attempt: Attempt) -> bool:
        """Says whether a refusal is for want of one of those: its new CRD, or an object that the message names."""
        if crd := self._crds.get(ref.group_kind):
            unknown = pruned_fields(document.body, served_schemas(crd).get(ref.version))
            return not (unknown and self._method is Method.SERVER_SIDE)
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
