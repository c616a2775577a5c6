"""Adoption beside `kubectl annotate` and `kubectl label`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.timing import cost_of, in_turns, row
from tests.support.live import is_adopted, keys
from tests.support.objects import config_map
from tests.support.relay import Relay

ROUND_TRIP = 0.04
SELECTED = ("configmaps", "-l", "bench=yes")


def stage(site, count):
    """New objects of 4 kB, in a namespace of their own."""
    site.namespace = site.new_namespace()
    bodies = (config_map(f"c{number}", {"key": "x" * 4096}, labels={"bench": "yes"}) for number in range(count))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(site.create, bodies))


def adopt(site, count, env=None, *, with_kubectl=False):
    stage(site, count)
    scope = ("-n", site.namespace)
    marks = {
        part: [f"{key}={value}" for key, value in each.items()] for part, each in keys("app", site.namespace).items()
    }
    by_hand = [
        ("kubectl", verb, *SELECTED, *scope, *marks[part])
        for verb, part in (("annotate", "annotations"), ("label", "labels"))
    ]
    cost = cost_of(site, *(by_hand if with_kubectl else [("helm", "adopt", "app", *SELECTED, *scope)]), env=env)
    assert is_adopted(site, f"configmap/c{count - 1}")
    return cost


def beside_kubectl(site, rounds, count, env=None):
    adopt(site, 1, env, with_kubectl=True)  # warms kubectl's discovery cache
    return in_turns(rounds, partial(adopt, site, count, env), partial(adopt, site, count, env, with_kubectl=True))


def over_a_network(site, rounds):
    with Relay(site.control_plane, latency=ROUND_TRIP) as relay:
        for work, count, target in (("1 object", 1, 2.0), ("100 objects", 100, 0.17)):
            ours, theirs = beside_kubectl(site, rounds, count, relay.env(site))
            row(f"adopt {work}, 40 ms round trip", ours, "kubectl", theirs, target)


def at_scale(site, rounds):
    thousand, theirs = beside_kubectl(site, rounds, 1000)
    row("adopt 1,000 objects, loopback", thousand, "kubectl", theirs, 0.65)
    row("adopt 10,000 objects, loopback (one round)", adopt(site, 10_000), "our 1,000", thousand, "12, under 300 MB")


def help_text(site, rounds):
    (ours,) = in_turns(3 * rounds, partial(cost_of, site, ("helm", "adopt", "--help")))
    row("`helm adopt --help`", ours, "", None, "0.3 s")
