"""How much `values` recovers on any chart: python -m tests.bench.public_charts CHART=VALUES...

It deploys the chart with each values file, recovers the values, and has the server judge both renderings.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import yaml

from tests.bench.timing import cost_of
from tests.support import ControlPlane, Site
from tests.support.live import keys

# Nothing serves these on a bare control plane.
LEFT_OUT = {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}
CHOSEN_BY_THE_SERVER = {"uid", "creationTimestamp", "resourceVersion", "status", "clusterIP", "clusterIPs"}
CHOSEN_PORTS = {"nodePort", "healthCheckNodePort"}


def rendered(site, chart, *flags):
    text = site.helm("template", "app", chart, "--no-hooks", "--validate", "--is-upgrade", *flags).stdout
    return [each for each in yaml.safe_load_all(text) if each and each["kind"] not in LEFT_OUT]


def fields(value, path, ignored):
    if isinstance(value, list):
        names = [item.get("name") if isinstance(item, dict) else str(item).partition("=")[0] for item in value]
        is_named = None not in names and len(set(names)) == len(names)
        value = dict(zip(names if is_named else range(len(value)), value, strict=True))
    if not isinstance(value, dict):
        return {path: value}
    parts = (fields(child, (*path, key), ignored) for key, child in value.items() if key not in ignored)
    return {key: leaf for part in parts for key, leaf in part.items()}


def as_stored(site, objects):
    """The fields of these objects after a server dry run, which adds the defaults."""
    found = {}
    for each in objects:
        collection = site.control_plane.api.collection_of(each, site.namespace)
        stored = site.api("POST", collection, each, query={"dryRun": "All"})
        ignored = (
            CHOSEN_BY_THE_SERVER | {"managedFields"} | {key for key in CHOSEN_PORTS if f"'{key}': 3" not in str(each)}
        )
        found |= fields(stored, (each["kind"], each["metadata"]["name"]), ignored)
    return found


def measure(site, chart, values):
    true = rendered(site, chart, "-f", values)
    site.apply(*true)
    if "fullnameOverride" in values.read_text():  # nothing else would lead to objects of another name
        marks = [f"{key}={value}" for key, value in keys("app", site.namespace)["annotations"].items()]
        site.kubectl("annotate", "-f", "-", *marks, input=yaml.safe_dump_all(true))
    started = time.perf_counter()
    done = site.adopt("values", "app", chart, "--show-secrets", env={"GOGC": None}, timeout=600)
    seconds = time.perf_counter() - started
    template = sorted(cost_of(site, ("helm", "template", "app", chart)).seconds for _ in range(3))[1]
    (site.folder / "found.yaml").write_text(done.stdout)
    site.kubectl("delete", "-f", "-", input=yaml.safe_dump_all(true))
    default, found = rendered(site, chart), rendered(site, chart, "-f", "found.yaml")
    wanted, before, after = (as_stored(site, objects) for objects in (true, default, found))
    differing, wrong = (
        {key for key in {*wanted, *other} if wanted.get(key) != other.get(key)} for other in (before, after)
    )
    renderings = re.search(r"(\d+) renderings?", done.stderr)[1]
    share = 1 - len(wrong) / len(differing)
    print(f"| {values} | {len(differing)} | {len(wrong)} | {share:.1%} | {renderings} | {seconds / template:.0f} |")
    print(done.stdout, done.stderr, *sorted(wrong, key=str), sep="\n", file=sys.stderr, flush=True)


def main(*pairs):
    print("| Values | Fields that differ | Left | Recovered | Renderings | Times one `helm template` |")
    with (
        tempfile.TemporaryDirectory(prefix="helm-adopt-bench-") as folder,
        ControlPlane(Path(folder, "plane")) as plane,
    ):
        for number, pair in enumerate(pairs):
            with Site(plane, Path(folder, f"site-{number}")) as site:
                measure(site, *(Path(each).resolve() for each in pair.split("=")))


if __name__ == "__main__":
    main(*sys.argv[1:])
