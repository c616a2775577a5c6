"""`--recreate`: deleting objects for Helm to create."""

from tests.support import each_helm, eventually
from tests.support.live import state
from tests.support.objects import (
    claim,
    config_map,
    deployment,
    job,
    manifest,
    pod,
    secret,
    service,
    stateful_set,
    with_container,
    with_spec,
)
from tests.support.pasting import paste
from tests.support.reports import findings, outcomes


def test_named_objects_are_deleted_with_consent_and_undo_creates_them_again(site):
    site.create(deployment("web"), service("web"), job("once"))
    references = ("deployment/web", "service/web", "job/once")
    before = [state(site, reference) for reference in references]

    asked = site.adopt("app", *references, "--recreate", expect=1)
    assert "Pass --yes" in asked.stderr
    assert "its pods stop" in asked.stdout
    assert f"its address {before[1]['spec']['clusterIP']} is released" in asked.stdout
    site.adopt("app", *references, "--recreate", "--yes")
    assert [site.get(reference) for reference in references] == [None] * 3
    assert "Nothing to do" in site.adopt("app", *references, "--recreate", "--yes").stdout
    site.adopt("undo")

    for reference, old in zip(references[:2], before, strict=False):
        new = site.get(reference)
        assert (new["spec"], new["metadata"]["managedFields"]) == (old["spec"], old["metadata"]["managedFields"])
    assert site.get("job/once")["spec"]["template"]["spec"] == before[2]["spec"]["template"]["spec"]


def test_undo_does_not_replace_what_helm_has_created_since(site):
    site.create(config_map("conf"))
    site.adopt("app", "cm/conf", "--recreate", "--yes")
    site.helm("install", "app", site.chart(config_map("conf", {"key": "new"})))

    assert "plan-outdated" in findings(site.adopt_json("undo", expect=3), "blocker")


def test_kinds_that_hold_data_are_blocked(site):
    site.create(secret("db"), claim("data"))

    report = site.adopt_json("app", "secret/db", "pvc/data", f"ns/{site.namespace}", "--recreate", "--yes", expect=3)

    assert [[each["code"] for each in entry["findings"]] for entry in report["objects"]] == [["data-loss"]] * 3
    assert site.get("secret/db")


@each_helm
def test_with_a_chart_only_what_cannot_be_updated_is_deleted(site):
    site.create(deployment("web"), service("web"))
    uid = site.uid("service/web")
    chart = site.chart(deployment("web", selector={"app": "other"}), service("web"))

    report = site.adopt_json("app", chart, "--all-conflicts", "--recreate", "--yes")

    assert {each["kind"]: each["outcome"] for each in report["objects"]} == {
        "Deployment": "deleted",
        "Service": "adopted",
    }
    site.helm("install", "app", chart)
    assert site.uid("service/web") == uid


@each_helm
def test_nothing_is_deleted_for_an_object_that_helm_could_not_create(site):
    site.create(deployment("web"))
    chart = site.chart(with_spec(deployment("web"), replicas=-1))

    report = site.adopt_json("app", chart, "--all-conflicts", "--recreate", "--yes", expect=3)

    assert "correct the chart" in findings(report)["invalid-merge"]["remedy"]
    assert outcomes(report) == {"web": "blocked"}


def test_a_stateful_set_is_not_deleted_while_its_successor_would_miss_its_pods(site):
    database = stateful_set("db")
    site.create(database, manifest("v1", "Pod", "db-0", {"labels": {"app": "db"}}, spec=pod(database)))
    words = (
        "app",
        site.chart(stateful_set("db", selector={"name": "db"})),
        "--all-conflicts",
        "--recreate",
        "--dry-run",
    )

    remedy = findings(site.adopt_json(*words, expect=3))["immutable-field"]["remedy"]

    paste(site, remedy, "kubectl label")
    assert outcomes(site.adopt_json(*words)) == {"db": "to-recreate"}


def test_a_stateful_set_is_deleted_without_its_pods_and_claims(site):
    def database(storage):
        mounted = with_container(
            stateful_set("db", storage=storage), volumeMounts=[{"name": "data", "mountPath": "/d"}]
        )
        return with_spec(mounted, persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})

    with site.control_plane.controllers("statefulset", "garbagecollector", "serviceaccount"):
        site.create(database("1Gi"))
        eventually(lambda: site.get("pod/db-0") and site.get("pvc/data-db-0")["metadata"].get("ownerReferences"))
        uids = [site.uid("pod/db-0"), site.uid("pvc/data-db-0")]
        old = site.uid("statefulset/db")

        waits_in_vain = ("--atomic", "--timeout", "3s")
        site.adopt("install", "app", site.chart(database("2Gi")), "--recreate", "--yes", *waits_in_vain, expect=1)
        assert site.get("statefulset/db")["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"] == {
            "storage": "1Gi"
        }
        result = site.adopt("install", "app", site.chart(database("2Gi")), "--recreate", "--yes")

        assert "its claims and running pods stay" in result.stderr
        new = site.uid("statefulset/db")
        eventually(
            lambda: [each["uid"] for each in site.get("pod/db-0")["metadata"].get("ownerReferences", [])] == [new]
        )
        assert new != old
        assert [site.uid("pod/db-0"), site.uid("pvc/data-db-0")] == uids


def test_consent_to_a_deletion_is_not_carried_into_the_next_deploy(site):
    site.create(secret("db"))

    said = site.adopt("app", "secret/db", "--recreate", "--yes", "--allow", "data-loss").stdout

    assert "Next: helm adopt upgrade --install app CHART -n" in said


def test_undo_after_a_deploy_points_to_the_saved_object(site):
    site.create(config_map("conf", {"key": "old"}))
    site.adopt("app", "cm/conf", "--recreate", "--yes")
    site.helm("install", "app", site.chart(config_map("conf")))
    site.api("DELETE", site.path("configmap/conf"))

    paste(site, site.adopt("undo", expect=3).stdout, "undo", "configmap/conf")

    assert site.get("configmap/conf")["data"] == {"key": "old"}
