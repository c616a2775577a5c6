"""Stand-ins for Argo CD and Flux. Each `reconcile()` is one pass of the controller, so no test has to wait for one."""

import contextlib
import copy

import yaml

from tests.support import objects
from tests.support.control_plane import ControlPlane
from tests.support.gitops_crds import HELM, KUSTOMIZE, definitions
from tests.support.live import keys
from tests.support.processes import eventually
from tests.support.records import payloads

APPLY = "application/apply-patch+yaml"
STRICT = {"fieldValidation": "Strict"}
TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
INSTANCE = "app.kubernetes.io/instance"
CASCADE = "resources-finalizer.argocd.argoproj.io"
SELF_HEAL = {"prune": True, "selfHeal": True}


@contextlib.contextmanager
def gitops_control_plane(folder):
    """One of its own, since these CRDs would change what every other test's cluster looks like."""
    with ControlPlane(folder) as plane:
        for definition in definitions():
            plane.api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
            eventually(lambda name=definition["metadata"]["name"]: plane.api("GET", plane.api.path(name, "default")))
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
    def __init__(self, site, target=None, namespace=None):
        """`target` is the site that it deploys to, if that is another. Its own objects live in `namespace`."""
        self.site, self.target, self.git, self._deployed = site, target or site, {}, {}
        self.namespace = namespace or site.namespace

    def get(self, reference):
        return self.site.get(reference, self.namespace)

    def patch(self, reference, body, subresource=""):
        self.site.api("PATCH", self.site.path(reference, self.namespace) + subresource, body, query=STRICT)

    def _create(self, manifest, manager):
        path = self.site.path(manifest["kind"], self.namespace)
        return self.site.api("POST", path, manifest, query={"fieldManager": manager, **STRICT})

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
    """`git` maps an Application's name to its manifests. The controller runs in `home`, by default beside them."""

    def __init__(self, site, target=None, tracking="annotation", *, namespace=None, home=None, installation=None):
        super().__init__(site, target, namespace)
        self._tracking, self._templates, self._rolled_out = tracking, {}, {}
        self._home, self._installation = home or self.namespace, installation
        if installation:
            site.create(objects.config_map("argocd-cm", {"installationID": installation}), namespace=self._home)

    def name(self, name):
        return self.site.unique(name)

    def add(self, name, *manifests, automated=SELF_HEAL, **spec):
        """Create an Application and sync it. Returns its reference."""
        self._create(application(self.name(name), self.namespace, automated, **spec), "argocd-server")
        self.git[self.name(name)] = list(manifests)
        self.sync(self.name(name))
        return f"application/{self.name(name)}"

    def child(self, name, *manifests):
        """The manifest of an Application, for a parent to deploy."""
        self.git[self.name(name)] = list(manifests)
        return application(self.name(name), self.namespace)

    def add_set(self, child, **spec):
        made = objects.manifest("argoproj.io/v1alpha1", "ApplicationSet", "fleet", spec=spec)
        owner = {"apiVersion": made["apiVersion"], "kind": made["kind"], "name": "fleet", "controller": True}
        child["metadata"]["ownerReferences"] = [owner | {"uid": self._create(made, "kubectl")["metadata"]["uid"]}]
        self._templates[child["metadata"]["name"]] = child
        self._create(child, "argocd-applicationset-controller")
        self.reconcile()

    def automated(self, name):
        return self.get(f"application/{self.name(name)}")["spec"]["syncPolicy"].get("automated")

    def reconcile(self):
        for name, template in self._templates.items():
            self._restore_from_set(name, template)
        for _ in range(2):  # a parent may come after its child
            for name in self.git:
                if app := self.get(f"application/{name}"):
                    self._reconcile(name, app)

    def _reconcile(self, name, app):
        if app["metadata"].get("annotations", {}).get(SKIP_RECONCILE) in ("1", "t", "T", "true", "True", "TRUE"):
            return
        automated = app["spec"]["syncPolicy"].get("automated")
        if "operation" in app:
            self.sync(name)
            self.patch(f"application/{name}", {"operation": None})
        elif automated is not None and automated.get("enabled") is not False:
            self.sync(name, prune=automated.get("prune", False))
        else:
            self._refresh(name)

    def sync(self, name, *, prune=False):
        instance = self._instance(name)
        for manifest, each in zip(self.git[name], self._wanted(name), strict=True):
            marks = {TRACKING_ID: f"{instance}:{each['group']}/{each['kind']}:{each['namespace']}/{each['name']}"}
            if self._tracking == "label":
                self._apply(manifest, "argocd-controller", labels={INSTANCE: instance})
            else:
                marks |= {INSTALLATION_ID: self._installation} if self._installation else {}
                self._apply(manifest, "argocd-controller", annotations=marks)
        for each in self._extra(name) if prune else ():
            self._delete_unless(each, "Prune=false")
        self._refresh(name)

    def delete_with_cascade(self, name):
        self._delete(self.name(name), cascade=True)

    def take_out_of_generator(self, name):
        """The ApplicationSet deletes the Application, whose finalizer decides what becomes of its objects."""
        del self._templates[self.name(name)]
        finalizers = self.get(f"application/{self.name(name)}")["metadata"].get("finalizers", ())
        self._delete(self.name(name), cascade=any(each.startswith(CASCADE) for each in finalizers))

    def _instance(self, name):
        return name if self.namespace == self._home else f"{self.namespace}_{name}"

    def _extra(self, name):
        """What it takes for its own and does not find in Git. By label, that is whatever has the label."""
        tracked = [each for each in self._deployed.get(name, ()) if self._live(each)]
        for kind in ("ConfigMap", "PersistentVolumeClaim", "Secret") if self._tracking == "label" else ():
            query = {"labelSelector": f"{INSTANCE}={self._instance(name)}"}
            items = self.target.api("GET", self.target.path(kind), query=query)["items"]
            found = (_identity(item | {"apiVersion": "v1", "kind": kind}, None) for item in items)
            tracked += [each for each in found if each not in tracked]
        return [each for each in tracked if each not in self._wanted(name)]

    def _refresh(self, name):
        extra = self._extra(name)
        self._deployed[name] = self._wanted(name) + extra
        resources = self._wanted(name) + [each | {"requiresPruning": True} for each in extra]
        self.patch(f"application/{name}", {"status": {"resources": resources, "controllerNamespace": self._home}})

    def _delete(self, name, *, cascade):
        for each in self._wanted(name) + self._extra(name) if cascade else ():
            self._delete_unless(each, "Delete=false")
        del self.git[name]
        self.patch(f"application/{name}", {"metadata": {"finalizers": None}})
        self.site.api("DELETE", self.site.path(f"application/{name}", self.namespace))

    def _delete_unless(self, identity, guard):
        live = self._live(identity)
        options = live["metadata"].get("annotations", {}).get("argocd.argoproj.io/sync-options", "") if live else guard
        if guard not in options.split(","):
            self.target.api("DELETE", self._path(identity))

    def _restore_from_set(self, name, template):
        live, rules = self.get(f"application/{name}"), self.get("applicationset/fleet")["spec"]
        spec, metadata = copy.deepcopy(template["spec"]), rules.get("template", {}).get("metadata", {})
        labels = metadata.get("labels", {})
        if rules.get("strategy", {}).get("type") == "RollingSync":
            spec["syncPolicy"]["automated"]["enabled"] = False
            steps = (step.get("matchExpressions", ()) for step in rules["strategy"]["rollingSync"]["steps"])
            tests = ([(labels.get(e["key"]) in e["values"]) == (e["operator"] == "In") for e in step] for step in steps)
            if any(map(all, tests)) and self._rolled_out.get(name) != self.git[name]:
                self._rolled_out[name] = copy.deepcopy(self.git[name])
                live["operation"] = {"sync": {}, "initiatedBy": {"username": "applicationset-controller"}}
        for rule in rules.get("ignoreApplicationDifferences", ()):
            if rule.get("name", name) == name and "/spec/syncPolicy" in rule["jsonPointers"]:
                spec["syncPolicy"] = live["spec"]["syncPolicy"]
        preserved = rules.get("preservedFields", {}).get("annotations", ())
        annotations = {key: text for key, text in live["metadata"].get("annotations", {}).items() if key in preserved}
        by_default = [] if rules.get("syncPolicy", {}).get("preserveResourcesOnDeletion") else [CASCADE]
        finalizers = metadata.get("finalizers") or by_default
        live["metadata"] |= {"labels": labels, "annotations": annotations, "finalizers": finalizers}
        self.site.api("PUT", self.site.path(f"application/{name}", self.namespace), live | {"spec": spec}, query=STRICT)


