"""A deploy that would change a Secret of the release, or replace one by a hook."""

import re

from tests.support import each_helm, objects, only_helm
from tests.support.live import password, patch
from tests.support.objects import claim, config_map, deployment, failing_hook, manifest, secret, with_container
from tests.support.records import delete_records

RANDOM = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {password: {{ randAlphaNum 16 | b64enc }} }"
CHOSEN = RANDOM.replace("randAlphaNum 16", ".Values.password")
CERTIFICATE = """{{ $ca := genCA "ca" 1 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ b64enc $ca.Cert }}, tls.key: {{ b64enc $ca.Key }} }"""


def paste_undo(site, said):
    site.shell(re.search(r"To put them back: (.*)", said)[1])


@each_helm
def test_a_password_drawn_anew_blocks_unless_it_always_was(site):
    chart = site.chart(RANDOM)
    site.helm("install", "app", chart)
    first = password(site)

    assert "which the chart draws anew at random" in site.adopt("upgrade", "app", chart, expect=3).stderr
    assert password(site) == first
    site.helm("upgrade", "app", chart)
    assert password(site) != first
    assert "warning [secret-change]" in site.adopt("upgrade", "app", chart).stderr


def test_a_chosen_password_goes_ahead_by_name_and_is_no_history_of_randomness(site):
    chart = site.chart(CHOSEN)
    site.helm("install", "app", chart, "--set", "password=first-choice")

    said = site.adopt("upgrade", "app", chart, "--set", "password=second-choice", "--deny", "warnings").stderr

    assert "note [secret-change]: the deploy changes data.password" in said
    assert "choice" not in said
    assert password(site) == "second-choice"
    site.adopt("upgrade", "app", site.chart(RANDOM), expect=3)
    site.adopt("upgrade", "app", chart, "--set", "password=third-choice", "--deny", "secret-change", expect=3)


def test_a_certificate_made_anew_is_a_warning(site):
    site.helm("install", "app", site.chart(CERTIFICATE))
    assert (
        "warning [secret-change]: the deploy changes data.tls.crt, data.tls.key"
        in site.adopt("upgrade", "app", site.chart(CERTIFICATE)).stderr
    )


@only_helm("4.2")
def test_a_value_that_someone_else_set_blocks_under_any_flag_and_can_be_put_back(site):
    chart = site.chart(secret("db", {"password": ""}))
    site.helm("install", "app", chart)
    patch(site, "secret/db", {"stringData": {"password": "made-at-run-time"}}, manager="operator")
    for flags in (("--force-conflicts",), ("--server-side=false",), ("--server-side=false", "--force-replace")):
        assert "which someone else has set" in site.adopt("upgrade", "app", chart, *flags, expect=3).stderr

    said = site.adopt("upgrade", "app", chart, "--force-conflicts", "--allow", "secret-change").stderr
    assert password(site) == ""
    paste_undo(site, said)

    assert password(site) == "made-at-run-time"
    site.adopt("upgrade", "app", chart, expect=3)
    site.adopt("upgrade", "app", chart, "--allow", "secret-change")


def test_a_failed_atomic_deploy_puts_back_a_value_that_no_revision_has(site):
    site.helm("install", "app", site.chart(secret("db")))
    patch(site, "secret/db", {"stringData": {"password": "rotated-by-hand"}})
    chart = site.chart(secret("db"), failing_hook("post-upgrade"))
    site.adopt("upgrade", "app", chart, "--allow", "secret-change", site.atomic, expect=1)
    assert password(site) == "rotated-by-hand"


def test_an_adopted_or_deleted_secret_can_be_put_back_alone(site):
    site.create(secret("db"))
    said = site.adopt(
        "install", "app", site.chart(secret("db", {"password": "changeme"})), "--allow", "secret-change"
    ).stderr
    run = site.adopt_json("history")["runs"][0]["run"]
    assert "has neither changed nor saved secret/other" in site.adopt("undo", run, "secret/other", expect=1).stderr
    assert f"undo {run} secret/db" in site.adopt("undo", run, expect=3).stdout
    paste_undo(site, said)
    assert password(site) == "hunter2"

    said = site.adopt("upgrade", "app", site.chart(config_map("conf")), "--allow", "data-loss").stderr
    assert "Helm leaves it running for its keep annotation" in said
    site.adopt("upgrade", "app", site.chart(secret("other")))
    patch(site, "secret/other", {"stringData": {"password": "set-by-hand"}})
    paste_undo(site, site.adopt("uninstall", "app").stderr)
    assert password(site, "secret/other") == "set-by-hand"


def test_a_key_that_a_workload_still_names_is_not_removed(site):
    reader = with_container(
        deployment("web"), env=[{"name": "P", "valueFrom": {"secretKeyRef": {"name": "db", "key": "old"}}}]
    )
    site.helm("install", "app", site.chart(reader, secret("db", {"old": "value-1", "idle": "value-2"})))

    said = site.adopt("upgrade", "app", site.chart(reader, secret("db", {"new": "value-1"})), expect=3).stderr

    assert "data.old, which deployment/web still names" in said
    assert "note [secret-change]: the deploy changes data.idle" in said
    site.adopt("upgrade", "app", site.chart(deployment("web"), secret("db", {"new": "value-1"})))


def test_the_first_deploy_after_a_rebuild_is_checked_like_an_adoption(site):
    site.helm("install", "app", site.chart(secret("db")))
    delete_records(site)
    site.adopt("release", "rebuild", "app", "--yes")
    chart = site.chart(secret("db", {"password": "the-charts-default"}))
    assert "blocked [secret-change]" in site.adopt("upgrade", "app", chart, expect=3).stderr


def test_a_hook_annotation_is_no_proof_that_the_hook_made_it(site):
    hook = {"helm.sh/hook": "pre-install,pre-upgrade"}
    site.create(secret("db", annotations=hook), claim("files", annotations=hook))
    fresh = manifest("v1", "Secret", "db", {"annotations": hook}, stringData={"password": "{{ randAlphaNum 9 }}"})
    chart = site.chart(fresh, claim("files", annotations=hook))

    assert site.adopt("install", "app", chart, expect=3).stderr.count("blocked [hook-replaces-object]") == 2

    said = site.adopt("install", "app", site.chart(fresh), "--allow", "hook-replaces-object").stderr
    assert "hook-replaces-object" not in site.adopt("upgrade", "app", site.chart(fresh)).stderr
    paste_undo(site, said)
    assert password(site) == "hunter2"
    site.adopt("upgrade", "app", site.chart(fresh), expect=3)


def test_a_hook_that_draws_its_password_anew_warns(site):
    hook = objects.secret("db", annotations={"helm.sh/hook": "pre-install,pre-upgrade"})
    chart = site.chart(hook | {"data": {"password": "{{ randAlphaNum 16 | b64enc }}"}})
    site.helm("install", "app", chart)

    said = site.adopt("upgrade", "app", chart, "--deny", "warnings", expect=3).output
    assert "another random value of data.password" in said
    site.adopt("upgrade", "app", site.chart(hook), "--deny", "warnings")
