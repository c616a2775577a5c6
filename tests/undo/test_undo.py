"""`history` and `undo`."""

import json
import stat

import pytest

from tests.support import Site, each_helm
from tests.support.interruptions import refuse_from_write
from tests.support.live import annotations, is_adopted, managers, patch, release_of, state
from tests.support.objects import cluster_role, config_map, deployment, secret
from tests.support.reports import findings, outcomes


@pytest.mark.main_path
@pytest.mark.parametrize("flags", [(), ("--keys-only",)])
def test_undo_restores_labels_annotations_and_managers_exactly(site, flags):
    site.apply(secret("db"), deployment("web", labels={"app.kubernetes.io/managed-by": "a-script"}))
    site.create(config_map("bare"))
    patch(site, "configmap/bare", {"metadata": {"managedFields": [{}]}})
    references = ("secret/db", "deployment/web", "configmap/bare")
    before = [state(site, reference) for reference in references]
    run = site.adopt_json("app", *references, *flags)["run"]

    assert set(outcomes(site.adopt_json("undo", "--dry-run")).values()) == {"to-restore"}
    assert is_adopted(site, "secret/db")
    site.adopt("undo")

    assert [state(site, reference) for reference in references] == before
    undo, adoption = site.adopt_json("history")["runs"]
    assert (adoption["run"], adoption["status"], undo["undoes"]) == (run, "undone", run)
    assert "Nothing to do" in site.adopt("undo", run).stdout


def test_runs_are_undone_newest_first_and_an_undo_can_be_undone(site):
    site.create(secret("one"), secret("two"))
    site.adopt("app", "secret/one")
    site.adopt("app", "secret/two")
    adopted = annotations(site, "secret/two")

    undo = site.adopt_json("undo")["run"]
    assert (is_adopted(site, "secret/one"), is_adopted(site, "secret/two")) == (True, False)
    site.adopt("undo")
    site.adopt("undo", undo)

    assert not is_adopted(site, "secret/one")
    assert (annotations(site, "secret/two"), managers(site, "secret/two")) == (adopted, {"helm-adopt"})


def test_undo_leaves_later_edits_alone(site):
    site.create(config_map("conf", {"a": "1", "b": "1"}))
    site.adopt("app", "cm/conf", "--keep")
    later = {"data": {"a": "2"}, "metadata": {"annotations": {"helm.sh/resource-policy": "mine", "note": "x"}}}
    patch(site, "configmap/conf", later, manager="colleague")

    site.adopt("undo")

    assert annotations(site, "configmap/conf") == later["metadata"]["annotations"]
    live = site.get("configmap/conf")
    assert live["data"] == {"a": "2", "b": "1"}
    owned = {entry["manager"]: set(entry["fieldsV1"]["f:data"]) - {"."} for entry in live["metadata"]["managedFields"]}
    assert owned == {"colleague": {"f:a"}, "kubectl-create": {"f:b"}}


@each_helm
def test_undo_is_blocked_once_helm_has_deployed_the_object(site):
    site.create(secret("db"))
    site.adopt("app", "secret/db")
    site.helm("install", "app", site.chart(secret("db")))

    finding = findings(site.adopt_json("undo", expect=3))["plan-outdated"]

    assert "Helm has deployed it since" in finding["message"]
    assert "helm adopt disown app secret/db" in finding["remedy"]
    assert is_adopted(site, "secret/db")


def test_a_deploy_that_leaves_the_object_out_does_not_block_undo(site):
    site.create(secret("db"))
    site.adopt("app", "secret/db")
    site.helm("install", "app", site.chart(config_map("other")))

    site.adopt("undo")

    assert managers(site, "secret/db") == {"kubectl-create"}


def test_undo_refuses_a_run_made_on_another_cluster(site, old_control_plane, tmp_path):
    site.create(secret("db"))
    run = site.adopt_json("app", "secret/db")["run"]

    with Site(old_control_plane, tmp_path / "other") as other:
        shared = {"HELM_ADOPT_STATE_DIR": site.state_dir}
        assert (
            "another cluster"
            in findings(other.adopt_json("undo", run, env=shared, expect=3))["plan-outdated"]["message"]
        )
        assert "no run was made on this cluster" in other.adopt("undo", env=shared, expect=1).stderr
        assert "1 run on other clusters" in other.adopt("history", env=shared).stdout


def test_the_journal_is_private_versioned_and_holds_no_secret_that_it_does_not_need(site):
    site.apply(secret("db"))
    site.adopt("app", "secret/db")

    (file,) = site.state_dir.iterdir()

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    header = json.loads(file.read_text().strip().splitlines()[0])
    assert (header["format"], header["cluster"]["uid"]) == (1, site.uid("namespace/kube-system"))
    assert site.get("secret/db")["data"]["password"] not in file.read_text()


def test_a_damaged_or_newer_journal_file_hides_no_other_run(site):
    site.create(secret("db"))
    site.adopt("app", "secret/db")
    (site.state_dir / "damaged.jsonl").write_bytes(b"\xff\x00")
    (site.state_dir / "newer.jsonl").write_text('{"format": 99}\n')

    warnings = site.adopt("history").stderr
    assert "damaged.jsonl is damaged" in warnings
    assert "newer helm adopt" in warnings
    assert "does not name one run: none was found" in site.adopt("undo", "nonsense", expect=1).stderr
    site.adopt("undo")
    assert not is_adopted(site, "secret/db")


def test_plain_undo_reverts_the_run_that_wrote_last(site):
    site.create(secret("a1"), secret("a2"), secret("b"))
    first = ("first", "secret/a1", "secret/a2", "--concurrency", "1")
    assert refuse_from_write(site, 2, *first)
    site.adopt("second", "secret/b")
    site.adopt(*first)

    site.adopt("undo")
    assert [release_of(site, f"secret/{name}") for name in ("a1", "a2", "b")] == [None, None, "second"]


def test_with_a_namespace_undo_and_history_keep_to_it(site):
    other = site.new_namespace()
    for namespace in (site.namespace, other):
        site.create(config_map("conf"), namespace=namespace)
        site.adopt("app", "cm/conf", "-n", namespace)

    assert len(site.adopt_json("history")["runs"]) == 2
    assert [run["release"]["namespace"] for run in site.adopt_json("history", "-n", other)["runs"]] == [other]
    assert site.adopt_json("undo", "--dry-run")["release"]["namespace"] == other
    assert "no run was made in namespace default" in site.run("kubectl", "adopt", "undo", "-ndefault", expect=1).stderr
    site.adopt("undo", "-n", site.namespace)
    assert "is undone already" in site.adopt("undo", f"--namespace={site.namespace}").stdout

    assert not is_adopted(site, "configmap/conf")
    assert annotations(site, "configmap/conf", other)


def test_a_move_is_in_the_history_of_both_namespaces(site):
    role, other = cluster_role(site.unique("reader")), site.new_namespace()
    site.helm("install", "old", site.chart(role))
    words = ("new", f"clusterrole/{site.unique('reader')}", "--from-release", f"{site.namespace}/old", "--yes")
    run = site.adopt_json(*words, "-n", other)["run"]

    for namespace in (site.namespace, other):
        assert [each["run"] for each in site.adopt_json("history", "-n", namespace)["runs"]] == [run]
