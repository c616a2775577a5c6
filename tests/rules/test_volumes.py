"""Whether a volume can move to the claim that succeeds its own."""

import pytest

from helm_adopt.adopt.growth import plan_growth
from helm_adopt.forecast.storage.moves import wanted_moves
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.keys import STOPPED
from helm_adopt.model.objects import merged
from tests.rules.table import FORBIDDEN, Row, brief, build, owned_by, table
from tests.support.objects import (
    bound,
    changed,
    claim,
    database,
    deployment,
    hook,
    job,
    manifest,
    mounting,
    pod,
    volume,
    with_spec,
)

DB, MAIN = database(), database("main")
CANNOT = "blocker cannot-move persistentvolume/volume-of-data-db-0"
ZONE = {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}]}}
QUOTA = manifest(
    "v1", "ResourceQuota", "q", status={"hard": {"requests.storage": "3Gi"}, "used": {"requests.storage": "2Gi"}}
)
LOST = {"status": {"phase": "Lost"}}
STOPPED_DB = merged(DB, {"metadata": {"annotations": {STOPPED: "{}"}}, "spec": {"replicas": 0}})
TAKEN = [
    bound("data-db-0") | LOST,
    with_spec(bound("data-main-0"), volumeName="volume-of-data-db-0"),
    volume("volume-of-data-db-0", "data-main-0", "prod"),
]


def data(name="data-db-0", **spec):
    return [bound(name), volume(f"volume-of-{name}", name, "prod", **spec)]


def made(year, name="data-db-0"):
    return [merged(each, {"metadata": {"creationTimestamp": f"{year}-01-01T00:00:00Z"}}) for each in data(name)]


def asking(workload, **spec):
    return changed(workload, lambda body: body["spec"]["volumeClaimTemplates"][0]["spec"].update(spec))


def on_nodes(**labels):
    return changed(MAIN, lambda body: pod(body).update(nodeSelector=labels))


def node(name, **labels):
    return manifest("v1", "Node", name, {"labels": labels})


def pod_on_data(name, **labels):
    return manifest("v1", "Pod", name, {"labels": labels}, spec=pod(mounting(DB, claim="data-db-0")))


def moving(expect, says, *chart, **more):
    return Row(expect, says, **{"deployed": [DB], "chart": list(chart), "live": data(), "moves_volumes": True} | more)


ROWS = {
    "it fits": moving("", "", MAIN),
    "the new claim is a hook": moving(CANNOT, "Helm would delete it", MAIN, hook(claim("data-main-0"), "pre-upgrade")),
    "the move is offered": moving(
        "blocker data-detached statefulset/db",
        "data-main-0, which stops the pods: --move-volumes",
        MAIN,
        moves_volumes=False,
    ),
    "it is not offered where it would not work": moving(
        "blocker data-detached statefulset/db",
        "--move-volumes cannot give the new claims these volumes",
        database("main", storage="2Gi"),
        moves_volumes=False,
    ),
    "the offer says that the new image would not start": moving(
        "blocker data-detached statefulset/db",
        "also keep the old image, since PostgreSQL 17 does not start on the files of PostgreSQL 15",
        database("main", image="postgres:17"),
        deployed=[database(image="postgres:15")],
        moves_volumes=False,
    ),
    "the pairs cannot be told": moving(
        "blocker data-detached statefulset/db",
        "--move-volumes --moved statefulset/db=statefulset/y",
        database("x"),
        database("y"),
    ),
    "a larger claim": moving(CANNOT, "asks for size 2Gi, and the volume has 1Gi", database("main", storage="2Gi")),
    "a smaller claim": moving("", "", database("main", storage="500Mi")),
    "another class": moving(CANNOT, "storageClassName fast", asking(MAIN, storageClassName="fast")),
    "another mode": moving(CANNOT, "volumeMode Block", asking(MAIN, volumeMode="Block")),
    "more access": moving(CANNOT, "accessModes ReadWriteMany", asking(MAIN, accessModes=["ReadWriteMany"])),
    "a source": moving(CANNOT, "names a source", asking(MAIN, dataSource={"kind": "VolumeSnapshot", "name": "s"})),
    "another zone": moving(CANNOT, "no node fits", on_nodes(zone="b"), live=data(nodeAffinity=ZONE)),
    "the same zone": moving("", "", on_nodes(zone="a", disk="ssd"), live=data(nodeAffinity=ZONE)),
    "no such node in the zone": moving(
        CANNOT,
        "no node fits",
        on_nodes(disk="ssd"),
        live=[*data(nodeAffinity=ZONE), node("one", zone="a"), node("two", zone="b", disk="ssd")],
    ),
    "a newer claim has a volume": moving(
        CANNOT, "kubectl delete persistentvolumeclaim/data-main-0", MAIN, live=made(2030) + made(2031, "data-main-0")
    ),
    "an older claim has a volume": moving(
        CANNOT, "may have the only copy", MAIN, live=made(2031) + made(2030, "data-main-0")
    ),
    "the new claim waits for one": moving("", "", MAIN, live=[*data(), claim("data-main-0")]),
    "its own pod runs": moving("", "", MAIN, live=[*data(), owned_by(pod_on_data("db-0", app="db"), DB)]),
    "another pod runs": moving(CANNOT, "also used by pod/debug", MAIN, live=[*data(), pod_on_data("debug")]),
    "another pod has ended": moving("", "", MAIN, live=[*data(), pod_on_data("old") | {"status": {"phase": "Failed"}}]),
    "another's workload": moving(
        CANNOT,
        "also used by deployment/backup",
        MAIN,
        live=[*data(), mounting(deployment("backup"), claim="data-db-0")],
    ),
    "the chart goes on mounting the old claim": moving(
        CANNOT,
        "deployment/backup still mounts",
        MAIN,
        mounting(deployment("backup"), claim="data-db-0"),
        deployed=[DB, mounting(deployment("backup"), claim="data-db-0")],
    ),
    "a hook runs meanwhile": moving("warning cannot-move job/migrate", "", MAIN, hook(job("migrate"), "pre-upgrade")),
    "no right to read volumes": moving(
        "blocker unverified", "cannot list", MAIN, unreadable={"PersistentVolume": FORBIDDEN}
    ),
    "no right to stop it": moving(
        "blocker missing-right statefulset/db", "", MAIN, unreadable={"patch statefulset/db": FORBIDDEN}
    ),
    "a move that was cut off goes on": moving("", "", MAIN, live=[STOPPED_DB, *TAKEN]),
    "the old chart again, after a move": moving(
        "blocker data-detached statefulset/db",
        "has given its volume to",
        DB,
        live=[STOPPED_DB, *TAKEN],
        moves_volumes=False,
    ),
    "the old chart is back, on a claim that is lost": moving(
        "blocker data-detached statefulset/db", ": --move-volumes", DB, live=TAKEN, moves_volumes=False
    ),
    "a quota has room for only one more claim": moving(
        f"{CANNOT}; {CANNOT[:-1]}1",
        "exceed requests.storage of resourcequota/q",
        database("main", replicas=2),
        live=[*data(), *data("data-db-1"), QUOTA],
    ),
    "a static claim is renamed": moving(
        "blocker data-detached deployment/web; warning data-spared persistentvolumeclaim/a",
        ": --move-volumes",
        with_spec(claim("b"), volumeName="volume-of-a"),
        mounting(deployment("web"), claim="b"),
        deployed=[claim("a"), mounting(deployment("web"), claim="a")],
        live=data("a"),
        moves_volumes=False,
    ),
    "a hook mounts the new claim": moving(
        "warning cannot-move job/migrate", "", MAIN, hook(mounting(job("migrate"), claim="data-main-0"), "pre-upgrade")
    ),
    "and with the flag": moving("", "", DB, live=[STOPPED_DB, *TAKEN]),
}
test_rows = table(ROWS)

