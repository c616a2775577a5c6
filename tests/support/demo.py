"""What scripts/demo runs."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import ControlPlane, Site, binaries, installing, objects, processes

NAMESPACE = "production"


def main():
    parser = argparse.ArgumentParser("scripts/demo", description="Show an adoption on a throwaway control plane.")
    parser.add_argument("--shell", action="store_true", help="stay at a prompt there afterwards")
    parser.add_argument("--helm", choices=binaries.HELM, default=binaries.DEFAULT_HELM, help="the version of Helm")
    options = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))

    explain("Starting etcd and kube-apiserver on 127.0.0.1, and installing the plugin. No cluster of yours is touched.")
    with (
        tempfile.TemporaryDirectory(prefix="helm-adopt-demo-") as folder,
        ControlPlane(Path(folder, "control-plane")) as control_plane,
        Site(control_plane, Path(folder, "site"), options.helm) as site,
    ):
        prepare(site)
        adopt(site)
        if options.shell:
            open_shell(site)
    explain("The control plane and its files are gone.")


def prepare(site):
    site.create(objects.manifest("v1", "Namespace", NAMESPACE))
    site.namespace = NAMESPACE
    site.control_plane.write_kubeconfig(site.kubeconfig, NAMESPACE)
    site.env |= {name: os.environ[name] for name in ("TERM", "NO_COLOR") if name in os.environ}
    installing.without_plugin(site).helm("plugin", "install", installing.copy_checkout(site.root / "helm-adopt"))
    app = [objects.secret("app-credentials"), objects.service("web"), objects.deployment("web")]
    shutil.move(site.chart(*app), site.folder / "chart")
    site.apply(*app)


def adopt(site):
    uids = (
        "kubectl get secret/app-credentials service/web deployment/web -o custom-columns=KIND:.kind,UID:.metadata.uid"
    )
    show(site, "These objects were made with kubectl. Now there is a chart for them.", uids)
    show(site, "Helm refuses them, and names only the first.", "helm install my-app ./chart", expect=1)
    show(site, "See what adoption would change.", "helm adopt my-app ./chart --all-conflicts --dry-run")
    show(site, "Adopt them.", "helm adopt my-app ./chart --all-conflicts --yes")
    show(site, "The same deploy passes.", "helm install my-app ./chart")
    show(site, "They are still the same objects.", uids)


def show(site, comment, command, expect=0):
    explain(comment)
    print(f"$ {command}", flush=True)
    done = subprocess.run(command.split(), env=site.env, cwd=site.folder, stdin=subprocess.DEVNULL, stderr=sys.stdout)
    if done.returncode != expect:
        sys.exit(f"Error: that command exited with {done.returncode}, not {expect}.")


def open_shell(site):
    explain("helm and kubectl here reach the throwaway cluster. Try `helm adopt --help`. Type `exit` to clean up.")
    shell = ["bash", "--norc", "-i"] if shutil.which("bash") else ["sh", "-i"]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is now the shell's
    subprocess.run(shell, env=site.env | {"PS1": "demo$ "}, cwd=site.folder)


def explain(comment):
    print(f"\n# {comment}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (binaries.MissingProgram, processes.ServerFailed, AssertionError) as error:
        sys.exit(f"Error: {error}")
