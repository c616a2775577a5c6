"""A deploy that would change a Secret of the release, or replace one by a hook."""

from tests.support import only_helm
from tests.support.live import password, patch
from tests.support.objects import (
    claim,
    config_map,
    database,
    deployment,
    failing_hook,
    from_secret,
    hook,
    manifest,
    secret,
    with_container,
)
from tests.support.pasting import paste
from tests.support.records import delete_records
from tests.support.reports import briefs, finding_text

RANDOM = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {password: {{ randAlphaNum 16 | b64enc }} }"
CHOSEN = RANDOM.replace("randAlphaNum 16", ".Values.password")


EVENTS = "pre-install,pre-upgrade"


def rendering(name, expression):
    return manifest("v1", "Secret", name, stringData={"password": f"{{{{ {expression} }}}}"})


def paste_undo(site, said, overwrites=("secret/db",)):
    paste(site, said.partition("To put them back")[2], loses=overwrites)


def test_a_password_drawn_anew_blocks_unless_it_always_was(site):
    chart = site.chart(RANDOM)
    site.helm("install", "app", chart)
    first = password(site)

    assert "which the chart generates at random" in site.adopt("upgrade", "app", chart, expect=3).stderr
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
    assert "stays in the cluster because of its helm.sh/resource-policy annotation" in said
    site.adopt("upgrade", "app", site.chart(secret("other")))
    patch(site, "secret/other", {"stringData": {"password": "set-by-hand"}})
    paste_undo(site, site.adopt("uninstall", "app").stderr, overwrites=())
    assert password(site, "secret/other") == "set-by-hand"


def test_the_first_deploy_after_a_rebuild_is_checked_like_an_adoption(site):
    site.helm("install", "app", site.chart(secret("db")))
    delete_records(site)
    site.adopt("release", "rebuild", "app", "--yes")
    chart = site.chart(secret("db", {"password": "the-charts-default"}))
    assert "blocked [secret-change]" in site.adopt("upgrade", "app", chart, expect=3).stderr


def test_a_hook_annotation_is_no_proof_that_the_hook_made_it(site):
    fresh, files = hook(rendering("db", "randAlpha 9"), EVENTS), hook(claim("files"), EVENTS)
    site.create(hook(secret("db"), EVENTS), files)
    chart = site.chart(fresh, files)

    assert site.adopt("install", "app", chart, expect=3).stderr.count("blocked [hook-replaces-object]") == 2

    said = site.adopt("install", "app", site.chart(fresh), "--allow", "hook-replaces-object").stderr
    assert "hook-replaces-object" not in site.adopt("upgrade", "app", site.chart(fresh)).stderr
    paste_undo(site, said)
    assert password(site) == "hunter2"
    site.adopt("upgrade", "app", site.chart(fresh), expect=3)


def test_each_way_to_lose_the_password_of_a_database_blocks(site):
    def chart(renamed, emptied):
        names = ("forgotten", "emptied", "drawn", renamed)
        reader = database(env=[from_secret(name) | {"name": f"P{n}"} for n, name in enumerate(names)])
        return site.chart(
            reader,
            rendering("forgotten", ".Values.auth"),
            secret("emptied", {"password": emptied}),
            hook(rendering("drawn", "randAlpha 12"), EVENTS),
            secret(renamed, {"password": f"password-of-{renamed}"}),
            values={"auth": "changeme"},
        )

    site.helm("install", "app", chart("login", "hunter2"), "--set", "auth=chosen-once")

    report = site.adopt_json("upgrade", "app", chart("auth", ""), "--set", "tag=2", "--dry-run", expect=3)

    blocked = {f"blocker secret-change secret/{name}" for name in ("forgotten", "emptied", "drawn", "login")}
    assert briefs(report) == {*blocked, "warning values-dropped"}
    assert "came from the value auth" in finding_text(report, "secret-change")
    assert not any(value in str(report) for value in ("chosen-once", "hunter2", "password-of"))


def test_credentials_in_a_config_map_reach_neither_the_diff_nor_the_report(site):
    def chart(word):
        key = f"-----BEGIN PRIVATE KEY-----\n{word}\n-----END PRIVATE KEY-----\n"
        settings = {"redis.conf": f"port 6379\nrequirepass {word}\n", "header": f"Bearer {word}0123456789"}
        return site.chart(config_map("conf", {"tls.key": key, "S3_ACCESS_KEY": word, "level": word[:3], **settings}))

    site.helm("install", "app", chart("old-Tr0ub4dor"))
    words = ("upgrade", "app", chart("new-Tr0ub4dor"))

    said = site.adopt(*words, "--dry-run").output
    site.adopt(*words, env={"HELM_ADOPT_REPORT": "report.md"})

    for text in (said, (site.folder / "report.md").read_text()):
        assert "data.level: old -> new" in text
        assert "Tr0ub4dor" not in text


def test_a_given_password_is_hidden_wherever_the_chart_puts_it(site):
    chart = site.chart(with_container(deployment("web"), args=["-a", "{{ .Values.password }}"]))
    site.helm("install", "app", chart, "--set", "password=first-horse")

    said = site.adopt("upgrade", "app", chart, "--set", "password=second-horse", "--dry-run")

    assert "args" in said.stderr and "horse" not in said.stderr + said.stdout
