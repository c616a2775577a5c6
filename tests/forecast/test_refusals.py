"""Deploys that Helm or the server would refuse are blocked before a revision is written, and no others."""

import base64
import random

import pytest

from tests.forecast.pairs import APP, PROXY, RBAC, SCALER, env, role_ref, with_value
from tests.support import each_helm, objects, only_helm
from tests.support.live import patch, widgets
from tests.support.objects import (
    config_map,
    container,
    crd,
    deployment,
    failing_hook,
    manifest,
    pod,
    secret,
    service,
    with_container,
    with_spec,
)
from tests.support.records import statuses
from tests.support.relay import Relay
from tests.support.reports import finding_text, findings
from tests.support.webhook import deny, mutate, webhook

CONF, WEB = config_map("conf"), deployment("web")
RENAMED = deployment("web", selector={"app": "renamed"})
BROKEN = with_spec(service("broken"), type="NodePort", clusterIP="None")


def test_an_immutable_field_blocks_and_recreate_cures_it_even_if_the_deploy_then_fails(site):
    view, edit = (manifest(f"{RBAC}/v1", "RoleBinding", "b", roleRef=role_ref(name)) for name in ("view", "edit"))
    site.helm("install", "app", site.chart(view))
    assert "[immutable-field]" in site.adopt("upgrade", "app", site.chart(edit), expect=3).stderr
    assert statuses(site) == {1: "deployed"}

    site.adopt(
        "upgrade", "app", site.chart(edit, failing_hook("post-upgrade")), "--recreate", "--yes", site.atomic, expect=1
    )
    assert site.get("rolebinding/b")["roleRef"]["name"] == "view"
    assert statuses(site)[3] == "deployed"

    site.adopt("upgrade", "app", site.chart(edit), "--recreate", "--yes")
    assert site.get("rolebinding/b")["roleRef"]["name"] == "edit"


@each_helm
def test_new_objects_are_tried_and_what_the_same_deploy_brings_is_no_refusal(site):
    space, level = site.unique("new"), site.unique("level")
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", level, value=1)
    runner = manifest("v1", "Pod", "runner", spec={"containers": [APP], "priorityClassName": level})
    namespace, inside = manifest("v1", "Namespace", space), config_map("inside", namespace=space)
    taken = site.create(with_spec(service("taken"), type="NodePort"))["spec"]["ports"][0]["nodePort"]
    unknown = manifest("none.example.com/v1", "Thing", "t")

    for parts, said in (
        ([BROKEN], "service/broken"),
        ([namespace, with_value(BROKEN, "metadata.namespace", space)], "service/broken"),
        ([inside], f'namespaces "{space}" not found'),
        ([runner], "no PriorityClass"),
        ([with_spec(service("second"), type="NodePort", ports=[{"port": 80, "nodePort": taken}])], "already allocated"),
        ([unknown], "does not serve Thing"),
    ):
        assert said in site.adopt("install", "app", site.chart(*parts), expect=3).stderr

    site.adopt("install", "app", site.chart(namespace, inside, priority, runner), "--deny", "warnings")
    assert statuses(site) == {1: "deployed"}
    site.adopt("install", "app", site.chart(CONF), "-n", site.unique("own"), "--create-namespace", "--deny", "warnings")


@pytest.mark.plain_helm
@each_helm
def test_an_unknown_field_blocks_where_helm_fails_and_else_is_the_servers_warning(site):
    chart = site.chart(with_spec(WEB, colour="red"))
    said = site.adopt("install", "app", chart, "--dry-run", expect=3 if site.helm4 else 0).stderr
    assert ("field not declared in schema" if site.helm4 else 'Warning: unknown field "spec.colour"') in said
    site.helm("install", "app", chart, expect=int(site.helm4))


@only_helm("4.2")
def test_nothing_is_deleted_that_helm_cannot_create(site):
    uid = site.create(WEB)["metadata"]["uid"]
    chart = site.chart(with_container(RENAMED, env=env("L1 L2")))
    said = site.adopt("install", "app", chart, "--recreate", "--yes", expect=3).stderr
    assert 'duplicate entries for key [name="L"]' in said
    assert site.uid("deployment/web") == uid


