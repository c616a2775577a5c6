"""`values` beside one `helm template` of the same chart."""

import json
from functools import partial

from tests.bench.timing import cost_of, in_turns, row

CHANGED = {
    "fullnameOverride": "storefront",
    "replicaCount": 3,
    "image": {"repository": "registry.example.com/shop", "tag": "1.10"},
    "podAnnotations": {"team": "shop"},
    "service": {"type": "NodePort", "port": 8080},
    "ingress": {
        "enabled": True,
        "hosts": [{"host": "shop.example.com", "paths": [{"path": "/", "pathType": "Prefix"}]}],
    },
    "resources": {"limits": {"memory": "2Gi"}},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "serviceAccount": {"automount": False},
    "readinessProbe": {"httpGet": {"path": "/ready"}},
}


def recovery(site, rounds):
    site.helm("create", "web")
    (site.folder / "changed.json").write_text(json.dumps(CHANGED))
    site.helm("install", "shop", "./web", "-f", "changed.json")
    commands = (
        ("helm", "adopt", "values", "shop", "./web", "--detailed-exitcode"),
        ("helm", "template", "shop", "./web"),
    )
    ours, theirs = in_turns(rounds, *(partial(cost_of, site, command) for command in commands))
    row("`values`, 13 of them set in the chart of `helm create`", ours, "`helm template`", theirs, 100)
