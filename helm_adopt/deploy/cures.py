"""The cures that need Helm to run next."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.adopt.cures import plan_keeping
from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role, Transition
from helm_adopt.forecast.hot_fixes import overwritten_settings
from helm_adopt.forecast.removal import Loss, removal_of, with_losses_spared
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.records.steps import amendment
from helm_adopt.model.changes import Change
from helm_adopt.model.findings import Code
from helm_adopt.model.keys import RESOURCE_POLICY, holds_data, keys_for
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import LiveObject, annotation_path, merged, value_at
from helm_adopt.model.plan import Outcome, Plan, Saved
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import replaced_keys, stored_data
from helm_adopt.model.steps import Create, Edit, merge_patch
from helm_adopt.model.workloads import RETENTION
from helm_adopt.release_state.record_guards import check_record_write


def keep_unseen(deploy: Deploy, context: Context) -> Cured:
    """Protects the data that the real deploy may drop, where this rendering had no `lookup`."""
    blind = [
        each for each in deploy.having(Role.DEPLOYED).values() if each.before and each.stored and deploy.is_blind(each)
    ]
    if not blind:
        return Cured(deploy)
    others = [each for each in deploy.transitions if each.ref not in {one.ref for one in blind}]
    dropped = [Transition(each.ref, Role.DROPPED, each.before, stored=each.stored) for each in blind]
    losses = removal_of(replace(deploy, transitions=(*others, *dropped)), context.world).losses()
    why = "the check could not run `lookup`, so the chart may not render it"
    at_stake = (each for each in losses if each.is_certain and holds_data(each.ref) and each.root.ref in deploy.objects)
    allows = context.options.policy.allows
    return Cured(
        deploy,
        plan_keeping(
            {each.root.ref: each._replace(why=why) for each in at_stake if not allows(Code.DATA_LOSS, each.root.ref)}
        ),
    )


def spared_by_the_clean_up(deploy: Deploy, context: Context) -> dict[Ref, Loss]:
    """Returns the new objects whose deletion after a failure would take data that was there before."""

    def takes_old_data(change: Transition) -> bool:
        is_bound = change.ref.group_kind == CLAIM and value_at(change.rendered, ("spec", "volumeName"))
        return bool(is_bound) or value_at(change.rendered, (*RETENTION, "whenDeleted")) == "Delete"

    def may_go(loss: Loss) -> bool:
        is_new = loss.ref in new and not takes_old_data(new[loss.ref])
        return is_new and (loss.is_data or not loss.is_certain)

    new = deploy.having(Role.NEW)
    if not any(map(takes_old_data, new.values())):
        return {}
    # The clean-up is a deploy that drops the new objects, and leaves the others as they were.
    dropped = (
        Transition(
            ref, Role.DROPPED, LiveObject(ref, merged(each.after, {"metadata": {"uid": None}})), stored=each.document
        )
        for ref, each in new.items()
    )
    staying = (
        Transition(ref, Role.DEPLOYED, each.before, Document(each.old), answer=Attempt(each.old))
        for ref, each in deploy.having(*EXISTING).items()
    )
    return with_losses_spared(replace(deploy, transitions=(*dropped, *staying)), context.world, may_go)[1]


def write_records(deploy: Deploy, context: Context) -> Cured:
    """Writes the manifests that other cures have amended."""
    # Newest first: a rollback deletes what the latest revision lists and its target does not.
    records = (each for each in deploy.history.newest_first() if each.revision in deploy.manifests)
    patches = tuple(patch for each in records for patch in amendment(each, deploy.manifest_of(each), deploy.mark))
    options = context.options
    guards = (
        check_record_write(context.session, deploy.history, options.gitops_context, is_pausing=options.pause_gitops)
        if patches
        else []
    )
    if deploy.verb == "rollback":  # which says so itself, and goes ahead
        guards = [each for each in guards if each.code is not Code.MAYBE_RUNNING]
    return Cured(
        deploy,
        Plan("records", findings=tuple(guards), stages=(patches[:1], patches[1:])).without_asking(),
    )


def create_own_namespace(deploy: Deploy, context: Context) -> Cured:
    """Creates the release's namespace with the ownership metadata, where the chart renders it.

    Helm needs the namespace for its record before it creates anything, and then refuses it as not its own.
    """
    ref, options = Ref.of_namespace(deploy.release.namespace), context.options
    if ref not in deploy.having(Role.NEW):
        return Cured(deploy)
    marks = keys_for(deploy.release)
    if options.keep is not False and not options.keys_only:
        marks[annotation_path(RESOURCE_POLICY)] = "keep"
    bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ref.name}}
    body = merged(bare, merge_patch(Edit(path, None, value) for path, value in marks.items()))
    reason = "created with the ownership metadata, since the chart renders its own namespace"
    return Cured(deploy, Plan.of_steps([Create(ref, body)], Outcome.CREATE, Change("add", "object", reason=reason)))


def save_overwritten(deploy: Deploy, context: Context) -> Cured:
    """Has the journal keep whatever the deploy overwrites or deletes that no revision has."""
    return Cured(deploy, Plan("save", saved=tuple(_overwritten(deploy, context))))


def _overwritten(deploy: Deploy, context: Context) -> Iterator[Saved]:
    def is_in_no_revision(live: LiveObject, keys: list[str]) -> bool:
        documents = (record.document_of(live.ref) for record in deploy.history.newest_first()) if keys else ()
        past = [stored_data(each.body) for each in documents if each]
        return any(all(data.get(key) != live.at("data", key) for data in past) for key in keys)

    for change in (
        each for each in deploy.transitions if each.is_sent and each.role in {Role.DROPPED, Role.HOOK, *EXISTING}
    ):
        live = change.before
        if (
            live
            and live.ref.is_secret
            and change.role in EXISTING
            and is_in_no_revision(live, replaced_keys(live.body, change.after))
        ):
            yield Saved(live)
        elif live and (settings := overwritten_settings(change, deploy)):
            yield Saved(live, tuple(each.path for each in settings))
    for live, root in removal_of(deploy, context.world).going.values():
        is_own = root.ref == live.ref and root.fate is not Fate.RECREATED
        if live.ref.is_secret and is_own and is_in_no_revision(live, replaced_keys(live.body, root.after)):
            yield Saved(live)
