"""Stand-ins for Argo CD and Flux. Each `reconcile()` is one pass of the controller, so no test has to wait for one."""

import contextlib
import copy

from tests.support import objects
from tests.support.control_plane import ControlPlane
from tests.support.processes import eventually

APPLY = "application/apply-patch+yaml"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
SELF_HEAL = {"prune": True, "selfHeal": True}
KUSTOMIZE, HELM = "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"


@contextlib.contextmanager
def gitops_control_plane(folder):
    """One of its own, since these CRDs would change what every other test's cluster looks like."""
    with ControlPlane(folder) as plane:
        for group, kind, version in (
            ("argoproj.io", "Application", "v1alpha1"),
            ("argoproj.io", "ApplicationSet", "v1alpha1"),
            (KUSTOMIZE, "Kustomization", "v1"),
            (HELM, "HelmRelease", "v2"),
            ("helm.cattle.io", "HelmChart", "v1"),
            ("cert-manager.io", "Certificate", "v1"),
        ):
            definition = objects.crd(group, kind, versions=(version,))
            plane.api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
            eventually(lambda kind=kind, group=group: plane.api("GET", plane.api.path(f"{kind}.{group}", "default")))
        yield plane


def application(name, namespace, automated=SELF_HEAL, **spec):
    policy = {} if automated is None else {"automated": automated}
    spec = {"destination": {"server": "https://kubernetes.default.svc"}, "syncPolicy": policy, **spec}
    return objects.manifest("argoproj.io/v1alpha1", "Application", name, {"namespace": namespace}, spec=spec)


def helm_release(name, namespace, **spec):
    return objects.manifest(
        f"{HELM}/v2", "HelmRelease", name, {"namespace": namespace}, spec={"interval": "1m", **spec}
    )


def _identity(manifest, namespace):
    group, _, version = manifest["apiVersion"].rpartition("/")
    metadata = manifest["metadata"]
    place = {"namespace": metadata.get("namespace", namespace), "name": metadata["name"]}
    return {"group": group, "version": version, "kind": manifest["kind"], **place}


def _reference(identity):
    return f"{identity['kind']}.{identity['group']}".rstrip(".") + f"/{identity['name']}"


class _StandIn:
    def __init__(self, site, target=None):
        """`target` is the site that it deploys to, if that is on another cluster."""
        self.site, self.target, self.git, self._deployed = site, target or site, {}, {}

    def _live(self, identity):
        return self.target.get(_reference(identity), identity["namespace"])

    def _path(self, identity):
        return self.target.path(_reference(identity), identity["namespace"])

    def _apply(self, manifest, manager, labels=(), annotations=()):
        marked = copy.deepcopy(manifest)
        marked["metadata"].setdefault("labels", {}).update(labels)
        marked["metadata"].setdefault("annotations", {}).update(annotations)
        path = self._path(_identity(manifest, self.target.namespace))
        self.target.api("PATCH", path, marked, APPLY, {"fieldManager": manager, "force": "true"})

    def _wanted(self, name):
        return [_identity(manifest, self.target.namespace) for manifest in self.git[name]]


