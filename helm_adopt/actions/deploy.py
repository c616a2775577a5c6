"""The plan that comes before Helm in `install` and `upgrade`, and what has to be remembered while Helm runs."""

from __future__ import annotations

import socket
import time
from dataclasses import dataclass, replace

from helm_adopt.actions.adopt import Adoption, plan_adoption
from helm_adopt.actions.intents import AdoptionOptions, Aim
from helm_adopt.actions.next_deploy import deploy_of_chart
from helm_adopt.actions.obstacles import deploy_obstacles
from helm_adopt.actions.selection import Destination, Selection
from helm_adopt.actions.session import Session
from helm_adopt.checks.release_health import Verb
from helm_adopt.helm.deploy_command import DeployCommand
from helm_adopt.helm.flags import Flag
from helm_adopt.helm.render import Chart, check_flags, render
from helm_adopt.model.changes import Change
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import RESOURCE_POLICY, keys_for
from helm_adopt.model.objects import LiveObject, annotation_path, digest, merged
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Create, Edit, merge_patch

_NO_VALIDATION = (Flag("--disable-openapi-validation"),)


@dataclass(frozen=True, repr=False)
class Guard:
    """What the aftermath of a deploy needs. The journal stores it, so that a later run can pick up."""

    release: Release
    command: str  # a digest of Helm's command line
    revision: int  # the one that Helm will write
    is_atomic: bool
    clean_up: tuple[str, ...]  # Helm's arguments
    exposed: dict[Ref, str]  # with their UIDs: they exist, and are in no good revision, so a clean-up would delete them
    saved: tuple[LiveObject, ...]  # those objects whole, when they may have to be put back
    ignored_by_helm: tuple[Ref, ...]
    stamps: frozenset[str]
    host: str
    started: float

    def to_json(self) -> Json:
        return {
            "release": self.release.to_json(),
            "command": self.command,
            "revision": self.revision,
            "atomic": self.is_atomic,
            "cleanUp": self.clean_up,
            "exposed": [{**ref.to_json(), "uid": uid} for ref, uid in self.exposed.items()],
            "saved": [live.body for live in self.saved],
            "ignoredByHelm": [ref.to_json() for ref in self.ignored_by_helm],
            "stamps": sorted(self.stamps),
            "host": self.host,
            "started": self.started,
        }

    @classmethod
    def from_json(cls, value: Json) -> Guard:
        return cls(
            Release(**value["release"]),
            value["command"],
            value["revision"],
            value["atomic"],
            tuple(value["cleanUp"]),
            {Ref.from_json(each): each["uid"] for each in value["exposed"]},
            tuple(LiveObject(Ref.of_object(body), body) for body in value["saved"]),
            tuple(map(Ref.from_json, value["ignoredByHelm"])),
            frozenset(value["stamps"]),
            value["host"],
            value["started"],
        )


def plan_deploy(
    session: Session, release: Release, command: DeployCommand, options: AdoptionOptions
) -> tuple[Plan, Guard | None]:
    """No guard when the plan is blocked, or when Helm can be left to itself."""
    cluster = session.cluster
    destination, _ = cluster.both(
        lambda: Destination.read(session, release),
        lambda: cluster.both(lambda: cluster.discovery, lambda: session.helm.version),
    )
    history = destination.history
    if not destination.unreadable:
        verb: Verb = "upgrade --install" if command.verb == "upgrade" and command.may_install else command.verb
        obstacles = deploy_obstacles(session, history, verb=verb, replace=command.flags.is_on("--replace"))
        if options.policy.blocks(obstacles):
            return Plan(command.verb, release, findings=obstacles), None
    installs = command.verb == "install" or (command.may_install and not history.exists and not destination.unreadable)
    chart = Chart(command.arguments[1], command.flags)
    # Most upgrades have nothing to adopt, and then Helm's own validation comes soon enough.
    unvalidated = replace(chart, flags=chart.flags + _NO_VALIDATION) if history.exists else chart
    deploy = deploy_of_chart(session, history, unvalidated, installs=installs)
    selection = Selection(destination, None, deploy, (f"Source: the chart {chart}.",))
    adoption = plan_adoption(session, selection, options, command.flags, is_guarded=True)
    namespace = _plan_own_namespace(session, adoption, options)
    plan = replace(adoption.plan.after(namespace), action=command.verb)

    exposed = [
        each.live
        for each in adoption.survey.intents
        if each.aim is Aim.ADOPT and not destination.has_deployed(each.live)
    ]
    if not exposed and not plan.writes:
        return plan, None
    if plan.writes:
        check_flags(session.helm, command.verb, chart)
        if unvalidated != chart:
            render(session.helm, cluster, history, chart, installs=installs)
    if destination.unreadable and command.is_atomic:
        raise AdoptError(
            f"cannot guard an atomic deploy without its release records: {destination.unreadable.cause}",
            "Leave out the atomic flag, whose clean-up would delete the adopted objects.",
        )
    last_good = history.last_good.revision if history.last_good else None
    return plan, Guard(
        release,
        digest(command.words()),
        history.latest.revision + 1 if history.latest else 1,
        command.is_atomic,
        tuple(command.clean_up(last_good, installs=installs, is_helm4=session.helm.version >= (4, 0))),
        {live.ref: live.uid for live in exposed} | {entry.ref: "" for entry in namespace.entries},
        tuple(exposed) if command.is_atomic else (),
        tuple(adoption.survey.ignored_by_helm),
        history.stamps,
        socket.gethostname(),
        time.time(),
    )


def _plan_own_namespace(session: Session, adoption: Adoption, options: AdoptionOptions) -> Plan:
    """Helm needs the namespace for its record before it creates anything, and then finds that it lacks the keys."""
    release, deploy = adoption.selection.destination.release, adoption.selection.deploy
    ref = Ref("", "Namespace", "", release.namespace)
    if deploy is None or ref not in deploy.objects or any(each.live.ref == ref for each in adoption.survey.intents):
        return Plan("namespace")
    marks = keys_for(release)
    if options.keep is not False and not options.keys_only:
        marks[annotation_path(RESOURCE_POLICY)] = "keep"
    bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ref.name}}
    body = merged(bare, merge_patch(Edit(path, None, value) for path, value in marks.items()))
    change = Change("add", "object", reason="created with Helm's keys, since the chart renders its own namespace")
    return Plan("namespace", entries=(Entry(ref, Outcome.CREATE, changes=(change,)),), stages=((Create(ref, body),),))
