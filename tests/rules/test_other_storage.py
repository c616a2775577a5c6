"""Data that no claim of the release holds: on a hostPath or NFS, or in the claims that an operator has made."""

from tests.rules.table import FORBIDDEN, Row, owned_by, table
from tests.support.objects import bound, claim, database, deployment, manifest, mounting, with_spec

PG = "/var/lib/postgresql/data"
BLOCKS, WARNS = (f"{severity} data-detached deployment/db" for severity in ("blocker", "warning"))


def on(image="postgres:15", path=PG, **source):
    return mounting(deployment("db", image=image), path, **source)


def host(path="/srv/pg", **more):
    return on(hostPath={"path": path}, **more)


def cluster(name, **spec):
    return manifest("example.com/v1", "Cluster", name, spec={"storage": {"size": "1Gi"}} | spec)


def agent(body):
    return body | {"kind": "DaemonSet"}


ON_HOST, MAIN, RENAMED = host(), cluster("main"), "data-detached cluster.example.com/main"
OF_THE_SET = [owned_by(database(), MAIN), bound("data-db-0")]
ROWS = {
    "a hostPath gives way to an emptyDir": Row(BLOCKS, "the data in hostPath /srv/pg", [ON_HOST], [on(emptyDir={})]),
    "to a new claim": Row(BLOCKS, "", [ON_HOST], [claim("data"), on(claim="data")]),
    "to a claim with a volume": Row(WARNS, "may hold the right data", [ON_HOST], [on(claim="data")], [bound("data")]),
    "a database gets another path": Row(BLOCKS, "", [ON_HOST], [host("/mnt/pg")]),
    "another program does": Row(
        WARNS, "it gets hostPath /b instead", [host("/a", image="a:1")], [host("/b", image="a:1")]
    ),
    "a file of the node": Row("", "", [on(hostPath={"path": "/srv/conf", "type": "File"})], [on(emptyDir={})]),
    "a cache": Row("", "", [on(path="/cache", hostPath={"path": "/srv/a"})], [on(path="/cache", emptyDir={})]),
    "NFS gives way to nothing": Row(
        BLOCKS, "nfs nas:/pg", [on(nfs={"server": "nas", "path": "/pg"})], [deployment("db", image="postgres:15")]
    ),
    "the mount moves alone": Row(
        BLOCKS, "from hostPath /srv/pg", [ON_HOST], [on(path="/data", hostPath={"path": "/srv/pg"})]
    ),
    "the next major version": Row("blocker data-format deployment/db", "", [ON_HOST], [host(image="postgres:16")]),
    "a patch version": Row("", "", [host(image="postgres:15.1")], [host(image="postgres:15.2")]),
    "a socket of the node": Row("", "", [host("/var/run/docker.sock")], [on(emptyDir={})]),
    "a folder of each node": Row("", "", [agent(ON_HOST)], [agent(on(emptyDir={}))]),
    "an export that is only read": Row(
        "", "", [on(nfs={"server": "nas", "path": "/", "readOnly": True})], [on(emptyDir={})]
    ),
    "an operator's resource is renamed": Row(
        f"blocker {RENAMED}", "cluster.example.com/db takes its place", [MAIN], [cluster("db")], OF_THE_SET
    ),
    "and the new one restores a backup": Row(
        f"warning {RENAMED}", "", [MAIN], [cluster("db", bootstrap={"recovery": {"source": "main"}})], OF_THE_SET
    ),
    "and it has no claims": Row("", "", [MAIN], [cluster("db")], [bound("data-db-0")]),
    "it is retired": Row("", "", [MAIN, deployment("web")], [deployment("web")], OF_THE_SET),
    "it loses its storage": Row(
        f"warning {RENAMED}", "it loses spec.storage", [MAIN], [with_spec(MAIN, storage=None)], OF_THE_SET
    ),
    "it changes otherwise, under a narrow Role": Row(
        "", "", [MAIN], [cluster("main", instances=3)], OF_THE_SET, unreadable={"PersistentVolumeClaim": FORBIDDEN}
    ),
}
test_rows = table(ROWS)
