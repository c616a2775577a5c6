"""The plan that comes before Helm, for each of its four verbs."""

from __future__ import annotations

import socket
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from helm_adopt.adopt.cures import adopt, recreate, spare
from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.select import Selection
from helm_adopt.adopt.sequence import Context, Cure, Cured, check_deploy
from helm_adopt.adopt.steps import Treatment
from helm_adopt.deploy import cures
from helm_adopt.deploy.carry import carry_secrets, carry_what_pods_need, create_namespace
from helm_adopt.deploy.crds import coming_apis, upgrade_crds
from helm_adopt.deploy.replicas import keep_replicas, restore_replicas
from helm_adopt.deploy.rollback import chosen_revision, gather_rollback, leave_claims, list_existing
from helm_adopt.deploy.state import DeployState
from helm_adopt.deploy.volumes import move_volumes, workloads_of_moves
from helm_adopt.forecast.deploy import Deploy, Fate, Role
from helm_adopt.forecast.gather import deploy_of_chart, deploy_of_uninstall
from helm_adopt.helm.chart import Chart
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.records.record import chart_label
from helm_adopt.helm.render import Charts, check_flags, render
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, note
from helm_adopt.model.managers import OUR_MANAGER
from helm_adopt.model.plan import Outcome, Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.secrets import Redactor
from helm_adopt.move.unfinished import unfinished_moves
from helm_adopt.owners.rule import writers_of
from helm_adopt.release_state.api_checks import Apis, check_base_apis
from helm_adopt.release_state.deploy_blockers import deploy_blockers
from helm_adopt.release_state.find_release import no_such_release
from helm_adopt.release_state.record_guards import check_running_helm
from helm_adopt.release_state.revision_checks import DeployVerb
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.rules.registry import import_rules
from helm_adopt.session import Session
from helm_adopt.threads import in_background

_BEFORE_ADOPTING: tuple[Cure, ...] = (
    upgrade_crds,
    leave_claims,
    keep_replicas,
    recreate,
    move_volumes,
    carry_secrets,
    carry_what_pods_need,
    spare,
    restore_replicas,
    cures.keep_unseen,
)
_AFTER_ADOPTING: tuple[Cure, ...] = (
    list_existing,
    cures.write_records,
    create_namespace,
    cures.create_own_namespace,
    cures.save_overwritten,
)


@dataclass(frozen=True)
class Planned:
    plan: Plan
    target: TargetRelease
    command: DeployCommand  # with the very chart or revision that was checked
    state: DeployState | None = None  # None when nothing is left to do after Helm
    watched: tuple[Ref, ...] = ()  # the objects and hooks that Helm may wait for
    secrets: Redactor = field(default_factory=Redactor)


@dataclass(frozen=True)
class _Gathered:
    target: TargetRelease
    command: DeployCommand
    findings: Sequence[Finding]  # on the release's records
    deploy: Deploy | None = None  # None where those findings block, or the records do not tell what Helm will do
    source: str = ""
    unvalidated: Chart | None = None  # if the rendering has skipped Helm's own validation


def plan_deploy(
    session: Session, release: Release, command: DeployCommand, options: AdoptionOptions, charts: Future[Charts] | None
) -> Planned:
    """Plans a deploy. An install or an upgrade has `charts`, from `start_rendering`."""
    if charts:
        gathered = _install_or_upgrade(session, release, command, options, charts)
    else:
        gathered = (_rollback if command.verb == "rollback" else _uninstall)(session, release, command, options)
    target, deploy = gathered.target, gathered.deploy
    halfway = () if options.move_volumes else unfinished_moves(session, release)
    frame = Plan(command.verb, release, findings=tuple(dict.fromkeys((*halfway, *gathered.findings))))
    if deploy is None:
        return Planned(frame, target, gathered.command)

    protected: list[Ref] = []

    def protect_from_the_clean_up(deploy: Deploy, context: Context) -> Cured:
        cleans_up = command.is_atomic or command.flags.is_on("--cleanup-on-fail")
        spared = cures.spared_by_the_clean_up(deploy, context) if cleans_up else {}
        protected.extend(spared)
        notes = (
            note(Code.DATA_SPARED, f"if the deploy fails, the clean-up will not delete it, since {each.why}", ref=ref)
            for ref, each in spared.items()
        )
        return Cured(deploy, Plan.of_findings(notes))

    selection = Selection(target, None, deploy, (gathered.source,) if gathered.source else ())
    adopting = (adopt,) if deploy.objects or deploy.having(Role.CRD_FILE) else ()
    cured = check_deploy(
        session, selection, options, (*_BEFORE_ADOPTING, *adopting, protect_from_the_clean_up, *_AFTER_ADOPTING)
    )
    plan = frame.after(cured.plan)
    if plan.writes or command.is_dry_run:
        check_flags(session.helm, command.verb, gathered.command.flags.without({"--dry-run"}))
    if plan.writes and gathered.unvalidated and not plan.under(options.policy).is_blocked:
        render(session.helm, session.cluster, target.history, gathered.unvalidated, installs=deploy.installs)
    watched = tuple(each.ref for each in cured.deploy.sent if command.waits or each.role is Role.HOOK)
    state = _state(cured._replace(plan=plan), command, protected)
    return Planned(plan, target, gathered.command, state, watched, deploy.secrets)


