"""`helm adopt scan -A` beside one `kubectl get` of every kind."""

import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import yaml

from tests.bench.timing import cost_of, in_turns, row
from tests.support.live import keys
from tests.support.objects import config_map, deployment, manifest, secret, service

APPLICATIONS, NAMESPACES = 2000, 50  # of five objects each
ONE_RELEASE_IN = 4


def many_objects(site, rounds):
    namespaces = [site.new_namespace() for _ in range(NAMESPACES)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: stage(site, number, namespaces[number % NAMESPACES]), range(APPLICATIONS)))
    found = [each for each in site.adopt_json("scan", "-A")["objects"] if each["namespace"]]
    assert len(found) == 5 * (APPLICATIONS - APPLICATIONS // ONE_RELEASE_IN)
    assert all(each["application"] == each["name"] for each in found)

    kinds = ",".join(site.kubectl("api-resources", "--verbs=list", "-o", "name").stdout.split())
    ours, theirs = in_turns(
        rounds,
        partial(cost_of, site, ("helm", "adopt", "scan", "-A")),
        partial(cost_of, site, ("kubectl", "get", kinds, "-A")),
    )
    row("`scan -A`, 10,000 objects", ours, "`kubectl get` of every kind", theirs, "1.0, under 300 MB")


def stage(site, number, namespace):
    """One application, as `kubectl apply` or Helm leaves it."""
    name = f"app-{number}"
    labels = {"app.kubernetes.io/name": name}
    objects = [
        deployment(name, labels=labels),
        service(name, labels=labels),
        config_map(name, {"key": "x" * 1024}, labels=labels),
        secret(name, labels=labels),
        manifest("v1", "ServiceAccount", name, {"labels": labels}),
    ]
    is_release = number % ONE_RELEASE_IN == 0
    if is_release:
        site.api("POST", site.path("secrets", namespace), record(name, namespace, objects))
    for body in objects:
        applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(body)}}
        marks = keys(name, namespace) if is_release else applied
        body["metadata"] |= {**marks, "labels": labels | marks.get("labels", {})}
        manager = "helm" if is_release else "kubectl-client-side-apply"
        site.api("POST", site.path(body["kind"], namespace), body, query={"fieldManager": manager})


def record(name, namespace, objects):
    content = {
        "name": name,
        "namespace": namespace,
        "version": 1,
        "info": {"status": "deployed"},
        "chart": {"metadata": {"name": "app", "version": "0.1.0"}},
        "manifest": "".join(f"---\n{yaml.safe_dump(body)}" for body in objects),
    }
    data = base64.b64encode(gzip.compress(json.dumps(content).encode())).decode()
    labels = {"owner": "helm", "name": name, "version": "1", "status": "deployed"}
    return secret(f"sh.helm.release.v1.{name}.v1", {"release": data}, type="helm.sh/release.v1", labels=labels)
