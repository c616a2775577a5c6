"""What a deploy removes: what Helm or a cure deletes, what Kubernetes deletes with that, and which of it is a loss."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from helm_adopt.forecast.crd_schemas import defined_kind
from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition
from helm_adopt.forecast.products import products_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.helm.manifests import Document, events_of
from helm_adopt.model.commands import listed
from helm_adopt.model.keys import AWS_AUTH, HOOK, MOVED, RESOURCE_POLICY, holds_data, named_release
from helm_adopt.model.kinds import CLAIM, CONFIG_MAP, NAMESPACE, SECRET, STATEFUL_SET, VOLUME, GroupKind
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import is_credential_name, stored_data
from helm_adopt.model.uses import names_by_kind, secrets_of_data, uses_of
from helm_adopt.model.workloads import (
    RETENTION,
    claims_of,
    has_claims,
    is_bound,
    template_claims,
)

# The kinds that others name, and the kinds that most often name them.
_NAMED = {SECRET, CONFIG_MAP, ("", "ServiceAccount")}
_USERS = (
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
    *(("batch", kind) for kind in ("CronJob", "Job")),
    *(("", kind) for kind in ("Pod", "ServiceAccount")),
    ("networking.k8s.io", "Ingress"),
)
_RUNS_PODS = {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"}
# Kubernetes makes these for a workload or a Service, and nobody expects them to outlast it.
_IMPLIED = {"Pod", "ReplicaSet", "ControllerRevision", "EndpointSlice", "Endpoints", "Job", "Lease"}
# Most hooks are of these kinds, and a search for their dependents would slow every deploy.
_OWNS_NOTHING = {"Job", "Pod", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}


class Going(NamedTuple):
    live: LiveObject
    root: Transition  # the object whose deletion takes it, which may be itself


class Loss(NamedTuple):
    """Something that goes, and that holds data or is needed, or may be."""

    root: Transition
    ref: Ref
    why: str  # completes "Helm would delete it, but ...", said of the root
    is_certain: bool = True
    is_data: bool = False


def deletes_to_run(hook: Document) -> bool:
    """Says whether Helm deletes an object of the hook's name before or after it runs the hook."""
    return bool(hook.hook_delete_policies & {"before-hook-creation", "hook-succeeded"}) and (
        hook.is_list_item or not hook.ref.is_crd
    )


def is_kept(change: Transition, deploy: Deploy) -> bool:
    """Says whether a dropped object's resource policy asks Helm to leave it. An uninstall reads the record's."""
    assert change.stored
    if deploy.verb == "delete":  # which leaves an object with any other policy too
        return RESOURCE_POLICY in change.stored.annotations
    return LiveObject(change.ref, change.old).annotations.get(RESOURCE_POLICY) == "keep"


def is_still_rendered(change: Transition, deploy: Deploy) -> bool:
    """Says whether the chart has a dropped object under another API version."""
    return change.ref in deploy.objects or any(
        each.before and change.before and each.before.uid == change.before.uid for each in deploy.objects.values()
    )


def with_losses_spared(deploy: Deploy, world: World, may_go: Callable[[Loss], bool]) -> tuple[Deploy, dict[Ref, Loss]]:
    """Spares each dropped object whose deletion is a loss, and then what those need, until nothing changes."""
    spared: dict[Ref, Loss] = {}
    while True:
        losses = (each for each in removal_of(deploy, world).losses() if each.root.role is Role.DROPPED)
        if not (more := {each.root.ref: each for each in reversed(list(losses)) if not may_go(each)}):
            return deploy, spared
        spared |= more
        deploy = deploy.amended(replace(each.root, fate=Fate.SPARED) for each in more.values())


@lru_cache(maxsize=1)
def removal_of(deploy: Deploy, world: World) -> Removal:
    return Removal(deploy, world)


