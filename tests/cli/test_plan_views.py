"""The first line, the counts and the folding of a plan, with no cluster."""

import shlex
import subprocess

import pytest

from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.views.plan_markdown import markdown_lines
from helm_adopt.cli.views.plan_text import body_lines
from helm_adopt.cli.wrapping import wrapped
from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.deploy import Fate, Role, Transition
from helm_adopt.forecast.preview import preview_of_change
from helm_adopt.helm.manifests import Document
from helm_adopt.model.findings import Code, blocker, warning
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.plan import DeploySummary, Entry, Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor
from tests.support.objects import config_map, deployment, with_container

DB, MAIN = (Ref("apps", "StatefulSet", "ns", name) for name in ("db", "main"))
OLD, NEW = deployment("web", image="app:1"), deployment("web", image="app:2")


def changed(before, after, fate=Fate.NONE):
    ref = Ref.of_object(before)
    change = Transition(ref, Role.DEPLOYED, LiveObject(ref, before), Document(after), answer=Attempt(after), fate=fate)
    return Entry(ref, Outcome.OWNED, preview=preview_of_change(change, Redactor()))


def upgrade(*entries, is_deploy=True, is_verbose=False, **summary):
    deploy = DeploySummary(change=tuple(each.ref for each in entries), **summary)
    return PlanView(Plan("upgrade", entries=entries, deploy=deploy), True, is_verbose=is_verbose, is_deploy=is_deploy)


def text_of(view):
    return "\n".join(line.text for line in body_lines(view))


@pytest.mark.parametrize(
    ("both", "after", "fate", "restarts"),
    [
        ({}, NEW, Fate.NONE, True),
        ({}, merged(OLD, {"spec": {"replicas": 5}}), Fate.NONE, False),
        ({"spec": {"replicas": 0}}, NEW, Fate.NONE, False),
        ({"spec": {"paused": True}}, NEW, Fate.NONE, False),
        ({"kind": "StatefulSet", "spec": {"updateStrategy": {"type": "OnDelete"}}}, NEW, Fate.NONE, False),
        ({"kind": "CronJob"}, NEW, Fate.NONE, False),
        ({}, OLD, Fate.RECREATED, True),
        ({"spec": {"replicas": 0}}, OLD, Fate.RECREATED, False),
        ({"kind": "StatefulSet"}, OLD, Fate.RECREATED, False),
        ({"kind": "StatefulSet"}, NEW, Fate.RECREATED, True),
    ],
)
def test_what_restarts(both, after, fate, restarts):
    assert changed(merged(OLD, both), merged(after, both), fate).restarts_pods == restarts


@pytest.mark.parametrize(
    ("view", "headline"),
    [
        (upgrade(), "The upgrade restarts no workload and deletes nothing."),
        (upgrade(unknown=(DB,)), ""),
        (upgrade(Entry(DB, Outcome.STOP)), "The upgrade stops statefulset/db."),
        (upgrade(Entry(DB, Outcome.OWNED)), ""),
        (upgrade(changed(OLD, NEW), is_deploy=False), "The next deploy restarts deployment/web."),
        (
            upgrade(replace=(Ref("batch", "Job", "ns", "migrate"),)),
            "The upgrade restarts no workload and deletes nothing.",
        ),
        (
            upgrade(delete=(*(Ref("", "ConfigMap", "ns", name) for name in "abc"), DB)),
            "The upgrade deletes statefulset/db, configmap/a, configmap/b and 1 more.",
        ),
        (
            upgrade(
                Entry(DB, Outcome.BLOCKED, (blocker(Code.DATA_LOSS, "x"), warning(Code.SETTING_LOST, "y"))),
                changed(OLD, NEW),
            ),
            "Blocked by data-loss on statefulset/db. The upgrade would restart deployment/web. 1 warning.",
        ),
    ],
)
def test_the_first_line(view, headline):
    assert view.headline() == headline


def test_the_counts_say_only_what_is_known():
    unreadable = Plan("upgrade", findings=(warning(Code.UNVERIFIED, "no right"),))
    view = PlanView(unreadable, True, is_deploy=True)
    assert (view.summary(), view.helm_changes_something) == ("Dry run: nothing was changed.", True)
    assert "and may change 1 that could not be read" in upgrade(unknown=(DB,)).summary()
    assert "Nothing to do" in upgrade(is_deploy=False).summary()
    assert "Nothing to do" not in upgrade(changed(OLD, NEW), is_deploy=False).summary()


