"""The diff of what a deploy will do to an object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from helm_adopt.forecast.answers import Conflict
from helm_adopt.forecast.crd_schemas import schema_fields, served_schemas
from helm_adopt.forecast.deploy import Deploy, Fate, Transition, as_stored
from helm_adopt.forecast.ports import with_assigned_marked
from helm_adopt.helm.manifests import Document
from helm_adopt.model.changes import Change, diff_objects, dotted
from helm_adopt.model.keys import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE
from helm_adopt.model.objects import LiveObject, merged, value_at
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor
from helm_adopt.model.workloads import replicas_of

_BOOKKEEPING = frozenset({MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, "deprecated.daemonset.template.generation"})
_ROLLING_KINDS = frozenset({"Deployment", "StatefulSet", "DaemonSet"})
_RUNNING_KINDS = frozenset({"Deployment", "DaemonSet", "ReplicaSet", "ReplicationController", "Pod"})


def preview_of_change(change: Transition, secrets: Redactor) -> Preview | None:
    """Returns what a deploy does to an existing object, where that is known."""
    is_recreated = change.fate is Fate.RECREATED
    if change.before is None or change.answer.rejections or not (change.answer.result or is_recreated):
        return None
    shown = with_assigned_marked(change.after, change.rendered, change.before.body)
    preview = preview_of(change.before, shown, secrets, change.answer.overridden) if change.is_changed else Preview()
    # A StatefulSet is deleted without its pods, which then restart only for another template.
    if is_recreated and change.ref.kind in _RUNNING_KINDS and replicas_of(change.old) and replicas_of(shown):
        return replace(preview, restarts_pods=True)
    return preview


def changed_hooks(deploy: Deploy) -> Iterator[tuple[Ref, tuple[Change, ...]]]:
    """Yields each hook that runs and differs from the last revision's, with the difference. A new one has none."""
    for ref, hook in ((ref, each) for ref, each in deploy.hooks.items() if each.is_sent):
        if not (stored := deploy.base and (deploy.base.document_of(ref, or_hook=True) or _forerunner(hook, deploy))):
            yield ref, ()
            continue
        old = merged(as_stored(stored.body), {"metadata": {"name": ref.name}})
        if changes := old != hook.rendered and diff_objects(ref, old, hook.rendered, deploy.secrets):
            yield ref, tuple(changes)


def _forerunner(hook: Transition, deploy: Deploy) -> Document | None:
    """Returns the stored hook whose place this one takes. Charts put a revision or a version into a hook's name."""
    assert deploy.base and hook.document
    place = hook.ref.kind, hook.document.source
    now = {
        ref.name for ref, each in deploy.hooks.items() if each.document and (ref.kind, each.document.source) == place
    }
    then = {each.ref.name: each for each in deploy.base.hook_documents if (each.ref.kind, each.source) == place}
    return next((then[name] for name in get_close_matches(hook.ref.name, then.keys() - now, cutoff=0.4)), None)


def preview_of(live: LiveObject, result: Json, secrets: Redactor, conflicts: Sequence[Conflict] = ()) -> Preview:
    changes = (
        _with_writer(change, conflicts)
        for change in diff_objects(live.ref, live.body, result, secrets)
        if change.part == "field" or change.key not in _BOOKKEEPING
    )
    schema = _schema_changes(live.body, result) if live.ref.is_crd else ()
    return Preview(tuple(changes), _rolls_out(live, result), tuple(schema))


def _rolls_out(live: LiveObject, result: Json) -> bool:
    return (
        live.ref.kind in _ROLLING_KINDS
        and value_at(result, ("spec", "template")) != live.at("spec", "template")
        and value_at(result, ("spec", "updateStrategy", "type")) != "OnDelete"
        and not value_at(result, ("spec", "paused"))
        and bool(replicas_of(live.body) and replicas_of(result))
    )


def _schema_changes(before: Json, after: Json) -> Iterator[Change]:
    """Yields the outermost fields that a CRD gains and loses, and those that get other rules."""
    schemas = served_schemas(before), served_schemas(after)
    for version in (each for each in schemas[0] if each in schemas[1]):
        old, new = (schema_fields(each[version], (version,)) for each in schemas)
        for path in (each for each in {**old, **new} if old.get(each) != new.get(each)):
            if not path[1:] or (path[:-1] in old and path[:-1] in new):
                name = dotted(path if len(schemas[1]) > 1 else path[1:] or path)
                yield Change("add" if path not in old else "remove" if path not in new else "change", "field", name)


def _with_writer(change: Change, conflicts: Sequence[Conflict]) -> Change:
    key = change.key if change.part == "field" else f"metadata.{change.part}s.{change.key}"
    writers = {
        each.manager for each in conflicts if key == each.key or key.startswith((f"{each.key}.", f"{each.key}["))
    }
    return replace(change, reason=f"replaces the value set by {', '.join(sorted(writers))}") if writers else change
