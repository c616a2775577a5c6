"""A plan and doctor's report as a whole, as text and as Markdown."""

from pathlib import Path

import pytest

from helm_adopt.model.objects import merged
from tests.support.golden import assert_golden
from tests.support.live import age
from tests.support.objects import config_map, deployment, secret, service
from tests.support.records import set_status, truncate

GOLDEN = Path(__file__).with_name("golden")
each_format = pytest.mark.parametrize(("output", "suffix"), [("text", "txt"), ("markdown", "md")])


@each_format
def test_a_plan(site, output, suffix):
    site.apply(secret("db"), deployment("web"), config_map("conf", {"app.ini": "a=1\nb=2\n", "old": "x"}))
    site.helm("install", "other", site.chart(service("web")))
    objects = secret("db", {"password": "another"}), deployment("web", image="example.com/app:2"), service("web")
    site.chart(*objects, config_map("conf", {"app.ini": "a=1\nb=3\n"})).rename(site.folder / "chart")
    plan = site.adopt("app", "./chart", "--all-conflicts", "--dry-run", "-o", output, expect=3).stdout
    assert_golden(GOLDEN / f"plan.{suffix}", plan, site)


@each_format
def test_doctor(site, output, suffix):
    chart = site.chart(config_map("conf"))
    for _ in range(3):
        site.helm("upgrade", "--install", "app", chart)
    truncate(site, 1)
    set_status(site, 3, "pending-upgrade")
    age(site, "configmap/conf")
    assert_golden(GOLDEN / f"doctor.{suffix}", site.adopt("doctor", "app", "-o", output, expect=3).stdout, site)


def test_a_long_plan_on_a_terminal_of_80_columns(site):
    same = [config_map(f"settings-{number}") for number in range(30)]
    secrets, workloads = [f"login-{number}" for number in range(5)], ("api", "cron", "web", "worker")
    site.apply(*same, *map(secret, secrets), *map(deployment, workloads))
    site.kubectl("scale", "deployment/web", "--replicas=7")
    changed = [secret(name, {"password": "other"}) for name in secrets]
    changed += [merged(deployment(name, image="example.com/app:2"), {"spec": {"replicas": 1}}) for name in workloads]
    site.chart(*changed, *same, service("web")).rename(site.folder / "chart")
    plain = {"NO_COLOR": "1", "TERM": "dumb"}

    screen = site.on_terminal("app", "./chart", "--all-conflicts", "--dry-run", columns=80, env=plain, expect=3).stdout

    assert_golden(GOLDEN / "long-plan.txt", screen, site)
