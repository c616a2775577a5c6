"""Times `helm adopt doctor -A` beside `helm list -A`. Run it as `python -m scripts.bench_doctor`."""

from __future__ import annotations

import argparse
import base64
import gzip
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import ControlPlane, Site, stuck

MODEL = "model-release"
NAMESPACES = 25
LISTED = ("serviceaccounts", "services", "deployments", "ingresses", "horizontalpodautoscalers")


def main(releases: int = 500, revisions: int = 10, rounds: int = 5) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "plane")) as plane,
        Site(plane, Path(folder, "site")) as site,
    ):
        stage(site, releases, revisions)
        report = site.adopt_json("doctor", "-A", expect=3)
        assert len(report["releases"]) == releases
        assert {"corrupt-record", "pending-release"} <= set(stuck.codes(report)), report["findings"]
        print(f"{releases} releases of {revisions} revisions and {len(LISTED)} objects; medians of {rounds} rounds.\n")
        print("| Helm | Command | Time | Processor time | Peak memory | Time against `helm list` |")
        print("|---|---|---|---|---|---|")
        for version in ("3.19", "4.2"):
            site.use_helm(version)
            commands = (("list", "-A", "--max", str(releases)), ("adopt", "doctor", "-A"))
            samples = [[measure(site, command) for command in commands] for _ in range(rounds)]
            medians = [list(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*samples, strict=True)]
            for name, (wall, processor, memory) in zip(("list", "adopt doctor"), medians, strict=True):
                figures = f"{wall:.2f} s | {processor:.2f} s | {memory:.0f} MB | {wall / medians[0][0]:.2f}"
                print(f"| {version} | `helm {name} -A` | {figures} |")


def stage(site: Site, releases: int, revisions: int) -> None:
    """Copies of one real release of the chart that `helm create` writes. One is pending and one is corrupt."""
    site.helm("create", "chart")
    site.helm("install", MODEL, "./chart", "--set", "ingress.enabled=true,autoscaling.enabled=true")
    payload = json.dumps(stuck.payload(site, 1, MODEL))
    selector = {"labelSelector": "app.kubernetes.io/managed-by=Helm"}
    models = {kind: site.api("GET", site.path(kind), query=selector)["items"][0] for kind in LISTED}
    site.helm("uninstall", MODEL)
    namespaces = [site.new_namespace() for _ in range(NAMESPACES)]

    def copy(number: int) -> None:
        name, namespace = f"app-{number}", namespaces[number % NAMESPACES]

        def renamed(text: str) -> dict:
            return json.loads(text.replace(MODEL, name).replace(site.namespace, namespace))

        for kind, model in models.items():
            body = renamed(json.dumps(model))
            body["metadata"] = {key: body["metadata"][key] for key in ("name", "labels", "annotations")}
            for key in ("clusterIP", "clusterIPs"):
                body.get("spec", {}).pop(key, None)
            site.api("POST", site.path(kind, namespace), body, query={"fieldManager": "helm"})
        for revision in range(1, revisions + 1):
            content = renamed(payload.replace("nginx:1.16.0", f"nginx:1.16.{revision}")) | {"version": revision}
            newest = "pending-upgrade" if number == 0 else "deployed"
            content["info"] |= {"status": "superseded" if revision < revisions else newest}
            content["info"] |= {"last_deployed": stuck.LONG_AGO}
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


def measure(site: Site, command: tuple[str, ...]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and megabytes."""
    started = time.perf_counter()
    process = site.start(*command, env={"GOGC": None}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == (3 if "doctor" in command else 0)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("releases", "revisions", "rounds"):
        parser.add_argument(f"--{option}", type=int, default=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
