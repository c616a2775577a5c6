"""What `--from-release` leaves behind because the chart gives it another name, which often holds the release's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from helm_adopt.forecast.deploy import EXISTING, Deploy, Role
from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import has_keys, holds_data
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import template_claims
from helm_adopt.move.dependent_checks import RemainingObjects
from helm_adopt.move.forget import objects_of
from helm_adopt.owners.release_checks import StoredRelease
from helm_adopt.release_state.find_release import no_such_release
from helm_adopt.session import Session

_CLAIMS = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True)
_VOLUME_KINDS = {_CLAIMS.kind, "StatefulSet"}


def not_moved_findings(session: Session, deploy: Deploy, stored: StoredRelease) -> Iterator[Finding]:
    """Warns of a first deploy that moves nothing, and of any that creates an empty twin of something with data.

    A move that would do nothing but start on empty volumes is blocked.
    """
    created, existing = deploy.having(Role.NEW), deploy.having(*EXISTING).values()
    if not (deploy.is_whole and created):
        return
    old, new = stored.release, deploy.release
    is_first = deploy.history.last_good is None
    if not stored.history.records and is_first and not existing:
        error = no_such_release(session, old)
        yield warning(Code.NOT_MOVED, f"--from-release moves nothing, since {error.cause}", error.next_step)
    parts = objects_of(session, stored.current)
    staying = [part for part in parts if part.ref not in deploy.objects]
    # After a run that was cut off before Helm, the objects have moved already.
    has_moved = any(each.before and has_keys(each.before, new) for each in existing)
    moves_nothing = bool(staying) and is_first and len(staying) == len(parts) and not has_moved
    twins = [
        ref
        for ref in created
        if any(_is_twin(part, ref, old, new, by_kind=is_first) for part in staying if _has_data(part))
    ]
    if not (moves_nothing or twins):
        return
    claims = [LiveObject(ref, {}) for ref in _template_claims(session, staying)]
    behind = RemainingObjects(old, [*claims, *staying], ()).listing()
    what = "nothing" if moves_nothing else "only the objects that the chart renders under the same name"
    anew = f" Helm creates {listed([str(ref) for ref in twins])} anew, without the old data." if twins else ""
    message = f"--from-release moves {what}. These stay in {stored.release.located}: {behind}.{anew}"
    ways = list(_ways_to_keep_names(session, deploy, stored, staying))
    if moves_nothing and any(ref.kind in _VOLUME_KINDS for ref in twins):
        yield blocker(Code.NOT_MOVED, message, *ways, accept="to start empty all the same")
    else:
        yield warning(Code.NOT_MOVED, message, *ways)


def unmoved_use_findings(session: Session, moving: Mapping[Ref, Json], stored: StoredRelease) -> Iterator[Finding]:
    """Warns where what moves needs an object that stays in the old release, whose uninstall would delete it."""
    old = stored.release
    staying = {part.ref for part in objects_of(session, stored.current)} - moving.keys()
    for ref in sorted(staying & {use.target for user, body in moving.items() for use in uses_of(user, body)}):
        disown = session.commands.confirmed("disown", old.name, str(ref), namespace=old.namespace)
        yield warning(
            Code.NOT_MOVED,
            f"the new release uses {ref}, which stays in {stored.release.located}. Uninstalling that release "
            "would delete it",
            f"before that uninstall, take it out of the old release: {disown}",
        )


def _has_data(part: LiveObject) -> bool:
    return holds_data(part.ref) or bool(value_at(part.body, ("spec", "volumeClaimTemplates")))


def _is_twin(part: LiveObject, created: Ref, old: Release, new: Release, *, by_kind: bool) -> bool:
    """Whether a new object takes the place of one that stays. `by_kind` takes any claim or StatefulSet for that."""
    if created.group_kind != part.ref.group_kind:
        return False
    is_renamed = created.name in (part.ref.name, part.ref.name.replace(old.name, new.name, 1))
    return is_renamed or (by_kind and created.kind in _VOLUME_KINDS)


def _template_claims(session: Session, staying: Sequence[LiveObject]) -> Iterator[Ref]:
    """Yields the claims of the StatefulSets, which are in no manifest."""
    stateful_sets = [part for part in staying if part.ref.kind == "StatefulSet"]
    for namespace in sorted({each.ref.namespace for each in stateful_sets}):
        try:
            claims = list(session.cluster.list_objects(_CLAIMS, namespace, metadata_only=True))
        except ApiError:
            continue  # the StatefulSets themselves are named in any case
        yield from (
            ref
            for each in stateful_sets
            if each.ref.namespace == namespace
            for ref in template_claims(each.body, claims)
        )


def _ways_to_keep_names(
    session: Session, deploy: Deploy, stored: StoredRelease, staying: Sequence[LiveObject]
) -> Iterator[str]:
    new, old = deploy.release, stored.history.target
    yield (
        f"to take the volumes and the passwords along, deploy with `{session.commands.program} upgrade --install` "
        "and add: --move-volumes"
    )
    if new.namespace != old.namespace:
        if new.name == old.name:
            return
        yield f"objects cannot change their namespace, so to move them as they are, deploy with -n {old.namespace}"
    chart = str(deploy.chart or "CHART")
    find = session.commands.values(Release(new.name, old.namespace), chart, "--from-release", str(stored.address))
    yield f"to find the values that keep the names: {find}"
    chart_name = value_at(stored.current[0].payload, ("chart", "metadata", "name"))
    for full_name in (f"{old.name}-{chart_name}", old.name):
        if any(f"{part.ref.name}-".startswith(f"{full_name}-") for part in staying):
            yield f"or, if the chart has that value: {deploy.flags_to_set(f'fullnameOverride={full_name}')}"
            return
