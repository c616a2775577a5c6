"""Users with few rights."""

import re

import yaml

from tests.support.objects import manifest
from tests.support.site import CHECKOUT

RBAC = "rbac.authorization.k8s.io"
MANUAL = (CHECKOUT / "docs/rights.md").read_text()


ROLES = {
    role["metadata"]["name"]: role for role in yaml.safe_load_all(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
}


def user_with_roles(site, *names):
    """The `env=` of a user who has only these Roles of the manual, in the site's namespace."""
    return _user_bound_to(site, [ROLES[name] for name in names])


def user_with(site, *rules):
    """The `env=` of a user who has only these rights, as (group, resource, verbs), in the site's namespace."""
    rules = [{"apiGroups": [group], "resources": [kind], "verbs": verbs.split()} for group, kind, verbs in rules]
    return _user_bound_to(site, [manifest(f"{RBAC}/v1", "Role", site.unique("limited"), rules=rules)])


def _user_bound_to(site, roles):
    user = site.unique("user")
    for role in roles:
        name = role["metadata"]["name"]
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
            "subjects": [{"kind": "User", "name": user}],
        }
        site.create(role, manifest(f"{RBAC}/v1", "RoleBinding", name, **binding))
    return {"KUBECONFIG": site.kubeconfig_for(user)}
