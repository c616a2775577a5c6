"""Deploys that a policy, a quota, RBAC or a webhook refuses: real Helm's error, then doctor's remedy."""

from tests.support import ApiError, each_helm, eventually, only_helm
from tests.support.live import patch, set_object_status
from tests.support.objects import config_map, manifest
from tests.support.pasting import paste, piped, told
from tests.support.users import RBAC, user_with
from tests.support.webhook import deny, webhook


def test_an_admission_policy_that_denies(site):
    name, api = site.unique("policy"), "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]}
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], **scope},
        "validations": [{"expression": "has(object.data.team)"}],
    }
    site.create(
        manifest(api, "ValidatingAdmissionPolicy", name, spec=policy),
        manifest(
            api, "ValidatingAdmissionPolicyBinding", name, spec={"policyName": name, "validationActions": ["Deny"]}
        ),
    )

    def is_denied():
        try:
            return not site.api("POST", site.path("configmaps"), config_map("probe"), query={"dryRun": "All"})
        except ApiError:
            return True

    eventually(is_denied)
    said = piped(site, "install", "app", site.chart(config_map(name)))
    assert f"the ValidatingAdmissionPolicy {name} denied configmap/{name}" in said
    assert "object.data.team" in paste(site, said, "kubectl").stdout
    paste(site, said, "upgrade", chart=site.chart(config_map(name, {"team": "a"})))


def test_a_quota_and_a_missing_right(site):
    chart = site.chart(config_map(site.unique("conf")))
    site.create(manifest("v1", "ResourceQuota", "few", spec={"hard": {"configmaps": "0"}}))
    set_object_status(site, "resourcequota/few", hard={"configmaps": "0"}, used={"configmaps": "0"})
    eventually(lambda: site.kubectl("create", "configmap", "probe", "--dry-run=server", expect=None).code)
    said = piped(site, "install", "app", chart)
    assert "[quota-exceeded]" in said and "configmaps" in paste(site, said, "kubectl").stdout
    site.api("DELETE", site.path("resourcequota/few"))

    env = user_with(site, ("", "secrets", "*"))
    unreadable = told(site, site.helm("install", "other", chart, env=env, expect=1).stderr)
    assert "[unreadable-object]" in unreadable and "[missing-right]" not in unreadable
    assert "configmaps" not in paste(site, unreadable, "can-i", env=env).stdout

    def grant(*verbs):
        rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]
        rules.append({"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs})
        patch(site, f"role.{RBAC}/{site.unique('limited')}", {"rules": rules})

    grant("get")
    assert "once it may get that: helm adopt upgrade" in unreadable
    said = told(site, site.helm("upgrade", "app", chart, env=env, expect=1).stderr)
    assert f"may not create configmaps in namespace {site.namespace}" in said
    grant("*")
    paste(site, said, "upgrade", chart=chart, env=env)


@only_helm("4.2")
def test_a_webhook_that_denies(site):
    conf = site.unique("conf")
    with webhook(site, lambda body: deny("no tests here") if "test" in body["data"] else None):
        said = piped(site, "install", "app", site.chart(config_map(conf, {"test": "a"})))
        assert "the admission webhook policy.example.com denied" in said and "no tests here" in said
        paste(site, said, "upgrade", chart=site.chart(config_map(conf)))


@each_helm
def test_a_webhook_that_fails(site):
    chart, is_broken = site.chart(config_map(site.unique("conf"), {"test": "a"})), True
    with webhook(site, lambda body: {"uid": "another"} if is_broken and "test" in body["data"] else None):
        said = piped(site, "install", "app", chart)
        assert "the admission webhook policy.example.com did not answer" in said
        assert site.unique("webhook") in paste(site, said, "describe").stdout
        is_broken = False
        paste(site, said, "upgrade", chart=chart)
