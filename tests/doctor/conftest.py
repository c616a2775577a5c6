"""doctor searches every namespace, so each module here gets a server that no other has left releases on."""

import pytest

from tests.conftest import serve
from tests.support import binaries


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    yield from serve(tmp_path_factory, binaries.DEFAULT_KUBERNETES)
