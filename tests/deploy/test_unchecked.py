"""No deploy goes on unchecked: not where a fact cannot be read, and not where things change after the check."""

import json
import threading

from tests.helm.test_charts import served
from tests.support import eventually, only_helm
from tests.support.live import is_adopted, is_there, patch
from tests.support.objects import (
    bound,
    claim,
    config_map,
    database,
    deployment,
    from_secret,
    secret,
    service,
    with_container,
    with_spec,
)
from tests.support.records import statuses
from tests.support.relay import Relay
from tests.support.reports import briefs
from tests.support.users import user_with

CONF, NEW_CONF, FILES = config_map("conf"), config_map("conf", {"key": "new"}), claim("files")
ALL = "get list watch create update patch delete"


def test_records_or_a_secret_that_cannot_be_read_block_each_verb(site):
    site.helm("install", "app", site.chart(secret("db")))
    site.helm("upgrade", "app", site.chart(secret("db"), FILES))
    patch(site, "secret/db", {"stringData": {"password": "rotated-by-hand"}})
    upgrade = ("upgrade", "app", site.chart(secret("db")))

    for path, status, words in (
        ("/secrets$", 500, upgrade),  # only one, since its retries take seconds
        ("/secrets$", 403, ("rollback", "app")),
        ("/secrets$", 403, ("uninstall", "app")),
        ("/secrets/db$", 403, upgrade),
    ):
        with Relay(site.control_plane) as relay:
            relay.on("GET", path, where=lambda each: each.from_plugin, times=None).answer(status, "not today")
            said = site.adopt(*words, env=relay.env(site), expect=3).stderr

        assert "blocked [unverified]" in said and "not today" in said
        assert "Helm will" not in said
        assert relay.writes == []


def test_a_proxys_404_does_not_count_as_an_object_that_is_gone(site):
    site.helm("install", "app", site.chart(CONF, FILES))

    with Relay(site.control_plane) as relay:
        relay.on("GET", "/persistentvolumeclaims/files$", where=lambda each: each.from_plugin).answer(
            404, text="no page"
        )
        said = site.adopt("upgrade", "app", site.chart(CONF), env=relay.env(site)).stderr

    assert "[data-spared]" in said and is_there(site, "pvc/files")


def test_an_allowance_for_a_name_in_two_namespaces_has_to_say_which(site):
    other = site.new_namespace()
    site.helm("install", "app", site.chart(FILES, claim("files", namespace=other)))

    said = site.adopt("uninstall", "app", "--allow", "data-loss:pvc/files", expect=1).stderr
    assert f"--allow data-loss:{other}/pvc/files" in said

    remedy = f"data-loss:{other}/persistentvolumeclaim/files"
    assert f"--allow {remedy}" in site.adopt("uninstall", "app", "--dry-run").stderr

    site.adopt("uninstall", "app", "--allow", remedy)
    assert is_there(site, "pvc/files")
    assert not (gone := site.get("pvc/files", other)) or gone["metadata"]["deletionTimestamp"]


