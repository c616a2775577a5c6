"""Runs every rule on a deploy that a few objects describe, with no cluster and no Helm."""

import itertools
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import yaml

from helm_adopt.adopt.cures import spare
from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.sequence import Context
from helm_adopt.deploy.volumes import move_volumes
from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.deploy import Deploy, Fate, Role, Transition, as_stored
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.helm.chart import Chart
from helm_adopt.helm.chart_contents import overlaid
from helm_adopt.helm.chart_files import ChartFacts
from helm_adopt.helm.flags import Flag, Flags
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method, json_patch
from helm_adopt.helm.records.record import History, Record, record_name
from helm_adopt.helm.records.steps import record_body
from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.sweep import Sweep
from helm_adopt.model.commands import Commands
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Ref, Release
from helm_adopt.release_state.target import TargetRelease
from helm_adopt.rules.registry import check

RELEASE = Release("app", "prod")
CLUSTER_SCOPED = {"Namespace", "PersistentVolume", "CustomResourceDefinition", "StorageClass", "PriorityClass", "Node"}
FORBIDDEN = ApiError(403, "Forbidden", 'User "dev" cannot list it')
OUTAGE = ApiError(500, "InternalError", "etcdserver: leader changed")


@dataclass
class Row:
    """One deploy, and its findings as in "blocker data-loss statefulset/db", joined by "; ", whose text `says`."""

    expect: str = ""
    says: str = ""
    deployed: list = field(default_factory=list)  # the last revision, whose objects are live as it has them
    chart: object = field(default_factory=list)  # the objects to deploy, or a function from values to them
    live: list = field(default_factory=list)  # further live objects, and deployed ones that have changed since
    gone: tuple = ()  # deployed objects that are not live, as KIND/NAME
    older: list = field(default_factory=list)  # the objects of each earlier revision
    failed: list = field(default_factory=list)  # the objects of a failed revision after the deployed one
    crds: list = field(default_factory=list)  # from crds/
    verb: str = "upgrade"  # or install, rollback, delete
    flags: tuple = ()  # Helm's switches
    method: Method = Method.CLIENT_SIDE
    values: tuple = ({}, {})  # those given to the last deploy, and to this one
    defaults: dict = field(default_factory=dict)
    templates: str = ""  # their text
    chart_name: str = "app"
    answers: dict = field(default_factory=dict)  # the server's, by KIND/NAME. Otherwise it accepts the request
    unreadable: dict = field(default_factory=dict)  # errors by KIND, "list KIND" or KIND/NAME
    down: tuple = ()  # API versions that do not answer
    recreated: tuple = ()
    moves_volumes: bool = False
    allow: str = ""
    more: dict = field(default_factory=dict)  # further fields of the Deploy


def table(rows):
    """Returns the test of these rows."""

    @pytest.mark.parametrize("row", rows.values(), ids=rows)
    def test(row):
        found = findings_of(row)
        text = "\n".join("\n".join((each.message, *each.remedies)) for each in found)
        assert sorted(map(brief, found)) == sorted(filter(None, row.expect.split("; "))), text
        assert row.says in text

    return test


def brief(finding):
    return (
        f"{'allowed' if finding.allowed else finding.severity.value} {finding.code.value} {finding.ref or ''}".strip()
    )


def findings_of(row):
    deploy, world = build(row)
    options = AdoptionOptions(policy=Policy.parse([row.allow]), move_volumes=row.moves_volumes)
    context, findings = Context(SimpleNamespace(commands=world.commands), world, None, options), []
    for cure in (move_volumes, spare):
        deploy, plan, _ = cure(deploy, context)
        findings += plan.all_findings()
    return options.policy.judge([*findings, *check(deploy, world)])


def build(row):
    """Returns the row's deploy before any cure, and its world."""
    stored, rendered = (by_ref(bodies) for bodies in (row.deployed, render(row, row.values[1])))
    live = {ref: as_live(ref, body) for ref, body in (stored | by_ref(row.live)).items() if str(ref) not in row.gone}
    hooks = {ref for ref, body in (stored | rendered).items() if Document(rendered.get(ref, body)).hook_events}
    objects = {ref: body for ref, body in stored.items() if not Document(body).hook_events}

    def transition(ref, role, body=None, *, is_sent=True):
        unread = row.unreadable.get(str(ref))
        before, old = None if unread else live.get(ref), objects.get(ref) if role is not Role.HOOK else None
        is_update = body and before and role is not Role.HOOK and str(ref) not in row.recreated
        result = merged(before.body, json_patch(as_stored(old or {}), as_stored(body))) if is_update else None
        fate = Fate.RECREATED if str(ref) in row.recreated else Fate.NONE
        answer = row.answers.get(str(ref), Attempt(result))
        documents = (each and Document(each, "app/templates/all.yaml") for each in (body, old))
        return Transition(ref, role, before, *documents, answer, unread, is_sent, fate)

    def role_of(ref):
        return Role.NEW if ref not in live else Role.DEPLOYED if ref in objects else Role.ADOPTED

    events = {f"pre-{row.verb}", f"post-{row.verb}"}
    transitions = (
        *(transition(ref, role_of(ref), body) for ref, body in rendered.items() if ref not in hooks),
        *(transition(ref, Role.DROPPED) for ref in objects if ref not in rendered or ref in hooks),
        *(
            transition(ref, Role.HOOK, body, is_sent=bool(Document(body).hook_events & events))
            for ref, body in rendered.items()
            if ref in hooks
        ),
        *(
            transition(ref, Role.CRD_FILE, body, is_sent=row.verb == "install")
            for ref, body in by_ref(row.crds).items()
        ),
    )
    revisions = [*row.older, row.deployed] if row.deployed else []
    records = [record(n, bodies, row, "superseded") for n, bodies in enumerate(revisions[:-1], 1)]
    for bodies, status in ((row.deployed, "deployed"), (row.failed, "failed")):
        records += [record(len(records) + 1, bodies, row, status)] if bodies else []
    history = History.of(RELEASE, records)
    has_chart = row.verb in {"install", "upgrade"}
    deploy = Deploy(
        row.verb,
        TargetRelease(history),
        (4, 2, 0) if row.method is Method.SERVER_SIDE else (3, 19, 0),
        Flags(tuple(map(Flag, row.flags))),
        row.method,
        transitions,
        history.base,
        Chart("./app") if has_chart else None,
        ChartFacts(row.chart_name, "1", row.values[1], row.defaults) if has_chart else None,
        rolls_back_to=history.records[0] if row.verb == "rollback" else None,
        **row.more,
    )
    return deploy, TableWorld(row, deploy, live)


