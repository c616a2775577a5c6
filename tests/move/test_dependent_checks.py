import pytest

from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.move.dependent_checks import RemainingObjects
from tests.support import objects

RBAC = "rbac.authorization.k8s.io/v1"


def part(body):
    is_namespaced = not body["kind"].startswith(("Cluster", "Validating", "Namespace"))
    return LiveObject(Ref.of(body["apiVersion"], body["kind"], "prod" * is_namespaced, body["metadata"]["name"]), body)


def binding(name, account):
    subjects = [{"kind": "ServiceAccount", "name": account}]
    return objects.manifest(RBAC, "RoleBinding", name, roleRef={"kind": "ClusterRole", "name": name}, subjects=subjects)


def webhook(name, service):
    hooks = [{"clientConfig": {"service": {"namespace": "prod", "name": service}}}]
    return objects.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=hooks)


WEB = objects.deployment("web")
WEB["spec"]["template"]["spec"] |= {
    "serviceAccountName": "runner",
    "volumes": [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "configMap": {"name": "conf"}},
    ],
    "imagePullSecrets": [{"name": "pull"}],
}
STAYING = [WEB, objects.service("hooks", selector={"app": "none"}), binding("reader", "runner")]


@pytest.mark.parametrize(
    ("leaving", "named"),
    [
        (binding("writer", "runner"), "deployment/web"),
        (binding("writer", "nobody"), None),
        (objects.cluster_role("reader"), "deployment/web"),
        (objects.cluster_role("unbound"), None),
        (objects.claim("data"), "deployment/web"),
        (objects.config_map("conf"), "deployment/web"),
        (objects.secret("pull"), "deployment/web"),
        (objects.secret("conf"), None),
        (objects.service("web"), "deployment/web"),
        (webhook("check", "hooks"), "service/hooks"),
        (webhook("check", "elsewhere"), None),
    ],
)
def test_what_breaks_in_the_old_release(leaving, named):
    ref = part(leaving).ref
    remaining = RemainingObjects(Release("old", "prod"), [part(each) for each in (*STAYING, leaving)], {ref})
    assert [named in finding.message for finding in remaining.breakage(ref, ())] == ([True] if named else [])


def test_splitting_off_data_does_not_ask_to_retire_the_app():
    claim = part(objects.claim("data"))
    (found,) = RemainingObjects(Release("old", "prod"), [part(WEB), claim], {claim.ref}).breakage(claim.ref, ())
    assert [("retire" in remedy, "keep the object" in remedy) for remedy in found.remedies] == [(False, True)]


@pytest.mark.parametrize(("annotations", "codes"), [({}, ["data-loss"]), ({"helm.sh/resource-policy": "keep"}, [])])
def test_a_namespace_that_stays_takes_its_objects_with_it(annotations, codes):
    namespace, secret = (
        part(objects.manifest("v1", "Namespace", "prod", {"annotations": annotations})),
        part(objects.secret("db")),
    )
    remaining = RemainingObjects(Release("old", "prod"), [namespace, secret], {secret.ref})
    assert [finding.code.value for finding in remaining.exposure(secret.ref)] == codes
