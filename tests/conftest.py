import contextlib
import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ControlPlane, Site, binaries, warm
from tests.support.gitops import gitops_control_plane

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Helm spends half its start parsing the English catalogue of kubectl's help. The Korean one has only a few help titles,
# and no other program switches to it, since no locale has this encoding.
_QUICK_HELM_START = {"LC_MESSAGES": "ko_KR.none"}

_CLUSTER_FIXTURES = {"control_plane", "old_control_plane", "gitops_plane", "running_plane", "warm_plugin"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _CLUSTER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("cluster")
    # The tests of a further control plane come last and together, so that it starts once and does not idle.
    further = ("gitops_plane", "old_control_plane", "running_plane")
    # Among them the long ones come first, so that no worker ends alone.
    items.sort(key=lambda item: ([each in item.fixturenames for each in further], not item.get_closest_marker("long")))


def pytest_configure():
    # Go's programs wake each other thousands of times a second. On busy cores, fewer switches save a tenth of the time.
    if "PYTEST_XDIST_WORKER" in os.environ and sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            Path("/proc/self/timerslack_ns").write_text("2000000")


def pytest_collection_finish():
    gc.freeze()  # or each collection walks all tests again


def serve(tmp_path_factory, version):
    folder = tmp_path_factory.mktemp("control-plane")
    with ControlPlane(folder, version) as running:
        yield running
    shutil.rmtree(folder / "etcd")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    yield from serve(tmp_path_factory, binaries.DEFAULT_KUBERNETES)


@pytest.fixture(scope="session")
def old_control_plane(tmp_path_factory):
    yield from serve(tmp_path_factory, "1.21")


@pytest.fixture(scope="session")
def running_plane(tmp_path_factory):
    """A control plane whose garbage collector, StatefulSet controller and volume binder run all the time."""
    for plane in serve(tmp_path_factory, binaries.DEFAULT_KUBERNETES):
        with plane.controllers("garbagecollector", "statefulset", "persistentvolume-binder"):
            yield plane


@pytest.fixture(scope="session")
def gitops_plane(tmp_path_factory):
    with gitops_control_plane(tmp_path_factory.mktemp("gitops-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def warm_plugin(tmp_path_factory):
    with warm.serving(tmp_path_factory.mktemp("warm")) as address:
        yield address


@pytest.fixture
def helm_version():
    """`each_helm`, `every_helm` and `only_helm` override this."""
    return binaries.DEFAULT_HELM


@pytest.fixture
def site_on(request, helm_version, warm_plugin, tmp_path):
    """Makes a site on a control plane, in a folder of this name."""
    settings = (helm_version, warm_plugin, any(map(request.node.get_closest_marker, ("plain_helm", "main_path"))))
    with contextlib.ExitStack() as stack:

        def make(plane, name):
            site = stack.enter_context(Site(plane, tmp_path / name, *settings))
            site.env |= _QUICK_HELM_START
            return site

        yield make


@pytest.fixture
def site(site_on, control_plane):
    return site_on(control_plane, "site")


@pytest.fixture
def blog(site_on, control_plane):
    """A second site, for showing what happens without the plugin."""
    return site_on(control_plane, "blog")


@pytest.fixture
def old_site(site_on, old_control_plane):
    return site_on(old_control_plane, "old-site")


@pytest.fixture
def gitops_site(site_on, gitops_plane):
    return site_on(gitops_plane, "site")
