"""What a dry run and the log of a real run say under Helm's four verbs."""

import json

import pytest
import yaml

from helm_adopt.model.objects import merged
from tests.support import objects
from tests.support.objects import config_map, deployment, job, secret, with_container
from tests.support.reports import outcomes

PREVIEW = ("--dry-run", "--detailed-exitcode")


def hook(value):
    return config_map("hook", {"key": value}, annotations={"helm.sh/hook": "pre-install,pre-upgrade"})


def names(objects):
    return [each["name"] for each in objects]


def test_a_dry_run_prints_the_plan_and_exits_with_2_for_any_change(site):
    first = site.chart(deployment("web"), config_map("old"), hook("1"))
    second = site.chart(deployment("web", image="app:2"), config_map("new", {"other": "data"}), hook("1"))
    site.helm("install", "app", first)

    site.adopt("upgrade", "app", first, *PREVIEW)
    site.adopt("upgrade", "app", site.chart(deployment("web"), config_map("old"), hook("2")), *PREVIEW, expect=2)
    plan = site.adopt_json("upgrade", "app", second, *PREVIEW, expect=2)
    assert outcomes(plan) == {"web": "to-update", "new": "to-create", "old": "to-delete", "hook": "to-recreate"}
    assert (names(plan["deploy"]["restart"]), names(plan["deploy"]["replace"])) == (["web"], ["hook"])
    blocked = site.chart(deployment("web", selector={"app": "other"}))
    assert "**Blocked by" in site.adopt("upgrade", "app", blocked, *PREVIEW, "-o", "markdown", expect=3).stdout

    assert site.adopt_json("upgrade", "app", second)["info"]["status"] == "deployed"
    assert outcomes(site.adopt_json("rollback", "app", *PREVIEW, expect=2))["old"] == "to-create"
    site.helm("install", "empty", site.chart())
    plans = yaml.safe_load_all(site.adopt("uninstall", "app", "empty", *PREVIEW, "-o", "yaml", expect=2).stdout)
    assert [sorted(names(each["deploy"]["delete"])) for each in plans] == [["new", "web"], []]


def test_a_changed_hook_has_a_diff_without_the_values_of_its_secret(site):
    def chart(version, *more):
        migration = with_container(job("migrate", image=f"app:{version}"), args=[f"drawn-{version}-Xk29fq"])
        login = secret("login", {"word": f"drawn-{version}-Xk29fq"})
        return site.chart(*(objects.hook(each, "pre-upgrade") for each in (migration, login, *more)))

    site.helm("install", "app", chart(1))
    words = ("upgrade", "app", chart(2, job("notify")), "--dry-run")

    said, plan = site.adopt(*words).stderr, site.adopt_json(*words)

    assert "(a changed hook)\n      ~ containers[name=app].image: app:1 -> app:2\n" in said
    assert f"job/notify  {site.namespace}    (a new hook)" in said
    counts = {each["name"]: len(each["changes"]) for each in plan["deploy"]["newHooks"]}
    assert counts == {"migrate": 2, "login": 1, "notify": 0}
    assert "Xk29fq" not in f"{said}{plan}"


def test_a_hook_with_the_revision_in_its_name_is_compared_with_the_last_one(site):
    def chart(last_line):
        script = f"set -e\nwait-for-db\n{last_line}\n"
        migration = with_container(job("migrate-{{ .Release.Revision }}"), command=["sh", "-c", script])
        hooks = (objects.hook(each, "pre-upgrade") for each in (migration, job("seed-{{ .Release.Revision }}")))
        return site.chart("\n---\n".join(map(json.dumps, hooks)))

    site.helm("install", "app", chart("migrate"))

    site.adopt("upgrade", "app", chart("migrate"), *PREVIEW)
    said = site.adopt("upgrade", "app", chart("reset"), *PREVIEW, expect=2).stderr
    assert [line.strip() for line in said.splitlines() if line.strip()[:2] in {"-m", "+r"}] == ["-migrate", "+reset"]