class TableWorld(World):
    def __init__(self, row, deploy, live):
        super().__init__(SimpleNamespace(commands=Commands()), deploy)
        self._row, self._live = row, live

    def read_ahead(self, refs):
        self._got |= {
            ref: self._error(ref.kind, str(ref)) or self._live.get(ref) for ref in refs if ref not in self._got
        }

    def objects(self, kind, namespace="", version=""):
        if error := self._error(kind[1], f"list {kind[1]}"):
            raise Unreadable(error)
        return [each for each in self._sweep(namespace).objects if each.ref.group_kind == kind]

    def _down_apis(self):
        return frozenset(self._row.down)

    def _sweep(self, namespace):
        groups = {ref.kind: ref.group for ref in self._live}
        errors = {key.removeprefix("list "): error for key, error in self._row.unreadable.items() if "/" not in key}
        listed = (each for ref, each in self._live.items() if ref.kind not in errors)
        return Sweep(
            [each for each in listed if namespace in {"", each.ref.namespace}],
            {Resource(groups.get(kind, ""), "v1", kind, "", True): error for kind, error in errors.items()},
        )

    def try_creation(self, ref, body):
        return self._row.answers.get(ref.kind, Attempt(body))

    def refusal_of(self, step):
        return self._error(f"patch {step.ref}")

    def try_replacement(self, change):
        return Attempt(change.rendered)

    def try_apply(self, change):
        return Attempt(merged(change.old, change.rendered))

    def rendered_with(self, values):
        bodies = by_ref(render(self._row, overlaid(self._row.values[1], values)))
        return {ref: as_stored(body) for ref, body in bodies.items()}

    def templates(self):
        return {"app/templates/all.yaml": self._row.templates}

    def _error(self, *keys):
        return next((self._row.unreadable[key] for key in keys if key in self._row.unreadable), None)


def render(row, values):
    return row.chart(overlaid(row.defaults, values)) if callable(row.chart) else row.chart


def by_ref(bodies):
    def ref_of(body):
        namespace = "" if body["kind"] in CLUSTER_SCOPED else body["metadata"].get("namespace", RELEASE.namespace)
        return Ref.of(body["apiVersion"], body["kind"], namespace, body["metadata"]["name"])

    return {ref_of(body): body for body in bodies}


def as_live(ref, body):
    """Gives it the UID KIND/NAME, and Helm as the manager of all that no other has."""
    ours = {
        "manager": "helm",
        "operation": "Update",
        "fieldsV1": {"f:data": {f"f:{key}": {} for key in body.get("data", ())}},
    }
    entries = [ours, *body["metadata"].get("managedFields", ())]
    return LiveObject(ref, merged(as_stored(body), {"metadata": {"uid": str(ref), "managedFields": entries}}))


def record(revision, bodies, row, status):
    hooks = [each for each in bodies if Document(each).hook_events]
    payload = {
        "name": RELEASE.name,
        "namespace": RELEASE.namespace,
        "version": revision,
        "info": {"status": status},
        "chart": {"metadata": {"name": "app"}},
        "config": row.values[0],
        "manifest": "".join(f"---\n{yaml.safe_dump(each)}" for each in bodies if each not in hooks),
        "hooks": [{"manifest": yaml.safe_dump(each), "events": sorted(Document(each).hook_events)} for each in hooks],
    }
    ref = Ref("", "Secret", RELEASE.namespace, record_name(RELEASE, revision))
    return Record(LiveObject(ref, record_body(ref, payload)))


def owned_by(body, *owners):
    """A copy that these objects own."""
    references = [
        {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": str(ref)} for ref in by_ref(owners)
    ]
    return merged(body, {"metadata": {"ownerReferences": references}})


def set_by(body, manager, *paths, **entry):
    """A copy whose fields, spelled as in managedFields with "/" between the parts, belong to this manager."""
    fields = {}
    for path in paths:
        node = fields
        for part in path.split("/"):
            node = node.setdefault(part if ":" in part or part == "." else f"f:{part}", {})
    return merged(
        body,
        {"metadata": {"managedFields": [{"manager": manager, "operation": "Update", "fieldsV1": fields, **entry}]}},
    )


def drawing():
    """Returns a function that gives another password each time."""
    numbers = itertools.count()
    return lambda: f"drawn-{next(numbers)}"
