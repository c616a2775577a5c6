"""Successors, and programs that would start without their data."""

import pytest

from tests.forecast.pairs import with_value
from tests.rules.table import FORBIDDEN, Row, build, table
from tests.support.objects import (
    bound,
    claim,
    config_map,
    database,
    deployment,
    from_secret,
    job,
    mounting,
    secret,
    service,
    with_container,
    with_spec,
)

DATA, WEB = [bound("data-db-0")], deployment("web")
FILES, ON_FILES = bound("files"), mounting(WEB, claim="files")
DETACHED, SPARED = "blocker data-detached statefulset/db", "warning data-spared persistentvolumeclaim/files"
DOUBTED = DETACHED.replace("blocker", "warning")


def folder(path):
    return [{"name": "PGDATA", "value": path}]


def changing(expect, says, *chart, old=None, **more):
    return Row(expect, says, old or [database()], list(chart), **{"live": DATA} | more)


PG, BITNAMI = "/var/lib/postgresql/data", "/bitnami/mariadb"
BELOW = folder(f"{PG}/pgdata")


def postgres(image="postgres:16.2", path=PG, **more):
    return database(image=image, path=path, **more)


def moving(expect, old, new, says="", **more):
    old, new = (each if isinstance(each, list) else [each] for each in (old, new))
    return changing(expect, says, *new, old=old, **more)


def from_config(path):
    return [
        config_map("env", {"PGDATA": path}),
        with_container(postgres(), envFrom=[{"configMapRef": {"name": "env"}}]),
    ]


def prometheus(setting, path="/data"):
    return with_container(database(image="prom/prometheus:v2.53.0", path=path), args=[f"--storage.tsdb.path={setting}"])


def from_a_secret(path, mount=PG):
    source = [{"secretRef": {"name": "env"}}]
    return [secret("env", {"PGDATA": path}), with_container(postgres(path=mount), envFrom=source)]


def by_instance(name):
    return database(subPathExpr="$(INSTANCE)", env=[{"name": "INSTANCE", "value": name}])


def minio(path):
    return with_container(database(image="minio/minio:latest", path="/export"), args=["server", path])


def on_two(files, logs):
    return mounting(mounting(WEB, claim=files), "/logs", "logs", claim=logs)


def mariadb(image, path=BITNAMI):
    return database(image=f"{image}:11.4.2", path=path)


def configured(workload, text, path="/etc/db"):
    return [config_map("conf", {"a": text}), mounting(workload, path, configMap={"name": "conf"})]


