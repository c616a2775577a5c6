import pytest

from helm_adopt.gitops.pause_mark import PauseMark, Switch, marks_on
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.owners.argo_flux import (
    SYNC_OPTIONS,
    GitopsApp,
    deletion_guards,
    parent_ignores_policy,
    tracked_instance,
)
from helm_adopt.owners.claim_checks import claim_findings, claims_from
from helm_adopt.owners.rule import Evidence, Place, evidence_on
from helm_adopt.owners.table import ARGO_CD, HELM, RULES
from tests.support.gitops import TRACKING_ID

MANAGED_BY = "app.kubernetes.io/managed-by"


def live(kind="Secret", name="web", namespace="prod", api="v1", *, manager=None, owner=None, body=(), **metadata):
    metadata["managedFields"] = [{"manager": manager}] if manager else []
    metadata["ownerReferences"] = [{"kind": owner, "name": "boss", "controller": owner != "ConfigMap"}] if owner else []
    return LiveObject(Ref.of(api, kind, namespace, name), {"metadata": metadata, **dict(body)})


def label(key, value="x"):
    return live(labels={key: value})


def annotation(key, value="x"):
    return live(annotations={key: value})


def claims(subject):
    return claims_from([subject] if isinstance(subject, Evidence) else evidence_on(subject))


GITOPS, CONTROLLER, TOOL, SYSTEM = "gitops-owner", "controller-owner", "other-tool", "system-object"
ROWS = [
    ("Argo CD", annotation("argocd.argoproj.io/tracking-id", "app:/Secret:prod/web"), GITOPS, "blocker"),
    ("Argo CD", label("argocd.argoproj.io/instance"), GITOPS, "blocker"),
    ("Argo CD ApplicationSet", live(owner="ApplicationSet"), GITOPS, "blocker"),
    ("Flux Kustomization", label("kustomize.toolkit.fluxcd.io/name"), GITOPS, "blocker"),
    ("Flux HelmRelease", label("helm.toolkit.fluxcd.io/name"), GITOPS, "blocker"),
    ("a controller", live(owner="Prometheus"), CONTROLLER, "blocker"),
    ("another object", live(owner="ConfigMap"), CONTROLLER, "warning"),
    ("External Secrets", live(owner="ExternalSecret"), CONTROLLER, "blocker"),
    ("External Secrets", live(manager="externalsecrets.external-secrets.io/db"), CONTROLLER, "blocker"),
    ("Sealed Secrets", annotation("sealedsecrets.bitnami.com/managed", "true"), CONTROLLER, "blocker"),
    ("cert-manager", annotation("cert-manager.io/certificate-name"), CONTROLLER, "blocker"),
    ("cert-manager's CA injector", annotation("cert-manager.io/inject-ca-from-secret"), None, None),
    ("an EKS add-on", live(manager="eks"), CONTROLLER, "blocker"),
    ("the EKS installer", label("eks.amazonaws.com/component"), TOOL, "warning"),
    ("the cluster's add-on manager", label("addonmanager.kubernetes.io/mode", "Reconcile"), CONTROLLER, "blocker"),
    ("the cluster's add-on manager", label("addonmanager.kubernetes.io/mode", "EnsureExists"), CONTROLLER, "warning"),
    ("k3s or Rancher", label("objectset.rio.cattle.io/hash"), GITOPS, "blocker"),
    ("k3s Helm controller", Evidence(Place.INSTALLER, "HelmChart", "kube-system/traefik"), GITOPS, "blocker"),
    ("Fleet", Evidence(Place.CHART, "fleet.cattle.io/bundle-id", "web"), GITOPS, "blocker"),
    ("kapp", label("kapp.k14s.io/app"), TOOL, "warning"),
    ("OLM", label("operators.coreos.com/etcd.prod", ""), CONTROLLER, "blocker"),
    ("Pulumi", live(manager="pulumi-kubernetes-1a2b"), TOOL, "warning"),
    ("Terraform", live(manager="HashiCorp"), TOOL, "warning"),
    ("kubectl", live(manager="kubectl-client-side-apply"), None, None),
    ("an ApplySet", label("applyset.kubernetes.io/part-of"), TOOL, "warning"),
    ("Helm 2 (Tiller)", label(MANAGED_BY, "Tiller"), TOOL, "warning"),
    ("another tool", label(MANAGED_BY, "skaffold"), TOOL, "warning"),
    ("Kubernetes", live("ConfigMap", "kube-root-ca.crt"), SYSTEM, "blocker"),
    ("Kubernetes", live("Namespace", "kube-system", ""), SYSTEM, "blocker"),
    ("Kubernetes", live("Service", "kubernetes", "default"), SYSTEM, "blocker"),
    ("Kubernetes", label("kubernetes.io/bootstrapping", "rbac-defaults"), SYSTEM, "blocker"),
    ("Kubernetes", live("ServiceAccount", "default"), SYSTEM, "warning"),
    ("Helm's release storage", live(name="sh.helm.release.v1.web.v1"), SYSTEM, "blocker"),
]