def test_a_password_from_the_charts_defaults_or_from_within_a_secret_is_hidden_in_any_field(site):
    def chart(version):
        words = {"a": "{{ .Values.adminPassword }}", "b": "in-url-Xk29fq", "c": "{{ .Values.dbPassword }}"}
        users = (with_container(deployment(name), args=[version, word]) for name, word in words.items())
        values = {"adminPassword": "default-Xk29fq", "dbPassword": "postgres", "image": "postgres"}
        return site.chart(secret("db", {"url": "postgres://app:in-url-Xk29fq@db/app"}), *users, values=values)

    site.helm("install", "app", chart("v1"))

    said = site.adopt("upgrade", "app", chart("v2"), "--dry-run").stderr
    assert "Xk29fq" not in said and said.count("(value hidden)") == 2 and '["v2", "postgres"]' in said


@pytest.mark.parametrize("listed", [[], [{"name": "other", "version": "0.1.0"}]], ids=["none", "another"])
def test_the_default_password_of_a_subchart_that_chart_yaml_does_not_list_is_hidden(site, listed):
    def chart(version):
        files = {"Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "0.1.0", "dependencies": listed}}
        for name in ("db", "other"):
            files[f"charts/{name}/Chart.yaml"] = {"apiVersion": "v2", "name": name, "version": "0.1.0"}
        files["charts/db/values.yaml"] = {"adminPassword": "default-Xk29fq"}
        files["charts/db/templates/db.yaml"] = with_container(
            deployment("db"), args=[version, "{{ .Values.adminPassword }}"]
        )
        return site.chart(files=files)

    site.helm("install", "app", chart("v1"))

    said = site.adopt("upgrade", "app", chart("v2"), "--dry-run").stderr
    assert "Xk29fq" not in said and "(value hidden)" in said


def test_a_real_run_names_what_changes_restarts_and_goes(site):
    def chart(value, *more):
        return site.chart(deployment("web", image=f"app:{value}"), config_map("conf", {"a": value}), hook("1"), *more)

    site.helm("install", "app", chart("1", deployment("old", image="other:1")))
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "old", "uid": site.uid("deployment/old")}
    site.create(merged(config_map("child"), {"metadata": {"ownerReferences": [owner]}}))

    said = site.adopt("upgrade", "app", chart("2"), "--allow=data-loss", env={"HELM_ADOPT_REPORT": "report.md"}).stderr

    report = (site.folder / "report.md").read_text()
    assert said.startswith("The upgrade restarts deployment/web, deletes deployment/old, configmap/child, and repl")
    assert f"~ configmap/conf  {site.namespace}    (Helm changes it)" in said
    for line in (
        f"~ deployment/web  {site.namespace}    (Helm restarts it)",
        f"- configmap/hook  {site.namespace}    (Helm deletes it to run a hook of that name)",
        f"- configmap/child  {site.namespace}    (Kubernetes deletes it with deployment/old)",
    ):
        assert line in said and line in report
    assert "app:2" not in said and "app:1 -> app:2" in report
    assert "app:2 -> app:3" in site.adopt("upgrade", "app", chart("3"), "--verbose").stderr


def test_a_terminal_of_100_columns_fits_the_plan_and_the_history_but_not_data(site):
    name, image = "a-rather-long-name-for-a-release-of-ours", f"example.com/app@sha256:{'1' * 64}"
    site.create(deployment(name), config_map(name))
    words = (name, site.chart(deployment(name, image=image), config_map(name)), "--all-conflicts")

    def screen(*args):
        return site.on_terminal(*args, columns=100, env={"NO_COLOR": "1", "TERM": "dumb"}).stdout

    assert any(len(line) > 100 for line in screen(*words, "--dry-run", "-o", "json").splitlines())
    for text in (screen(*words, "--yes"), screen("history")):
        assert f"deployment/{name}" in text
        assert max(map(len, text.splitlines())) <= 100
