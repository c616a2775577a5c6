"""What a person or an autoscaler has set since the last deploy."""

from tests.forecast.pairs import SCALER, with_value
from tests.support import each_helm
from tests.support.objects import container, deployment, manifest, pod, with_container
from tests.support.pasting import paste

AUTOSCALER = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=SCALER | {"maxReplicas": 40})


def web(memory, **options):
    return with_container(deployment("web", **options), resources={"limits": {"memory": memory}})


def running(site):
    live = container(site.get("deployment/web"))
    return live["image"], live["resources"]["limits"]["memory"]


@each_helm
def test_a_hot_fix_blocks_and_undo_puts_it_back_once_it_was_overwritten(site):
    site.helm("install", "app", site.chart(web("90Mi")))
    site.kubectl("set", "resources", "deploy/web", "--limits=memory=2Gi")
    words = ("upgrade", "app", site.chart(web("90Mi", image="app:2")))

    said = site.adopt(*words, expect=3).stderr
    assert "blocked [setting-lost]: the deploy reverts what kubectl set has changed" in said
    assert "limits.memory (now 2Gi; afterwards 90Mi)" in said and "helm adopt values app" in said

    said = site.adopt(*words, "--allow", "setting-lost:deploy/web").stderr
    assert running(site) == ("app:2", "90Mi")
    paste(site, said, "adopt undo", "deployment/web")
    assert running(site) == ("app:2", "2Gi")

    site.adopt(*words, expect=3)
    site.adopt("upgrade", "app", site.chart(web("2Gi", image="app:2")), "--deny", "warnings")


def test_a_rename_that_loses_a_hot_fix_blocks_and_saves_a_copy(site):
    site.helm("install", "app", site.chart(deployment("web")))
    words = ("upgrade", "app", site.chart(deployment("www")))
    site.adopt(*words, "--dry-run", "--deny", "warnings")
    site.kubectl("scale", "deploy/web", "--replicas=6")
    assert "spec.replicas (now 6; afterwards 1)" in site.adopt(*words, expect=3).stderr

    said = site.adopt(*words, "--allow", "setting-lost:deploy/web").stderr
    paste(site, said, "adopt undo", "deployment/web")
    assert site.get("deployment/web")["spec"]["replicas"] == 6


@each_helm
def test_replicas_that_leave_the_chart_for_an_autoscaler_keep_their_count(site, blog):
    chart = site.chart(with_value(deployment("web"), "spec.replicas", None), AUTOSCALER)
    for each in (site, blog):
        each.helm("install", "app", each.chart(deployment("web", replicas=20)))
    blog.helm("upgrade", "app", chart)
    assert blog.get("deployment/web")["spec"]["replicas"] == 1

    assert "the count stays at 20" in site.adopt("upgrade", "app", chart, "--deny", "warnings").stderr

    assert site.get("deployment/web")["spec"]["replicas"] == 20


@each_helm
def test_an_autoscaled_workload_that_is_made_anew_gets_its_count_back(site):
    def chart(name, label):
        body = with_value(deployment(name), "spec.replicas", None)
        for path in ("spec.selector.matchLabels", "spec.template.metadata.labels"):
            body = with_value(body, path, {"app": label})
        return site.chart(body, with_value(AUTOSCALER, "spec.scaleTargetRef.name", name))

    site.helm("install", "app", chart("web", "a"))
    scaled, manager = {"spec": {"replicas": 20}}, {"fieldManager": "kube-controller-manager"}
    site.api("PATCH", site.path("deployment/web") + "/scale", scaled, query=manager)

    assert "gets back the 20" in site.adopt("upgrade", "app", chart("web", "b"), "--recreate", "--yes").stderr
    assert site.get("deployment/web")["spec"]["replicas"] == 20

    failing = ("--recreate", "--yes", "--atomic", "--timeout", "1s")
    assert "Cleaning up" in site.adopt("upgrade", "app", chart("web", "c"), *failing, expect=1).stderr
    assert site.get("deployment/web")["spec"]["replicas"] == 20

    site.adopt("upgrade", "app", chart("front", "b"), "--deny", "warnings")
    assert site.get("deployment/front")["spec"]["replicas"] == 20


def test_a_hot_fix_is_put_back_into_a_container_that_was_renamed(site):
    site.helm("install", "app", site.chart(deployment("web")))
    site.kubectl("set", "env", "deployment/web", "FIX=1")
    chart = site.chart(deployment("web", container="main"))
    assert "[setting-lost]" in site.adopt("upgrade", "app", chart, expect=3).stderr

    paste(site, site.adopt("upgrade", "app", chart, "--allow", "setting-lost").stderr, "undo")

    (only,) = pod(site.get("deployment/web"))["containers"]
    assert (only["name"], only["env"]) == ("main", [{"name": "FIX", "value": "1"}])