def test_release_records_are_counted_apart():
    records = (Entry(Ref("", "Secret", "ns", f"sh.helm.release.v1.a.v{n}"), Outcome.UPDATE) for n in range(10))
    plan = Plan("adopt", entries=(*records, Entry(DB, Outcome.ADOPT)))
    assert PlanView(plan, True).counts() == "1 to adopt, 10 release records to update"


def test_labels_and_checksums_are_one_line():
    def at(version, body):
        marks = {"metadata": {"labels": {"helm.sh/chart": f"app-{version}"}, "annotations": {"checksum/a": version}}}
        return merged(merged(body, marks), {"spec": {"template": marks}} if "spec" in body else {})

    entries = [changed(at("1", body), at("2", body)) for body in (config_map("a"), config_map("b"), OLD)]

    lines = [line.strip() for line in text_of(upgrade(*entries)).splitlines() if line]
    assert lines[1:] == [
        "the upgrade changes this, and restarts its pods:",
        "~ its pods change only in these labels or annotations: helm.sh/chart, checksum/a",
        "~ new chart or version labels and checksums on 3 objects: app-1 -> app-2",
    ]
    assert text_of(upgrade(*entries, is_verbose=True)).count("app-1 -> app-2") == 4


def test_a_schema_is_summed_up():
    def crd(scope, **fields):
        schema = {"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}}
        spec = {"scope": scope, "versions": [{"name": "v1", "served": True, "schema": schema}]}
        kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        return {**kind, "metadata": {"name": "a.example.com"}, "spec": spec}

    text, nested = {"type": "string"}, {"type": "object", "properties": {"inner": {"type": "string"}}}
    before = crd("Cluster", size=text, note=text, **dict.fromkeys("wxyz", text))
    after = crd(
        "Namespaced", size={"type": "integer"}, note={**text, "description": "new"}, **dict.fromkeys("abcd", nested)
    )

    assert [line.strip() for line in text_of(upgrade(changed(before, after))).splitlines()[2:]] == [
        "+ the schema gains 4 fields: spec.a, spec.b, spec.c and 1 more",
        "- the schema loses 4 fields: spec.w, spec.x, spec.y, spec.z",
        "~ the schema has other rules for 1 field: spec.size",
        "~ spec.scope: Cluster -> Namespaced",
    ]


def test_folding_hides_no_image_and_no_deletion():
    containers = [*OLD["spec"]["template"]["spec"]["containers"], {"name": "b", "args": ["x" * 300], "image": "side:7"}]
    sidecar = merged(OLD, {"spec": {"template": {"spec": {"containers": containers}}}})
    lines = [f"setting-{number}: on" for number in range(400)]
    conf = changed(config_map("c", {"a": "x\ny"}), config_map("c", {"a": "\n".join([*lines, "image: job:9"])}))
    gone = [Ref("", "Service", "ns", f"gone-{number:02}") for number in range(40)]
    view = upgrade(
        changed(OLD, sidecar),
        conf,
        delete=(DB, *gone[:20]),
        dependents=dict.fromkeys(gone[20:], DB),
        successors={DB: MAIN},
    )

    assert len(text_of(view).splitlines()) < 30
    for text in (text_of(view), "\n".join(line.text for line in markdown_lines(view, "heading"))):
        for word in ("side:7", "job:9", "statefulset/db becomes statefulset/main", *(ref.name for ref in gone)):
            assert word in text


def test_a_broken_command_can_be_pasted():
    words = ["patch", "deployment/web", "-p", '{"spec": {"it\'s": "a b"}}', "-n", "production", "--context", "far away"]

    sentence, *rows = wrapped(f"  to put it right: kubectl {shlex.join(words)}", 50)

    script = "kubectl() { printf '%s\\n' \"$@\"; }\n" + "\n".join(rows)
    assert subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines() == words
    assert sentence == "  to put it right:" and len(rows) > 1 and max(map(len, rows)) <= 50


def test_a_long_list_of_arguments_shows_the_one_that_changes():
    same = [f"--setting-number-{number}=on" for number in range(40)]

    text = text_of(upgrade(changed(*(with_container(OLD, args=[*same, f"--level={each}"]) for each in "ab"))))

    assert '-"--level=a"' in text and '+"--level=b"' in text and same[0] not in text
