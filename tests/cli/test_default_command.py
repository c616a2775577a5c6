"""A command's name that was a valid release name before it was a command still is one."""

import pytest

from helm_adopt.cli.default_command import ALSO_RELEASE_NAMES
from tests.support.objects import config_map
from tests.support.reports import outcomes

NAMES = ("scan", "values", "chart", "rollback", "uninstall")


def test_each_of_the_names_is_tried_below():
    assert set(NAMES) == ALSO_RELEASE_NAMES


@pytest.mark.parametrize("release", NAMES)
def test_every_form_of_adoption_takes_the_name_for_a_release(site, release):
    site.create(config_map("conf", labels={"pick": "me"}))
    chart = site.chart(config_map("conf"))

    for words in (("cm/conf",), ("cm", "conf"), ("cm", "-l", "pick=me"), (chart, "--all-conflicts")):
        plan = site.adopt_json(release, *words, "--dry-run")
        assert (plan["release"]["name"], outcomes(plan)) == (release, {"conf": "to-adopt"})


def test_a_line_that_is_no_adoption_is_the_command(site):
    site.create(config_map("conf", labels={"pick": "me"}))

    assert site.adopt_json("scan", "-l", "pick=me")["objects"][0]["madeBy"] == "kubectl-create"
    assert site.adopt_json("chart", "cm", "cm", "conf", "--dir", "made")["release"]["name"] == "cm"
    assert "--dir" in site.adopt("chart", "shop", "cm/conf", expect=1).stderr
