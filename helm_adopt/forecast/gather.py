"""Gathers a deploy: what it renders, what it starts from, and each object as it is now."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from helm_adopt.forecast.crd_schemas import resources_of
from helm_adopt.forecast.deploy import Deploy, HookVerb, Role, Transition
from helm_adopt.helm.chart import Chart
from helm_adopt.helm.chart_files import chart_facts, crd_files, templates_with_lookup
from helm_adopt.helm.deploy_command import ATOMIC_FLAGS
from helm_adopt.helm.flags import Flags
from helm_adopt.helm.manifests import Document, events_of, read_manifest
from helm_adopt.helm.patches import Method, method_of
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.render import Rendering, render
from helm_adopt.helm.versions import FIRST_UPGRADE_DROPS_APPLY_FLAGS, MATCHES_BY_GROUP, MATCHES_BY_VERSION, Version
from helm_adopt.kube.cluster import Lookup
from helm_adopt.kube.discovery import Discovery
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.session import Session
from helm_adopt.threads import both


def deploy_of_chart(
    session: Session, target: TargetRelease, chart: Chart, *, installs: bool, applies_crds: bool = False
) -> Deploy:
    session.progress(f"rendering {chart}", 0, 0)
    helm, history = session.helm, target.history
    rendering, start = both(
        lambda: render(helm, session.cluster, history, chart, installs=installs),
        lambda: _Start.read(session, None if installs else history.base),
    )
    if not chart.flags.is_on("--skip-crds"):
        crds = crd_files(helm, history, chart, installs=installs, strict=applies_crds)
        rendering = replace(rendering, crds=crds)
    followed = start.base and history.latest
    return replace(
        _deploy(session, target, "install" if installs else "upgrade", rendering, chart.flags, start, followed),
        chart=chart,
        facts=chart_facts(helm, history, chart, rendering, installs=installs),
        blind_templates=frozenset() if rendering.saw_cluster else templates_with_lookup(helm, chart),
    )


def deploy_of_manifests(session: Session, target: TargetRelease, documents: list[Document], flags: Flags) -> Deploy:
    history = target.history
    verb: HookVerb = "upgrade" if history.exists else "install"
    start, followed = _Start.read(session, history.base), history.base and history.latest
    deploy = _deploy(session, target, verb, Rendering.of_documents(documents), flags, start, followed)
    # They may be only a part of the release, so nothing is known to be dropped.
    return replace(deploy, transitions=tuple(each for each in deploy.transitions if each.role is not Role.DROPPED))


def deploy_of_rollback(
    session: Session, target: TargetRelease, revision: Record, manifests: Mapping[int, str], flags: Flags
) -> Deploy:
    """Gathers a rollback. `manifests` are those that the two revisions will have when Helm reads them."""
    latest = target.history.latest
    assert latest
    now, then = (
        each.documents
        if manifests[each.revision] == each.manifest
        else read_manifest(manifests[each.revision], "a stored manifest")
        for each in (latest, revision)
    )
    rendering, start = Rendering(tuple(then), tuple(revision.hook_documents)), _Start.read(session, latest, now)
    deploy = _deploy(session, target, "rollback", rendering, flags, start, revision)
    return replace(deploy, rolls_back_to=revision, manifests=manifests)


def deploy_of_uninstall(session: Session, target: TargetRelease, flags: Flags) -> Deploy:
    latest = target.history.latest
    assert latest
    hooks = tuple(hook for hook in latest.hook_documents if hook.hook_events & events_of("delete"))
    return _deploy(session, target, "delete", Rendering((), hooks), flags, _Start.read(session, latest), latest)


def with_former(session: Session, deploy: Deploy, release: Release, stored: Mapping[Ref, Document]) -> Deploy:
    """Adds the objects of the release from which this one takes over, as far as they stay there."""
    staying = {ref: document for ref, document in stored.items() if ref not in deploy.objects}
    lookup = session.cluster.get_many(staying)
    former = (_transition(ref, Role.FORMER, lookup, stored=document) for ref, document in staying.items())
    return replace(deploy, former_release=release, transitions=(*deploy.transitions, *former))


class _Start(NamedTuple):
    """The revision that a deploy starts from, its objects, and those objects as they are now."""

    base: Record | None
    stored: dict[Ref, Document]
    live: Lookup

    @classmethod
    def read(cls, session: Session, base: Record | None, documents: Sequence[Document] = ()) -> _Start:
        # Helm cannot start from objects whose API is down either.
        resolved = (
            session.cluster.discovery.resolve(documents or base.documents, base.target_namespace).complete()
            if base
            else {}
        )
        return cls(base, resolved, session.cluster.get_many(resolved))


def _deploy(
    session: Session,
    target: TargetRelease,
    verb: HookVerb,
    rendering: Rendering,
    flags: Flags,
    start: _Start,
    followed: Record | None,
) -> Deploy:
    """Builds the deploy. `followed` is the revision whose way of applying Helm takes over, even a failed one."""
    version, gaps = _helm_version(session, target, flags)
    if verb == "install" and flags.is_on("--install") and version in FIRST_UPGRADE_DROPS_APPLY_FLAGS:
        flags = flags.without({"--force-conflicts", "--server-side"})
    method = method_of(version, flags, followed)
    groups = [rendering.documents, rendering.hooks, rendering.crds]
    groups[1:] = (
        () if flags.is_on(off) else each for each, off in zip(groups[1:], ("--no-hooks", "--skip-crds"), strict=True)
    )
    served, namespace = session.cluster.discovery, target.release.namespace
    coming = [each for crd in groups[2] if crd.ref.is_crd for each in resources_of(crd.body)]
    known = Discovery((*served.resources, *coming), served.down) if coming else served
    objects, hooks, crds = (known.resolve(each, namespace) for each in groups)
    if down := objects.error or hooks.error:
        gaps += (warning(Code.UNVERIFIED, f"{down.cause}, so its objects were not checked", down.next_step),)

    # Helm sends an object in the chart's API version, which may not be the base revision's.
    versions = {ref: ref.version for ref in start.stored}
    wanted = (*objects.found, *crds.found, *hooks.found)
    read = session.cluster.get_many(ref for ref in wanted if versions.get(ref) != ref.version)
    lookup = Lookup(start.live.found | read.found, start.live.unreadable | read.unreadable)

    def role_of(ref: Ref, live: LiveObject | None) -> Role:
        if live is None:
            return Role.NEW if lookup.is_gone(ref) else Role.DEPLOYED if ref in start.stored else Role.ADOPTED
        is_rebuilt = verb == "upgrade" and start.base and start.base.is_rebuilt
        is_deployed = target.has_deployed(live) or (verb == "rollback" and target.has_written(live))
        return Role.DEPLOYED if is_deployed and not is_rebuilt else Role.ADOPTED

    def transitions() -> Iterator[Transition]:
        for ref, document in objects.found.items():
            yield _transition(ref, role_of(ref, lookup.found.get(ref)), lookup, document, start.stored.get(ref))
        for ref in _dropped(start.stored, objects.found.items(), version):
            yield _transition(ref, Role.DROPPED, start.live, stored=start.stored[ref])
        for ref, hook in hooks.found.items():
            runs = bool(hook.hook_events & events_of(verb))
            yield replace(_transition(ref, Role.HOOK, lookup, hook), is_sent=runs)
        for ref, crd in crds.found.items():
            is_sent = verb == "install" and (method is Method.SERVER_SIDE or lookup.is_gone(ref))
            if is_sent or not (ref in objects.found or ref in hooks.found):
                yield replace(_transition(ref, Role.CRD_FILE, lookup, crd), is_sent=is_sent)

    arriving = (ref for ref in objects.found if not served.served(ref.api_version, ref.kind))
    return Deploy(
        verb,
        target,
        version,
        flags,
        method,
        tuple(transitions()),
        start.base,
        payload=rendering.payload,
        unserved=(*objects.unserved, *arriving),
        repeated=frozenset(objects.repeated),
        unnamed_hooks=tuple(hook for hook in groups[1] if not hook.ref.name),
        clean_up_hooks=known.resolve(_clean_up_hooks(target, verb, rendering, flags), namespace).found,
        gaps=gaps,
    )


def _clean_up_hooks(target: TargetRelease, verb: HookVerb, rendering: Rendering, flags: Flags) -> list[Document]:
    """Returns the hooks of the uninstall or the rollback that follows if the deploy is atomic and fails."""
    if not flags.is_on(*ATOMIC_FLAGS) or flags.is_on("--no-hooks"):
        return []
    if verb == "install":
        return [each for each in rendering.hooks if each.hook_events & events_of("delete")]
    good = target.history.last_good
    return [each for each in good.hook_documents if each.hook_events & events_of("rollback")] if good else []


def _transition(
    ref: Ref, role: Role, lookup: Lookup, document: Document | None = None, stored: Document | None = None
) -> Transition:
    return Transition(ref, role, lookup.found.get(ref), document, stored, unread=lookup.unreadable.get(ref))


def _helm_version(session: Session, target: TargetRelease, flags: Flags) -> tuple[Version, tuple[Finding, ...]]:
    try:
        return session.helm.version, ()
    except AdoptError as error:
        latest = target.history.latest
        major = 4 if flags.is_on("--server-side") or (latest and latest.is_server_side) else 3
        message = f"could not tell which Helm will deploy ({error.cause}), so Helm {major} is assumed"
        return (major, 99), (warning(Code.UNVERIFIED, message, "for Helm 4, pass --server-side=true"),)


def _dropped(stored: Mapping[Ref, Document], rendered: Iterable[tuple[Ref, Document]], version: Version) -> list[Ref]:
    """Returns the stored objects that this Helm does not find among the rendered ones."""

    def identity(ref: Ref, document: Document) -> tuple[str, ...]:
        group = document.ref.group if version in MATCHES_BY_GROUP else ""
        return document.ref.api_version if version in MATCHES_BY_VERSION else group, ref.kind, ref.namespace, ref.name

    staying = {identity(ref, document) for ref, document in rendered}
    return [ref for ref, document in stored.items() if identity(ref, document) not in staying]
