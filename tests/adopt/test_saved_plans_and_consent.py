"""Saved plans, and Markdown for a pull request."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support import Site
from tests.support.live import is_adopted, patch
from tests.support.objects import config_map, deployment, secret
from tests.support.reports import findings, outcomes


@pytest.fixture
def saved(site):
    site.apply(secret("db"), deployment("web"))
    chart = site.chart(secret("db"), deployment("web", image="example.com/app:2"))
    return site.adopt_json(
        "app", chart, "--all-conflicts", "--dry-run", "--save-plan", "plan.json", "--set", "a=hunter2"
    )


def test_what_was_reviewed_is_what_is_written_and_a_status_update_does_not_matter(site, saved):
    text = (site.folder / "plan.json").read_text()
    assert json.loads(text)["format"] == 1
    assert "hunter2" not in text
    assert site.get("secret/db")["data"]["password"] not in text
    site.api(
        "PATCH", site.path("deployment/web") + "/status", {"status": {"replicas": 1}}, "application/merge-patch+json"
    )
    (site.folder / "plan.json").write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")

    applied = site.adopt_json("apply", "plan.json")

    assert [each["changes"] for each in applied["objects"]] == [each["changes"] for each in saved["objects"]]
    assert outcomes(applied) == {"db": "adopted", "web": "adopted"}
    assert "Nothing to do" in site.adopt("apply", "plan.json").stdout
    site.adopt("undo")
    assert not is_adopted(site, "secret/db")


def recreate(site):
    site.api("DELETE", site.path("deployment/web"))
    site.apply(deployment("web"))


def edit_file(site):
    file = site.folder / "plan.json"
    file.write_text(file.read_text().replace('"intent": "adopt"', '"intent": "recreate"'))


@pytest.mark.parametrize(
    "change",
    [
        recreate,
        edit_file,
        lambda site: patch(site, "secret/db", {"stringData": {"password": "rotated"}}),
        lambda site: patch(site, "deployment/web", {"spec": {"replicas": 9}}),
        lambda site: site.helm("install", "app", site.chart(config_map("other"))),
    ],
    ids=["re-created", "file edited", "secret rotated", "spec changed", "helm ran"],
)
def test_a_change_that_matters_makes_the_plan_outdated(site, saved, change):
    change(site)

    assert "plan-outdated" in findings(site.adopt_json("apply", "plan.json", "--yes", expect=3), "blocker")
    assert not is_adopted(site, "secret/db")


@pytest.mark.parametrize("reviewed", [False, True])
def test_a_move_with_a_chart_also_takes_what_take_ownership_left_in_the_old_release(site, reviewed):
    chart = site.chart(secret("db"))
    site.helm("install", "old", chart)
    site.helm("install", "app", chart, "--take-ownership")

    if reviewed:
        site.adopt("app", chart, "--all-conflicts", "--from-release", "old", "--dry-run", "--save-plan", "plan.json")
    site.adopt(*(("apply", "plan.json") if reviewed else ("upgrade", "app", chart, "--from-release", "old")), "--yes")

    site.helm("uninstall", "old")
    assert site.get("secret/db")


def test_a_plan_is_refused_on_another_cluster(site, saved, old_control_plane, tmp_path):
    with Site(old_control_plane, tmp_path / "other") as other:
        assert "another cluster" in other.adopt("apply", site.folder / "plan.json", expect=3).stdout


def test_accepted_risks_and_deletions_carry_over_and_a_blocked_plan_is_not_saved(site):
    site.create(secret("db"))
    words = ("app", "secret/db", "--recreate", "--dry-run", "--save-plan", "plan.json")
    site.adopt(*words, expect=3)
    assert not (site.folder / "plan.json").exists()
    site.adopt(*words, "--allow", "data-loss")

    assert "--yes" in site.adopt("apply", "plan.json", expect=1).stderr
    site.adopt("apply", "plan.json", "--yes")

    assert site.get("secret/db") is None


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not a saved plan"),
        ("kind: Secret", "not a saved plan"),
        ('{"kind": "helm-adopt-plan", "format": 2}', "newer"),
    ],
)
def test_a_file_that_is_no_plan_is_an_error(site, content, said):
    (site.folder / "plan.json").write_text(content)

    assert said in site.adopt("apply", "plan.json", expect=1).stderr


def test_saving_replaces_an_earlier_plan_and_no_other_file(site, saved):
    (site.folder / "values.yaml").write_text("mine: true")

    site.adopt("app", "secret/db", "--dry-run", "--save-plan", "plan.json")
    site.adopt("app", "secret/db", "--dry-run", "--save-plan", "values.yaml", expect=1)

    assert (site.folder / "values.yaml").read_text() == "mine: true"


def test_markdown_has_counts_and_findings_first_and_nothing_breaks_out(site):
    hostile = "```\n</details><img src=x> [link](http://x) | @someone\n````\n# heading"
    site.create(config_map("conf", {"key": hostile}, labels={"app.kubernetes.io/managed-by": "other"}))
    patch(
        site, "configmap/conf", {"metadata": {"annotations": {"meta.helm.sh/release-name": hostile}}}, manager="<b>|`x`"
    )

    text = site.adopt("app", site.chart(config_map("conf")), "--all-conflicts", "--dry-run", "-o", "markdown").stdout

    assert text.index("1 to adopt") < text.index("stale-release") < text.index("<details>")
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert set(re.findall(r"<(\w+)", html)) <= {
        *("h3", "p", "strong", "table", "thead", "tbody", "tr", "th", "td", "br"),
        *("code", "pre", "details", "summary"),
    }
    assert html.count("<details>") == html.count("</details>") == 1
    assert "@someone" not in re.sub(r"<pre>.*?</pre>", "", html, flags=re.S)
