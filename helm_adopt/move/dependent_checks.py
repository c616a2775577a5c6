"""What an old release still needs of the objects that leave it, and what it can still do to them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import RESOURCE_POLICY, holds_data
from helm_adopt.model.kinds import RBAC
from helm_adopt.model.objects import LiveObject, annotation_path, value_at
from helm_adopt.model.references import pod_selector_of, references_of, targets_in
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import pod_labels_of, pod_spec_of

_BINDINGS = {"RoleBinding", "ClusterRoleBinding"}
_CALLERS = {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService"}

Account = tuple[str, str]  # namespace, name


class RemainingObjects:
    """A release's manifest, split into what leaves and what stays."""

    def __init__(self, release: Release, parts: Sequence[LiveObject], leaving: Collection[Ref]) -> None:
        self._release = release
        self._parts = {part.ref: part for part in parts}
        self.staying = [part for part in parts if part.ref not in leaving]
        self._workloads: dict[Account, list[Ref]] = defaultdict(list)
        self._users: dict[Ref, list[Ref]] = defaultdict(list)
        for part in self.staying:
            if spec := pod_spec_of(part.body):
                self._workloads[account_of(part.ref.namespace, spec)].append(part.ref)
                for target in {use.target for use in uses_of(part.ref, part.body)}:
                    self._users[target].append(part.ref)
        self._containers = [part for part in self.staying if part.ref.kind in {"Namespace", "CustomResourceDefinition"}]

    def listing(self) -> str:
        """Lists what stays: claims first, then the rest that holds data, since an uninstall would lose those."""
        refs = [part.ref for part in self.staying]
        refs.sort(key=lambda ref: (ref.kind != "PersistentVolumeClaim", not holds_data(ref)))
        return listed([str(ref) for ref in refs], max(15, sum(map(holds_data, refs))))

    def accounts_served_by(self, ref: Ref) -> list[Account]:
        """Returns the accounts of staying workloads that get rights from this binding or role."""
        if ref.group != RBAC:
            return []
        if ref.kind in _BINDINGS:
            bindings = [self._parts[ref]] if ref in self._parts else []
        else:
            bindings = [part for part in self.staying if ref in targets_in(part.body, part.ref.namespace)]
        named = (each for binding in bindings for each in targets_in(binding.body, binding.ref.namespace))
        accounts = ((each.namespace, each.name) for each in named if each.kind == "ServiceAccount")
        return [account for account in dict.fromkeys(accounts) if account in self._workloads]

    def breakage(self, ref: Ref, pods: Sequence[LiveObject]) -> Iterator[Finding]:
        old, retire = self._release.located, "if the old release is to go, uninstall it right after the next deploy"
        own_copy = f"if it stays, give it a {ref.kind} of its own, under another name"
        if accounts := self.accounts_served_by(ref):
            workloads = [str(workload) for account in accounts for workload in self._workloads[account]]
            running = [pod.ref.name for pod in pods if account_of(pod.ref.namespace, pod.at("spec") or {}) in accounts]
            named = listed(workloads) + (f" (pods {listed(running)})" if running else "")
            verb = "loses" if ref.kind in _BINDINGS else "may lose"
            message = f"once the new chart is deployed, {named} of {old} {verb} the rights that this {ref.kind} gives"
            yield warning(Code.OLD_RELEASE_BREAKS, message, retire, own_copy)
        if users := [str(user) for user in self._users.get(ref, ())]:
            message = (
                f"{listed(users)} of {old} uses it, so every change that the new release makes to it affects the "
                "old release too"
            )
            remedy = "while the old release runs, keep the object in the new chart, with the contents that both need"
            yield warning(Code.OLD_RELEASE_BREAKS, message, remedy)
        if served := [str(each) for each in self._served_through(ref)]:
            message = f"it sends requests to {listed(served)} of {old}, and the new chart may send them elsewhere"
            yield warning(Code.OLD_RELEASE_BREAKS, message, retire, own_copy)

    def exposure(self, ref: Ref) -> Iterator[Finding]:
        """Blocks an object whose namespace or CRD stays, since deleting that deletes it too."""
        for part in self._containers:
            defined = (value_at(part.body, ("spec", "group")), value_at(part.body, ("spec", "names", "kind")))
            holds = part.ref.name == ref.namespace if part.ref.kind == "Namespace" else defined == ref.group_kind
            if holds and value_at(part.body, annotation_path(RESOURCE_POLICY)) != "keep":
                message = (
                    f"{part.ref} stays in {self._release.located}. Uninstalling that release would delete it, and "
                    "this object with it"
                )
                yield blocker(Code.DATA_LOSS, message, f"take {part.ref} out of that release too, or `disown` it first")

    def _served_through(self, ref: Ref) -> list[Ref]:
        """Returns the staying Services that a webhook calls, or the staying workloads that a Service selects."""
        live = self._parts.get(ref) or LiveObject(ref, {})
        if ref.kind in _CALLERS:
            return [part.ref for part in self.staying if part.ref in references_of(live)]
        selector = pod_selector_of(live) if ref.kind == "Service" else {}
        near = (part for part in self.staying if selector and part.ref.namespace == ref.namespace)
        return [part.ref for part in near if selector.items() <= pod_labels_of(part.body).items()]


def account_of(namespace: str, pod_spec: Json) -> Account:
    return namespace, str(pod_spec.get("serviceAccountName") or pod_spec.get("serviceAccount") or "default")
