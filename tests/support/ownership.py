"""Looking at objects, records and plans in tests of ownership."""

import base64
import gzip
import json

from tests.support.relay import Relay


def findings_in(plan):
    return [*plan["findings"], *(finding for each in plan["objects"] for finding in each["findings"])]


def codes(plan, severity=None):
    return {each["code"] for each in findings_in(plan) if severity in (None, each["severity"])}


def finding(plan, code):
    """Message and remedy of every finding with this code, as one text."""
    return "\n".join(f"{each['message']}\n{each['remedy']}" for each in findings_in(plan) if each["code"] == code)


def annotations(site, reference, namespace=None):
    return site.get(reference, namespace)["metadata"].get("annotations", {})


def release_of(site, reference):
    return annotations(site, reference).get("meta.helm.sh/release-name")


def records(site, release, namespace=None):
    """The decoded revisions, oldest first."""
    listing = site.api("GET", site.path("secrets", namespace), query={"labelSelector": f"owner=helm,name={release}"})
    packed = (base64.b64decode(base64.b64decode(each["data"]["release"])) for each in listing["items"])
    return sorted((json.loads(gzip.decompress(each)) for each in packed), key=lambda record: record["version"])


def state(site, *references):
    """The objects, less what any write changes."""
    found = [site.get(reference) for reference in references]
    for each in found:
        for key in ("resourceVersion", "generation"):
            each["metadata"].pop(key, None)
        for entry in each["metadata"]["managedFields"]:
            if entry["manager"] == "helm-adopt":
                entry.pop("time", None)  # the server ignores a write that changes only this
        each["metadata"]["managedFields"].sort(key=lambda entry: (entry["manager"], entry["operation"]))
    return found


def cut_off(site, write, *args):
    """Run a command whose nth write is refused, with all later ones. False when it has fewer writes than that."""
    with Relay(site.control_plane) as relay:
        rule = relay.on_write(nth=write, times=None).answer(403)
        result = site.adopt(*args, env=relay.env(site), expect=None)
    assert result.code == (1 if rule.hits else 0), result
    return bool(rule.hits)


def user_with(site, *rules):
    """The `env=` of a user who has only these rights, as (group, resource, verbs), in the site's namespace."""
    user, rbac = site.unique("limited"), "rbac.authorization.k8s.io"
    role = [{"apiGroups": [group], "resources": [resource], "verbs": verbs.split()} for group, resource, verbs in rules]
    metadata = {"apiVersion": f"{rbac}/v1", "metadata": {"name": user}}
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": user},
        "subjects": [{"kind": "User", "name": user}],
    }
    site.create({**metadata, "kind": "Role", "rules": role}, {**metadata, "kind": "RoleBinding", **binding})
    return {"KUBECONFIG": site.kubeconfig_for(user)}
