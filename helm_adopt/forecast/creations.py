"""Tries what a deploy creates, which is its new objects and its hooks, and judges the answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.checker import Checker
from helm_adopt.forecast.hook_checks import is_deleted_first, name_missing, name_taken
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.forecast.predictor import Predictor
from helm_adopt.forecast.refusal_checks import (
    creation_refused,
)
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.kube.cluster import Cluster, Lookup
from helm_adopt.model.findings import Finding, as_warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release


def try_creations(predictor: Predictor, new: list[Ref], lookup: Lookup, *, will_be_made: bool) -> dict[Ref, Attempt]:
    """Tries the new objects, and the hooks that will run. A custom resource's CRD may be another by then."""
    cluster, deploy = predictor.cluster, predictor.deploy
    running = (ref for ref, hook in deploy.hooks.items() if hook.hook_events & deploy.events)
    refs = new + [ref for ref in running if not ref.is_custom and ref not in deploy.objects]
    if not refs:
        return {}
    coming = _coming_namespaces(cluster, predictor.history.release, deploy, lookup, will_be_made=will_be_made)
    attempts = cluster.map(partial(predictor.creation, coming_namespaces=coming), refs, "predicting the deploy")
    return dict(zip(refs, attempts, strict=True))


def _coming_namespaces(
    cluster: Cluster, release: Release, deploy: NextDeploy, lookup: Lookup, *, will_be_made: bool
) -> set[str]:
    """Returns the namespaces that do not exist yet, and will when Helm needs them."""
    coming = {
        ref.name
        for ref in (*deploy.objects, *deploy.hooks)
        if ref.group_kind == ("", "Namespace") and lookup.is_gone(ref)
    }
    own = Ref("", "Namespace", "", release.namespace)
    may_be_made = deploy.installs and (will_be_made or deploy.flags.is_on("--create-namespace"))
    return coming | {own.name} if may_be_made and cluster.get_many([own], metadata_only=True).is_gone(own) else coming


def creation_findings(
    checker: Checker, attempts: Mapping[Ref, Attempt], live: Mapping[Ref, LiveObject]
) -> Iterator[tuple[Ref, Finding]]:
    predictor, deploy = checker.predictor, checker.predictor.deploy
    refused = {ref: attempt for ref, attempt in attempts.items() if attempt.rejections}
    for ref, attempt in refused.items():
        finding = creation_refused(ref, attempt, checker.secrets)
        if ref not in deploy.objects:
            finding = _of_hook(deploy, deploy.hooks[ref], finding)
        if checker.guarded_command and f'namespaces "{ref.namespace}" not found' in attempt.objection:
            finding = as_warning(finding, "create the namespace before the deploy")
        yield ref, checker.unless_a_hook_helps(finding, ref, attempt, is_creatable=False)
    for ref, hook in deploy.hooks.items():
        stays = ref in live and ref not in refused and hook.hook_events & deploy.events and not is_deleted_first(hook)
        if stays and not predictor.can_write_hook_over(live[ref]):
            finding = _of_hook(deploy, hook, name_taken(live[ref], checker.session.commands))
            yield ref, checker.unless_a_hook_helps(finding, ref, Attempt(), is_creatable=True)


def unnamed_hook_findings(deploy: NextDeploy) -> Iterator[Finding]:
    for hook in (each for each in deploy.unnamed_hooks if each.hook_events & deploy.events):
        if finding := name_missing(hook, is_applied=deploy.hook_method is Method.SERVER_SIDE):
            yield _of_hook(deploy, hook, finding)


def _of_hook(deploy: NextDeploy, hook: Document, finding: Finding) -> Finding:
    """Adds the way to skip hooks. A `post-` hook meets a later cluster, so it only warns."""
    finding = replace(finding, remedies=(*finding.remedies, "it is a hook; to run no hook: --no-hooks"))
    is_first = f"pre-{deploy.verb}" in hook.hook_events
    return finding if is_first else as_warning(finding, "Helm will fail on that, after it has written the objects")
