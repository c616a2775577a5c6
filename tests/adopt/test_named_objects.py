"""`helm adopt RELEASE KIND/NAME...`: what it writes, what it prints, and when it asks."""

import socket

import pytest
import yaml

from tests.support import only_helm
from tests.support.live import KEEP, REFUSED, annotations, is_adopted, keys, managers, patch, version, widgets
from tests.support.objects import cluster_role, config_map, crd, deployment, secret
from tests.support.reports import findings, outcomes


@only_helm("3.9", "3.19", "4.2", main_path="3.9")
def test_helm_refuses_an_object_until_it_is_adopted(site):
    site.apply(secret("db"))
    uid, chart = site.uid("secret/db"), site.chart(secret("db"))
    assert REFUSED in site.helm("install", "app", chart, expect=1).stderr

    lines = site.adopt("app", "secret/db").stdout.splitlines()

    assert lines[0] == f"Release app in namespace {site.namespace} (context test, {site.control_plane.url})"
    assert "The next deploy was not checked" in lines[1]
    assert "    ~ fields      handed over from kubectl-client-side-apply" in lines
    assert lines[-1] == f"Next: helm adopt upgrade --install app CHART -n {site.namespace}"
    site.helm("install", "app", chart)
    assert site.uid("secret/db") == uid


def test_only_metadata_changes_and_a_second_run_has_nothing_to_do(site):
    before = site.create(deployment("web"))
    patch(site, "deployment/web", {"metadata": {"labels": {"by": "operator"}}}, manager="some-operator")

    assert outcomes(site.adopt_json("app", "deploy/web")) == {"web": "adopted"}
    written = version(site, "deployment/web")

    assert site.get("deployment/web")["spec"] == before["spec"]
    assert managers(site, "deployment/web") == {"helm-adopt", "some-operator"}
    again = site.adopt_json("app", "deploy/web", "--dry-run", "--detailed-exitcode")
    assert outcomes(again) == {"web": "already-owned"}
    assert site.adopt_json("app", "deploy/web")["run"] is None
    assert version(site, "deployment/web") == written


def test_a_dry_run_writes_nothing_and_its_next_command_works(site):
    site.create(secret("db"))
    before = version(site, "secret/db")

    result = site.adopt("app", "secret/db", "--dry-run", "--detailed-exitcode", expect=2)

    assert "+ annotation  meta.helm.sh/release-name: app" in result.stdout
    assert version(site, "secret/db") == before
    assert not site.state_dir.exists()
    site.shell(result.stdout.splitlines()[-1].removeprefix("Next: "))
    assert is_adopted(site, "secret/db")


@pytest.mark.parametrize(
    ("flags", "kept", "handed_over"),
    [
        ((), {"db"}, True),
        (("--keep",), {"db", "conf"}, True),
        (("--no-keep",), set(), True),
        (("--keys-only",), set(), False),
    ],
)
def test_keep_and_keys_only(site, flags, kept, handed_over):
    site.create(secret("db"), config_map("conf"))

    site.adopt("app", "secret/db", "cm/conf", *flags)

    references = {"db": "secret/db", "conf": "configmap/conf"}
    assert all(is_adopted(site, reference) for reference in references.values())
    assert {name for name, reference in references.items() if KEEP in annotations(site, reference)} == kept
    assert ("kubectl-create" not in managers(site, "secret/db")) == handed_over


def test_references_as_kubectl_takes_them(site):
    group, widget = widgets(site, short_names=[site.unique("wd").replace("-", "")])
    role = site.unique("system:metrics:reader")
    site.create(secret("a"), secret("b"), deployment("web"), cluster_role(role), widget("w"))
    site.create(config_map("c", labels={"app": "web"}), secret("d", labels={"app": "web"}))

    def named(*words):
        report = site.adopt_json("app", *words, "--dry-run")
        return [(each["kind"], each["namespace"], each["name"]) for each in report["objects"]]

    here = site.namespace
    assert named("secrets", "a", "b") == [("Secret", here, "a"), ("Secret", here, "b")]
    spellings = ("deploy/web", "Deployment/web", "deployments.apps/web", "deployments.v1.apps/web")
    assert named(*spellings) == [("Deployment", here, "web")]
    assert named(f"widgets.v1.{group}/w", f"clusterrole/{role}") == [("Widget", here, "w"), ("ClusterRole", "", role)]
    assert ("Deployment", here, "web") in named("all", "-l", "!absent", "--dry-run=server")
    assert named("cm,secret", "-l", "app=web") == [("ConfigMap", here, "c"), ("Secret", here, "d")]


def test_the_keys_name_the_releases_namespace_wherever_the_object_is(site):
    other, role = site.new_namespace(), site.unique("reader")
    site.create(config_map("far", **keys("app", other)), namespace=other)
    site.create(cluster_role(role))
    chart = site.chart(config_map("far", namespace=other), cluster_role(role))
    assert REFUSED in site.helm("install", "app", chart, expect=1).stderr

    site.adopt("app", "cm/far", f"clusterrole/{role}", "--object-namespace", other)

    site.helm("install", "app", chart)


