"""doctor searches every namespace, so each module here gets servers that no other has left releases on."""

import pytest

from tests.conftest import serve
from tests.support import binaries
from tests.support.gitops import gitops_control_plane


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    yield from serve(tmp_path_factory, binaries.DEFAULT_KUBERNETES)


@pytest.fixture(scope="module")
def gitops_plane(tmp_path_factory):
    with gitops_control_plane(tmp_path_factory.mktemp("gitops-plane")) as plane:
        yield plane
