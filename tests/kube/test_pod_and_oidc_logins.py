"""A pod's own credentials, and the legacy OIDC provider.

kubectl reads a pod's credentials only from /var/run/secrets, so those cases state client-go's rules outright.
"""

import base64
import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from helm_adopt.kube.config import target
from helm_adopt.kube.logins import oidc
from tests.support.logins import REFUSED, Logins, encode
from tests.support.relay import Relay, Reply

EXPIRED = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b"{}", b'{"exp": 5}', b"x"))


@pytest.fixture
def logins(site):
    with Logins(site) as made:
        yield made


@pytest.fixture
def account(site):
    """A ServiceAccount's user name, and its token, which is a JWT."""
    site.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "deployer"}})
    token = site.api("POST", site.path("serviceaccount/deployer") + "/token", {"spec": {}})["status"]["token"]
    return f"system:serviceaccount:{site.namespace}:deployer", token


@pytest.fixture
def pod(logins, account, monkeypatch):
    for name, content in {
        "token": account[1],
        "namespace": "pods\n",
        "ca.crt": logins.plane.ca_file.read_text(),
    }.items():
        logins.write(f"pod/{name}", content)
    monkeypatch.setattr(target, "SERVICE_ACCOUNT", logins.folder / "pod")
    return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(logins.relay.port)}


def test_a_pod_without_a_kubeconfig_uses_its_own_credentials(logins, pod, account):
    assert logins.ours(env=pod) == f"{account[0]} at the relay"
    assert logins.ours(env=pod, flags=["--token", logins.tokens["bob"]]) == "bob at the relay"
    transport = logins.transport(env=pod)
    assert (transport.context, transport.namespace) == ("in-cluster", "pods")
    assert logins.transport(env=pod | {"POD_NAMESPACE": "other"}).namespace == "other"


def test_a_kubeconfig_beats_the_pod_except_for_a_namespace_that_it_lacks(logins, pod):
    assert logins.ours(logins.config(), env=pod) == "alice"
    assert logins.transport(logins.config(), env=pod).namespace == "pods"
    assert logins.transport(logins.config(namespace="default"), env=pod).namespace == "default"


@pytest.mark.parametrize("flags", [["--context", "typo"], ["--kubeconfig", "/no/such/file"], ["--as", "dave"]])
def test_a_mistake_in_a_pod_does_not_lead_to_the_pods_cluster(logins, pod, flags):
    assert logins.ours(env=pod, flags=flags) == REFUSED
    assert logins.relay.requests == []


def test_the_pods_token_goes_to_no_other_server(logins, pod):
    flags = ["--server", logins.relay.url, "--certificate-authority", str(logins.plane.ca_file)]
    assert logins.ours(env=pod, flags=flags) == REFUSED
    assert [request.headers["Authorization"] for request in logins.relay.requests] == [None]


@pytest.fixture
def provider(logins, account):
    """An identity provider that trades any refresh token for the ServiceAccount's token."""
    with Relay(logins.plane) as idp:
        discovery = Reply.of({"token_endpoint": f"{idp.url}/token"})
        tokens = Reply.of({"access_token": "a", "token_type": "Bearer", "id_token": account[1]})
        idp.on("GET", "^/.well-known/openid-configuration$", times=None).before(lambda _: discovery)
        idp.on("POST", "^/token$", times=None).before(lambda _: tokens)
        yield idp


def oidc_config(logins, provider, **changes):
    config = {
        "idp-issuer-url": f"{provider.url}/",
        "idp-certificate-authority-data": encode(logins.plane.ca.cert_pem.bytes()),
        "client-id": "kubernetes",
        "id-token": EXPIRED,
        "refresh-token": "hunter2",
    } | {name.replace("_", "-"): value for name, value in changes.items()}
    user = {"auth-provider": {"name": "oidc", "config": {name: value for name, value in config.items() if value}}}
    return logins.config(user)


def test_a_valid_id_token_needs_no_provider(logins, provider, account):
    assert logins.both(oidc_config(logins, provider, id_token=account[1])) == account[0]
    assert provider.requests == []


@pytest.mark.parametrize("id_token", [EXPIRED, None], ids=["expired", "absent"])
def test_an_id_token_is_refreshed_and_the_kubeconfig_left_alone(logins, provider, account, id_token):
    config = oidc_config(logins, provider, id_token=id_token)
    assert logins.kubectl(config) == account[0]
    path = Path(logins.write("ours", json.dumps(config)))
    assert logins.ours(str(path)) == account[0]
    assert dict(parse_qsl(provider.requests[-1].body.decode()))["refresh_token"] == "hunter2"
    assert path.read_text() == json.dumps(config)


def test_a_provider_without_a_ca_is_verified_against_the_systems(logins, provider, account):
    config = oidc_config(logins, provider, idp_certificate_authority_data=None)
    assert logins.both(config) == REFUSED
    assert provider.requests == []
    assert logins.both(config, env={"SSL_CERT_FILE": str(logins.plane.ca_file)}) == account[0]


def test_a_refresh_that_is_refused_or_stalls(logins, provider, monkeypatch):
    config = oidc_config(logins, provider)
    provider.reset()
    provider.on("GET", times=None).before(lambda _: Reply.of({"token_endpoint": f"{provider.url}/token"}))
    provider.on("POST").before(lambda _: Reply.of({"error": "invalid_grant", "error_description": "hunter2"}, 400))
    assert logins.ours(config) == REFUSED
    assert "InvalidGrant" in logins.error.cause and "hunter2" not in logins.error.cause
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0.2)
    provider.on("POST").stall()
    assert logins.ours(config) == REFUSED
    assert "timed out" in logins.error.cause


def test_a_removed_provider_says_what_replaces_it(logins):
    assert logins.both(logins.config({"auth-provider": {"name": "gcp"}})) == REFUSED
    assert "gke-gcloud-auth-plugin" in logins.error.next_step
