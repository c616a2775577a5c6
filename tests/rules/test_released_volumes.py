"""Volumes that were retained when their claim was deleted."""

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
BLOCKED = "blocker data-detached deployment/web"


def released(holder="files", name="disk", year=2030, namespace="prod", **spec):
    body = volume(name, holder, namespace, **{"persistentVolumeReclaimPolicy": "Retain"} | spec)
    more = {"metadata": {"creationTimestamp": f"{year}-01-01T00:00:00Z"}, "status": {"phase": "Released"}}
    return merged(body, more | {"spec": {"claimRef": {"uid": "gone"}}})


def reserved(**spec):
    return merged(released(**spec), {"spec": {"claimRef": {"uid": None}}, "status": {"phase": "Available"}})


def again(expect, says, *live, chart=(FILES, WEB), **more):
    return Row(expect, says, [BARE], list(chart), list(live), **more)


def retry(expect, says, *live, chart=RENAMED, failed=RENAMED):
    return Row(expect, says, [FILES, WEB], chart, list(live), gone=("persistentvolumeclaim/files",), failed=failed)


NAMING, LARGER = (with_spec(FILES, volumeName="disk"), WEB), (claim("files", storage="2Gi"), WEB)
ROWS = {
    "an upgrade brings the claim back": again(BLOCKED, "kubectl patch persistentvolume/disk", released()),
    "a rollback does": again(
        BLOCKED, "data in persistentvolume/disk", released(), verb="rollback", older=[[FILES, WEB]]
    ),
    "an install does": Row("warning data-detached deployment/web", "", [], [FILES, WEB], [released()], verb="install"),
    "the newest comes first": again(
        BLOCKED, "persistentvolume/new, persistentvolume/disk", released(), released(name="new", year=2031)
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
    "it is scaled up": Row("", "", [database()], [database(replicas=2)], [released("data-db-1")]),
    "no right to list volumes": again("", "", released(), unreadable={"PersistentVolume": FORBIDDEN}),
    "the server fails": again("blocker unverified deployment/web", "", unreadable={"PersistentVolume": OUTAGE}),
    "a failed deploy has deleted the claim": retry(BLOCKED, "helm adopt rollback app 1", released()),
    "and its volume": retry("", ""),
    "and the workload goes for good": retry("", "", released(), chart=[claim("uploads")]),
    "someone has deleted the claim": retry("", "", released(), failed=[]),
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

    refused = paste(site, site.adopt("upgrade", "app", renamed, expect=3).stderr, "rollback", expect=3)
    paste(site, refused.stderr, "kubectl patch")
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
