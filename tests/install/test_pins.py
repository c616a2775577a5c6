import re
import runpy

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.site import CHECKOUT


def pins(path):
    return {line.removesuffix(" \\") for line in (CHECKOUT / path).read_text().splitlines() if line[:1].isalnum()}


def test_every_pin_of_the_plugin_has_a_hash():
    hashed = re.findall(r"^(\w.*) \\\n +--hash=sha256:", (CHECKOUT / "requirements.txt").read_text(), re.M)
    assert set(hashed) == pins("requirements.txt")


def test_the_plugin_pins_every_dependency_within_its_range():
    pinned = {pin.name: str(pin.specifier) for pin in map(Requirement, pins("requirements.txt"))}
    assert all(re.fullmatch(r"==[\w.]+", specifier) for specifier in pinned.values())
    listed = re.search(r"^dependencies = \[(.*?)^\]", (CHECKOUT / "pyproject.toml").read_text(), re.M | re.S)[1]
    wanted = [Requirement(text) for text in re.findall(r'^ +"(.*?)"', listed, re.M)]
    assert wanted
    assert [want for want in wanted if pinned[canonicalize_name(want.name)][2:] not in want.specifier] == []


def test_each_package_that_the_set_up_tries_is_spelled_as_in_the_pins():
    tried = runpy.run_path(str(CHECKOUT / "scripts/plugin/inventory.py"))["IN_USE"]
    assert tried.keys() <= {pin.partition("==")[0] for pin in pins("requirements.txt")}


def test_the_tests_run_on_the_versions_that_the_plugin_installs():
    def versions(path):
        return {line.partition(" ;")[0] for line in pins(path)}

    assert versions("requirements.txt") <= versions("tests/requirements.txt")
    assert versions("tests/requirements-fetch.txt") <= versions("tests/requirements.txt")
