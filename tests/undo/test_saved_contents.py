"""Undoing a `--recreate`: what the plan shows of the saved object, and what it advises after Helm."""

import pytest

from tests.support.live import patch
from tests.support.objects import deployment, secret, with_container
from tests.support.pasting import paste

COPIED, LITERAL = "copied-from-the-secret", "typed-into-the-manifest"
VARIABLES = [{"name": "COPY", "value": COPIED}, {"name": "DB_PASSWORD", "value": LITERAL}]
WEB = with_container(deployment("web", image="app:1"), env=VARIABLES)


@pytest.mark.parametrize("exists_again", [False, True])
def test_the_plan_shows_what_an_untrusted_run_writes_and_no_secret_value(site, exists_again):
    site.create(secret("db", {"password": COPIED}), WEB)
    run = site.adopt_json("app", "deploy/web", "--recreate", "--yes", env={"HELM_ADOPT_JOURNAL": "cluster"})["run"]
    if exists_again:
        site.create(with_container(deployment("web"), env=VARIABLES[:1]))
    words = ("undo", run, "deploy/web", "--dry-run", "--allow", "untrusted-run")

    text, *others = (site.adopt(*words, "-o", each).output for each in ("text", "json", "markdown"))

    assert "(value hidden)" in text
    assert exists_again or "containers[name=app].image: app:1" in text
    assert not any(value in said for value in (COPIED, LITERAL) for said in (text, *others))


def test_a_copy_of_a_secret_is_hidden_in_what_is_put_back(site):
    site.create(secret("db", {"password": COPIED}), with_container(deployment("web"), env=VARIABLES[:1]))
    run = site.adopt_json("app", "deploy/web", "--recreate", "--yes")["run"]
    site.create(deployment("web"))

    said = site.adopt("undo", run, "deploy/web", "--dry-run").output

    assert "(value hidden)" in said
    assert COPIED not in said


def test_a_password_among_the_values_is_hidden_in_what_is_put_back(site):
    chart = site.chart(with_container(deployment("web"), args=["{{ .Values.password }}", "as-deployed"]))
    given = f"--set=password={COPIED}"
    site.helm("install", "app", chart, given)
    patch(site, "deploy/web", with_container(deployment("web"), args=[COPIED, "by-hand"]))
    site.adopt("upgrade", "app", chart, given, "--allow=setting-lost")
    run = site.adopt_json("history")["runs"][0]["run"]

    said = site.adopt("undo", run, "deploy/web", "--dry-run").output

    assert "args: (value hidden)" in said and COPIED not in said


def test_after_helm_has_made_it_anew_undo_does_not_advise_deleting_it(site):
    site.helm("install", "app", site.chart(deployment("web")))
    site.adopt("upgrade", "app", site.chart(deployment("web", selector={"app": "new"})), "--recreate", "--yes")

    said = site.adopt("undo", expect=3).stdout

    assert "Delete that one" not in said
    paste(site, said, "rollback")
    assert site.get("deployment/web")["spec"]["selector"]["matchLabels"] == {"app": "web"}