def test_removing_a_repeated_variable_keeps_the_variable(site):
    site.helm("install", "app", site.chart(with_container(WEB, env=env("M1 L1 M2"))))
    chart = site.chart(with_container(WEB, env=env("M2 L1")))
    assert (
        "would remove or overwrite spec.template.spec.containers[name=app].env[name=M]"
        in site.adopt("upgrade", "app", chart, expect=3).stderr
    )
    site.adopt("upgrade", "app", chart, "--force")
    assert container(site.get("deployment/web"))["env"] == env("M2 L1")


@only_helm("4.2")
def test_flags_that_helm_refuses_only_after_it_has_written_a_revision(site, blog):
    chart = site.chart(CONF)
    for each in (site, blog):
        each.helm("install", "app", chart)
    for flags in (("--force-replace",), ("--force-conflicts", "--server-side=false")):
        blog.helm("upgrade", "app", chart, *flags, expect=1)
        assert "[refused-flags]" in site.adopt("upgrade", "app", chart, *flags, expect=3).stderr
    assert len(statuses(blog)) == 3
    site.adopt("upgrade", "app", chart, "--force-replace", "--server-side=false")


@pytest.mark.parametrize(("helm_version", "flag"), [("3.9", "--force"), ("4.0", "--atomic")])
def test_a_flag_that_only_upgrade_has_reaches_it(site, flag):
    site.create(CONF)
    site.adopt("upgrade", "--install", "app", site.chart(CONF), flag)
    chart = site.chart(config_map("conf", {"key": "new"}), failing_hook("post-upgrade"))

    with Relay(site.control_plane) as relay:
        site.adopt("upgrade", "app", chart, flag, env=relay.env(site), expect=1)

    was_replaced = any(each.method == "PUT" and each.path.endswith("/configmaps/conf") for each in relay.writes)
    was_rolled_back = site.get("configmap/conf")["data"] == CONF["data"]
    assert (was_replaced, was_rolled_back) == (flag == "--force", flag == "--atomic")


@only_helm("4.0")
def test_a_first_upgrade_that_ignores_force_conflicts_is_no_yes(site):
    site.create(CONF, manager="operator")
    words = ("app", site.chart(config_map("conf", {"key": "new"})), "--force-conflicts")
    assert "[field-conflict]" in site.adopt("upgrade", "--install", *words, expect=3).stderr
    site.adopt("install", *words)


def test_a_record_that_is_too_large(site):
    def chart(size):
        return site.chart(CONF, files={"dashboards.json": base64.b64encode(random.Random(1).randbytes(size)).decode()})

    said = site.adopt("install", "app", chart(630_000), expect=3).stderr
    assert ".helmignore" in said
    assert "dashboards.json (820 KiB)" in said
    assert "Too long" in site.helm("install", "app", chart(630_000), expect=1).stderr
    site.adopt("install", "app", chart(600_000))


@only_helm("4.2")
def test_a_custom_resource_is_judged_by_the_crd_that_comes_with_it(site):
    def definition(*fields):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
        return with_value(
            crd(group), "spec.versions.0.schema.openAPIV3Schema", {"type": "object", "properties": {"spec": spec}}
        )

    def chart(**spec):
        return site.chart(
            manifest(f"{group}/v1", "Widget", "w", spec=spec), files={"crds/w.yaml": definition("size", "colour")}
        )

    group = site.unique("test") + ".example.com"
    site.create(definition("size"), manifest(f"{group}/v1", "Widget", "w", spec={"size": "1"}))
    site.adopt("install", "app", chart(size="1", weight="2"), expect=3)
    site.adopt("install", "app", chart(size="1", colour="red"))


def test_a_custom_resource_that_plain_helm_left_stale_is_named(site):
    group, widget = widgets(site)
    site.helm("install", "app", site.chart(widget("w", size=2)))
    assert "custom-resource" not in site.adopt("upgrade", "app", site.chart(widget("w", size=3))).stderr
    patch(site, f"widgets.{group}/w", {"spec": {"size": 1}})
    said = site.adopt("upgrade", "app", site.chart(widget("w", size=3))).stderr
    assert "warning [custom-resource-not-updated]: Helm will report success and leave spec.size unchanged" in said


@only_helm("3.9")
def test_a_kind_newer_than_helm_gets_the_charts_values_too(site):
    def policy(expression):
        rule = {
            "apiGroups": ["none.example.com"],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["none"],
        }
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
        return manifest(
            "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", site.unique("policy"), spec=spec
        )

    site.create(policy("true"))
    assert "custom-resource-not-updated" in findings(
        site.adopt_json("app", site.chart(policy("false")), "--all-conflicts")
    )
    site.adopt("install", "app", site.chart(policy("false")))
    assert site.get(f"validatingadmissionpolicy/{site.unique('policy')}")["spec"]["validations"] == [
        {"expression": "false"}
    ]


