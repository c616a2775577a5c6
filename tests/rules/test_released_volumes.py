"""Volumes that were retained when their claim was deleted."""

import time

import pytest

from helm_adopt.model.objects import merged
from tests.rules.table import FORBIDDEN, OUTAGE, Row, table
from tests.support import eventually
from tests.support.live import provision
from tests.support.objects import bound, claim, database, deployment, mounting, volume, with_spec
from tests.support.pasting import follow, paste

BARE = deployment("web")
FILES, WEB = claim("files"), mounting(BARE, claim="files")
RENAMED = [claim("uploads"), mounting(BARE, claim="uploads")]
MOVE = ("--move-volumes", "--yes")
BLOCKED = "blocker data-detached deployment/web"


def released(holder="files", name="disk", year=2030, namespace="prod", **spec):
    body = volume(name, holder, namespace, **{"persistentVolumeReclaimPolicy": "Retain"} | spec)
    more = {"metadata": {"creationTimestamp": f"{year}-01-01T00:00:00Z"}, "status": {"phase": "Released"}}
    return merged(body, more | {"spec": {"claimRef": {"uid": "gone"}}})


def reserved(**spec):
    return merged(released(**spec), {"spec": {"claimRef": {"uid": None}}, "status": {"phase": "Available"}})


def labelled(body):
    return merged(body, {"metadata": {"labels": {"disk": "files"}}})


def again(expect, says, *live, chart=(FILES, WEB), **more):
    return Row(expect, says, [BARE], list(chart), list(live), **more)


def retry(expect, says, *live, chart=RENAMED, failed=RENAMED):
    return Row(expect, says, [FILES, WEB], chart, list(live), gone=("persistentvolumeclaim/files",), failed=failed)


