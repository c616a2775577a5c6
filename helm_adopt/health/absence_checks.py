"""Why a release has no record where Helm looks for one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from helm_adopt.model.commands import Commands, counted, listed
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.keys import RELEASE_NAME, RESOURCE_POLICY
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import LiveObject, annotation_path, value_at
from helm_adopt.model.refs import Json, Release


@dataclass(frozen=True)
class SearchResult:
    """What there is of a release that has no record in its namespace."""

    keyed: Sequence[LiveObject] = ()
    namesakes: Sequence[tuple[str, str]] = ()  # where each is stored, and the namespace that it deploys to
    other_driver: str = ""  # set when that driver has it
    applications: Sequence[LiveObject] = ()  # all of Argo CD's
    neighbours: Sequence[str] = ()  # the releases that the namespace does have


def check_absence(release: Release, found: SearchResult, commands: Commands) -> list[Finding]:
    # Once objects prove that this release is meant, one of the same name in staging is no news.
    namesakes = [each for each in found.namesakes if not found.keyed or each[1] == release.namespace]
    findings = [_namesake(release, *namesake, commands) for namesake in namesakes]
    if found.other_driver:
        findings.insert(0, _under_other_driver(release, found.other_driver, commands))
    is_stored = found.other_driver or any(target == release.namespace for _, target in found.namesakes)
    if found.keyed and not is_stored:
        findings.insert(0, _without_record(release, found.keyed, commands))
    findings += [_rendered(release, each, commands) for each in found.applications if _renders(each, release.name)]
    return findings or [_no_trace(release, found.neighbours, commands)]


def was_deployed(live: LiveObject) -> bool:
    """Whether Helm has written to it since it got its present keys."""
    by_helm = [entry.get("time") or "" for entry in live.managed_fields if is_helm(entry.get("manager") or "")]
    key = annotation_path(RELEASE_NAME)
    keyed_at = [entry.get("time") or "" for entry in live.managed_fields if owns(entry, key)]
    if not keyed_at:
        return True  # its managedFields were cleared, so adoption was not the last thing to happen
    return bool(by_helm) and max(by_helm) >= min(keyed_at)


def _without_record(release: Release, keyed: Sequence[LiveObject], commands: Commands) -> Finding:
    objects = f"{counted(len(keyed), 'object')} ({listed([str(live.ref) for live in keyed], 3)})"
    deploy = f"to deploy: {_upgrade(release, commands)}"
    if not any(map(was_deployed, keyed)):
        return note(Code.NO_DEPLOYED_REVISION, f"it awaits its first deploy: its keys are on {objects}", deploy)
    if all(live.annotations.get(RESOURCE_POLICY) == "keep" for live in keyed):
        message = f"it has no record, and its keys are only on {objects} marked to be kept, as after an uninstall"
        return note(Code.STALE_RELEASE, message, deploy)

    def release_command(*words: str) -> str:
        return commands.adopt("release", *words, namespace=release.namespace)

    return blocker(
        Code.MISSING_RECORD,
        f"Helm has deployed it and its records are gone: its keys are on {objects}",
        f"with a backup: {release_command('restore', 'FILE')}",
        f"with the chart and its values: {release_command('rebuild', release.name, 'CHART')}",
        f"from the live objects alone: {release_command('rebuild', release.name)}",
        *_letting_go(release, keyed, commands),
    )


def _letting_go(release: Release, keyed: Sequence[LiveObject], commands: Commands) -> Iterator[str]:
    """Yields a `disown` command for each namespace. None is given for deleting, since these may be a live app."""
    by_namespace: dict[str, list[str]] = {}
    for live in keyed:
        by_namespace.setdefault(live.ref.namespace or release.namespace, []).append(str(live.ref))
    for index, (namespace, names) in enumerate(by_namespace.items()):
        elsewhere = () if namespace == release.namespace else ("--object-namespace", namespace)
        disown = commands.adopt("disown", release.name, *names, *elsewhere, namespace=release.namespace)
        lead = "if it was uninstalled on purpose, delete these leftovers, or disown them"
        yield f"{f'and those in namespace {namespace}' if index else lead}: {disown}"


def _namesake(release: Release, stored_in: str, target: str, commands: Commands) -> Finding:
    if target == release.namespace:
        message = f"it deploys to namespace {target}, but its records are in namespace {stored_in}, as Flux keeps them"
    else:
        message = (
            f"there is a release {release.name} in namespace {stored_in}, and no record of one in {release.namespace}"
        )
    return warning(
        Code.OTHER_RELEASE, message, f"to look there: {commands.adopt('doctor', release.name, namespace=stored_in)}"
    )


def _under_other_driver(release: Release, driver: str, commands: Commands) -> Finding:
    doctor = replace(commands, driver=driver).adopt("doctor", release.name, namespace=release.namespace)
    message = f"its records are stored by the {driver} driver, so Helm finds it only with HELM_DRIVER={driver}"
    return warning(Code.OTHER_RELEASE, message, f"to look there: {doctor}")


def _renders(application: LiveObject, name: str) -> bool:
    sources: list[Json] = application.at("spec", "sources") or [application.at("spec", "source") or {}]
    return any((value_at(each, ("helm", "releaseName")) or application.ref.name) == name for each in sources)


def _rendered(release: Release, application: LiveObject, commands: Commands) -> Finding:
    ref, destination = application.ref, application.at("spec", "destination") or {}
    namespace = destination.get("namespace") or release.namespace
    cluster = destination.get("name") or destination.get("server") or "this cluster"
    message = (
        f"Argo CD Application {ref.namespace}/{ref.name} deploys {release.name} to namespace {namespace} of {cluster}. "
        "It only renders charts, so Helm has never installed that release"
    )
    adopt = commands.adopt(release.name, "CHART", "--all-conflicts", "--dry-run", namespace=namespace)
    return warning(Code.GITOPS_OWNER, message, "Change it in Git.", f"to see what a move to Helm takes: {adopt}")


def _no_trace(release: Release, neighbours: Sequence[str], commands: Commands) -> Finding:
    remedies = [
        f"did you mean {name}: {commands.adopt('doctor', name, namespace=release.namespace)}"
        for name in get_close_matches(release.name, neighbours, n=1)
    ]
    message = "found no record of it, and no object with its keys. Check the name, the namespace and the context"
    return warning(Code.NO_DEPLOYED_REVISION, message, *remedies, f"to install it: {_upgrade(release, commands)}")


def _upgrade(release: Release, commands: Commands) -> str:
    return commands.adopt("upgrade", "--install", release.name, "CHART", namespace=release.namespace)