def test_what_has_not_changed_is_not_tried_on_the_server(site):
    site.helm("install", "app", site.chart(CONF, WEB, secret("db"), service("web")))
    chart = site.chart(config_map("conf", {"key": "new"}), WEB, secret("db"), service("web"))
    with Relay(site.control_plane) as relay:
        said = site.adopt("upgrade", "app", chart, env=relay.env(site)).stderr
    tried = [each.path.rpartition("/")[2] for each in relay.requests if each.from_plugin and each.method != "GET"]
    assert (tried, said.splitlines()[-1]) == (["conf"], "Helm will create 0, change 1 and delete 0 objects.")


@each_helm
def test_a_webhooks_denial_is_a_refusal_whatever_its_status(site):
    site.helm("install", "app", site.chart(CONF))

    def review(body):
        code = body.get("data", {}).get("code")
        return code and deny("not on Fridays", int(code))

    with webhook(site, review):
        codes = [config_map(f"new-{code}", {"code": code}) for code in ("403", "409", "500")]
        report = site.adopt_json(
            "app", site.chart(config_map("conf", {"code": "409"}), *codes), "--all-conflicts", expect=3
        )
    assert finding_text(report, "invalid-merge").count("not on Fridays") == 4
    assert "unverified" not in findings(report)


def test_a_sidecar_that_a_webhook_injects_is_no_leftover_and_its_restart_is_shown(site):
    def inject(body):
        if body["kind"] == "Deployment" and all(each["name"] != "proxy" for each in pod(body)["containers"]):
            return mutate({"op": "add", "path": "/spec/template/spec/containers/-", "value": PROXY}) | {
                "warnings": ["injected, again"]
            }
        return None

    site.create(deployment("older"))
    with webhook(site, inject):
        site.create(WEB)
        assert "merge-leftover" not in findings(site.adopt_json("app", site.chart(WEB), "--all-conflicts"))
        result = site.adopt("app", "deployment/older", "--dry-run")
    assert (
        "a mutating webhook also changes spec.template.spec.containers[name=proxy], which restarts its pods"
        in result.stdout
    )
    assert result.stderr == "Warning: injected, again\n"


@each_helm
def test_odd_passwords_stay_out_of_errors(site):
    site.create(secret("db"), config_map("conf", {"DB_PASSWORD": "live-pw-1"}))
    template = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: {{ .Values.p }}"
    for password in ("86753091", "4711", "*Tr0ub4dor", "!!int Tr0ub4dor", "{{Tr0ub4dor}}"):
        chart = site.chart(template, config_map("conf", {"DB_PASSWORD": "set-pw-2", "port": 5}), values={"p": password})
        said = site.adopt("app", chart, "--all-conflicts", "--dry-run", expect=None)
        assert said.code in {1, 3}
        assert not any(
            word in said.output.replace(site.control_plane.url, "").replace(site.namespace, "")
            for word in ("86753091", "4711", "Tr0ub4dor", "-pw-")
        ), said


@each_helm
def test_an_object_is_tried_in_the_api_version_of_the_chart(site):
    old, new = (
        manifest(f"autoscaling/{version}", "HorizontalPodAutoscaler", "web", spec=SCALER) for version in ("v1", "v2")
    )
    site.helm("install", "app", site.chart(old))
    said = site.adopt(
        "upgrade", "app", site.chart(with_spec(new, maxReplicas=5)), "--dry-run", "--deny", "warnings"
    ).stderr
    assert f"{site.namespace}\n      ~ spec.maxReplicas: 3 -> 5\n\n" in said


@each_helm
def test_a_new_object_that_is_rendered_twice_is_blocked_where_helm_fails(site, blog):
    twice = site.chart(objects.config_map("two"), objects.config_map("two"))
    for each in (site, blog):
        each.helm("install", "app", each.chart(), *["--server-side=false"] * site.helm4)
    helm_fails = blog.helm("upgrade", "app", twice, expect=None).code != 0

    assert helm_fails == (not site.helm4)
    assert ("more than once" in site.adopt("upgrade", "app", twice, expect=3 * helm_fails).output) == helm_fails
