"""What tests import: real programs, a real control plane, and a `Site` in which to run them."""

import pytest

from tests.support.api import ApiError
from tests.support.control_plane import ControlPlane
from tests.support.processes import Result, eventually
from tests.support.site import Site

__all__ = [
    "ApiError",
    "ControlPlane",
    "Result",
    "Site",
    "each_helm",
    "eventually",
    "every_helm",
    "helms_of_main_paths",
    "only_helm",
]


def only_helm(*versions):
    """Run a test once for each of these versions of Helm, which `site` then uses."""
    return pytest.mark.parametrize("helm_version", versions, ids=[f"helm{version}" for version in versions])


each_helm = only_helm("3.19", "4.2")
every_helm = only_helm("3.9", "3.19", "4.2")


helms_of_main_paths = only_helm("3.9", "3.19", "4.0", "4.2")
