"""What only a rollback has: the choice of its revision, and the cures that let Helm reach it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from helm_adopt.adopt.sequence import Context, Cured
from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Transition
from helm_adopt.forecast.gather import deploy_of_rollback
from helm_adopt.forecast.predictor import Predictor
from helm_adopt.helm.flags import Flags
from helm_adopt.helm.records.amendments import amended, originals, with_added, with_originals
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.records.steps import replacing
from helm_adopt.model.changes import dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import differences, with_value_along
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.keys import has_keys, holds_data
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.objects import merged, value_at
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.workloads import CLAIM_SIZE, claim_templates_of
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.session import Session


def chosen_revision(session: Session, history: History, words: Sequence[str]) -> tuple[Record, list[Finding]]:
    """Returns the revision to go to, and what speaks against it. An unfinished rollback keeps its revision."""
    release, latest, given = history.release, history.latest, int(words[0]) if words else 0
    assert latest
    wanted = given or (history.wanted_back.revision if history.wanted_back else latest.revision - 1)
    record = next((each for each in history.newest_first() if each.revision == wanted), None)
    revisions = f"See the revisions: {session.commands.helm('history', release.name, namespace=release.namespace)}"

    def command(revision: Record) -> str:
        return session.commands.adopt("rollback", release.name, str(revision.revision), namespace=release.namespace)

    good = history.last_good_before(wanted)
    if record is None:
        way = f"To go to the last good revision: {command(good)}" if good and not given else revisions
        raise AdoptError(f"{release.located} has no revision {wanted or 'before its first'}", way)
    if given or record.has_succeeded:
        return record, []
    return record, [
        blocker(
            Code.FAILED_REVISION,
            f"with no revision given, Helm goes back to revision {wanted}, whose deploy did not succeed",
            f"to go to the last good revision before it: {command(good)}" if good else revisions,
            f"to go to revision {wanted} all the same: {command(record)}",
        )
    ]


def gather_rollback(session: Session, target: TargetRelease, revision: Record, flags: Flags) -> Deploy:
    """Gathers the rollback to a revision as Helm had stored it, with the objects that were spared since."""
    mark, latest = secrets.token_hex(4), target.history.latest
    assert latest
    spared = session.cluster.discovery.resolve(originals(revision.manifest), revision.target_namespace)
    lookup = session.cluster.get_many(spared.found, metadata_only=True)
    foreign = {
        ref: "the release no longer owns it" for ref, live in lookup.found.items() if not has_keys(live, target.release)
    }
    foreign |= {ref: f"it could not be read: {error.cause}" for ref, error in lookup.unreadable.items()}
    foreign |= dict.fromkeys(spared.unserved, "the cluster does not serve its API")
    manifests = {
        latest.revision: _as_before_rollbacks(target.history, latest, mark),
        revision.revision: with_originals(revision.manifest, mark, replacing(revision, dict.fromkeys(foreign))),
    }

    def adopt(ref: Ref) -> str:
        return session.commands.adopt(target.release.name, str(ref), namespace=target.release.namespace)

    findings = [
        *(
            warning(
                Code.DATA_SPARED,
                f"the rollback does not restore it as revision {revision.revision} had it, since {why}",
                f"to have it restored, adopt it first: {adopt(ref)}" if ref in lookup.found else "",
                ref=ref,
            )
            for ref, why in foreign.items()
        ),
        *(
            warning(
                Code.MISSING_OBJECT,
                "it has been deleted since it left the release, so Helm creates it again without its data",
                ref=ref,
            )
            for ref in spared.found
            if lookup.is_gone(ref) and holds_data(ref) and not ref.is_secret
        ),
    ]
    deploy = deploy_of_rollback(session, target, revision, manifests, flags)
    return replace(deploy, mark=mark, gaps=(*deploy.gaps, *findings))


def _as_before_rollbacks(history: History, latest: Record, mark: str) -> str:
    """Returns the latest manifest, with the objects of the revision that unfinished rollbacks were to leave.

    Helm removes only what the latest revision lists, and a rollback's revision lists its target from the start.
    """
    left = next((each for each in history.newest_first() if not each.is_unfinished_rollback), latest)
    if left is latest:
        return latest.manifest
    refs = {replace(each.ref, namespace=each.ref.namespace or left.target_namespace): each for each in left.documents}
    manifest = amended(latest.manifest, mark, replacing(latest, {ref: each.body for ref, each in refs.items()}))
    return with_added(manifest, mark, (each for ref, each in refs.items() if not latest.lists(ref)))


def leave_claims(deploy: Deploy, context: Context) -> Cured:
    """Has a rollback leave the claims and the size of claim templates as they are. A claim cannot shrink."""
    revision, findings = deploy.rolls_back_to, []
    for change in deploy.having(*EXISTING).values():
        if not (revision and change.document and change.answer.rejections):
            continue
        spec = _with_live_claims(change, deploy)
        if not (fields := [dotted(path) for path, _, _ in differences(change.rendered.get("spec"), spec, ("spec",))]):
            continue
        body = {**change.document.body, "spec": spec}
        as_it_is = replace(change, document=replace(change.document, body=body))
        if not (answer := Predictor(context.session.cluster, deploy).answer(as_it_is)).rejections:
            manifest = amended(deploy.manifest_of(revision), deploy.mark, replacing(revision, {change.ref: body}))
            deploy = deploy.with_manifest(revision, manifest).amended([replace(as_it_is, answer=answer)])
            message = f"it keeps its {listed(fields)}, which cannot be changed back"
            findings.append(note(Code.IMMUTABLE_FIELD, message, ref=change.ref))
    return Cured(deploy, Plan.of_findings(findings))


def _with_live_claims(change: Transition, deploy: Deploy) -> Any:
    """Returns the spec of the rollback's object, with what a claim or a claim template has now."""
    spec = change.rendered.get("spec")
    if change.ref.group_kind == CLAIM:
        named = {*(spec or ()), *(value_at(change.stored and change.stored.body, ("spec",)) or ())}
        is_replaced = deploy.flags.is_on("--force", "--force-replace")
        return {key: value for key, value in change.old["spec"].items() if key in named or is_replaced}
    now = claim_templates_of(change.old)
    templates = [
        with_value_along(each, CLAIM_SIZE, value_at(now.get(start, each), CLAIM_SIZE))
        for start, each in claim_templates_of(change.rendered).items()
    ]
    return merged(spec, {"volumeClaimTemplates": templates}) if templates else spec


def list_existing(deploy: Deploy, _: Context) -> Cured:
    """Adds to the latest revision the existing objects that it lacks, at which Helm's rollback would stop."""
    existing = deploy.having(*EXISTING).values() if deploy.rolls_back_to and deploy.stops_at_unlisted else ()
    unlisted = [
        each.document
        for each in existing
        if each.document and each.before and each.stored is None and each.fate is Fate.NONE
    ]
    made = (
        deploy.objects.get(each.target.ref)
        for each in deploy.moves
        if deploy.rolls_back_to and deploy.stops_at_unlisted
    )
    unlisted += (each.document for each in made if each and each.document and not (each.before or each.stored))
    if deploy.base is None or not unlisted:
        return Cured(deploy)
    return Cured(deploy.with_manifest(deploy.base, with_added(deploy.manifest_of(deploy.base), deploy.mark, unlisted)))