class Removal:
    def __init__(self, deploy: Deploy, world: World) -> None:
        self._deploy, self._world = deploy, world
        self.starts = [each for each in deploy.transitions if _is_deleted(each)]
        # Helm deletes a dropped object for good, also after a hook of its name has created it anew.
        by_finality = sorted(self.starts, key=lambda each: each.role is Role.DROPPED)
        self.going = {each.ref: Going(each.before or LiveObject(each.ref, each.old), each) for each in by_finality}
        self._doubts: dict[Ref, Loss] = {}
        self._by_owner: dict[str, dict[str, list[LiveObject]]] = {}
        pending = [self.going[each.ref] for each in self.starts]
        while pending:
            gone = pending.pop()
            for live in self._followers(gone):
                if live.ref not in self.going and not live.is_terminating:
                    self.going[live.ref] = Going(live, gone.root)
                    pending.append(self.going[live.ref])

    @property
    def dependents(self) -> dict[Ref, Ref]:
        """What Kubernetes deletes, each with the object that takes it, less a workload's pods and their like."""
        followers = ((ref, each) for ref, each in self.going.items() if each.root.ref != ref)
        return {
            ref: each.root.ref for ref, each in followers if not (ref.kind in _IMPLIED and each.live.owner_references)
        }

    def losses(self) -> Iterator[Loss]:
        """Yields the losses, the certain ones first. A hook or a re-created object comes back, so it is none itself."""
        dropped = [
            each for each in self.going.values() if each.root.ref == each.live.ref and each.root.role is Role.DROPPED
        ]
        followers = [self.going[ref] for ref in self.dependents]
        for each in dropped:
            if why := self._own_reason(each):
                yield Loss(each.root, each.live.ref, why, is_data=holds_data(each.live.ref))
        yield from self._lost_followers(followers)
        candidates = {each.live.ref: each for each in (*dropped, *followers)}
        for ref, why in (*self._needs(candidates), *self._secrets_of_data(candidates)):
            root = candidates[ref].root
            yield Loss(root, ref, why if root.ref == ref else f"Kubernetes would delete {ref} with it, and {why}")
        yield from self._doubts.values()

    def _followers(self, gone: Going) -> Iterator[LiveObject]:
        live, root = gone
        if live.ref.is_crd:
            yield from self._listed(defined_kind(live.body), "", root, "which objects would go with it")
        elif live.ref.group_kind == NAMESPACE:
            yield from self._world.everything(live.ref.name)
        is_orphaning = self._deploy.flags.value("--cascade") == "orphan" or (
            root.fate is Fate.RECREATED and root.ref.group_kind == STATEFUL_SET
        )
        if is_orphaning or (root.role is Role.HOOK and root.ref.kind in _OWNS_NOTHING):
            return
        namespace, what = live.ref.namespace, "whether Kubernetes would delete a claim with it"
        if live.ref.group_kind == STATEFUL_SET:
            sets = [live] if "spec" in live.body else self._listed(STATEFUL_SET, namespace, root, what)
            if any(each.ref == live.ref and each.at(*RETENTION, "whenDeleted") == "Delete" for each in sets):
                claims = self._listed(CLAIM, namespace, root, what)
                own = template_claims(next(each.body for each in sets if each.ref == live.ref), claims)
                yield from (each for each in claims if each.ref in own)
        # An operator's claims, its own or its StatefulSets', may be anywhere if its resource has no namespace.
        place = namespace or ("" if live.ref.is_custom else self._deploy.release.namespace)
        known = [
            each
            for kind in (CLAIM, STATEFUL_SET)
            if live.ref.is_custom
            for each in self._listed(kind, place, root, what)
        ]
        for each in (*self._owned(place).get(live.uid, ()), *known):
            owners = {str(owner.get("uid")) for owner in each.owner_references}
            if live.uid in owners and not self._has_staying_owner(owners - {live.uid}, place):
                yield each

    def _owned(self, namespace: str) -> dict[str, list[LiveObject]]:
        if namespace not in self._by_owner:
            owned = self._by_owner[namespace] = defaultdict(list)
            own = (each.before for each in self._deploy.transitions if each.before)  # whose kind may not be listed
            for live in (*self._world.everything(namespace), *own):
                for owner in live.owner_references:
                    owned[str(owner.get("uid"))].append(live)
        return self._by_owner[namespace]

    def _has_staying_owner(self, uids: set[str], namespace: str) -> bool:
        others = self._world.everything(namespace) if uids else ()
        return any(each.uid in uids and each.ref not in self.going and not each.is_terminating for each in others)

    def _listed(self, kind: GroupKind, namespace: str, root: Transition, question: str) -> list[LiveObject]:
        """Lists a kind. Where that fails, the deletion of `root` counts as a loss."""
        try:
            return self._world.objects(kind, namespace)
        except Unreadable as error:
            self._doubts.setdefault(
                root.ref, Loss(root, root.ref, f"we could not check {question} ({error.cause})", False)
            )
            return []

    def _own_reason(self, gone: Going) -> str:
        live, root = gone
        if is_still_rendered(root, self._deploy):
            return "the chart still renders it, under an apiVersion that this Helm takes for a different object"
        if root.unread:
            self._doubts[root.ref] = Loss(root, root.ref, f"we could not read it ({root.unread.cause})", False)
        if live.ref.group_kind == NAMESPACE:
            return "Kubernetes would delete everything in the namespace with it"
        return self._worth(live)

    def _worth(self, live: LiveObject) -> str:
        """Says why an object must stay, whatever refers to it."""
        ref, release = live.ref, self._deploy.history.target
        if (named := named_release(live, release.namespace)) and named != release:
            return f"it now belongs to {named.located}"
        if ref == AWS_AUTH:
            return "it gives the nodes and users their access to the cluster"
        is_scratch = any(owner.get("kind") == "Pod" for owner in live.owner_references)  # an ephemeral volume
        has_given_up = live.at("status", "phase") == "Lost" or any(
            ref == each.source.ref for each in self._deploy.moves
        )
        if holds_data(ref) and not (ref.is_secret or ref.is_crd or is_scratch or has_given_up):
            return "it holds data"
        return f"it has {RESOURCE_POLICY}: keep" if live.annotations.get(RESOURCE_POLICY) == "keep" else ""

    def _lost_followers(self, followers: list[Going]) -> Iterator[Loss]:
        stays = {each.ref for each in self._deploy.transitions if each.after and each.role is not Role.HOOK}
        lost = defaultdict(list)
        for live, root in followers:
            if live.ref in stays or (root.ref.is_crd and live.ref.is_custom) or self._worth(live):
                lost[root.ref].append(live.ref)
        for ref, refs in lost.items():
            root, names = self.going[ref].root, [each.located if not ref.namespace else str(each) for each in refs]
            why = f"Kubernetes would delete {listed(names, 3)} with it"
            yield from (Loss(root, each, why, is_data=holds_data(each)) for each in refs)

    def _needs(self, candidates: dict[Ref, Going]) -> Iterator[tuple[Ref, str]]:
        """Yields what goes although something that stays names it, or names what it makes."""
        if not candidates:
            return
        made = {product: ref for ref, each in candidates.items() for product in products_of(ref, each.live.body)}
        users = self._staying({*candidates, *made}, candidates, made)
        coming = {product for ref, each in self._deploy.objects.items() for product in products_of(ref, each.after)}
        by_name = {(ref.kind, ref.name): ref for ref in candidates}
        needed = defaultdict(list)
        for user, body in users.items():
            typed = (by_name[each] for each in names_by_kind(body) if each in by_name) if user.is_custom else ()
            for target in {*(use.target for use in uses_of(user, body)), *typed} - coming:
                needed[target].append(str(user))
        for target, names in needed.items():
            if target in candidates and target not in self._deploy.objects:
                yield target, f"{listed(names)} still {'refer' if names[1:] else 'refers'} to it"
            elif target in made and target not in self._deploy.objects:
                yield made[target], f"it creates {target}, which {listed(names)} still uses"

    def _staying(self, wanted: set[Ref], candidates: dict[Ref, Going], made: dict[Ref, Ref]) -> dict[Ref, Json]:
        """Returns what stays and may name one of these: the release's objects and hooks, and others' workloads."""
        users: dict[Ref, Json] = {}
        for ref in sorted(each for each in wanted if each.group_kind in _NAMED):
            root, question = candidates[ref if ref in candidates else made[ref]].root, f"whether anything uses {ref}"
            found = (each for kind in _USERS for each in self._listed(kind, ref.namespace, root, question))
            users |= {live.ref: live.body for live in found if _lasts(live) and live.ref not in self.going}
            users |= {
                live.ref: {"spec": live.at("spec")} for live in self._other_users(ref) if live.ref not in self.going
            }
        for each in self._deploy.transitions:
            is_past = each.document and each.role is Role.HOOK and each.document.hook_events <= events_of("install")
            if each.after and not is_past and not (each.role is Role.HOOK and self._deploy.verb == "delete"):
                users[each.ref] = each.after
        return users

    def _other_users(self, ref: Ref) -> Iterator[LiveObject]:
        """Yields the custom resources beside a Secret and the volumes, as far as this login may list them."""
        near = self._world.everything(ref.namespace) if ref.is_secret else []
        kinds = {each.ref.group_kind for each in near if each.ref.is_custom and not each.owner_references}
        for kind in (*sorted(kinds), VOLUME) if ref.is_secret else ():
            with suppress(Unreadable):
                found = self._world.objects(kind, "" if kind == VOLUME else ref.namespace)
                yield from (each for each in found if ref not in products_of(each.ref, each.body))

    def _secrets_of_data(self, candidates: dict[Ref, Going]) -> Iterator[tuple[Ref, str]]:
        """Yields the Secrets of a workload whose claims stay. The data may open only with the passwords in them."""
        deploy = self._deploy
        for workload in (each for each in deploy.transitions if each.stored and has_claims(each.old)):
            used = {use.target for use in secrets_of_data(workload.ref, workload.old)}
            secrets = [candidates[ref].live for ref in used & candidates.keys()]
            is_moved = claims_of(workload.old, (each.source for each in deploy.moves))
            if workload.ref not in self.going or is_moved:  # then only a password that is not carried on is at stake
                secrets = [each for each in secrets if _has_password_beyond(each, deploy.carried_values)]
            names = ["its claims"]
            with suppress(Unreadable):
                claims = claims_of(workload.old, self._world.claims(workload.ref.namespace)) if secrets else ()
                filled = (each for each in claims if is_bound(each) or MOVED not in each.annotations)
                names = sorted(str(each.ref) for each in filled if each.ref not in self.going)
            why = (
                f"{workload.ref} takes its passwords from this Secret, and the data in {listed(names, 3)} may not "
                "open without them"
            )
            yield from ((each.ref, why) for each in secrets if names)


