"""A bad network, a strict server and other writers: each ends in the right state or a clear error."""

import os
import re
import time

import pytest

from helm_adopt.engine.run_files import state_folder
from helm_adopt.model.errors import AdoptError
from tests.support import eventually
from tests.support.live import is_adopted, patch, state
from tests.support.objects import config_map, deployment, manifest, secret
from tests.support.relay import Relay, Reply
from tests.support.reports import findings, outcomes
from tests.support.warm import COLD

NAMES = ("a", "b", "c")
ADOPT = ("app", "secrets", *NAMES, "--concurrency", "1")


@pytest.fixture
def relay(site):
    site.create(*map(secret, NAMES))
    with Relay(site.control_plane) as running:
        yield running


def adopted(site):
    return [name for name in NAMES if site.get(f"secret/{name}") and is_adopted(site, f"secret/{name}")]


@pytest.mark.parametrize(
    "inject",
    [
        lambda rule: rule.answer(429, retry_after=1),
        lambda rule: rule.answer(500),
        lambda rule: rule.answer(503, text="upstream connect error"),
        lambda rule: rule.drop_before(),
        lambda rule: rule.drop_after(),
        lambda rule: rule.stall_after(),
    ],
    ids=["429", "500", "503", "dropped", "lost reply", "stalled reply"],
)
def test_a_passing_fault_in_a_read_a_dry_run_and_a_write_is_ridden_out(site, relay, inject):
    before = [state(site, f"secret/{name}") for name in NAMES]
    rules = [relay.on("GET", "/secrets/b"), relay.on("PATCH", dry_run=True), relay.on_write(2)]
    for rule in rules:
        inject(rule)

    report = site.adopt_json(*ADOPT, "--request-timeout", "2s", env=relay.env(site))

    assert all(rule.hits for rule in rules)
    assert set(outcomes(report).values()) == {"adopted"}
    assert adopted(site) == list(NAMES)
    site.adopt("undo")
    assert [state(site, f"secret/{name}") for name in NAMES] == before


def test_the_lost_reply_to_a_delete_or_a_create_is_ridden_out(site, relay):
    site.create(config_map("conf"))
    for words in (("app", "cm/conf", "--recreate", "--yes"), ("undo",)):
        lost = relay.on_write().drop_after()
        site.adopt(*words, env=relay.env(site))
        assert lost.hits
        assert bool(site.get("configmap/conf")) == (words == ("undo",))


@pytest.mark.parametrize("inject", [lambda rule: rule.answer(500), lambda rule: rule.stall()], ids=["500", "stalled"])
def test_a_lasting_fault_says_what_was_done_and_how_to_finish_or_undo(site, relay, inject):
    inject(relay.on_write(2, times=None))

    result = site.adopt(*ADOPT, "--request-timeout", "1s", env=relay.env(site), expect=1)

    assert "Done: secret/a\nNot done, or not confirmed: secret/b, secret/c" in result.stdout
    assert "Error: secret/b in namespace" in result.stderr
    assert adopted(site) == ["a"]
    site.adopt(*ADOPT)
    assert adopted(site) == list(NAMES)
    site.shell(result.stdout.splitlines()[-1].removeprefix("To undo:"))
    assert adopted(site) == []


def test_a_token_that_expires_between_writes_is_read_again(site, relay):
    token, plane = site.root / "token", site.control_plane
    site.create(manifest("v1", "ServiceAccount", "robot"))
    site.kubectl(
        "create",
        "clusterrolebinding",
        site.unique("robot"),
        "--clusterrole=cluster-admin",
        f"--serviceaccount={site.namespace}:robot",
    )
    first = site.api("POST", site.path("serviceaccount/robot") + "/token", {"spec": {}})["status"]["token"]
    token.write_text(first)
    relay.on_write().after(lambda _: token.write_text(plane.token))
    expired = relay.on(
        where=lambda request: first in request.headers["Authorization"] and len(relay.writes) > 1, times=None
    )
    expired.answer(401, "Unauthorized")
    site.adopt(*ADOPT, env=relay.env(site, {"tokenFile": str(token)}))
    assert expired.hits == 1
    assert adopted(site) == list(NAMES)


def test_an_expired_list_page_starts_the_list_again(site, relay):
    def first_page_only(request, reply):
        listing = reply.json()
        return Reply.of(listing | {"items": listing["items"][:1], "metadata": {"continue": "stale"}})

    def by_label(request):
        return request.query.get("labelSelector") == "!absent"

    relay.on("GET", "/secrets$", where=by_label).rewrite(first_page_only)
    expired = relay.on("GET", where=lambda request: "continue" in request.query).answer(410, reason="Expired")

    report = site.adopt_json("app", "secrets", "-l", "!absent", env=relay.env(site))

    assert expired.hits
    assert [each["name"] for each in report["objects"]] == list(NAMES)


def test_a_broken_aggregated_api_matters_only_where_it_is_needed(site, relay):
    group = "down.example.com"

    def with_stale_group(request, reply):
        listing = reply.json()
        stale = {"metadata": {"name": group}, "versions": [{"version": "v1", "freshness": "Stale"}]}
        return Reply.of(listing | {"items": [*listing["items"], stale]})

    relay.on("GET", "^/apis$", where=lambda request: request.from_plugin, times=None).rewrite(with_stale_group)
    env, manifests = (
        relay.env(site),
        '{"apiVersion": "down.example.com/v1", "kind": "Thing", "metadata": {"name": "t"}}',
    )

    site.adopt(*ADOPT, env=env)

    assert "does not answer" in site.adopt("app", f"things.{group}/t", env=env, expect=1).stderr
    unverified = findings(site.adopt_json("app", "--all-conflicts", input=manifests, env=env))["unverified"]
    assert f"{group}/v1 is registered but does not answer" in unverified["message"]


