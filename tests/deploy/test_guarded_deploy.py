"""`helm adopt install` and `helm adopt upgrade`: Helm's arguments, signals, kills and the aftermath."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import each_helm, eventually, every_helm, only_helm
from tests.support.live import is_adopted, patch, state, version
from tests.support.objects import (
    claim,
    config_map,
    container,
    deployment,
    failing_hook,
    manifest,
    secret,
    with_container,
    with_spec,
)
from tests.support.relay import Relay
from tests.support.reports import findings

FROM_VALUES = config_map("conf", {"key": "{{ .Values.first }}-{{ .Values.second }}-{{ .Values.third }}"})
SLOW = (config_map("conf", {"key": "new"}), config_map("fresh"), deployment("never-ready"))


def children_of(pid):
    return [
        int(word) for task in Path(f"/proc/{pid}/task").iterdir() for word in (task / "children").read_text().split()
    ]


def start_slow_deploy(site, verb, timeout="60s"):
    """Returns the outer Helm, once the inner one has changed the adopted object and waits, and the command."""
    if verb == "upgrade":
        site.helm("install", "app", site.chart(config_map("first")))
    site.create(config_map("conf", {"key": "old"}))
    words = (verb, "app", site.chart(*SLOW), site.atomic, "--timeout", timeout)
    process = site.start("adopt", *words)
    eventually(lambda: site.get("deployment/never-ready") and site.get("configmap/conf")["data"] == {"key": "new"})
    return process, words


@pytest.mark.plain_helm
@only_helm("3.9", "3.19", "4.0", "4.2", main_path="3.19")
def test_one_word_more_adopts_and_deploys_with_helms_own_flags_and_stdout(site):
    uid = site.create(config_map("conf"))["metadata"]["uid"]
    command = (
        f"echo 'first: stdin' | helm adopt upgrade -if - app {site.chart(FROM_VALUES)} --version 0.1.0 -o json "
        "--values <(echo 'second: pipe') --set-file third=<(printf file) --description 'a b' --render-subchart-notes"
    )

    result = site.run("bash", "-c", command)

    assert result.json()["info"]["description"] == "a b"
    assert "~ configmap/conf" in result.stderr
    assert "Revision 1 is deployed with 1 adopted object; no UID changed." in result.stderr
    assert (site.uid("configmap/conf"), site.get("configmap/conf")["data"]) == (uid, {"key": "stdin-pipe-file"})
    assert "plan-outdated" in findings(site.adopt_json("undo", expect=3))


@each_helm
def test_with_nothing_to_adopt_it_is_plain_helm(site):
    chart = site.chart(config_map("conf"))

    assert site.adopt("install", "app", chart, "-l", "team=a").stderr.splitlines() == [
        "The install restarts no workload and deletes nothing.",
        f"+ configmap/conf  {site.namespace}    (Helm creates it)",
        "Helm will create 1, change 0 and delete 0 objects.",
    ]
    failed = site.adopt(
        "upgrade", "app", site.chart(config_map("conf"), failing_hook("pre-upgrade")), site.atomic, expect=1
    )

    assert "has been rolled back due to" in failed.stderr
    assert site.get("secret/sh.helm.release.v1.app.v1")["metadata"]["labels"]["team"] == "a"
    assert not site.state_dir.exists()


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (("--dry-run",), 0, "Dry run: nothing was changed."),
        (("--dry-run=server", "--detailed-exitcode"), 2, "1 to adopt"),
        (("--skip-blocked",), 1, "does not take --skip-blocked"),
        (("--no-such-flag",), 1, "unknown flag: --no-such-flag"),
        (("--timeout", "soon"), 1, "invalid argument"),
        (("-ojson", "--wait"), 1, "Write it as -o json"),
        (("-o", "markdown"), 1, "set HELM_ADOPT_REPORT=FILE"),
        (("--dry-run", "-o", "xml"), 1, '"xml" is no format of a plan'),
        (("--reuse-values",), 1, "unknown flag"),
        (("--generate-name",), 1, "generated name"),
    ],
)
def test_a_dry_run_or_a_bad_flag_writes_nothing(site, flags, code, said):
    site.create(secret("db"))
    before = version(site, "secret/db")

    result = site.adopt("install", "app", site.chart(secret("db")), *flags, expect=code)

    assert said in result.stderr
    assert result.stdout == ""
    assert version(site, "secret/db") == before
    assert site.helm("list", "-q", "--all").stdout == ""


def test_nothing_is_adopted_for_a_command_that_helm_would_refuse(site):
    site.create(secret("db"))
    chart = site.chart(secret("db"))

    assert "--install" in site.adopt("upgrade", "app", chart, expect=3).stderr
    site.helm("install", "app", site.chart())
    assert "the name is in use" in site.adopt("install", "app", chart, expect=3).stderr

    assert not is_adopted(site, "secret/db")


def test_the_adoption_is_taken_back_when_helm_writes_no_revision(site):
    site.create(config_map("conf"))
    before = state(site, "configmap/conf")

    with Relay(site.control_plane) as relay:
        relay.on("POST", "/secrets$", dry_run=False).answer(403)
        site.adopt("install", "app", site.chart(config_map("conf")), env=relay.env(site), expect=1)

    assert state(site, "configmap/conf") == before


def test_an_object_adopted_earlier_is_guarded_too(site):
    site.create(config_map("conf", {"key": "old"}))
    site.adopt("app", "cm/conf")
    before = state(site, "configmap/conf")

    site.adopt(
        "upgrade", "-i", "app", site.chart(config_map("conf"), failing_hook("post-install")), site.atomic, expect=1
    )

    assert state(site, "configmap/conf") == before


def test_a_failure_without_the_atomic_flag_warns_and_can_be_retried(site):
    uid = site.create(secret("db"))["metadata"]["uid"]

    failed = site.adopt("install", "app", site.chart(secret("db"), failing_hook("post-install")), expect=1)

    assert "`helm uninstall` or `helm rollback` would delete what it lists" in failed.stderr
    site.adopt(
        "upgrade", "--install", "app", site.chart(secret("db"), failing_hook("post-upgrade")), site.atomic, expect=1
    )
    site.adopt("upgrade", "--install", "app", site.chart(secret("db")), site.atomic)
    assert site.uid("secret/db") == uid


@each_helm
def test_what_cannot_be_changed_back_is_reported_and_what_others_wrote_stays(site):
    site.create(config_map("frozen", {"key": "old"}), claim("data"))
    chart = site.chart(
        {**config_map("frozen", {"key": "new"}), "immutable": True}, claim("data", labels={"new": "yes"})
    )
    process = site.start("adopt", "install", "app", chart, site.atomic, "--timeout", "60s")
    eventually(lambda: "new" in site.get("pvc/data")["metadata"].get("labels", {}))
    patch(site, "pvc/data", {"spec": {"volumeName": "bound-meanwhile"}}, manager="kube-controller-manager")

    process.terminate()
    said = process.communicate(timeout=120)[1]

    assert "keeps the failed deploy's value of data.key, immutable" in said
    assert not is_adopted(site, "configmap/frozen")
    assert site.get("pvc/data")["spec"]["volumeName"] == "bound-meanwhile"
    assert "labels" not in site.get("pvc/data")["metadata"]


@each_helm
@pytest.mark.parametrize("flags", [(), ("--create-namespace",)])
def test_a_chart_that_renders_its_own_namespace(site, flags):
    name = site.unique("own")
    objects = (manifest("v1", "Namespace", name), config_map("conf"))
    words = ("-n", name, *flags)
    if not site.helm4 or not flags:
        site.helm("install", "app", site.chart(*objects), *words, expect=1)
        name = site.unique("own-again")
        objects, words = (manifest("v1", "Namespace", name), config_map("conf")), ("-n", name, *flags)

    site.adopt("install", "app", site.chart(*objects, failing_hook("post-install")), site.atomic, *words, expect=1)
    site.adopt("install", "app", site.chart(*objects), *words)

    assert site.get("configmap/conf", name)


@pytest.mark.parametrize(
    ("helm_version", "how"),
    [
        ("4.2", "ctrl-c"),
        ("3.19", "sigterm to us"),
        ("4.2", "sigterm to the outer helm"),
    ],
)
def test_an_interrupt_reaches_helm_and_the_clean_up_follows(site, how):
    process, _ = start_slow_deploy(site, "upgrade")

    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(children_of(process.pid)[0] if how == "sigterm to us" else process.pid, signal.SIGTERM)
    said = process.communicate(timeout=50)[1]

    assert "before the run, with 1 adopted object kept" in said
    assert [each["status"] for each in site.revisions("app")] == ["superseded", "failed", "deployed"]
    assert site.get("configmap/conf")["data"] == {"key": "old"}
    assert how != "sigterm to us" or process.returncode == 130


@pytest.mark.parametrize(
    ("helm_version", "verb", "victims"),
    [("3.19", "install", "us"), ("4.2", "install", "all")],
)
def test_after_a_kill_the_same_command_picks_up(site, verb, victims):
    process, words = start_slow_deploy(site, verb, "3s")
    uid = site.uid("configmap/conf")
    if victims == "all":
        os.killpg(process.pid, signal.SIGKILL)
    else:
        os.kill(children_of(process.pid)[0], signal.SIGKILL)
    process.wait()

    again = site.adopt(*words, expect=1)

    assert "Picking up from there" in again.stderr
    assert (site.uid("configmap/conf"), site.get("configmap/conf")["data"]) == (uid, {"key": "old"})
    assert site.get("configmap/fresh") is None
    site.adopt(verb, "app", site.chart(*SLOW[:2]), site.atomic)
    assert site.uid("configmap/conf") == uid


def test_a_run_that_was_picked_up_is_not_undone_while_its_adoption_stands(site):
    site.create(config_map("conf"))
    killed = site.start("adopt", "install", "app", site.chart(*SLOW), "--wait", warm=True)
    eventually(lambda: site.get("deployment/never-ready"))
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()

    site.adopt("upgrade", "--install", "app", site.chart(*SLOW))

    runs = [(each["command"], each["status"]) for each in site.adopt_json("history")["runs"]]
    assert sorted(runs) == [("clean-up", "done"), ("install", "deploy-failed"), ("upgrade", "done")]
    assert "helm adopt disown app configmap/conf" in site.adopt("undo", expect=3).stdout


@only_helm("4.2")
def test_a_failed_atomic_deploy_brings_back_what_was_deleted_for_it(site):
    site.create(deployment("web"))
    chart = site.chart(
        with_spec(deployment("web", selector={"app": "other"}), replicas=0), failing_hook("post-install")
    )

    site.adopt("install", "app", chart, "--recreate", "--yes", site.atomic, "--timeout", "2s", expect=1)

    assert site.get("deployment/web")["spec"]["selector"] == {"matchLabels": {"app": "web"}}


def test_an_object_that_cannot_be_read_after_the_deploy_is_not_called_gone(site):
    site.create(config_map("conf"))
    with Relay(site.control_plane) as relay:

        def is_after_helm(request):
            return request.from_plugin and any(each.method == "PUT" for each in relay.writes)

        relay.on("GET", "/configmaps/conf", where=is_after_helm, times=None).answer(403)
        said = site.adopt("install", "app", site.chart(config_map("conf")), env=relay.env(site)).stderr
    assert "could not be read after the deploy, so they were not checked: configmap/conf" in said
    assert "gone" not in said
    assert "no UID changed" not in said


@every_helm
def test_a_chart_with_an_emoji_and_with_colons_inside_flow_scalars(site):
    site.create(deployment("web"))
    text = "# YAML\n" + json.dumps(with_container(deployment("web"), args=["ARG"])).replace(
        '"ARG"', "--listen=0.0.0.0:80"
    )
    alerts = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: alerts}\ndata: {title: 🔥 firing}"
    site.adopt("install", "app", site.chart(text.replace('"example.com/app:1"', "nginx:1.27"), alerts))
    assert site.get("configmap/alerts")["data"] == {"title": "🔥 firing"}
    assert (
        container(site.get("deployment/web")).items()
        >= {"args": ["--listen=0.0.0.0:80"], "image": "nginx:1.27"}.items()
    )
