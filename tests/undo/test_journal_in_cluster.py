"""HELM_ADOPT_JOURNAL=cluster: runs that outlive the machine that made them."""

import base64
import gzip
import json
import os
import random
import signal

import pytest

from tests.support import eventually
from tests.support.live import age, is_adopted, state
from tests.support.objects import claim, cluster_role, config_map, deployment, manifest, secret
from tests.support.records import statuses
from tests.support.relay import Relay
from tests.support.reports import findings, outcomes

RUNNER = {"HELM_ADOPT_JOURNAL": "cluster"}


def stored(site):
    return site.api("GET", site.path("secrets"), query={"labelSelector": "helm-adopt/run"})["items"]


def plant(site, run, *events):
    """Writes a run in the stored format, version 1, as anyone can who may create Secrets."""
    header = {
        "format": 1,
        "run": run,
        "started": int(run[-4:]),
        "cluster": {"uid": site.uid("ns/kube-system"), "caFingerprint": ""},
    }
    header |= {"context": "ci", "action": "adopt", "release": None, "undoes": "", "user": "alice"}
    packed = base64.b64encode(gzip.compress("\n".join(map(json.dumps, (header, *events))).encode())).decode()
    labels = {"labels": {"helm-adopt/run": run, "helm-adopt/part": "brief"}}
    site.create(
        manifest(
            "v1",
            "Secret",
            f"helm-adopt.run.{run}.0001-a.1of1",
            labels,
            type="helm-adopt/run.v1",
            data={"events": packed},
        )
    )


def test_a_colleague_reads_and_undoes_a_run_that_is_larger_than_a_secret(site):
    noise = base64.b64encode(random.Random(1).randbytes(600_000)).decode()
    site.create(secret("db"), config_map("one", {"key": noise}), config_map("two", {"key": noise[::-1]}))
    before = state(site, "secret/db")
    adopted = site.adopt("app", "secret/db", env=RUNNER).stdout
    run = site.adopt_json("app", "cm/one", "cm/two", "--recreate", "--yes", env=RUNNER)["run"]
    assert not site.state_dir.exists()
    assert any(each["metadata"]["name"].endswith("2of2") for each in stored(site))
    assert site.helm("list", "--all", "-q").stdout == ""

    assert [each["user"] for each in site.adopt_json("history")["runs"]] == ["admin", "admin"]
    assert "- object      deleted" in site.adopt("history", run).stdout
    assert "untrusted-run" in findings(site.adopt_json("undo", "--yes", expect=3))
    site.adopt("undo", "--yes", "--allow", "untrusted-run")
    assert site.get("configmap/one")["data"]["key"] == noise

    command = adopted.partition("To undo: ")[2].splitlines()[0]
    assert "Pass --yes" in site.shell(command, expect=1).stderr
    site.shell(f"{command} --yes")
    assert state(site, "secret/db") == before
    assert [each["status"] for each in site.adopt_json("history")["runs"]] == ["done", "done", "undone", "undone"]
    assert not site.state_dir.exists()


def test_a_made_up_run_reaches_nothing_that_its_writer_could_not(site):
    role = site.create(cluster_role(site.unique("role")))
    web = site.create(deployment("web"))

    def patch_of(live, path, before, after):
        ref = {"apiVersion": live["apiVersion"], "kind": live["kind"], "namespace": "", **live["metadata"]}
        edits = [{"path": path, "before": before, "after": after}]
        return {
            "do": "patch",
            "object": ref,
            "uid": ref["uid"],
            "edits": edits,
            "managersBefore": [],
            "managersAfter": None,
        }

    stolen = secret("planted", namespace="default")
    steps = [
        patch_of(role, ["rules"], [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}], role["rules"]),
        patch_of(web, ["metadata", "labels", "trusted"], "yes", None),
        {"do": "delete", "object": {**stolen, **stolen["metadata"]}, "body": stolen, "orphan": False},
    ]
    intent = {"event": "intent", "part": "a", "objects": [step["object"] for step in steps], "knownRecords": []}
    plant(site, "20260101-000000-0001", intent, {"event": "stages", "part": "a", "stages": [steps]})
    plant(site, "20260101-000000-0002", {"event": "intent"})

    assert set(outcomes(site.adopt_json("undo", "--yes", expect=3)).values()) == {"blocked"}
    shown = site.adopt("undo", "--dry-run", "--allow", "untrusted-run").stdout
    assert "metadata.name: planted" in shown
    assert "data.password: (value hidden)" in shown
    assert "0002 in the Secrets of namespace" in site.adopt("history").stderr