def test_an_ambiguous_kind_lists_its_groups(site):
    kind = "Gadget" + site.unique("").strip("-")
    groups = [site.unique(name) + ".example.com" for name in ("one", "two")]
    site.create(*(crd(group, kind) for group in groups))

    message = site.adopt("app", f"{kind}/x", expect=1).stderr

    assert all(f"{kind.lower()}s.{group}" in message for group in groups)


@pytest.mark.plain_helm
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("My_App", "secret/db"), "not a valid release name"),
        (("app", "secret/db", "secret/dbb"), "Did you mean secret/db?"),
        (("app", "secrt/db"), "Did you mean secret?"),
        (("app", "secret"), "names no object"),
        (("app", "secret/db", "other"), "does not fit here"),
        (("app", "secret/.."), "cannot be the name"),
        (("secret/db",), "the release comes first"),
        (("udno",), "Did you mean `helm adopt undo`?"),
        (("unlock", "app"), "Did you mean `helm adopt release unlock`?"),
        (("app", "./chart"), "Add --all-conflicts"),
        (("app", "secret", "-l", "a in"), "the selector is not valid"),
        (("app", "secret/db", "--allow", "other-release"), "--from-release"),
        (("app", "secret/db", "--allow", "secret-chnge"), "Did you mean secret-change?"),
        (("app", "secret/db", "--set", "a=b"), "--set is for a chart"),
        (("app", "secret/db", "--force"), "a flag of the deploy"),
        (("app", "secret/db", "--kube-apiserver", "https://127.0.0.1:{closed}"), "127.0.0.1"),
    ],
)
def test_bad_input_gets_a_short_error_and_no_write(site, closed_port, words, said):
    before = site.create(secret("db"))

    result = site.adopt(*(word.replace("{closed}", str(closed_port)) for word in words), expect=1)

    assert said in result.stderr
    assert len(result.stderr.splitlines()) == 3  # the cause, the next step, and Helm's own line
    assert result.stdout == ""
    assert site.get("secret/db") == before


@pytest.fixture
def closed_port():
    """Held, so that nothing else listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_one_blocker_stops_everything_unless_it_is_skipped_or_allowed(site):
    parent = site.create(config_map("parent"))["metadata"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": parent["uid"], "controller": True}
    site.create(secret("child", ownerReferences=[reference]), secret("free"))
    words = ("app", "secrets", "child", "free")

    for flags in ((), ("--dry-run",)):
        report = site.adopt_json(*words, *flags, expect=3)
        assert outcomes(report) == {"child": "blocked", "free": "to-adopt"}
        assert set(findings(report, "blocker")) == {"controller-owner"}
    assert not is_adopted(site, "secret/free")

    assert outcomes(site.adopt_json(*words, "--skip-blocked")) == {"child": "skipped", "free": "adopted"}
    assert not is_adopted(site, "secret/child")
    assert findings(site.adopt_json(*words, "--allow", "controller-owner"))["controller-owner"]["allowed"]
    assert is_adopted(site, "secret/child")


def test_json_and_yaml_carry_the_same_facts(site):
    site.create(secret("y"))

    report = site.adopt_json("app", "secret/y", "--dry-run")

    assert yaml.safe_load(site.adopt("app", "secret/y", "--dry-run", "-o", "yaml").stdout) == report
    assert report["schemaVersion"] == 1
    assert (report["dryRun"], report["run"]) == (True, None)
    assert report["release"] == {"name": "app", "namespace": site.namespace}
    assert report["cluster"] == {"context": "test", "server": site.control_plane.url}
    assert {"apiVersion", "kind", "namespace", "name", "outcome", "owners", "changes", "findings"} <= set(
        report["objects"][0]
    )
    assert [finding["code"] for finding in report["findings"]] == ["atomic-deletes"]


def test_a_release_named_like_a_command_is_reached_through_objects(site):
    site.create(secret("db"))

    site.adopt("objects", "undo", "secret/db")

    assert is_adopted(site, "secret/db", "undo")


def test_a_terminal_asks_unless_every_object_was_named(site):
    site.create(secret("named"), secret("found", labels={"app": "web"}))

    screen = site.on_terminal("app", "secret/named").stdout
    assert "Go ahead?" not in screen
    assert "\x1b[32m" in screen

    declined = site.on_terminal(
        "app", "secret", "-l", "app=web", answers=["n"], input="y\n", env={"NO_COLOR": "1"}, expect=1
    )
    assert "1 to adopt. Go ahead? [y/N]" in declined.stdout
    assert "\x1b[3" not in declined.stdout
    assert not is_adopted(site, "secret/found")

    site.on_terminal("app", "secret", "-l", "app=web", answers=["y"])
    assert is_adopted(site, "secret/found")


def test_a_long_run_shows_progress_on_a_terminal_only(site):
    site.create(*(config_map(f"c{number}", labels={"app": "web"}) for number in range(12)))
    words = ("app", "cm", "-l", "app=web", "--dry-run", "--qps", "10", "--burst-limit", "1")

    assert "server dry run 1" in site.on_terminal(*words).stdout
    assert site.adopt(*words).stderr == ""
