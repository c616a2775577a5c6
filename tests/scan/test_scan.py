import re

from tests.support import gitops
from tests.support.live import keys
from tests.support.objects import (
    claim,
    cluster_role,
    config_map,
    crd,
    deployment,
    manifest,
    pod,
    secret,
    service,
    stateful_set,
)
from tests.support.relay import Relay
from tests.support.reports import codes, finding
from tests.support.users import user_with, user_with_roles

SHOP = {"app.kubernetes.io/part-of": "shop"}


def by_name(report):
    return {each["name"]: each for each in report["objects"]}


def test_scan_lists_what_nothing_manages_and_its_next_command_works(site):
    hook = config_map("hook", annotations={"helm.sh/hook": "pre-install"})
    kept = config_map("kept", annotations={"helm.sh/resource-policy": "keep"})
    site.helm("install", "app", site.chart(config_map("helms"), hook, kept))
    site.helm("upgrade", "app", site.chart(config_map("helms"), hook))
    web = site.create(deployment("web"))
    parent = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": web["metadata"]["uid"]}
    site.create(
        service("front", selector={"app": "web"}),
        config_map("leftover", **keys("gone", site.namespace)),
        config_map("built", labels={"app.kubernetes.io/managed-by": "kustomize"}),
        config_map("child", ownerReferences=[parent | {"controller": True}]),
        config_map("kube-root-ca.crt"),
        manifest("coordination.k8s.io/v1", "Lease", "leader"),
        cluster_role(site.unique("stray")),
    )
    site.create(config_map("planned"), manager="Terraform")
    site.create(manifest("v1", "Endpoints", "made"), manager="kube-controller-manager")
    site.create(secret("login"), manager="ansible")

    with Relay(site.control_plane) as relay:
        accepted = []
        relay.on("GET", "/(secrets|configmaps)$", times=None).before(accepted.append)
        found = by_name(site.adopt_json("scan", env=relay.env(site)))

    assert {name: each["application"] for name, each in found.items()} == {
        "web": "web",
        "front": "web",
        "leftover": "gone",
        "kept": "app",
        "built": None,
        "login": None,
    }
    assert (found["login"]["madeBy"], found["leftover"]["formerRelease"]["name"]) == ("ansible", "gone")
    whole = [each for each in accepted if "PartialObjectMetadata" not in each.headers["Accept"]]
    assert len(accepted) > len(whole) and all("owner%3Dhelm" in each.target for each in whole)

    everything = by_name(site.adopt_json("scan", "--all"))
    assert {name: each["owners"][0]["tool"] for name, each in everything.items() if name not in found} == {
        **dict.fromkeys(("helms", "hook"), "Helm"),
        **dict.fromkeys(("kube-root-ca.crt", "leader", "made"), "Kubernetes"),
        **{f"sh.helm.release.v1.app.v{number}": "Helm's release storage" for number in (1, 2)},
        "child": "a controller",
        "planned": "Terraform",
    }

    text = site.adopt("scan").stdout
    assert re.search(r"^web +deployment +web +kubectl +\d+s$", text, re.MULTILINE)
    site.shell(text.rpartition("Next: ")[2])
    assert sorted(path.name for path in site.folder.glob("web/templates/*")) == [
        "deployment-web.yaml",
        "service-front.yaml",
    ]


def test_scan_of_all_namespaces_by_label_and_with_few_rights(site):
    mark, other, role = {"mark": site.unique("x")}, site.new_namespace(), site.unique("role")
    site.create(config_map("here", labels=mark), config_map("plain"), cluster_role(role, labels=mark))
    site.create(config_map("there", labels=mark), namespace=other)
    selector = ("-l", f"mark={mark['mark']}")

    assert set(by_name(site.adopt_json("scan", "-A", *selector))) == {"here", "there", role}
    assert "selector is not valid" in site.adopt("scan", "-l", "a=(", expect=1).stderr
    assert "there is no namespace typo" in site.adopt("scan", "-n", "typo", expect=1).stderr

    env = user_with(site, ("", "configmaps", "list"))
    report = site.adopt_json("scan", "-A", *selector, env=env)
    assert set(by_name(report)) == {"here"}
    assert {"secrets", "configmaps"} <= set(finding(report, "unverified")["message"].replace(",", "").split())
    *_, gap, summary = site.adopt("scan", "-l", "no=such", env=env).stdout.splitlines()
    assert gap.startswith("warning [unverified]: could not list ") and len(gap) < 240
    assert summary == "No unmanaged objects with no=such, in what could be listed."


def test_scan_leaves_out_what_argo_cd_and_flux_manage(gitops_site):
    site = gitops_site
    argo = gitops.Argo(site)
    argo.add("shop", config_map("argos"))
    argo.reconcile()
    gitops.Flux(site).add("blog", config_map("fluxs"))
    site.create(config_map("plain"))

    assert {name for name, each in by_name(site.adopt_json("scan")).items() if each["kind"] == "ConfigMap"} == {"plain"}


def test_the_claims_of_an_adopted_stateful_set_are_not_left_behind(site):
    labels = {"app.kubernetes.io/part-of": site.unique("shop")}
    db = stateful_set("db", storage="1Gi", labels=labels)
    site.create(db, claim("data-db-0", labels=labels), claim("files", labels=labels))

    plan = site.adopt_json("app", site.chart(db), "--all-conflicts", "--dry-run")

    assert finding(plan, "left-behind")["message"].endswith("application: persistentvolumeclaim/files")


def test_an_adoption_with_a_chart_names_what_it_leaves_behind(site):
    labels = {"app.kubernetes.io/part-of": site.unique("shop")}
    web, role = deployment("web", labels=labels), site.unique("role")
    pod(web)["volumes"] = [{"name": "v", "secret": {"secretName": "login"}}]
    brought = crd(site.unique("left") + ".example.com", labels=labels)
    site.helm("install", "other", site.chart(config_map("managed", labels=labels)))
    site.create(web, secret("login"), service("front", selector={"app": "web"}), brought)
    site.create(config_map("forgotten", labels=labels), cluster_role(role, labels=labels))
    site.create(config_map("unrelated", labels=SHOP), service("elsewhere"))
    words = ("app", site.chart(web, files={"crds/a.yaml": brought}), "--all-conflicts")

    plan = site.adopt_json(*words, "--dry-run")

    assert finding(plan, "left-behind")["severity"] == "note"
    assert finding(plan, "left-behind")["message"].endswith(
        f"4 unmanaged objects of the same application: configmap/forgotten, secret/login (in use), service/front, "
        f"clusterrole/{role}"
    )
    limited = site.adopt_json(*words, "--dry-run", "--skip-crds", env=user_with_roles(site, "helm-adopt-adopt"))
    assert "configmap/forgotten" in finding(limited, "left-behind")["message"]
    assert "could not list" not in str(limited)
    site.adopt(*words)
    assert "left-behind" not in codes(site.adopt_json(*words))
