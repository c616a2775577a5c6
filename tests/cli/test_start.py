"""What a command loads, and what happens before its first request."""

import subprocess
import sys

import pytest

from tests.support.live import is_adopted
from tests.support.logins import Logins
from tests.support.objects import config_map
from tests.support.site import CHECKOUT

# Most of a short run is imports. Before adding to these, see whether the import can wait until it is needed.
PACKAGES = {"adopt", "cli", "engine", "files", "go_yaml", "helm", "kube", "model", "owners", "session", "threads"}
ONLY_THESE_OF = {
    "cli.commands": {"adopt"},
    "forecast": {"answers"},
    "release_state": {"target"},
}
UNUSED_LIBRARIES = {
    "kubernetes.config",
    "kubernetes.dynamic",
    "oauthlib",
    "pydantic",
    "requests",
    "rich",
    "ruamel",
    "websocket",
}


@pytest.mark.parametrize(("line", "wrong"), [("Bad_Name cm/x", "Bad_Name"), ("app cm/", "cm")])
def test_wrong_usage_starts_no_login_program(site, line, wrong):
    with Logins(site) as logins:
        user = logins.program(logins.token("admin"), first=f"touch {site.folder}/ran")
        env = {"KUBECONFIG": logins.write("config", logins.config(user))}

    assert f'"{wrong}"' in site.adopt(*line.split(), env=env, expect=1).stderr
    assert not (site.folder / "ran").exists()

    site.adopt("scan", env=env)
    assert (site.folder / "ran").exists()


def test_a_plain_adoption_imports_only_what_it_needs(site):
    site.create(config_map("settings"))
    code = (
        "import os, sys; from helm_adopt.cli.main import run; run(sys.argv[1:], os.environ, 'helm adopt'); "
        "print(*sys.modules.copy())"
    )

    output = site.run(sys.executable, "-c", code, "app", "configmap/settings", env={"PYTHONPATH": CHECKOUT}).stdout

    loaded = set(output.splitlines()[-1].split())
    ours = {name.removeprefix("helm_adopt.") for name in loaded if name.startswith("helm_adopt.")}
    assert is_adopted(site, "configmap/settings")
    assert {name.partition(".")[0] for name in ours} <= {*PACKAGES, *ONLY_THESE_OF}
    for package, modules in ONLY_THESE_OF.items():
        assert {name.removeprefix(f"{package}.") for name in ours if name.startswith(f"{package}.")} <= modules
    assert not loaded & UNUSED_LIBRARIES


def test_the_client_loads_urllib3_before_anything_that_could_deadlock_with_it():
    code = "import sys, helm_adopt.kube.official; print(*sys.modules)"  # in the order in which their imports end
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).split()
    assert not [name for name in loaded[: loaded.index("urllib3")] if name.startswith(("kubernetes.", "pydantic"))]