MONGO = database(image="bitnami/mongodb:7.0.2", path="/bitnami/mongodb")
MOVER = [{"name": "first", "image": "busybox", "command": ["sh", "-c", "mv base pgdata"]}]
FOLDERS = {
    "a variable takes the same folder from a Secret outside the release": moving(
        "",
        postgres(env=BELOW),
        postgres(env=[from_secret("mine", "folder") | {"name": "PGDATA"}]),
        live=[*DATA, secret("mine", {"folder": f"{PG}/pgdata"})],
    ),
    "an empty MySQL takes MariaDB's place": moving(
        DETACHED, database(image="mariadb:10.6"), database("mysql", image="mysql:8.0")
    ),
    "a Secret outside the release names the same folder": moving(
        "",
        from_a_secret(f"{PG}/a"),
        with_container(postgres(), envFrom=[{"secretRef": {"name": "mine"}}]),
        live=[*DATA, secret("mine", {"PGDATA": f"{PG}/a"})],
    ),
    "a Secret names another folder": moving(
        f"{DETACHED}; note secret-change secret/env", from_a_secret(PG), from_a_secret(f"{PG}/pgdata")
    ),
    "a Secret's folder moves with the mount": moving(
        "note secret-change secret/env", from_a_secret(PG), from_a_secret("/pgdata", "/pgdata")
    ),
    "the variable of a subPathExpr changes": moving(DETACHED, by_instance("one"), by_instance("two")),
    "MinIO serves another folder": moving(DETACHED, minio("/export"), minio("/data")),
    "SQLite's file is in another folder": moving(
        DETACHED, *(database(env=[{"name": "URL", "value": f"sqlite:///{each}/app.db"}]) for each in ("/data", "/app"))
    ),
    "a Job no longer mounts the claim of a workload": Row(
        "note data-detached job/a",
        "",
        [FILES, ON_FILES, mounting(job("a"), claim="files")],
        [FILES, ON_FILES, job("b")],
    ),
    "PGDATA is added": moving(DETACHED, postgres(), postgres(env=BELOW), f"look for it at {PG}/pgdata"),
    "PGDATA is removed": moving(DETACHED, postgres(env=BELOW), postgres()),
    "PGDATA spells out the default": moving("", postgres(), postgres(env=folder(f"{PG}/"))),
    "PGDATA gives way to a subPath": moving("", postgres(env=BELOW), postgres(subPath="pgdata")),
    "an init container may move the files": moving(
        DOUBTED, postgres(), with_value(postgres(env=BELOW), "spec.template.spec.initContainers", MOVER)
    ),
    "PGDATA changes in a ConfigMap": moving(DETACHED, from_config(f"{PG}/a"), from_config(f"{PG}/b")),
    "PGDATA goes into a ConfigMap": moving("", postgres(env=BELOW), from_config(f"{PG}/pgdata")),
    "the mount leaves the default": moving(DETACHED, postgres(), postgres("postgres:16.3", "/pgdata"), "in no volume"),
    "and PGDATA follows": moving("", postgres(), postgres("postgres:16.3", "/pgdata", env=folder("/pgdata"))),
    "a major step moves the default": moving("blocker data-format statefulset/db", postgres(), postgres("postgres:18")),
    "another build has another default": moving(DETACHED, mariadb("bitnami/mariadb"), mariadb("mariadb")),
    "and is told the old one": moving(
        "", mariadb("bitnami/mariadb"), configured(mariadb("mariadb"), f"[mysqld]\ndatadir={BITNAMI}/data")
    ),
    "in a file that only Bitnami's build reads": moving(
        DETACHED,
        mariadb("bitnami/mariadb"),
        configured(mariadb("mariadb"), f"datadir={BITNAMI}/data", "/opt/bitnami/mariadb/conf"),
    ),
    "a file spells out the default": moving(
        "", MONGO, configured(MONGO, "storage:\n  dbPath: /bitnami/mongodb/data/db")
    ),
    "so does a variable": moving(
        "", MONGO, with_container(MONGO, env=[{"name": "MONGODB_DATA_DIR", "value": "/bitnami/mongodb/data"}])
    ),
    "the mount moves up": moving(DETACHED, postgres(), postgres(path="/var/lib/postgresql"), "the claim's folder data"),
    "a mirror may hold the same build": moving("", mariadb("bitnami/mariadb"), mariadb("mirror.example/mariadb")),
    "two claims are swapped": moving(
        "blocker data-detached deployment/web; blocker data-detached deployment/web",
        on_two("a", "b"),
        on_two("b", "a"),
        live=[bound("a"), bound("b")],
    ),
    "two claims stay": moving(
        "", on_two("a", "b"), with_container(on_two("a", "b"), image="app:2"), live=[bound("a"), bound("b")]
    ),
    "an emptyDir covers the folder": moving(
        DETACHED, postgres(env=BELOW), mounting(postgres(env=BELOW), f"{PG}/pgdata", emptyDir={}), "volume files"
    ),
    "an emptyDir lies beside it": moving(
        "", postgres(env=BELOW), mounting(postgres(env=BELOW), f"{PG}/tmp", emptyDir={})
    ),
    "an argument moves alone": moving(DETACHED, prometheus("/data"), prometheus("/prometheus")),
    "an argument moves with the mount": moving("", prometheus("/data"), prometheus("/prometheus", "/prometheus")),
    "an unknown image is told its mount": moving("", database(), database(env=folder("/data"))),
    "or a folder in it": moving(DOUBTED, database(), database(env=folder("/data/a"))),
    "or a folder for something else": moving("", database(), database(env=[{"name": "GEO_DATA_DIR", "value": "/geo"}])),
}
ROWS = FOLDERS | {
    "a StatefulSet is renamed": changing(
        DETACHED,
        "statefulset/main takes its place, and would start without the data in persistentvolumeclaim/data-db-0",
        database("main"),
    ),
    "and its image moves": changing(DETACHED, "", database("main", image="mirror.example.com/library/db:1.1")),
    "into two that cannot be told apart": changing(
        DETACHED, "statefulset/a or statefulset/b", database("a"), database("b")
    ),
    "into a Deployment": changing(
        DETACHED, "deployment/db takes", mounting(deployment("db", image="db:1"), "/data", claim="new"), claim("new")
    ),
    "after it was deleted by hand": changing(DETACHED, "", database("main"), gone=("statefulset/db",)),
    "in a rollback": changing(DETACHED, "", database("main"), verb="rollback"),
    "with a value that keeps the name": Row(
        DETACHED,
        "to keep the old name: --set fullnameOverride=db",
        [database()],
        lambda values: [database(values.get("fullnameOverride", "app-db"))],
        DATA,
        templates=".Values.fullnameOverride",
    ),
    "whose claims cannot be listed": changing(
        "blocker unverified statefulset/db", "", database("main"), unreadable={"PersistentVolumeClaim": FORBIDDEN}
    ),
    "whose claim was never bound": changing("", "", database("main"), live=[claim("data-db-0")]),
    "to no replicas": changing("", "", database("main", replicas=0)),
    "onto claims that exist": changing(
        DOUBTED, "gets persistentvolumeclaim/data-main-0 instead", database("main"), live=[*DATA, bound("data-main-0")]
    ),
    "onto its old claim by name": changing(
        "", "", mounting(deployment("main", image="db:1"), "/data", claim="data-db-0")
    ),
    "a replica is renamed": changing(
        "note data-detached statefulset/db-replicas",
        "",
        database(),
        database("db-read"),
        old=[database(), database("db-replicas")],
        live=[*DATA, bound("data-db-replicas-0")],
    ),
    "one of two databases is renamed": changing(
        DETACHED, "", database("other"), database("main"), old=[database("other"), database()]
    ),
    "one of two databases is retired": changing("", "", database("other"), old=[database("other"), database()]),
    "a database is retired for another program": changing("", "", database("cache", image="cache:1")),
    "a claim template is renamed": changing(
        DETACHED,
        "its pods would start",
        with_value(
            with_container(database(), volumeMounts=[{"name": "db", "mountPath": "/data"}]),
            "spec.volumeClaimTemplates.0.metadata.name",
            "db",
        ),
        recreated=("statefulset/db",),
    ),
    "its ordinals start elsewhere": changing(DETACHED, "", with_spec(database(), ordinals={"start": 1})),
    "a claim is renamed": Row(
        f"blocker data-detached deployment/web; {SPARED}",
        "persistentvolumeclaim/files",
        [ON_FILES, FILES],
        [mounting(WEB, claim="uploads"), claim("uploads")],
    ),
    "a claim is cloned": Row(
        f"warning data-detached deployment/web; {SPARED}",
        "names a source",
        [ON_FILES, FILES],
        [mounting(WEB, claim="uploads"), with_spec(claim("uploads"), dataSource={"name": "files"})],
    ),
    "a claim gives way to an emptyDir": Row(
        "blocker data-detached deployment/web", "", [ON_FILES], [mounting(WEB, emptyDir={})], [FILES]
    ),
    "the values turn the claim off": Row(
        "blocker data-detached deployment/web",
        "to keep the claim mounted: --set persistence.enabled=true",
        [ON_FILES],
        lambda values: [ON_FILES if values["persistence"]["enabled"] else WEB],
        [FILES],
        values=({}, {"persistence": {"enabled": False}}),
        templates=".Values.persistence.enabled",
    ),
    "a second claim is no longer mounted": changing(
        DOUBTED, "keeps its other claims", database(), old=[mounting(database(), claim="files")], live=[*DATA, FILES]
    ),
    "the mount moves": changing(
        DETACHED, "at /data. After the deploy they would look for it at /var/db", database(path="/var/db")
    ),
    "the subPath moves": changing(DETACHED, "(subPath main)", database(subPath="main")),
    "the data folder moves": changing(
        DETACHED, "look for it at /data/b", database(env=folder("/data/b")), old=[database(env=folder("/data/a"))]
    ),
    "the mount moves with its setting": changing(
        "", "", database(path="/var/db", env=folder("/var/db/a")), old=[database(env=folder("/data/a"))]
    ),
    "the mount moves with a ConfigMap": changing(
        "",
        "",
        config_map("conf", {"a": "dir /var/db"}),
        mounting(database(path="/var/db"), "/etc/db", configMap={"name": "conf"}),
    ),
    "the subPath takes the place of the folder": changing(
        "", "", database(subPath="a", env=folder("/data")), old=[database(env=folder("/data/a"))]
    ),
    "the mount moves with the image": changing("", "", database(image="db:2", path="/var/db")),
    "the subPath moves with the image": changing(DOUBTED, "", database(image="db:2", subPath="main")),
    "only the image changes": changing("", "", database(image="db:2"), unreadable={"PersistentVolumeClaim": FORBIDDEN}),
}
test_rows = table(ROWS)


def reading(name, secret_name):
    return with_container(deployment(name), env=[from_secret(secret_name)])


@pytest.mark.parametrize(
    ("deployed", "chart", "pairs"),
    [
        ([database(), service("db")], [database("main"), service("main")], "statefulset/db=main service/db=main"),
        (
            [database("a-primary"), database("a-read")],
            [database("b-read"), database("b-primary")],
            "statefulset/a-primary=b-primary statefulset/a-read=b-read",
        ),
        ([database("a"), database("b")], [database("x"), database("y")], ""),
        ([database()], [database("cache", image="cache:1")], ""),
        (
            [reading("web", "a"), secret("a"), secret("b")],
            [reading("web", "y"), secret("x"), secret("y")],
            "secret/a=y secret/b=x",
        ),
    ],
)
def test_successors(deployed, chart, pairs):
    deploy, _ = build(Row(deployed=deployed, chart=chart))
    assert {f"{old}={new.name}" for old, new in deploy.successors.items()} == set(pairs.split())