def users_in(namespace: str, world: World) -> Iterator[LiveObject]:
    """Yields what may name a Secret or a ConfigMap, of the kinds that this login may list."""
    for kind in _USERS:
        try:
            yield from filter(_lasts, world.objects(kind, namespace))
        except Unreadable as error:
            if not error.lacks_right:
                raise


def _is_deleted(change: Transition) -> bool:
    if not (change.before or change.unread) or (change.before and change.before.is_terminating):
        return False
    if change.role is Role.HOOK:
        return change.is_sent and change.document is not None and deletes_to_run(change.document)
    return change.fate is (Fate.NONE if change.role is Role.DROPPED else Fate.RECREATED)


def _has_password_beyond(secret: LiveObject, values: set[str]) -> bool:
    return any(is_credential_name(key) and value not in values for key, value in stored_data(secret.body).items())


def _lasts(live: LiveObject) -> bool:
    """Says whether it counts as a user. A workload stands for the pods and Jobs that it makes."""
    has_ended = live.at("status", "phase") in ("Succeeded", "Failed") or live.at("status", "completionTime")
    is_made = HOOK in live.annotations or any(owner.get("kind") in _RUNS_PODS for owner in live.owner_references)
    return not (has_ended or live.is_terminating or (is_made and live.ref.kind in {"Pod", "Job"}))
