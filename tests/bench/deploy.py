"""The guarded deploy beside plain Helm, and how the prediction grows with a release."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.timing import cost_of, in_turns, row
from tests.support.objects import config_map, deployment, secret, service


def upgrade(site, rounds):
    changing = partial(deployment, image="example.com/app:{{ .Values.tag }}")
    makers = (config_map, secret, service, changing)
    chart, tags = site.chart(*(make(f"app-{number}") for number in range(25) for make in makers)), itertools.count()

    def deploy(*verb):
        return cost_of(site, ("helm", *verb, "app", chart, "-n", site.namespace, "--set", f"tag={next(tags)}"))

    for version in ("3.19", "4.2"):
        site.use_helm(version)
        site.namespace = site.new_namespace()
        deploy("install")
        ours, theirs = in_turns(rounds, partial(deploy, "adopt", "upgrade"), partial(deploy, "upgrade"))
        row(f"`upgrade` of 100 objects, of which 25 change, Helm {version}", ours, "`helm upgrade`", theirs, 2.0)


def prediction(site, rounds):
    def objects(count, value):
        return [make(f"o{n}", {"key": f"{value}-{n}"}) for n in range(count // 2) for make in (config_map, secret)]

    def cost(count):
        site.namespace = site.new_namespace()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(site.create, objects(count, "before")))
        chart = site.chart({"apiVersion": "v1", "kind": "List", "items": objects(count, "after")})
        flags = ("--all-conflicts", "--dry-run", "--allow", "secret-change", "--burst-limit", "100000")
        return cost_of(site, ("helm", "adopt", "app", chart, "-n", site.namespace, *flags))

    small = cost(1250)
    row("predict 5,000 changed objects (one round)", cost(5000), "our 1,250", small, 5)
