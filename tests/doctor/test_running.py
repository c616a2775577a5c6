"""What doctor and the watch say of the running application. The tests play the controllers and the kubelet."""

import pytest

from helm_adopt.doctor import watch
from helm_adopt.kube.config.settings import ConnectionSettings
from helm_adopt.model.commands import Commands
from helm_adopt.model.refs import Ref
from helm_adopt.session import Session
from helm_adopt.threads import no_progress
from tests.support import eventually, objects
from tests.support.live import patch, set_object_status
from tests.support.objects import config_map, deployment, manifest
from tests.support.pasting import paste
from tests.support.reports import codes, finding
from tests.support.users import user_with


def add_pod(site, name):
    site.create(manifest("v1", "Pod", name, {"labels": {"app": "web"}}, spec=objects.pod(deployment("any"))))


def set_waiting(site, name, reason, message=""):
    state = {"waiting": {"reason": reason, "message": message}}
    container = {"name": "app", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    set_object_status(site, f"pod/{name}", containerStatuses=[container])


def test_a_deployed_release_that_is_down(site):
    for image in ("app:1", "app:typo"):
        site.helm("upgrade", "--install", "app", site.chart(deployment("web", image=image), objects.claim("files")))
    assert codes(site.adopt_json("doctor", "app")) == []
    add_pod(site, "web-1")
    set_waiting(site, "web-1", "ImagePullBackOff", "no such image")

    found = finding(site.adopt_json("doctor", "app"), "not-ready")
    state = "deployment/web has 0 of 1 replicas ready"
    assert found["message"] == f"{state}; pod/web-1: container app is in ImagePullBackOff: no such image"
    assert found in site.adopt_json("doctor", "-A")["findings"] and found in site.adopt_json("doctor")["findings"]
    set_object_status(site, "deployment/web", observedGeneration=2, replicas=1)
    env = user_with(site, ("", "secrets", "*"), ("", "persistentvolumeclaims", "get"), ("apps", "deployments", "get"))
    assert [each["message"] for each in site.adopt_json("doctor", "app", env=env)["findings"]] == [state]

    paste(site, found["remedy"], "rollback app 1")
    assert "rollback" not in finding(site.adopt_json("doctor", "app"), "not-ready")["remedy"]


def test_what_is_wrong_around_pods_that_are_ready(site):
    def chart(port, *more):
        web = objects.with_container(deployment("web"), ports=[{"name": "http", "containerPort": 80}])
        front = objects.with_spec(objects.service("web"), ports=[{"port": 80, "targetPort": port}])
        return site.chart(web, front, objects.database(), *more)

    backend = {"defaultBackend": {"service": {"name": "gone", "port": {"number": 80}}}}
    site.helm("install", "app", chart("http"))
    site.helm("upgrade", "app", chart("htp", manifest("networking.k8s.io/v1", "Ingress", "web", spec=backend)))
    site.create(objects.claim("data-db-0", finalizers=["example.com/in-use"]))
    site.api("DELETE", site.path("pvc/data-db-0"))
    patch(site, "deployment/web", {"spec": {"paused": True}})
    ready = {"observedGeneration": 9, "replicas": 1, "readyReplicas": 1}
    set_object_status(site, "deployment/web", **ready)
    set_object_status(site, "statefulset/db", **ready, updatedReplicas=1)

    said = site.adopt("doctor", "app").stdout

    for words in ("port named htp", "service/gone, which does not", "data-db-0 is being deleted", "web is paused"):
        assert words in said
    paste(site, said, "rollback app 1")
    assert "no-endpoints" not in site.adopt("doctor", "app").stdout


def test_the_way_back_from_a_config_map_and_from_a_rename(site):
    def doctors_remedy(name, value):
        web = objects.mounting(deployment(name, selector={"app": "web"}), configMap={"name": "conf"})
        site.helm("upgrade", "--install", "app", site.chart(web, config_map("conf", {"a": value})))
        return finding(site.adopt_json("doctor", "app"), "not-ready")["remedy"]

    add_pod(site, "web-1")
    set_waiting(site, "web-1", "CrashLoopBackOff")

    assert "rollback" not in doctors_remedy("web", "1")
    assert "rollback app 1" in doctors_remedy("web", "2")
    assert "rollback app 2" in doctors_remedy("front", "2")


def test_a_finalizer_is_named_with_its_controller(site):
    site.helm("install", "held", site.chart(config_map("conf")))
    patch(site, "configmap/conf", {"metadata": {"finalizers": ["example.com/hold"]}}, manager="backup-operator")
    site.api("DELETE", site.path("configmap/conf"))
    message = finding(site.adopt_json("doctor", "held"), "terminating")["message"]
    assert "finalizer example.com/hold, which the controller backup-operator has set" in message


def test_a_hot_fix_is_named_and_an_autoscaler_is_not(site):
    web = objects.with_container(deployment("web"), resources={"limits": {"memory": "90Mi"}})
    del web["spec"]["replicas"]
    site.helm("install", "fixed", site.chart(web, objects.secret("db")))
    patch(site, "deployment/web", {"spec": {"replicas": 5}}, manager="kube-controller-manager")
    assert codes(site.adopt_json("doctor", "fixed")) == []

    site.kubectl("set", "resources", "deployment/web", "--limits=memory=2Gi")
    found = finding(site.adopt_json("doctor", "fixed"), "setting-lost")
    assert found["message"].startswith("kubectl set has changed deployment/web since revision 1")
    assert "memory (now 2Gi; afterwards 90Mi)" in found["message"] and "adopt values fixed" in found["remedy"]

    patch(site, "secret/db", {"stringData": {"password": "rotated"}})
    said = site.adopt("doctor").stdout
    assert "secret/db" in said and "data.password" in said and "cm90YXRlZA" not in said and "aHVudGVyMg" not in said


@pytest.fixture
def watched(site):
    """A session, the lines of its requests, and the ref of a Deployment."""
    site.create(deployment("web"))
    requests, settings = [], ConnectionSettings(kubeconfig=str(site.kubeconfig))
    session = Session(settings, site.env, Commands(), requests.append, no_progress)
    return session, requests, [Ref("apps", "Deployment", site.namespace, "web")]


def test_the_watch_says_each_reason_once_and_all_after_a_failure(site, watched, monkeypatch):
    (session, requests, refs), said = watched, []
    monkeypatch.setattr(watch, "FIRST_SECONDS", 0.01)
    add_pod(site, "web-1")
    with watch.watching(session, refs, said.append) as watching:
        set_waiting(site, "web-1", "ErrImagePull")
        eventually(lambda: said)
        sent = len(requests)
        eventually(lambda: len(requests) > sent + 4)
        set_waiting(site, "web-1", "CrashLoopBackOff")
        eventually(lambda: len(said) > 1)
    watching.report()
    lead = "deployment/web has 0 of 1 replicas ready; pod/web-1: container app"
    assert said == [
        f"{lead} is in ErrImagePull",
        f"{lead} keeps crashing",
        f"{lead} keeps crashing\nto see more: kubectl logs web-1 -c app --previous -n {site.namespace}",
    ]


def test_a_quick_deploy_costs_no_request_and_a_failing_watch_no_error(site, watched, monkeypatch):
    (session, requests, refs), said = watched, []
    monkeypatch.setattr(watch, "FIRST_SECONDS", 3600)
    with watch.watching(session, refs, said.append) as watching:
        pass
    assert requests == []
    monkeypatch.setattr("helm_adopt.doctor.readiness.find_unready", lambda *_: 1 / 0)
    watching.report()
    assert requests and said == []


def test_the_way_back_is_to_the_revision_whose_pods_still_run(site):
    for image in ("app:0", "app:1", "app:typo", "app:typo2"):
        site.helm("upgrade", "--install", "app", site.chart(deployment("web", image=image)))
    add_pod(site, "web-new")
    set_waiting(site, "web-new", "ImagePullBackOff")
    add_pod(site, "web-old")
    site.kubectl("set", "image", "pod/web-old", "app=app:1")
    set_object_status(site, "pod/web-old", phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    set_object_status(site, "deployment/web", observedGeneration=4, replicas=2, readyReplicas=1, unavailableReplicas=1)

    assert "rollback app 2 " in finding(site.adopt_json("doctor", "app"), "not-ready")["remedy"]


def test_after_a_failed_rollback_the_way_back_is_still_to_its_revision(site):
    for image in ("app:1", "app:typo"):
        site.helm("upgrade", "--install", "app", site.chart(deployment("web", image=image)))
    site.helm("rollback", "app", "1", "--wait", "--timeout=1s", expect=1)

    assert "rollback app 1 " in finding(site.adopt_json("doctor", "app"), "failed-revision")["remedy"]
    assert "Rolling back to revision 1 " in site.adopt("rollback", "app").stderr


def test_ready_pods_do_not_hide_what_is_wrong_around_them(site):
    web = objects.with_container(deployment("web"), env=[objects.from_secret("login")])
    chart = site.chart(
        web,
        deployment("api"),
        deployment("jobs"),
        objects.service("web"),
        objects.service("lost", selector={"app": "wbe"}),
    )
    site.helm("install", "app", chart)
    ready = dict.fromkeys(("observedGeneration", "replicas", "readyReplicas", "updatedReplicas"), 1)
    set_object_status(site, "deployment/web", **ready)
    site.kubectl("scale", "deployment/api", "deployment/jobs", "--replicas=0")

    report = site.adopt_json("doctor", "app")
    assert sorted(codes(report)) == ["no-endpoints", "pod-cannot-start", "setting-lost", "setting-lost"]
    assert "service/lost" in finding(report, "no-endpoints")["message"]
    assert "blocked [setting-lost]" in site.adopt("upgrade", "app", chart, expect=3).stderr
    paste(site, finding(report, "setting-lost")["remedy"], "rollback")
    assert site.get("deployment/api")["spec"]["replicas"] == 1
