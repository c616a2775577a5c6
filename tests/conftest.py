import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ControlPlane, Site, binaries
from tests.support.gitops import gitops_control_plane

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith("tests/unit/"):
            item.add_marker("unit")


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


@pytest.fixture
def helm_version():
    """`each_helm`, `every_helm` and `only_helm` override this."""
    return binaries.DEFAULT_HELM


@pytest.fixture
def site(control_plane, helm_version, tmp_path):
    with Site(control_plane, tmp_path / "site", helm_version) as made:
        yield made


@pytest.fixture
def old_site(old_control_plane, helm_version, tmp_path):
    with Site(old_control_plane, tmp_path / "old-site", helm_version) as made:
        yield made


@pytest.fixture
def blog(control_plane, helm_version, tmp_path):
    """A second site, for showing what happens without the plugin."""
    with Site(control_plane, tmp_path / "blog", helm_version) as made:
        yield made


@pytest.fixture(scope="session")
def gitops_plane(tmp_path_factory):
    with gitops_control_plane(tmp_path_factory.mktemp("gitops-plane")) as plane:
        yield plane
