"""The short cuts that the tests take give the plugin what Helm gives it."""

import json
import os
import shlex
import sys

from tests.support import binaries, each_helm
from tests.support.site import write_script

REPORT = "import json, os, sys; print(json.dumps([os.getppid(), sys.argv[1:], dict(os.environ)]))"


def started_with(result):
    parent, words, variables = json.loads(result.stdout)
    return parent, words, {name: value for name, value in variables.items() if name.startswith(("HELM", "KUBE"))}


@each_helm
def test_the_plugin_gets_the_same_words_and_variables(site, blog):
    for each in (site, blog):  # the second gets what Helm has told the first
        write_script(each.bin / "helm-adopt", f'exec {shlex.join([sys.executable, "-c", REPORT])} "$@"')
        elsewhere = each.control_plane.write_kubeconfig(each.root / "elsewhere", "elsewhere")
        for words, env, is_quick in (
            (("upgrade", "--set", "a b", "-o", "json"), {"HELM_DRIVER": "configmap"}, True),
            (("history",), {"KUBECONFIG": each.kubeconfig_for("alice")}, True),
            (("history", "-n", "other", "--debug"), {}, False),
            (("history", "-ojson", "--wait"), {}, False),
            (("history",), {"HELM_NAMESPACE": "other"}, False),
            (("history",), {"KUBECONFIG": elsewhere}, False),
        ):
            parent, *got = started_with(each.adopt(*words, env=env))
            assert got == list(started_with(each.helm("adopt", *words, env=env))[1:])
            assert (parent == os.getpid()) == is_quick

    asking = ("version", "--template", "{{.Version}}")
    assert site.helm(*asking).stdout == site.run(binaries.helm(site.helm_version), *asking).stdout
