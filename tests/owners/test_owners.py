"""Claims of other releases and controllers, as adoption and `owner` see them."""

import base64

from tests.support import objects
from tests.support.live import release_of
from tests.support.relay import Relay
from tests.support.reports import finding_text, findings
from tests.support.users import user_with


def keys(name, namespace):
    annotations = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}


def owned_by(owner):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **identity}]


def verdicts(plan):
    return {each["name"]: {found["code"] for found in each["findings"]} for each in plan["objects"]}


def test_the_same_name_in_another_namespace(site):
    other, role = site.new_namespace(), site.unique("role")
    chart = site.chart(objects.cluster_role(role))
    site.helm("install", "web", chart, "-n", other)

    said = finding_text(site.adopt_json("web", chart, "--all-conflicts", expect=3), "other-release").splitlines()

    assert f"release web in namespace {other} (deployed, revision 1)" in said[0]
    assert "forgot -n" in said[1]
    assert "templates/object-1.yaml" in said[2]
    assert said[3].endswith(f"helm adopt uninstall web -n {other}")
    assert said[4].endswith(f"--from-release {other}/web")


def test_what_the_keys_are_worth(site):
    def install(release, *names, **options):
        site.helm("upgrade", "--install", release, site.chart(*map(objects.config_map, names)), **options)

    def patch(reference, body):
        site.api("PATCH", site.path(reference), body)

    kept = {"annotations": {"helm.sh/resource-policy": "keep"}}
    site.helm("install", "live", site.chart(objects.config_map("earlier", **kept)))
    install("live", "half", "stripped")
    patch("cm/half", {"metadata": {"annotations": {"meta.helm.sh/release-namespace": None}}})
    patch("cm/stripped", {"metadata": {"annotations": None, "labels": None}})
    site.helm("install", "ended", site.chart(objects.config_map("uninstalled", **kept)))
    site.helm("uninstall", "ended", "--keep-history")
    install("maps", "other-driver", env={"HELM_DRIVER": "configmap"})
    install("broken", "corrupt")
    patch("secret/sh.helm.release.v1.broken.v1", {"data": {"release": base64.b64encode(b"rubbish").decode()}})
    install("flux", "stored-elsewhere")
    record = site.api("GET", site.path("secret/sh.helm.release.v1.flux.v1"))
    site.api("DELETE", site.path("secret/sh.helm.release.v1.flux.v1"))
    record["metadata"] = {key: record["metadata"][key] for key in ("name", "labels")}
    site.create(record, namespace=site.new_namespace())
    site.create(
        objects.config_map("unlisted", **keys("live", site.namespace)),
        objects.config_map("awaiting", **keys("future", site.namespace)),
        objects.config_map("nonsense", **keys("a,b=c", "../x")),
    )
    blocked = ["half", "stripped", "other-driver", "corrupt", "stored-elsewhere"]
    stale = ["earlier", "uninstalled", "unlisted", "awaiting", "nonsense"]

    plan = site.adopt_json("new", "cm", *blocked, *stale, expect=3)

    assert verdicts(plan) == dict.fromkeys(blocked, frozenset({"other-release"})) | {
        name: {"stale-release"} for name in stale
    }
    assert "a rollback to revision 1 would take it back" in finding_text(plan, "stale-release")
    assert "cannot be read" in finding_text(plan, "other-release")
    assert set(findings(site.adopt_json("new", "cm/corrupt", "--from-release", "broken", expect=3), "blocker")) == {
        "corrupt-record"
    }


def test_controllers_the_system_and_other_tools(site):
    boss = site.create(objects.deployment("boss"))
    site.create(
        objects.config_map("controlled", ownerReferences=owned_by(boss)),
        objects.config_map("kube-root-ca.crt"),
        objects.config_map("leaving", finalizers=["example.com/hold"]),
    )
    site.create(objects.config_map("planned"), manager="Terraform")
    site.api("DELETE", site.path("cm/leaving"))

    plan = site.adopt_json("web", "cm", "controlled", "kube-root-ca.crt", "leaving", "planned", "--skip-blocked")

    assert verdicts(plan) == {
        "controlled": {"controller-owner"},
        "kube-root-ca.crt": {"system-object"},
        "leaving": {"terminating"},
        "planned": {"other-tool"},
    }
    assert [each["manager"] for each in site.get("cm/planned")["metadata"]["managedFields"]] == ["helm-adopt"]


def test_with_only_get_and_patch_another_release_still_blocks(site):
    site.helm("install", "old", site.chart(objects.config_map("held"), objects.config_map("stripped")))
    site.api("PATCH", site.path("cm/stripped"), {"metadata": {"annotations": None}})
    env = user_with(site, ("", "configmaps", "get patch"))

    plan = site.adopt_json("new", "cm", "held", "stripped", "--skip-blocked", env=env)

    assert verdicts(plan) == {"held": {"other-release"}, "stripped": {"unverified"}}
    assert (release_of(site, "cm/held"), release_of(site, "cm/stripped")) == ("old", "new")
    assert "list secrets" in site.adopt("new", "cm/held", "--from-release", "old", env=env, expect=1).stderr


def test_owners_cost_one_look_up_each_and_unmarked_objects_none(site):
    site.helm("install", "old", site.chart(*(objects.config_map(f"a{n}", labels={"set": "held"}) for n in range(20))))
    site.create(*(objects.config_map(f"b{n}", labels={"set": "plain"}) for n in range(20)))
    with Relay(site.control_plane) as relay:
        site.adopt("new", "cm", "-l", "set", "--dry-run", env=relay.env(site), expect=3)
    selectors = [str(request.query) for request in relay.requests if request.path.endswith("/secrets")]
    assert len([each for each in selectors if "name=new" not in each]) == 1


def test_owner_follows_the_chain_from_a_pod_to_its_release(site):
    site.helm("install", "web", site.chart(objects.deployment("web")))
    copied = keys("web", site.namespace)
    replicas = objects.deployment("web-1", ownerReferences=owned_by(site.get("deployment/web")), **copied)
    made = site.create(replicas | {"kind": "ReplicaSet"}, manager="kube-controller-manager")
    spec = replicas["spec"]["template"]["spec"]
    site.create(objects.manifest("v1", "Pod", "web-1-a", {"ownerReferences": owned_by(made)}, spec=spec), manager="kcm")
    site.create(objects.config_map("free", labels={"app.kubernetes.io/instance": "web"}), manager="script")

    pod, replica_set, free = site.adopt_json("owner", "pod/web-1-a", "rs/web-1", "cm/free")["objects"]

    (owner,) = pod["owners"]
    chain = [owner["name"], owner["parent"]["name"], owner["parent"]["parent"]["name"]]
    assert chain == ["ReplicaSet web-1", "Deployment web", f"release {site.namespace}/web"]
    assert len(replica_set["owners"]) == 1
    assert "copied" in replica_set["remarks"][0]
    assert free["owners"] == []
    text = site.adopt("owner", "deploy", "-l", "app.kubernetes.io/managed-by=Helm", "-o", "markdown").stdout
    assert all(word in text for word in ("managed by Helm: release", "evidence", "writes again", "--from-release"))
