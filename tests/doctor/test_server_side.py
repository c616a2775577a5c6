"""`doctor --helm-version 4`: each conflict that it names is one that Helm 4 really stops at."""

from tests.support import only_helm
from tests.support.objects import container, deployment, secret, with_container, with_spec
from tests.support.reports import finding


def chart(site, name, tag):
    return site.chart(with_container(deployment(name), image=f"app:{tag}"))


def conflicts(report):
    return {
        each["release"]["name"]: (each["severity"], each["message"])
        for each in report["findings"]
        if each["code"] == "field-conflict"
    }


@only_helm("3.19")
def test_edited_releases_are_named_and_handed_over_with_one_undo(site):
    for name in ("clean", "edited", "reverted", "annotated"):
        site.helm("install", name, chart(site, name, 1))
    for name, tag in (("edited", "hotfix"), ("reverted", "hotfix"), ("reverted", 1)):
        site.kubectl("set", "image", f"deployment/{name}", f"app=app:{tag}")
    site.kubectl("set", "env", "deployment/annotated", "NOT_IN_CHART=1")
    site.use_helm("4.2")

    def upgrade(name, *flags, **options):
        return site.helm("upgrade", name, chart(site, name, 2), "--server-side=true", *flags, **options)

    assert conflicts(site.adopt_json("doctor")) == {}
    found = conflicts(site.adopt_json("doctor", "--helm-version", "4", expect=3))
    assert {name: severity for name, (severity, _) in found.items()} == {"edited": "blocker", "reverted": "warning"}
    assert "kubectl-set has changed spec.template.spec.containers[name=app].image" in found["edited"][1]

    site.adopt("doctor", "--helm-version", "4", "--fix", "--yes")
    assert container(site.get("deployment/edited"))["image"] == "app:hotfix"
    site.adopt("undo", "--yes")
    assert conflicts(site.adopt_json("doctor", "--helm-version", "4", expect=3)) == found
    assert "conflict" in upgrade("reverted", expect=1).stderr

    site.adopt("doctor", "--helm-version", "4", "--fix", "--yes")
    for name in ("clean", "edited", "reverted", "annotated"):
        upgrade(name)


@only_helm("3.19")
def test_a_controller_keeps_its_field_and_no_secret_value_is_shown(site):
    site.helm("install", "app", site.chart(with_spec(deployment("web"), replicas=1), secret("db")))
    site.api("PATCH", site.path("deployment/web"), {"spec": {"replicas": 5}}, query={"fieldManager": "autoscaler"})
    site.kubectl("patch", "secret/db", "-p", '{"stringData": {"password": "rotated-by-hand"}}')

    said = site.adopt("doctor", "--helm-version", "v4.2", "--fix", "--yes", expect=3).stdout
    assert "handed over from kubectl-patch" in said and "rotated-by-hand" not in said
    left = finding(site.adopt_json("doctor", "--helm-version", "4", expect=3), "field-conflict")
    assert "autoscaler has changed spec.replicas" in left["message"] and "out of the chart" in left["remedy"]
    assert "Pass 3 or 4" in site.adopt("doctor", "--helm-version", "5", expect=1).stderr
