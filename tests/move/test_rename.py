"""`release rename`."""

import shlex

import pytest

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.helm.records.record import Record
from helm_adopt.helm.records.steps import record_body
from helm_adopt.model.commands import Commands
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.move.rename import name_findings
from tests.support import only_helm
from tests.support.interruptions import signal_after_write
from tests.support.live import release_of
from tests.support.objects import claim, config_map, deployment, stateful_set
from tests.support.pasting import paste
from tests.support.records import payloads, records, rewrite, statuses, truncate
from tests.support.relay import Relay
from tests.support.reports import finding, findings

RENAME = ("release", "rename", "shop", "store", "--yes")
NAME = "meta.helm.sh/release-name"


@only_helm("3.9", "4.2")
def test_helm_goes_on_under_the_new_name(site):
    spelled = {NAME: "{{ .Release.Name }}"}
    kept = {"helm.sh/resource-policy": "keep"}
    first = site.chart(config_map("conf", {"key": "one"}, annotations=spelled), deployment("web"))
    site.helm("install", "shop", first)
    site.helm(
        "upgrade", "shop", site.chart(config_map("conf"), config_map("older", annotations=kept), deployment("web"))
    )
    site.helm("upgrade", "shop", site.chart(config_map("conf", annotations=spelled), deployment("web")))
    rewrite(site, 3, lambda _: None, "shop", {"team": "blue"})
    keys = {NAME: "shop", "meta.helm.sh/release-namespace": site.namespace}
    site.create(claim("spared", annotations=keys, labels={"app.kubernetes.io/managed-by": "Helm"}), manager="helm")
    before, web = payloads(site, "shop"), site.get("deploy/web")

    assert not findings(site.adopt_json(*RENAME))

    assert payloads(site, "store") == [{**each, "name": "store"} for each in before]
    assert records(site, "shop") == {}
    assert records(site, "store")["sh.helm.release.v1.store.v3"][0]["team"] == "blue"
    assert {release_of(site, each) for each in ("cm/conf", "cm/older", "deploy/web", "pvc/spared")} == {"store"}
    now = site.get("deploy/web")
    assert (now["spec"], now["metadata"]["managedFields"]) == (web["spec"], web["metadata"]["managedFields"])
    site.helm("rollback", "store", "1")
    assert (site.get("cm/conf")["data"], release_of(site, "cm/conf")) == ({"key": "one"}, "store")
    assert (
        "release rename store shop" in findings(site.adopt_json("undo", "--yes", expect=3))["plan-outdated"]["remedy"]
    )
    site.helm("upgrade", "store", first)
    site.helm("uninstall", "store")
    assert not site.get("cm/conf") and not site.get("deploy/web")


def test_the_values_that_it_names_and_that_values_finds_keep_the_names(site):
    name = "{{ .Values.fullnameOverride | default (print .Release.Name `-` .Chart.Name) }}"
    chart = site.chart(config_map(name), claim(f"{name}-files"), values={"fullnameOverride": ""})
    site.helm("install", "shop", chart)
    uid = site.uid("pvc/shop-app-files")

    remedies = finding(site.adopt_json(*RENAME), "not-moved")["remedy"].splitlines()

    assert "fullnameOverride: shop-app" in paste(site, remedies[1], chart=chart).stdout
    site.helm("upgrade", "store", chart, *shlex.split(remedies[0].partition(": ")[2]))
    assert site.uid("pvc/shop-app-files") == uid and not site.get("pvc/store-app-files")


def test_what_stops_a_rename(site):
    for _ in range(2):
        site.helm("upgrade", "--install", "shop", site.chart(config_map("conf")))
    site.helm("install", "taken", site.chart(config_map("a")))
    site.helm("install", "apart", site.chart(config_map("b")), env={"HELM_DRIVER": "configmap"})

    for name in ("taken", "apart"):
        assert "other-release" in findings(site.adopt_json("release", "rename", "shop", name, expect=3))
    for old, new, error in (
        ("shop", "No_Name", "not a valid"),
        ("shop", "shop", "already"),
        ("typo", "taken", "no release"),
    ):
        assert error in site.adopt("release", "rename", old, new, expect=1).stderr
    truncate(site, 1, "shop")
    rewrite(site, 2, lambda content: content["info"].update(status="pending-upgrade"), "shop")
    assert {"corrupt-record", "maybe-running"} <= set(findings(site.adopt_json(*RENAME, expect=3)))


def test_a_rename_that_is_cut_off_leaves_one_release_and_finishes_after_an_upgrade(site):
    chart = site.chart(config_map("conf"))
    for _ in range(2):
        site.helm("upgrade", "--install", "shop", chart)
    with Relay(site.control_plane) as relay:
        assert signal_after_write(site, relay, RENAME, 4)
    assert (statuses(site, "shop")[2], statuses(site, "store")) == ("uninstalled", {2: "deployed"})
    assert "half done" in site.adopt("release", "rename", "shop", "third", expect=3).stdout

    site.helm("upgrade", "store", chart)
    site.adopt(*RENAME)

    assert statuses(site, "store") == {1: "superseded", 2: "superseded", 3: "deployed"}
    assert records(site, "shop") == {}


def said(objects, values, source):
    manifest = "".join(f"---\n# Source: {source}/templates/a.yaml\n{dump_yaml(each)}" for each in objects)
    chart = {"metadata": {"name": "app"}, "values": values}
    payload = {"name": "shop", "version": 1, "info": {"status": "deployed"}, "chart": chart, "manifest": manifest}
    ref = Ref("", "Secret", "ns", "record")
    found = name_findings(Record(LiveObject(ref, record_body(ref, payload))), Release("store", "ns"), Commands())
    return "\n".join(f"{each.severity.value} {each.message} {each.remedies}" for each in found)


DB = stateful_set("shop-db", selector={"app": "db"})


@pytest.mark.parametrize(
    ("objects", "values", "source", "present", "absent"),
    [
        ([config_map("shopping"), deployment("workshop")], {}, "app", "", "shop"),
        ([config_map("shop-app")], {"fullnameOverride": "shop-app"}, "app", "", "shop"),
        ([config_map("shop-app")], {}, "app", "note", "--set"),
        ([config_map("shop-x")], {"fullnameOverride": "", "nameOverride": "x"}, "app", "Override=shop-x", "volumes"),
        ([config_map("shop-a"), DB], {}, "app", "of statefulset/shop-db, configmap/shop-a", "--recreate"),
        ([DB], {}, "app/charts/db", "--set db.fullnameOverride=shop-db", "note"),
        ([DB], {}, "app", "`helm adopt upgrade`: --move-volumes", "note"),
        ([deployment("shop", selector={"a": "shop"})], {"fullnameOverride": "shop"}, "app", "--recreate", "name of"),
    ],
)
def test_what_the_next_upgrade_would_rename(objects, values, source, present, absent):
    text = said(objects, values, source)
    assert present in text
    assert absent not in text