class Flux(_StandIn):
    """`git` maps a Kustomization's name to its manifests."""

    def add(self, name, *manifests):
        made = objects.manifest(f"{KUSTOMIZE}/v1", "Kustomization", name, spec={"interval": "1m", "prune": True})
        self._create(made, "flux")
        self.git[name] = list(manifests)
        self.reconcile()

    def install(self, name, *manifests):
        """What helm-controller leaves for a HelmRelease: a real release, with its labels on every object.

        The records go to the HelmRelease's storage namespace, wherever the release is.
        """
        release, storage = self._release_of(name)
        labelled = copy.deepcopy(manifests)
        for manifest in labelled:
            manifest["metadata"]["labels"] = self._labels(HELM, name)
        self.site.helm("install", release, self.site.chart(*labelled))
        if storage != self.site.namespace:
            reference = f"secret/sh.helm.release.v1.{release}.v1"
            record = self.site.get(reference)
            metadata = {key: record["metadata"][key] for key in ("name", "labels")}
            self.site.create(record | {"metadata": metadata}, namespace=storage, manager="helm-controller")
            self.site.api("DELETE", self.site.path(reference))
        for each in (_identity(manifest, self.site.namespace) for manifest in manifests):
            written = self._live(each)["metadata"]["managedFields"]
            entries = [entry | {"manager": "helm-controller"} for entry in written]
            self.site.api("PATCH", self._path(each), {"metadata": {"managedFields": entries}})
        status = {"history": [{"version": 1}], "storageNamespace": storage}
        self.patch(f"helmrelease/{name}", {"status": status}, "/status")

    def upgrade(self, name, *manifests):
        """helm-controller takes what its chart has now, and deletes the rest of what its own last record lists."""
        release, storage = self._release_of(name)
        last = payloads(self.site, release, storage)[-1]
        marks = keys(release, self.site.namespace)
        for manifest in manifests:
            self._apply(manifest, "helm-controller", marks["labels"] | self._labels(HELM, name), marks["annotations"])
        wanted = [_identity(manifest, self.site.namespace) for manifest in manifests]
        for manifest in filter(None, yaml.safe_load_all(last["manifest"])):
            if (each := _identity(manifest, self.site.namespace)) not in wanted:
                self.target.api("DELETE", self._path(each))

    def reconcile(self):
        for name in self.git:
            if not self.get(f"kustomization/{name}")["spec"].get("suspend"):
                self._reconcile(name)

    @contextlib.contextmanager
    def reconciling(self, name):
        """A reconcile that has read `suspend` on entry, and applies on exit whatever that says by then."""
        assert not self.get(f"kustomization/{name}")["spec"].get("suspend")
        condition = {"type": "Reconciling", "status": "True", "reason": "Progressing"}
        self.patch(f"kustomization/{name}", {"status": {"conditions": [condition]}}, "/status")
        yield
        self._reconcile(name)

    def _reconcile(self, name):
        for manifest, each in zip(self.git[name], self._wanted(name), strict=True):
            if not self._is_excluded(each):
                self._apply(manifest, "kustomize-controller", self._labels(KUSTOMIZE, name))
        for each in self._deployed.get(name, ()):
            if each not in self._wanted(name) and not self._is_excluded(each, prune="disabled"):
                self.target.api("DELETE", self._path(each))
        self._deployed[name] = self._wanted(name)
        ids = ["{namespace}_{name}_{group}_{kind}".format(**each).replace(":", "__") for each in self._wanted(name)]
        inventory = {"entries": [{"id": each, "v": "v1"} for each in ids]}
        status = {"inventory": inventory, "conditions": [{"type": "Ready", "status": "True"}]}
        self.patch(f"kustomization/{name}", {"status": status}, "/status")

    def _labels(self, group, name):
        return {f"{group}/name": name, f"{group}/namespace": self.namespace}

    def _release_of(self, name):
        spec = self.get(f"helmrelease/{name}")["spec"]
        by_default = f"{spec['targetNamespace']}-{name}" if "targetNamespace" in spec else name
        return spec.get("releaseName", by_default), spec.get("storageNamespace", self.namespace)

    def _is_excluded(self, identity, **more):
        metadata = (self._live(identity) or {}).get("metadata", {})
        return any(
            metadata.get(part, {}).get(f"{KUSTOMIZE}/{key}", "").lower() == value
            for part in ("labels", "annotations")
            for key, value in {"reconcile": "disabled", "ssa": "ignore", **more}.items()
        )
