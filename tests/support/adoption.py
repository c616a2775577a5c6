"""What the tests of adoption share."""

import base64
import copy

from tests.support.objects import config_map, crd, manifest

REFUSED = "exists and cannot be imported"
RELEASE_NAME = "meta.helm.sh/release-name"
KEEP = "helm.sh/resource-policy"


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


def findings(report, severity=None):
    every = report["findings"] + [finding for each in report["objects"] for finding in each["findings"]]
    return {finding["code"]: finding for finding in every if severity in (None, finding["severity"])}


def outcomes(report):
    return {each["name"]: each["outcome"] for each in report["objects"]}


def pod(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    return pod(workload)["containers"][0]


def changed(original, change):
    """A copy of the object, after `change` has been called on it."""
    result = copy.deepcopy(original)
    change(result)
    return result


def with_container(workload, **fields):
    return changed(workload, lambda body: container(body).update(fields))


def with_spec(original, **fields):
    return changed(original, lambda body: body["spec"].update(fields))


def failing_hook(events):
    """The server refuses its key, so the hook fails at once."""
    return config_map("hook", {"not a key": "x"}, annotations={"helm.sh/hook": events})


def widgets(site, **options):
    """Installs a CRD. Returns its group, and a function that makes objects of it."""
    group = site.unique("test") + ".example.com"
    site.create(crd(group, **options))
    return group, lambda name, **spec: manifest(f"{group}/v1", "Widget", name, spec=spec)