def test_an_admission_policy_that_denies_is_found_before_any_write(site, relay):
    name, api = site.unique("no-helm"), "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.metadata.name != 'c'", "message": "c is frozen"}],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}}}
    binding = {"policyName": name, "validationActions": ["Deny"], "matchResources": here}
    site.create(manifest(api, "ValidatingAdmissionPolicy", name, spec=policy))
    site.create(manifest(api, "ValidatingAdmissionPolicyBinding", name, spec=binding))
    eventually(lambda: site.kubectl("label", "secret/c", "a=b", "--dry-run=server", expect=None).code)

    refusal = site.adopt(*ADOPT, expect=1).stderr

    assert "cannot write secret/c" in refusal
    assert "c is frozen" in refusal
    assert adopted(site) == []


@pytest.mark.parametrize("in_dry_run", [True, False])
def test_a_webhook_that_strips_the_keys_is_no_success(site, relay, in_dry_run):
    def strip(request):
        request.body = request.body.replace(b'meta.helm.sh/release-name"', b'example.com/dropped"')

    relay.on("PATCH", "/secrets/b", dry_run=in_dry_run).before(strip)

    result = site.adopt(*ADOPT, env=relay.env(site), expect=1)

    assert "reply lacks our change to metadata.annotations.meta.helm.sh/release-name" in result.stderr
    assert adopted(site) == ([] if in_dry_run else ["a"])


def delete(site):
    site.api("DELETE", site.path("secret/b"))


@pytest.mark.parametrize(
    ("interfere", "said"),
    [
        (lambda site: patch(site, "secret/b", {"metadata": {"labels": {"a": "b"}}}), "was edited by someone else"),
        (delete, "was deleted since"),
        (lambda site: (delete(site), site.create(secret("b"))), "was deleted and created again"),
    ],
    ids=["edited", "deleted", "re-created"],
)
def test_an_object_that_changes_between_read_and_write_is_not_written(site, relay, interfere, said):
    relay.on_write(2).before(lambda _: interfere(site))

    assert said in site.adopt(*ADOPT, env=relay.env(site), expect=1).stderr

    assert adopted(site) == ["a"]


def test_a_status_update_between_read_and_write_does_not_matter(site, relay):
    site.create(deployment("web"))
    path, status = site.path("deployment/web") + "/status", {"status": {"replicas": 1}}
    relay.on_write().before(
        lambda _: site.api("PATCH", path, status, "application/merge-patch+json", {"fieldManager": "kcm"})
    )

    site.adopt("app", "deploy/web", env=relay.env(site))

    assert {entry["manager"] for entry in site.get("deployment/web")["metadata"]["managedFields"]} == {
        "kcm",
        "helm-adopt",
    }


def test_nothing_is_written_when_the_journal_cannot_be(site, relay):
    site.state_dir.write_text("a file, where the folder should be")

    assert "cannot write the journal" in site.adopt(*ADOPT, env=relay.env(site), expect=1).stderr
    site.state_dir.unlink()
    assert (
        "cannot write the journal"
        in site.shell("ulimit -f 1; helm adopt app secrets a b c", env=relay.env(site) | COLD, expect=1).stderr
    )

    assert relay.writes == []


@pytest.mark.parametrize("limit", [1, 3])
def test_no_command_has_more_requests_in_flight_than_concurrency_allows(site, relay, limit):
    site.create(*(config_map(f"c{number}") for number in range(6)))
    site.helm("install", "other", site.chart(config_map("other")))
    in_flight, most = set(), []
    counted = relay.on(where=lambda request: request.from_plugin, times=None)
    counted.before(lambda request: (in_flight.add(id(request)), most.append(len(in_flight)), time.sleep(0.005)))
    counted.after(lambda request: in_flight.discard(id(request)))
    for words in (("app", "cm", "-l", "!app.kubernetes.io/managed-by"), ("doctor",), ("undo",)):
        site.adopt(*words, "--concurrency", limit, env=relay.env(site))
    assert len(relay.writes) >= 12
    assert max(most) == limit


def test_a_full_disk_under_stdout_says_what_was_written(site, relay):
    before = site.shell("helm adopt app secret/a >/dev/full", expect=1).stderr
    assert "cannot write to standard output: No space left" in before
    assert "Nothing was changed." in before
    assert adopted(site) == []

    after = site.shell("helm adopt app secret/a -o json >/dev/full", expect=1).stderr
    assert adopted(site) == ["a"]
    site.shell(re.search("has written to the cluster. To undo it: (.*)", after)[1])
    assert adopted(site) == []


def test_a_temporary_folder_that_cannot_be_written_is_a_clear_error(site):
    site.helm("install", "app", site.chart(config_map("conf", {"key": "x" * 5000})))
    env = COLD | {"EDITOR": "true"}
    said = site.shell("ulimit -f 1; helm adopt release edit app", env=env, expect=1).stderr
    assert "cannot write to the temporary folder" in said
    assert "Nothing was changed." in said


@pytest.mark.parametrize("home", [None, "/proc/self"], ids=["no home", "a home that cannot be written"])
def test_without_a_home_folder_the_journal_is_a_private_temporary_folder(monkeypatch, tmp_path, home):
    monkeypatch.setattr(os.path, "expanduser", lambda _: home or "~")
    monkeypatch.setattr(os, "access", lambda *_: False)
    folder = state_folder({"TMPDIR": str(tmp_path)})
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)

    folder.chmod(0o777)
    with pytest.raises(AdoptError, match="is not private"):
        state_folder({"TMPDIR": str(tmp_path)})
