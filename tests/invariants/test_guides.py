"""Runs the commands of each walk-through, and compares their output with the page. UPDATE_GOLDEN=1 rewrites it."""

import os
import re

import pytest

from tests.support import only_helm
from tests.support.demo import GUIDES, NAMESPACE, give_example
from tests.support.golden import stable

STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
END = "--- end of a command ---"


@pytest.mark.plain_helm
@only_helm("4.2")
@pytest.mark.parametrize("page", sorted(set(GUIDES.glob("*.md")) - {GUIDES / "README.md"}), ids=lambda page: page.stem)
def test_the_page_shows_what_its_commands_print(site_on, running_plane, page):
    site = site_on(running_plane, "site")
    give_example(site)
    text = page.read_text()
    commands = [command.replace(NAMESPACE, site.namespace) for command, _ in STEP.findall(text)]

    script = "".join(f"{command}\necho '{END}'\n" for command in commands)
    outputs = stable(site.shell(f"exec 2>&1\n{script}", timeout=300).stdout, site).split(f"{END}\n")

    true = STEP.sub(lambda step: f"$ {step[1]}\n{outputs.pop(0)}", text)
    if os.environ.get("UPDATE_GOLDEN"):
        page.write_text(true)
    assert commands and true == page.read_text()