@pytest.mark.parametrize(("tool", "subject", "code", "severity"), ROWS, ids=[row[0] for row in ROWS])
def test_row(tool, subject, code, severity):
    (claim,) = claims(subject)
    assert claim.rule.tool == tool
    assert [(each.code.value, each.severity.value) for each in claim_findings(claim)] == (
        [(code, severity)] if code else []
    )


def test_every_rule_has_a_row():
    assert {claim.rule for _, subject, *_ in ROWS for claim in claims(subject)} == set(RULES) - {HELM}


@pytest.mark.parametrize(
    "subject",
    [
        label("app.kubernetes.io/instance"),
        label(MANAGED_BY, "Helm"),
        live(namespace="kube-system"),
        live("Service", "kubernetes"),
        live("Service", "kubernetes", "default", "serving.knative.dev/v1"),
        LiveObject(
            Ref("", "Secret", "a", "b"), {"metadata": {"managedFields": [{"manager": "eks", "subresource": "status"}]}}
        ),
    ],
)
def test_no_evidence(subject):
    assert claims(subject) == []


@pytest.mark.parametrize(
    "key",
    ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"],
)
def test_a_copy_of_the_object_is_not_quoted(key):
    (claim,) = claims(annotation(key, "hunter2"))
    assert key in claim.evidence[0]
    assert "hunter2" not in repr(claim.owner())


@pytest.mark.parametrize(
    ("subject", "tracking_id", "instance"),
    [
        (("Service", "web", "prod"), "app:/Service:prod/web", "app"),
        (("ClusterRole", "system:a:b", "", "rbac/v1"), "team_app:rbac/ClusterRole:prod/system:a:b", "team_app"),
        (("Secret", "web", "prod"), "app:external-secrets.io/ExternalSecret:prod/web", ""),
        (("Service", "web", "test"), "app:/Service:prod/web", ""),
        (("Service", "web", "prod"), "nonsense", ""),
    ],
)
def test_a_tracking_id_counts_only_on_the_object_that_it_names(subject, tracking_id, instance):
    assert tracked_instance(live(*subject, annotations={TRACKING_ID: tracking_id})) == instance


def test_guards_are_merged_into_the_sync_options():
    (edit,) = deletion_guards(annotation(SYNC_OPTIONS, "Replace=true, Prune=confirm"), ARGO_CD)
    assert edit.after == "Replace=true,Prune=false,Delete=false"
    assert deletion_guards(annotation(SYNC_OPTIONS, "Delete=false,Prune=false"), ARGO_CD) == []


def application(**body):
    return live("Application", api="argoproj.io/v1alpha1", body=body)


@pytest.mark.parametrize(
    ("automated", "is_on"), [({}, True), ({"enabled": True}, True), ({"enabled": False}, False), (None, False)]
)
def test_auto_sync(automated, is_on):
    assert GitopsApp(application(spec={"syncPolicy": {"automated": automated}})).is_switched_on is is_on


def test_an_inventory_spells_colons_as_underscores():
    status = {"inventory": {"entries": [{"id": "_system__a_rbac.authorization.k8s.io_ClusterRole", "v": "v1"}]}}
    app = GitopsApp(live("Kustomization", api="kustomize.toolkit.fluxcd.io/v1", body={"status": status}))
    assert app.lists(Ref("rbac.authorization.k8s.io", "ClusterRole", "", "system:a"))


def test_the_release_of_a_helm_release():
    def release(**spec):
        return GitopsApp(live("HelmRelease", api="helm.toolkit.fluxcd.io/v2", body={"spec": spec})).release

    assert release() == Release("web", "prod")
    assert release(targetNamespace="shop") == Release("shop-web", "shop")
    assert len(release(targetNamespace="n" * 60).name) == 53


def test_a_parent_ignores_the_policy_only_if_it_respects_its_own_list():
    ignore = [{"group": "*", "kind": "Application", "jsonPointers": ["/spec/syncPolicy/automated"]}]
    respect = {"syncOptions": ["RespectIgnoreDifferences=true"]}
    child = application().ref
    assert parent_ignores_policy(application(spec={"ignoreDifferences": ignore, "syncPolicy": respect}), child)
    assert not parent_ignores_policy(application(spec={"ignoreDifferences": ignore}), child)


STORED = '{"version":1,"paused":"apps/v1/Deployment/prod/web","before":null,"objects":[],"children":[]}'


def marked(kind, text):
    return live(kind, api="apps/v1", annotations={"helm-adopt/paused-reconcile": text})


def test_a_mark_of_version_1_is_read_but_not_its_copy():
    deployment = marked("Deployment", STORED)
    assert list(marks_on(deployment)) == [PauseMark(deployment.ref, Switch.OPT_OUT)]
    assert list(marks_on(marked("ReplicaSet", STORED))) == []


@pytest.mark.parametrize(("text", "said"), [('{"version":2}', "newer"), ("{", "damaged"), ("[]", "damaged")])
def test_a_mark_that_cannot_be_read(text, said):
    with pytest.raises(AdoptError, match=said):
        list(marks_on(marked("Deployment", text)))
