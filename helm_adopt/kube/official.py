"""All that we import from the official client. Two threads that each import a part of it could deadlock."""

import sys
from importlib.util import find_spec, module_from_spec

# First, since another thread may be importing it, and its imports and the client's could wait for each other.
import urllib3  # noqa: F401

from helm_adopt.model.refs import Json

# The __init__ of each only imports all its parts, and with them pydantic, websockets and more.
for package in ("kubernetes", "kubernetes.utils"):
    if package not in sys.modules and (spec := find_spec(package)):
        sys.modules[package] = module_from_spec(spec)

from kubernetes.client.configuration import Configuration  # noqa: E402
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies  # noqa: E402
from kubernetes.utils.quantity import parse_quantity  # noqa: E402

__all__ = ["Configuration", "RESTClientObject", "load_user", "parse_quantity", "should_bypass_proxies"]


def load_user(user: Json) -> None:
    """Has the client's loader log in as this user of a kubeconfig. It is slow to import, for its OAuth libraries."""
    from kubernetes.config import load_kube_config_from_dict

    document = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": user}],
    }
    configuration = Configuration(proxy="", no_proxy="")
    load_kube_config_from_dict(document, client_configuration=configuration, persist_config=False)  # type: ignore[no-untyped-call]
