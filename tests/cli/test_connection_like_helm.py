"""Helm itself, the plugin under Helm, and a Helm that the plugin starts all act as one user in one namespace."""

import re
import shlex
import sys

import pytest

from tests.support import each_helm
from tests.support.logins import REFUSED, Logins
from tests.support.site import CHECKOUT, write_script

# Both list Secrets as a user without rights, so that the server's refusal names the user and the namespace.
PROBE = """
import os, subprocess, sys
from helm_adopt.cli.connection_flags import connection_words, split_connection_flags
from helm_adopt.helm.environment import helm_environment
from helm_adopt.kube.transport import Transport
from helm_adopt.model.errors import AdoptError

as_kubectl = "HELM_PLUGIN_DIR" not in os.environ
settings, rest = split_connection_flags(sys.argv[1:], os.environ, as_kubectl=as_kubectl)
if rest == ["words"]:
    sys.exit(print(*connection_words(settings, as_kubectl=as_kubectl)))
try:
    transport = Transport(settings, os.environ, lambda line: None)
    transport.request("GET", f"/api/v1/namespaces/{transport.namespace}/secrets")
except AdoptError as error:
    print(error.cause)
    if hasattr(error, "status"):
        subprocess.run(["helm", "list"], env=helm_environment(settings, os.environ))
"""


@pytest.fixture
def logins(site):
    code = f"import sys; sys.path.insert(0, {str(CHECKOUT)!r})\n{PROBE}"
    for command in ("helm-adopt", "kubectl-adopt"):
        write_script(site.bin / command, f'exec {shlex.join([sys.executable, "-I", "-c", code])} "$@"')
    with Logins(site) as made:
        yield made


def refused_as(text):
    found = re.search(r'User "(.*?)" cannot list resource "secrets".* namespace "(.*?)"', text)
    return " in ".join(found.groups()) if found else REFUSED


def two_contexts(logins, user=None):
    second = logins.config(logins.token("bob"), logins.cluster(logins.relay.url), "second", namespace="two")
    return [logins.config(user, namespace="one"), second]


def through_helm(logins, configs, *flags, env=None):
    """The outcome on which all three agree, and the groups that they impersonate if they go through the relay."""
    __tracebackhide__ = True
    env = logins.environment(configs, env) | {"KUBERNETES_MASTER": f"http://127.0.0.1:{logins.relay.port}"}
    logins.relay.reset()
    helm = refused_as(logins.site.helm("list", *flags, env=env, expect=1).stderr)
    helms_requests = list(logins.relay.requests)
    logins.relay.reset()
    plugin = logins.site.adopt(*flags, env=env)
    assert refused_as(plugin.stdout) == refused_as(plugin.stderr) == helm, str(plugin)
    if not helms_requests:
        assert logins.relay.requests == []
        return helm
    assert {request.from_plugin for request in logins.relay.requests} == {True, False}
    requests = helms_requests + logins.relay.requests
    (groups,) = {frozenset(request.headers.get_all("Impersonate-Group", ())) for request in requests}
    return " ".join([f"{helm} at the relay", *sorted(groups)])


@each_helm
def test_context_and_namespace(logins):
    configs = two_contexts(logins)
    assert through_helm(logins, configs) == "alice in one"
    assert through_helm(logins, configs, "-nthree", "--kube-context", "second") == "bob in three at the relay"
    inherited = {"HELM_KUBECONTEXT": "second", "HELM_NAMESPACE": "four"}
    assert through_helm(logins, configs, "--kube-context=main", env=inherited) == "alice in four"
    assert through_helm(logins, configs, "--kube-context", "third") == REFUSED


@each_helm
def test_the_kubeconfig_flag(logins):
    first, second = two_contexts(logins)
    path = logins.write("with space", second)
    assert through_helm(logins, [first], "--kubeconfig", path) == "bob in two at the relay"
    assert logins.site.adopt("words", "--kubeconfig", path).stdout == f"--kubeconfig {path}\n"
    assert logins.site.adopt("words", env={"KUBECONFIG": path}).stdout == "\n"
    assert "cannot read the kubeconfig" in logins.site.adopt("--kubeconfig=missing").stdout


@each_helm
def test_token_server_and_impersonation(logins):
    flags = ["--kube-apiserver", logins.relay.url, "--kube-token", logins.tokens["admin"], "--kube-as-user", "dave"]
    flags += ["--kube-as-group", "a", "--kube-as-group=b"]
    assert through_helm(logins, two_contexts(logins), *flags) == "dave in one at the relay a b"


@each_helm
def test_what_a_token_flag_does_not_replace(logins):
    flags = ["--kube-token", logins.tokens["bob"]]
    certificate = logins.plane.client_certificate("carol")
    assert through_helm(logins, two_contexts(logins, certificate), *flags) == "carol in one"
    user = {"tokenFile": logins.write("token", logins.tokens["alice"])}
    assert through_helm(logins, two_contexts(logins, user), *flags) == "alice in one"


@each_helm
def test_trust(logins):
    configs = [logins.config(cluster=logins.cluster(certificate_authority_data=None, tls_server_name="wrong.example"))]
    ca = ["--kube-ca-file", logins.plane.ca_file]
    assert through_helm(logins, configs, *ca) == REFUSED
    assert through_helm(logins, configs, *ca, "--kube-tls-server-name", "localhost") == "alice in default"
    assert through_helm(logins, configs, "--kube-insecure-skip-tls-verify=true") == "alice in default"


def test_a_login_program_can_ask_on_the_terminal(logins):
    ask = 'printf "Code: " >&2; read -r code; test "$code" = 1234 || exit 1'
    config = logins.config(logins.program(logins.token("bob"), first=ask, interactiveMode="Always"))
    screen = logins.site.on_terminal(env=logins.environment([config]), answers=["1234"] * 3).stdout
    assert screen.count('User "bob" cannot list') == 2


@each_helm
def test_under_kubectl_helm_follows_kubectls_flags_and_not_its_own_variables(logins):
    env = logins.environment(two_contexts(logins), {"HELM_KUBEASUSER": "eve", "HELM_NAMESPACE": "elsewhere"})
    result = logins.site.kubectl("adopt", "--context", "second", env=env)
    assert refused_as(result.stdout) == refused_as(result.stderr) == "bob in two"