def test_secrets_of_another_namespace_are_not_stored_in_this_one(site):
    other = site.new_namespace()
    site.create(secret("db"), namespace=other)
    said = site.adopt("app", "secret/db", "--object-namespace", other, env=RUNNER).stdout
    assert f"it involves Secrets in {other}" in said
    assert not stored(site)
    site.adopt("undo")


def test_old_runs_are_pruned_and_an_unfinished_one_never(site):
    plant(site, "20260101-000000-0001")
    for number in range(2, 53):
        plant(
            site,
            f"20260101-000000-{number:04}",
            {"event": "end", "part": "", "status": "done", "at": number, "untouched": []},
        )
    site.create(config_map("conf"))
    site.adopt("app", "cm/conf", env=RUNNER)
    runs = [each["run"][-4:] for each in site.adopt_json("history")["runs"]]
    assert (len(runs), runs[-2:]) == (51, ["0004", "0001"])


@pytest.mark.parametrize("setting", [{"HELM_ADOPT_JOURNAL": "clutser"}, RUNNER | {"HELM_NAMESPACE": "nowhere"}])
def test_nothing_is_written_without_a_journal(site, setting):
    site.create(config_map("conf"))
    said = site.adopt("app", "cm/conf", "--object-namespace", site.namespace, env=setting, expect=1).stderr
    assert "HELM_ADOPT_JOURNAL" in said
    assert not is_adopted(site, "configmap/conf")


def test_one_of_two_other_machines_picks_up_a_deploy_that_was_cut_off(site):
    site.helm("install", "app", site.chart(config_map("first")))
    site.create(config_map("conf", {"key": "old"}))
    uid = site.uid("configmap/conf")
    killed = site.start(
        "adopt",
        "upgrade",
        "app",
        site.chart(config_map("conf"), deployment("never-ready")),
        site.atomic,
        env=RUNNER,
        warm=True,
    )
    eventually(lambda: site.get("deployment/never-ready"))
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()

    words = ("adopt", "upgrade", "app", site.chart(config_map("first")), site.atomic)
    others = [site.start(*words, env=RUNNER, warm=True) for _ in range(2)]
    said = "".join(each.communicate(timeout=200)[1] for each in others)

    assert said.count("Picking up from there") == 1
    assert (site.uid("configmap/conf"), site.get("configmap/conf")["data"]) == (uid, {"key": "old"})
    assert statuses(site)[2] == "failed"
    assert site.get("deployment/never-ready") is None
    assert not site.state_dir.exists()


def test_one_of_two_other_machines_finishes_a_deploy_that_was_cut_off_before_helm(site):
    objects = config_map("first"), config_map("second")
    site.create(*objects)
    words = ("adopt", "upgrade", "--install", "app", site.chart(*objects), "--concurrency", "1")
    with Relay(site.control_plane) as relay:
        adoption = relay.on("PATCH", "/configmaps/", dry_run=False)
        adoption.after(lambda _: os.killpg(killed.pid, signal.SIGKILL)).stall_after()
        killed = site.start(*words, env=RUNNER | relay.env(site), warm=True)
        killed.communicate(timeout=120)
    assert [each["status"] for each in site.adopt_json("history")["runs"]] == ["unfinished"]

    others = [site.start(*words, env=RUNNER, warm=True) for _ in range(2)]
    said = "".join(each.communicate(timeout=200)[1] for each in others)

    assert sorted(each.returncode for each in others) == [0, 1], said
    assert "another process is deploying" in said
    assert said.count("was cut off. Picking up from there") == 1
    assert statuses(site) == {1: "deployed"}
    [run] = site.adopt_json("history")["runs"]
    assert run["status"] == "done"
    assert site.adopt("history", run["run"]).stdout.count("meta.helm.sh/release-name:") == len(objects)


def test_a_colleagues_doctor_knows_what_an_uninstall_spared(site):
    site.helm("install", "app", site.chart(claim("files")))
    age(site, "pvc/files")
    site.adopt("uninstall", "app", env=RUNNER)

    found = site.adopt_json("doctor", "-A", "-n", "default", expect=None)["findings"]

    ours = [each for each in found if (each["release"] or {}).get("namespace") == site.namespace]
    assert [(each["severity"], each["code"]) for each in ours] == [("note", "stale-release")]
