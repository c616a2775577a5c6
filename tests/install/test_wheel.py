"""The Python package, installed and run outside the checkout."""

import shutil
import sys

import pytest

from helm_adopt import __version__
from tests.support import installing, objects
from tests.support.site import CHECKOUT, COMMANDS


def as_wheel(site, source):
    site.run("uv", "build", "--python", sys.executable, "--out-dir", site.root / "dist", source)
    return next((site.root / "dist").glob("*.whl"))


def as_git_url(site, source):
    return f"git+{installing.commit_all(site, source)}"


@pytest.mark.parametrize("publish", [as_wheel, as_git_url])
def test_both_commands_adopt_without_helm(site, publish):
    installing.without_plugin(site)
    source, tool = installing.copy_checkout(site.root / "source"), site.root / "tool"
    site.run("uv", "venv", "--python", sys.executable, tool)
    site.run("uv", "pip", "install", "--python", tool, "-c", CHECKOUT / "requirements.txt", publish(site, source))
    shutil.rmtree(source)
    for command in COMMANDS:
        assert (tool / "bin" / command).exists()
        (site.bin / command).symlink_to(tool / "bin" / command)
    wanted = [objects.secret("first"), objects.secret("second")]
    site.create(*wanted)
    chart = site.chart(*wanted)
    assert "cannot be imported" in site.helm("install", "app", chart, expect=1).stderr

    (site.bin / "helm").unlink()
    only_ours = {"PATH": site.bin}
    assert __version__ in site.run("helm-adopt", "--version", env=only_ours).stdout
    assert "kubectl adopt" in site.kubectl("adopt", "--help", env=only_ours).stdout
    site.run("helm-adopt", "app", "secret/first", env=only_ours)
    site.kubectl("adopt", "app", "secret/second", env=only_ours)

    site.use_helm(site.helm_version)
    site.helm("install", "app", chart)

    (site.bin / "helm-adopt").unlink()
    stand_in = site.run(tool / "bin/helm-adopt", "--helm-binary").stdout.strip()
    assert "Helm will create 0" in site.run(stand_in, "upgrade", "app", chart).stderr
