"""`helm adopt doctor -A` beside `helm list -A`."""

import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.timing import cost_of, in_turns, row
from tests.support.live import LONG_AGO
from tests.support.records import payload
from tests.support.reports import codes

MODEL = "model-release"
RELEASES, REVISIONS, NAMESPACES = 500, 10, 25
LISTED = ("serviceaccounts", "services", "deployments", "ingresses", "horizontalpodautoscalers")


def many_releases(site, rounds):
    stage(site, RELEASES, REVISIONS)
    report = site.adopt_json("doctor", "-A", expect=3)
    assert len(report["releases"]) == RELEASES
    assert {"corrupt-record", "pending-release"} <= set(codes(report)), report["findings"]
    for version in ("3.19", "4.2"):
        site.use_helm(version)
        ours, theirs = in_turns(
            rounds,
            partial(cost_of, site, ("helm", "adopt", "doctor", "-A"), expect=3),
            partial(cost_of, site, ("helm", "list", "-A", "--max", RELEASES)),
        )
        work = f"`doctor -A`, {RELEASES} releases of {REVISIONS} revisions, Helm {version}"
        row(work, ours, "`helm list -A`", theirs, "2.0, under 300 MB")


def stage(site, releases, revisions):
    """Copies of one real release of the chart that `helm create` writes. One is pending and one is corrupt."""
    site.helm("create", "chart")
    site.helm("install", MODEL, "./chart", "--set", "ingress.enabled=true,autoscaling.enabled=true")
    template = json.dumps(payload(site, 1, MODEL))
    selector = {"labelSelector": "app.kubernetes.io/managed-by=Helm"}
    models = {kind: site.api("GET", site.path(kind), query=selector)["items"][0] for kind in LISTED}
    site.helm("uninstall", MODEL)
    namespaces = [site.new_namespace() for _ in range(NAMESPACES)]

    def copy(number):
        name, namespace = f"app-{number}", namespaces[number % NAMESPACES]

        def renamed(text):
            return json.loads(text.replace(MODEL, name).replace(site.namespace, namespace))

        for kind, model in models.items():
            body = renamed(json.dumps(model))
            body["metadata"] = {key: body["metadata"][key] for key in ("name", "labels", "annotations")}
            for key in ("clusterIP", "clusterIPs"):
                body.get("spec", {}).pop(key, None)
            site.api("POST", site.path(kind, namespace), body, query={"fieldManager": "helm"})
        for revision in range(1, revisions + 1):
            content = renamed(template.replace("nginx:1.16.0", f"nginx:1.16.{revision}")) | {"version": revision}
            newest = "pending-upgrade" if number == 0 else "deployed"
            content["info"] |= {"status": "superseded" if revision < revisions else newest}
            content["info"] |= {"last_deployed": LONG_AGO}
            data = gzip.compress(json.dumps(content).encode())
            data = data[: len(data) // 2] if (number, revision) == (1, 1) else data
            labels = {"owner": "helm", "name": name, "version": str(revision), "status": content["info"]["status"]}
            record = {
                "metadata": {"name": f"sh.helm.release.v1.{name}.v{revision}", "labels": labels},
                "type": "helm.sh/release.v1",
                "data": {"release": base64.b64encode(base64.b64encode(data)).decode()},
            }
            site.api("POST", site.path("secrets", namespace), record, query={"fieldManager": "Helm"})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(copy, range(releases)))