class Argo(_StandIn):
    """`git` maps an Application's name to its manifests. All Applications live in the site's namespace."""

    def __init__(self, site, target=None, tracking="annotation"):
        super().__init__(site, target)
        self._tracking, self._templates = tracking, {}

    def name(self, name):
        return self.site.unique(name)

    def add(self, name, *manifests, automated=SELF_HEAL, **spec):
        """Create an Application and sync it. Returns its reference."""
        self.site.create(application(self.name(name), self.site.namespace, automated, **spec), manager="argocd-server")
        self.git[self.name(name)] = list(manifests)
        self.sync(self.name(name))
        return f"application/{self.name(name)}"

    def child(self, name, *manifests):
        """The manifest of an Application, for a parent to deploy."""
        self.git[self.name(name)] = list(manifests)
        return application(self.name(name), self.site.namespace)

    def add_set(self, template, **spec):
        made = objects.manifest("argoproj.io/v1alpha1", "ApplicationSet", "fleet", spec=spec)
        owner = {"apiVersion": made["apiVersion"], "kind": made["kind"], "name": "fleet", "controller": True}
        template["metadata"]["ownerReferences"] = [owner | {"uid": self.site.create(made)["metadata"]["uid"]}]
        self._templates[template["metadata"]["name"]] = template
        self.site.create(template, manager="argocd-applicationset-controller")
        self.reconcile()

    def automated(self, name):
        return self.site.get(f"application/{self.name(name)}")["spec"]["syncPolicy"].get("automated")

    def reconcile(self):
        for name, template in self._templates.items():
            self._restore_from_set(name, template)
        for _ in range(2):  # a parent may come after its child
            for name in self.git:
                app = self.site.get(f"application/{name}")
                automated = app and app["spec"]["syncPolicy"].get("automated")
                if automated is not None and automated.get("enabled") is not False:
                    self.sync(name, prune=automated.get("prune", False))

    def sync(self, name, *, prune=False):
        for manifest, each in zip(self.git[name], self._wanted(name), strict=True):
            tracking_id = f"{name}:{each['group']}/{each['kind']}:{each['namespace']}/{each['name']}"
            by_label = self._tracking == "label"
            marks = (
                {"labels": {"app.kubernetes.io/instance": name}}
                if by_label
                else {"annotations": {TRACKING_ID: tracking_id}}
            )
            self._apply(manifest, "argocd-controller", **marks)
        extra = [each for each in self._deployed.get(name, ()) if each not in self._wanted(name)]
        left = [each for each in extra if not (prune and self._delete_unless(each, "Prune=false"))]
        self._deployed[name] = self._wanted(name) + left
        status = {"resources": self._wanted(name) + [each | {"requiresPruning": True} for each in left]}
        self.site.api("PATCH", self.site.path(f"application/{name}"), {"status": status})

    def delete_with_cascade(self, name):
        for each in self._deployed.pop(self.name(name)):
            self._delete_unless(each, "Delete=false")
        del self.git[self.name(name)]
        self.site.api("DELETE", self.site.path(f"application/{self.name(name)}"))

    def _delete_unless(self, identity, guard):
        live = self._live(identity)
        if live and guard in live["metadata"].get("annotations", {}).get("argocd.argoproj.io/sync-options", "").split(
            ","
        ):
            return False
        return not live or self.target.api("DELETE", self._path(identity))

    def _restore_from_set(self, name, template):
        live, rules = self.site.get(f"application/{name}"), self.site.get("applicationset/fleet")["spec"]
        spec = copy.deepcopy(template["spec"])
        for rule in rules.get("ignoreApplicationDifferences", ()):
            if rule.get("name", name) == name and "/spec/syncPolicy" in rule["jsonPointers"]:
                spec["syncPolicy"] = live["spec"]["syncPolicy"]
        live["metadata"] |= {"labels": {}, "annotations": {}}
        self.site.api("PUT", self.site.path(f"application/{name}"), live | {"spec": spec})


class Flux(_StandIn):
    """`git` maps a Kustomization's name to its manifests."""

    def add(self, name, *manifests):
        made = objects.manifest(f"{KUSTOMIZE}/v1", "Kustomization", name, spec={"interval": "1m", "prune": True})
        self.site.create(made, manager="flux")
        self.git[name] = list(manifests)
        self.reconcile()

    def install(self, name, *manifests):
        """What helm-controller leaves for a HelmRelease: a real release, with its labels on every object."""
        labelled = copy.deepcopy(manifests)
        for manifest in labelled:
            manifest["metadata"]["labels"] = {f"{HELM}/name": name, f"{HELM}/namespace": self.site.namespace}
        self.site.helm("install", name, self.site.chart(*labelled))
        self.site.api("PATCH", self.site.path(f"helmrelease/{name}"), {"status": {"history": [{"version": 1}]}})

    def reconcile(self):
        for name in self.git:
            if not self.site.get(f"kustomization/{name}")["spec"].get("suspend"):
                self._reconcile(name)

    def _reconcile(self, name):
        labels = {f"{KUSTOMIZE}/name": name, f"{KUSTOMIZE}/namespace": self.site.namespace}
        for manifest, each in zip(self.git[name], self._wanted(name), strict=True):
            if not self._is_disabled(each, "reconcile"):
                self._apply(manifest, "kustomize-controller", labels)
        for each in self._deployed.get(name, ()):
            is_guarded = self._is_disabled(each, "reconcile") or self._is_disabled(each, "prune")
            if each not in self._wanted(name) and not is_guarded:
                self.target.api("DELETE", self._path(each))
        self._deployed[name] = self._wanted(name)
        ids = ["{namespace}_{name}_{group}_{kind}".format(**each).replace(":", "__") for each in self._wanted(name)]
        inventory = {"entries": [{"id": each, "v": "v1"} for each in ids]}
        self.site.api("PATCH", self.site.path(f"kustomization/{name}"), {"status": {"inventory": inventory}})

    def _is_disabled(self, identity, what):
        live = self._live(identity)
        return bool(live) and live["metadata"].get("annotations", {}).get(f"{KUSTOMIZE}/{what}") == "disabled"
