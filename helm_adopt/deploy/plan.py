"""The plan that comes before Helm in `install` and `upgrade`."""

from __future__ import annotations

import socket
import time
from dataclasses import replace

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.plan import Adoption, plan_adoption
from helm_adopt.adopt.select import Selection, TargetRelease
from helm_adopt.adopt.steps import Treatment
from helm_adopt.deploy.state import DeployState
from helm_adopt.forecast.next_deploy import deploy_of_chart
from helm_adopt.health.deploy_blockers import deploy_blockers
from helm_adopt.health.revision_checks import DeployVerb
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.flags import Flag
from helm_adopt.helm.render import Chart, check_flags, render, render_ahead
from helm_adopt.kube.pool import both, in_background
from helm_adopt.model.changes import Change
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import RESOURCE_POLICY, keys_for
from helm_adopt.model.objects import annotation_path, digest, merged
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.steps import Create, Edit, merge_patch
from helm_adopt.session import Session

_NO_VALIDATION = (Flag("--disable-openapi-validation"),)


def plan_deploy(
    session: Session, release: Release, command: DeployCommand, options: AdoptionOptions
) -> tuple[Plan, DeployState | None]:
    """Plans what comes before Helm. There is no state when the plan is blocked, or Helm can be left to itself."""
    cluster = session.cluster
    chart = Chart(command.arguments[1], command.flags)
    # Most upgrades have nothing to adopt, and then Helm's own validation comes soon enough.
    unvalidated = replace(chart, flags=chart.flags + _NO_VALIDATION)
    is_install = command.verb == "install"
    rendering = in_background(
        lambda: render_ahead(session.helm, release, chart if is_install else unvalidated, installs=is_install)
    )
    target, _ = both(lambda: TargetRelease.read(session, release), lambda: cluster.discovery)
    rendering.result()
    history = target.history
    if not target.unreadable:
        verb: DeployVerb = "upgrade --install" if command.verb == "upgrade" and command.may_install else command.verb
        blockers = deploy_blockers(session, history, verb=verb, replace=command.flags.is_on("--replace"))
        if options.policy.blocks(blockers):
            return Plan(command.verb, release, findings=blockers), None
    installs = command.verb == "install" or (command.may_install and not history.exists and not target.unreadable)
    unvalidated = unvalidated if history.exists else chart
    deploy = deploy_of_chart(session, history, unvalidated, installs=installs)
    selection = Selection(target, None, deploy, (f"Source: the chart {chart}.",))
    adoption = plan_adoption(session, selection, options, command.flags, is_guarded=True)
    namespace = _plan_own_namespace(session, adoption, options)
    plan = replace(adoption.plan.after(namespace), action=command.verb)

    exposed = [
        each.live
        for each in adoption.decided.decisions
        if each.treatment is Treatment.ADOPT and not target.has_deployed(each.live)
    ]
    if not exposed and not plan.writes:
        return plan, None
    if plan.writes:
        check_flags(session.helm, command.verb, chart)
        if unvalidated != chart:
            render(session.helm, cluster, history, chart, installs=installs)
    if target.unreadable and command.is_atomic:
        raise AdoptError(
            f"cannot guard an atomic deploy without its release records: {target.unreadable.cause}",
            "Leave out the atomic flag, whose clean-up would delete the adopted objects.",
        )
    last_good = history.last_good.revision if history.last_good else None
    return plan, DeployState(
        release,
        digest(command.words()),
        history.latest.revision + 1 if history.latest else 1,
        command.is_atomic,
        tuple(command.clean_up(last_good, installs=installs, is_helm4=session.helm.version >= (4, 0))),
        {live.ref: live.uid for live in exposed} | {entry.ref: "" for entry in namespace.entries},
        tuple(exposed) if command.is_atomic else (),
        tuple(adoption.decided.ignored_by_helm),
        history.write_ids,
        socket.gethostname(),
        time.time(),
    )


def _plan_own_namespace(session: Session, adoption: Adoption, options: AdoptionOptions) -> Plan:
    """Plans the creation of the release's namespace with the keys, where the chart renders it.

    Helm needs the namespace for its record before it creates anything, and then finds that it lacks the keys.
    """
    release, deploy = adoption.selection.target.release, adoption.selection.deploy
    ref = Ref("", "Namespace", "", release.namespace)
    if deploy is None or ref not in deploy.objects or any(each.live.ref == ref for each in adoption.decided.decisions):
        return Plan("namespace")
    marks = keys_for(release)
    if options.keep is not False and not options.keys_only:
        marks[annotation_path(RESOURCE_POLICY)] = "keep"
    bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ref.name}}
    body = merged(bare, merge_patch(Edit(path, None, value) for path, value in marks.items()))
    change = Change("add", "object", reason="created with Helm's keys, since the chart renders its own namespace")
    return Plan("namespace", entries=(Entry(ref, Outcome.CREATE, changes=(change,)),), stages=((Create(ref, body),),))
