"""Reading and changing live objects."""

import base64

from tests.support.objects import crd, manifest, volume
from tests.support.processes import eventually

REFUSED = "exists and cannot be imported"


RELEASE_NAME = "meta.helm.sh/release-name"


KEEP = "helm.sh/resource-policy"
LONG_AGO = "2020-01-01T00:00:00Z"


def keys(release, namespace):
    return {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {RELEASE_NAME: release, "meta.helm.sh/release-namespace": namespace},
    }


def set_keys(site, *references, release="app"):
    """The cure from the blogs: `kubectl label` and `kubectl annotate`."""
    for reference in references:
        patch(site, reference, {"metadata": keys(release, site.namespace)}, manager="kubectl-annotate")


def patch(site, reference, body, manager="kubectl-patch", namespace=None):
    path = site.path(reference, namespace)
    return site.api("PATCH", path, body, "application/merge-patch+json", {"fieldManager": manager})


def annotations(site, reference, namespace=None):
    return site.get(reference, namespace)["metadata"].get("annotations", {})


def is_adopted(site, reference, release="app", namespace=None):
    metadata = site.get(reference, namespace)["metadata"]
    return all(
        wanted.items() <= metadata.get(part, {}).items() for part, wanted in keys(release, site.namespace).items()
    )


def managers(site, reference):
    return {entry["manager"] for entry in site.get(reference)["metadata"].get("managedFields", [])}


def state(site, reference, namespace=None):
    """The object less what every write changes."""
    body = site.get(reference, namespace)
    for key in ("resourceVersion", "generation"):
        body["metadata"].pop(key, None)
    return body


def version(site, reference):
    return site.get(reference)["metadata"]["resourceVersion"]


def password(site, reference="secret/db"):
    return base64.b64decode(site.get(reference)["data"]["password"]).decode()


def widgets(site, **options):
    """Installs a CRD. Returns its group, and a function that makes objects of it."""
    group = site.unique("test") + ".example.com"
    site.create(crd(group, **options))
    return group, lambda name, **spec: manifest(f"{group}/v1", "Widget", name, spec=spec)


def release_of(site, reference):
    return annotations(site, reference).get("meta.helm.sh/release-name")


def states(site, *references):
    """The `state` of each object, whatever the order of its managers."""
    found = [state(site, reference) for reference in references]
    for each in found:
        for entry in each["metadata"]["managedFields"]:
            if entry["manager"] == "helm-adopt":
                entry.pop("time", None)  # the server ignores a write that changes only this
        each["metadata"]["managedFields"].sort(key=lambda entry: (entry["manager"], entry["operation"]))
    return found


def age(site, reference):
    """As if the object had last been written long ago."""
    entries = [entry | {"time": LONG_AGO} for entry in site.get(reference)["metadata"]["managedFields"]]
    # The server ignores a patch that changes nothing but these times.
    site.api("PATCH", site.path(reference), {"metadata": {"managedFields": entries, "labels": {"aged": "yes"}}})


def set_object_status(site, reference, **status):
    site.api("PATCH", f"{site.path(reference)}/status", {"status": status})


def is_there(site, reference):
    return bool(live := site.get(reference)) and "deletionTimestamp" not in live["metadata"]


def bind(site, *names):
    """Does to these claims what the volume binder would."""
    for name in names:
        patch(site, f"pvc/{name}", {"spec": {"volumeName": f"volume-of-{name}"}}, manager="kube-controller-manager")
        set_object_status(site, f"pvc/{name}", phase="Bound")


def provision(site, name, named=None, **spec):
    """Gives a claim a volume, on a control plane whose volume binder runs. Returns the volume's name."""
    eventually(lambda: site.get(f"pvc/{name}"))
    disk = volume(site.unique(named or name), name, site.namespace, **spec)
    disk["spec"]["claimRef"]["uid"] = site.uid(f"pvc/{name}")
    site.create(disk)
    patch(site, f"pvc/{name}", {"spec": {"volumeName": site.unique(named or name)}}, manager="kube-controller-manager")
    eventually(lambda: site.get(f"pvc/{name}")["status"]["phase"] == "Bound")
    return site.unique(named or name)