WEB = deployment("web", image="db:1")


@pytest.mark.parametrize(
    ("old", "new", "claims", "expected"),
    [
        (database(replicas=2), MAIN, "data-db-0 data-db-1", "data-db-0>data-main-0 data-db-1>data-main-1"),
        (DB, with_spec(MAIN, ordinals={"start": 5}), "data-db-0", "data-db-0>data-main-5"),
        (mounting(WEB, "/data", claim="files"), MAIN, "files", "files>data-main-0"),
        (DB, mounting(WEB, "/data", claim="files"), "data-db-0", "data-db-0>files"),
        (database(replicas=2), mounting(WEB, "/data", claim="files"), "data-db-0 data-db-1", ""),
        (mounting(WEB, claim="files"), mounting(WEB, claim="uploads"), "files", "files>uploads"),
        (mounting(WEB, claim="files"), mounting(WEB, emptyDir={}), "files", ""),
        (mounting(DB, claim="files"), MAIN, "data-db-0 files", "data-db-0>data-main-0"),
    ],
)
def test_which_claim_takes_which_volume(old, new, claims, expected):
    moves = wanted_moves(*build(Row(deployed=[old], chart=[new], live=list(map(bound, claims.split())))))
    assert " ".join(f"{each.source.ref.name}>{each.target.ref.name}" for each in moves) == expected


NO_RESIZE = ApiError(403, "Forbidden", "the storageclass that provisions the pvc must support resize")


@pytest.mark.parametrize(
    ("new", "live", "refusal", "grows", "expected"),
    [
        (database(storage="2Gi"), bound("data-db-0"), None, True, ""),
        (database(storage="2Gi"), bound("data-db-7"), None, True, ""),
        (database(storage="2Gi"), bound("data-db-0", storage="3Gi"), None, False, ""),
        (database(storage="2Gi"), bound("data-db-0"), NO_RESIZE, False, "blocker immutable-field"),
        (database(storage="2Gi"), claim("data-db-0"), None, False, "warning immutable-field"),
        (database(storage="500Mi"), bound("data-db-0"), None, False, "note immutable-field"),
        (asking(DB, storageClassName="fast"), bound("data-db-0"), None, False, "warning immutable-field"),
        (with_spec(DB, serviceName="other"), bound("data-db-0"), None, False, ""),
    ],
)
def test_what_a_new_claim_template_does_to_the_claims(new, live, refusal, grows, expected):
    refusals = {"patch persistentvolumeclaim/data-db-0": refusal} if refusal else {}
    deploy, world = build(
        Row(deployed=[DB], chart=[new], live=[live], recreated=("statefulset/db",), unreadable=refusals)
    )
    plan = plan_growth(deploy.transitions[0], world)
    assert plan.writes == grows
    assert " ".join(brief(each).rpartition(" ")[0] for each in plan.all_findings()) == expected


def test_claims_that_fit_a_quota_only_one_at_a_time_do_not_grow():
    old, new = (database(replicas=2, storage=size) for size in ("1Gi", "2Gi"))
    live = [bound("data-db-0"), bound("data-db-1"), QUOTA]
    deploy, world = build(Row(deployed=[old], chart=[new], live=live, recreated=("statefulset/db",)))

    (finding,) = plan_growth(deploy.transitions[0], world).all_findings()

    assert finding.blocks and "exceed requests.storage of resourcequota/q" in finding.message