def test_under_a_role_for_the_charts_kinds_only_what_needs_more_is_stopped(site):
    def chart(*others, image="db:1", replicas=2):
        store = database(image=image, replicas=replicas, env=[from_secret("login")])
        store = with_spec(store, persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"})
        return site.chart(store, secret("login"), *others)

    kinds = (("", "secrets"), ("", "configmaps"), ("apps", "statefulsets"))
    env = user_with(site, *((group, kind, ALL) for group, kind in kinds))
    site.helm("install", "app", chart(CONF, secret("shared")), env=env)
    site.create(bound("data-db-1"), with_container(deployment("other"), env=[from_secret("shared")]))

    site.adopt("upgrade", "app", chart(NEW_CONF, secret("shared"), image="db:2"), "--deny", "warnings", env=env)

    report = site.adopt_json("upgrade", "app", chart(service("db"), replicas=1), "--dry-run", env=env, expect=3)
    assert {"blocker unverified statefulset/db", "warning data-spared secret/shared"} <= briefs(report)


def test_a_request_that_helm_may_not_make_blocks(site):
    env = user_with(site, ("", "secrets", ALL), ("", "configmaps", ALL), ("", "services", "get list"))
    site.helm("install", "app", site.chart(CONF), env=env)
    words = ("upgrade", "app", site.chart(NEW_CONF, service("web")))

    assert "blocked [missing-right]" in site.adopt(*words, env=env, expect=3).stderr

    assert statuses(site) == {1: "deployed"}
    assert "forbidden" in site.helm(*words, env=env, expect=1).stderr


@only_helm("3.9")
def test_a_claim_that_lookup_may_drop_is_kept(site, blog):
    missed = 'not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "files")'
    chart = site.chart(CONF, f"{{{{ if {missed} }}}}\n# YAML\n{json.dumps(FILES, indent=1)}\n{{{{ end }}}}")
    for each in (site, blog):
        each.helm("install", "app", chart)
    blog.helm("upgrade", "app", chart)
    assert not is_there(blog, "pvc/files")

    assert "warning [data-spared]" in site.adopt("upgrade", "app", chart).stderr

    assert is_there(site, "pvc/files")


@only_helm("4.2")
def test_helm_gets_the_archive_that_was_checked(site):
    repository = site.folder / "repository"
    site.helm("install", "app", site.chart(CONF, FILES))
    site.helm("package", site.chart(NEW_CONF, FILES), "-d", repository)
    site.helm("repo", "index", repository)

    def publish_one_without_the_claim(_):
        site.helm("package", site.chart(CONF), "--version", "0.2.0", "-d", repository)
        site.helm("repo", "index", repository)

    with served(repository) as (url, requests), Relay(site.control_plane) as relay:
        check = relay.on("PATCH", dry_run=True, where=lambda each: each.from_plugin)
        check.after(publish_one_without_the_claim)
        site.adopt("upgrade", "app", "app", "--repo", url, env=relay.env(site))

    assert check.hits and [path for path, _ in requests if path.endswith(".tgz")] == ["/app-0.1.0.tgz"]
    assert site.revisions("app")[-1]["chart"] == "app-0.1.0"
    assert is_there(site, "pvc/files")


def test_a_colleagues_deploy_during_the_check_starts_it_again(site):
    site.helm("install", "app", site.chart(CONF))

    with Relay(site.control_plane) as relay:
        relay.on("PATCH", dry_run=True).after(lambda _: site.helm("upgrade", "app", site.chart(CONF, FILES)))
        said = site.adopt("upgrade", "app", site.chart(NEW_CONF), env=relay.env(site)).stderr

    assert "checked again" in said and "warning [data-spared]" in said
    assert statuses(site)[3] == "deployed"
    assert is_there(site, "pvc/files")


def test_a_rendering_from_before_a_colleagues_deploy_is_made_again(site):
    chart = site.chart(config_map("conf", {"key": "{{ .Values.text }}"}))
    site.helm("install", "app", chart, "--set", "text=first")
    helm_has_read = threading.Event()

    def deploy_between_the_reads(_):
        assert helm_has_read.wait(60)
        site.helm("upgrade", "app", chart, "--set", "text=second")

    with Relay(site.control_plane) as relay:
        relay.on("GET", "/secrets$", where=lambda each: not each.from_plugin).after(lambda _: helm_has_read.set())
        relay.on("GET", "/secrets$", where=lambda each: each.from_plugin).before(deploy_between_the_reads)
        said = site.adopt("upgrade", "app", chart, "--dry-run", "--detailed-exitcode", env=relay.env(site)).stderr

    assert "first" not in said


def test_a_deploy_that_loses_the_race_leaves_the_other_one_alone_and_says_what_it_wrote(site):
    site.create(CONF)
    chart = site.chart(CONF, deployment("never-ready"))

    def deploy_from_elsewhere(_):
        site.start("install", "app", chart, "--wait")
        eventually(lambda: site.get("deployment/never-ready"))

    with Relay(site.control_plane) as relay:
        relay.on_write().after(deploy_from_elsewhere)
        said = site.adopt("upgrade", "--install", "app", chart, site.atomic, env=relay.env(site), expect=1).stderr

    assert "blocked [pending-release]" in said
    assert is_adopted(site, "configmap/conf")
    assert "has written to the cluster" in said and "Nothing was changed" not in said
    assert statuses(site) == {1: "pending-install"}


def test_an_uninstall_whose_second_release_is_blocked_says_that_helm_has_run(site):
    site.helm("install", "first", site.chart(CONF))
    site.helm("install", "second", site.chart(FILES))

    said = site.adopt("uninstall", "first", "second", "--deny", "warnings", expect=1).stderr

    assert "Helm has run." in said and "Nothing was changed" not in said
    assert (site.get("configmap/conf"), statuses(site, "second")) == (None, {1: "deployed"})