NAMING, LARGER = (with_spec(FILES, volumeName="disk"), WEB), (claim("files", storage="2Gi"), WEB)
SELECTING = [with_spec(FILES, selector={"matchLabels": {"disk": "files"}}), WEB]
SHEDDING = with_spec(database(), persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"})
WARNED_DB = "warning data-detached statefulset/db"
ROWS = {
    "an upgrade brings the claim back": again(BLOCKED, "kubectl patch persistentvolume/disk", released()),
    "a rollback does": again(
        BLOCKED, "data in persistentvolume/disk", released(), verb="rollback", older=[[FILES, WEB]]
    ),
    "an install does": Row("warning data-detached deployment/web", "", [], [FILES, WEB], [released()], verb="install"),
    "the newest comes first": again(
        BLOCKED, "or to give the claim the volume that was created at 2030", released(), released(name="new", year=2031)
    ),
    "another claim's": again("", "", released("other")),
    "another namespace's": again("", "", released(namespace="test")),
    "it is about to be deleted": again("", "", released(persistentVolumeReclaimPolicy="Delete")),
    "the claim exists": Row("", "", [FILES, BARE], [FILES, WEB], [bound("files"), released()]),
    "nothing mounts the claim": again("", "", released(), chart=(FILES, BARE)),
    "no pod runs": again("", "", released(), chart=(FILES, with_spec(WEB, replicas=0))),
    "the claim is restored from a snapshot": again(
        "", "", released(), chart=(with_spec(FILES, dataSource={"kind": "VolumeSnapshot", "name": "s"}), WEB)
    ),
    "one is reserved for it": again("", "", reserved(storageClassName="fast"), released(name="other")),
    "the reserved one is too small": again(BLOCKED, "asks for size 2Gi", reserved(), chart=LARGER),
    "the released one is too small": again(BLOCKED, "asks for size 2Gi", released(), chart=LARGER),
    "the claim names it": Row(BLOCKED, "would not start", [], list(NAMING), [released("other")], verb="install"),
    "the claim names another": again("", "", released(name="other"), chart=NAMING),
    "each names the other": again("", "", reserved(), chart=NAMING),
    "a StatefulSet comes back": again(
        "blocker data-detached statefulset/db", "data-db-1", released("data-db-1"), chart=(BARE, database(replicas=2))
    ),
    "it comes back to its claim": again("", "", released("data-db-0"), bound("data-db-0"), chart=(BARE, database())),
    "it is scaled up": Row(WARNED_DB, "", [database()], [database(replicas=2)], [released("data-db-1")]),
    "it deletes claims when scaled": Row(
        "", "", [SHEDDING], [with_spec(SHEDDING, replicas=2)], [released("data-db-1")]
    ),
    "it is scaled down": Row("", "", [database(replicas=2)], [database()], [released("data-db-1")]),
    "it is renamed": Row(WARNED_DB, "keep the old claim", [database()], [database("main")], [released("data-db-0")]),
    "two are reserved": again(BLOCKED, "may pick any", reserved(), reserved(name="other")),
    "the claim selects it": Row(BLOCKED, "would not start", [], SELECTING, [labelled(released())], verb="install"),
    "the claim selects a free one": again(
        "", "", labelled(released()), labelled(volume("restored", "", "", claimRef=None)), chart=SELECTING
    ),
    "nothing provisions its class": Row(
        BLOCKED, "", [], [with_spec(FILES, storageClassName=""), WEB], [released()], verb="install"
    ),
    "a deleted claim has its volume reserved": Row(
        "", "", [FILES, WEB], [FILES, WEB], [reserved()], gone=("persistentvolumeclaim/files",)
    ),
    "no right to list volumes": again("", "", released(), unreadable={"PersistentVolume": FORBIDDEN}),
    "the server fails": again("blocker unverified deployment/web", "", unreadable={"PersistentVolume": OUTAGE}),
    "a failed deploy has deleted the claim": retry(BLOCKED, "helm adopt rollback app 1", released()),
    "and its volume": retry("", ""),
    "and the workload goes for good": retry("", "", released(), chart=[claim("uploads")]),
    "someone has deleted the claim": retry("warning data-detached deployment/web", "", released(), failed=[]),
}
test_rows = table(ROWS)


@pytest.fixture
def site(site_on, running_plane):
    return site_on(running_plane, "site")


def retained(site, name):
    return provision(site, name, persistentVolumeReclaimPolicy="Retain")


def wait_for(site, reference, phase):
    eventually(lambda: site.get(reference)["status"]["phase"] == phase)


def test_a_rollback_gets_the_volume_of_a_claim_that_plain_helm_has_deleted(site):
    site.helm("install", "app", site.chart(FILES, WEB))
    disk, renamed = retained(site, "files"), site.chart(*RENAMED)
    site.helm("upgrade", "app", renamed, "--wait", "--timeout=1s", expect=1)
    wait_for(site, f"pv/{disk}", "Released")
    retained(site, "uploads")

    refused = paste(site, site.adopt("upgrade", "app", renamed, expect=3).stderr, "rollback", expect=3)
    paste(site, refused.stderr, "kubectl patch")
    assert "has the earlier data" in site.adopt("rollback", "app", "1", "--move-volumes", "--yes", expect=3).stderr
    site.adopt("rollback", "app", "1")

    wait_for(site, "pvc/files", "Bound")
    assert site.get("pvc/files")["spec"]["volumeName"] == disk


def test_a_claim_that_names_its_released_volume_is_bound_only_after_the_remedy(site):
    site.helm("install", "app", site.chart(FILES, WEB))
    disk = retained(site, "files")
    site.helm("uninstall", "app")
    wait_for(site, f"pv/{disk}", "Released")
    chart = site.chart(with_spec(FILES, volumeName=disk), WEB)
    site.helm("install", "app", chart, "--wait", "--timeout=1s", expect=1)
    assert site.get("pvc/files")["status"]["phase"] == "Pending"
    site.helm("uninstall", "app")

    follow(site, site.adopt("install", "app", chart, expect=3), {"data-detached": "kubectl patch"})

    wait_for(site, "pvc/files", "Bound")


def test_a_retry_blocks_on_the_claim_that_its_first_try_has_created_anew(site):
    chart = site.chart(FILES, WEB)
    site.helm("install", "app", chart)
    disk = provision(site, "files", persistentVolumeReclaimPolicy="Retain", named="first")
    site.helm("upgrade", "app", site.chart(BARE))
    wait_for(site, f"pv/{disk}", "Released")
    time.sleep(1)  # times of creation have whole seconds
    site.helm("upgrade", "app", chart, "--wait", "--timeout=1s", expect=1)
    empty = retained(site, "files")

    said = site.adopt("upgrade", "app", chart, expect=3).stderr
    assert f"anew, so its pods would go on without the data in persistentvolume/{disk} (Released)" in said

    site.api("DELETE", site.path("pvc/files"))
    wait_for(site, f"pv/{empty}", "Released")
    paste(site, site.adopt("upgrade", "app", chart, expect=3).stderr, "kubectl patch")
    site.adopt("upgrade", "app", chart, "--deny", "warnings")

    wait_for(site, "pvc/files", "Bound")
    assert site.get("pvc/files")["spec"]["volumeName"] == disk


def after_a_failed_move(site):
    """Returns the old chart, the new one, and the volume. An earlier claim has left another."""
    old = site.chart(FILES, WEB)
    new = site.chart(claim("uploads"), mounting(deployment("front"), claim="uploads"))
    site.create(released(name=site.unique("stale"), namespace=site.namespace))
    site.helm("install", "app", old)
    disk = provision(site, "files")
    site.adopt("upgrade", "app", new, *MOVE, "--wait", "--timeout=1s", expect=1)
    wait_for(site, f"pv/{site.unique('stale')}", "Released")
    return old, new, disk


def test_after_a_failed_move_the_retry_passes_and_no_other_chart_leaves_the_volume(site):
    old, new, disk = after_a_failed_move(site)
    site.adopt("upgrade", "app", new, *MOVE, "--dry-run")
    site.adopt("upgrade", "app", site.chart(database()), "--dry-run", expect=3)

    said = site.adopt("upgrade", "app", old, expect=3).stderr
    paste(site, said, "rollback", loses=["deployment/front"])

    assert "kubectl patch" not in said
    assert site.get("pvc/files")["spec"]["volumeName"] == disk


def test_after_a_failed_move_and_a_failure_of_plain_helm_the_volume_moves_back(site):
    old, _, disk = after_a_failed_move(site)
    site.helm("upgrade", "app", old, "--wait", "--timeout=1s", expect=1)

    follow(site, site.adopt("upgrade", "app", old, "--yes", expect=3), {"data-detached": "--moved"})

    assert site.get("pvc/files")["spec"]["volumeName"] == disk


def test_the_empty_claim_of_a_later_failure_is_not_moved_over_the_data(site):
    old, new, disk = after_a_failed_move(site)
    site.helm("upgrade", "app", old, "--wait", "--timeout=1s", expect=1)
    provision(site, "files", named="empty")

    site.adopt("upgrade", "app", new, *MOVE)

    assert site.get(f"pv/{disk}")["spec"]["claimRef"]["name"] == "uploads"