def _install_or_upgrade(
    session: Session, release: Release, command: DeployCommand, options: AdoptionOptions, charts: Future[Charts]
) -> _Gathered:
    is_install = command.verb == "install"
    reading = in_background(lambda: TargetRelease.read(session, release))
    import_rules()  # while Helm renders
    (chart, quick), target = charts.result(), reading.result()
    checked = DeployCommand(command.verb, (release.name, chart.reference), chart.flags)
    history = target.history
    verb: DeployVerb = "install" if is_install else "upgrade --install" if command.may_install else "upgrade"
    findings = target.findings or deploy_blockers(session, history, verb=verb, replace=command.flags.is_on("--replace"))
    if options.policy.blocks(findings):
        return _Gathered(target, checked, findings)
    installs = is_install or (command.may_install and not history.exists and not target.unreadable)
    quick = quick if history.exists or options.upgrade_crds else chart
    deploy = deploy_of_chart(session, target, quick, installs=installs, applies_crds=options.upgrade_crds)
    if options.upgrade_crds and (coming := coming_apis(session, deploy)):
        deploy = deploy_of_chart(session, target, replace(quick, flags=quick.flags + coming), installs=installs)
    return _Gathered(
        target,
        checked,
        findings,
        deploy,
        f"Source: the chart {chart}.",
        None if quick is chart or options.upgrade_crds else chart,
    )


def _rollback(session: Session, release: Release, command: DeployCommand, options: AdoptionOptions) -> _Gathered:
    target = TargetRelease.read(session, release)
    history, latest = target.history, target.history.latest
    if target.unreadable:
        return _Gathered(target, command, target.findings)
    if latest is None:
        raise no_such_release(session, release)
    record, findings = chosen_revision(session, history, command.arguments[1:])
    apis = Apis(session.cluster.discovery)
    findings += (finding for each in (latest, record) for finding in check_base_apis(each, apis, session.commands))
    checked = replace(command, arguments=(release.name, str(record.revision)))
    if options.policy.blocks(findings):
        return _Gathered(target, checked, findings)
    # Helm's rollback takes no notice of the lock, and is the usual way out of one.
    findings += (each.aside() for each in check_running_helm(session, history))
    source = (
        f"Rolling back to revision {record.revision} ({chart_label(record.payload)}). The latest is {latest.revision}."
    )
    return _Gathered(target, checked, findings, gather_rollback(session, target, record, command.flags), source)


def _uninstall(session: Session, release: Release, command: DeployCommand, options: AdoptionOptions) -> _Gathered:
    target = TargetRelease.read(session, release)
    latest = target.history.latest
    if latest is None and command.is_dry_run and not (target.unreadable or command.flags.is_on("--ignore-not-found")):
        raise no_such_release(session, release)
    if latest is None or not target.history.exists:
        return _Gathered(target, command, target.findings)
    findings = check_base_apis(latest, Apis(session.cluster.discovery), session.commands)
    deploy = None if options.policy.blocks(findings) else deploy_of_uninstall(session, target, command.flags)
    return _Gathered(target, command, findings, deploy)


def _state(cured: Cured, command: DeployCommand, protected: Sequence[Ref]) -> DeployState | None:
    """Returns what has to be known after Helm, unless Helm can be left to itself."""
    deploy, plan, decisions = cured
    target, history = deploy.target, deploy.history
    adopted = {each.live.ref: each.live for each in decisions if each.treatment is Treatment.ADOPT}
    exposed = [live for live in adopted.values() if not target.has_deployed(live)]
    # Helm's own rollback would stop at an object that the failed revision has dropped and not yet deleted.
    needs_way_back = command.is_atomic and deploy.having(Role.DROPPED) and deploy.stops_at_unlisted
    workloads = workloads_of_moves(deploy, plan)
    has_sequel = workloads or exposed or protected or deploy.counts or needs_way_back or deploy.rolls_back_to
    if deploy.verb == "delete" or not (has_sequel or plan.writes or plan.saved):
        return None
    if target.unreadable and command.is_atomic:
        raise AdoptError(
            f"cannot guard an atomic deploy without its release records: {target.unreadable.cause}",
            "Leave out the atomic flag, whose clean-up would delete the adopted objects.",
        )
    made_by_us = [
        entry.ref
        for entry in plan.entries
        if entry.outcome is Outcome.CREATE and entry.ref.kind == "Namespace" and entry.ref in deploy.objects
    ]
    # Helm's --cleanup-on-fail would delete these too.
    must_stay = protected or deploy.moves or any(each.fate is Fate.RECREATED for each in deploy.transitions)
    cleans_up = must_stay and command.flags.is_on("--cleanup-on-fail") and not deploy.installs
    with_data = (*workloads, *(each.target.ref for each in deploy.moves))
    last_good = history.last_good.revision if history.last_good else None
    return DeployState(
        target.release,
        command.digest,
        history.latest.revision + 1 if history.latest else 1,
        command.is_atomic,
        tuple(command.clean_up(last_good, installs=deploy.installs, helm_version=deploy.helm_version)),
        {live.ref: live.uid for live in exposed} | dict.fromkeys((*made_by_us, *protected), ""),
        tuple(exposed) if command.is_atomic else (),
        tuple(
            ref
            for ref, each in deploy.objects.items()
            if each.answer.is_ignored and (ref in adopted or each.role is Role.DEPLOYED)
        ),
        history.write_ids,
        socket.gethostname(),
        time.time(),
        tuple(ref for ref in deploy.having(Role.NEW) if ref not in {*protected, *with_data}) if cleans_up else None,
        deploy.rolls_back_to is not None,
        workloads,
        made=tuple(live.ref for live in exposed if target.has_written(live) and OUR_MANAGER not in writers_of(live)),
        counts=dict(deploy.counts),
    )
