"""Reading release records, and breaking them as real life does."""

import base64
import gzip
import json

from tests.support import processes
from tests.support.live import LONG_AGO


def record_reference(site, revision, release="app"):
    return f"{site.env.get('HELM_DRIVER') or 'secret'}/sh.helm.release.v1.{release}.v{revision}"


def records(site, release="app"):
    """Everything about each record that a repair or its undo could change."""
    path = site.path(site.env.get("HELM_DRIVER") or "secret")
    items = site.api("GET", path, query={"labelSelector": f"owner=helm,name={release}"})["items"]
    return {each["metadata"]["name"]: (each["metadata"]["labels"], each["data"], each.get("type")) for each in items}


def packed(site, revision, release="app"):
    stored = site.get(record_reference(site, revision, release))
    value = stored["data"]["release"]
    return base64.b64decode(base64.b64decode(value) if stored["kind"] == "Secret" else value)


def payload(site, revision, release="app"):
    return json.loads(gzip.decompress(packed(site, revision, release)))


def store(site, revision, data, release="app", labels=None):
    reference, value = record_reference(site, revision, release), base64.b64encode(data)
    value = base64.b64encode(value) if reference.startswith("secret") else value
    site.api("PATCH", site.path(reference), {"metadata": {"labels": labels or {}}, "data": {"release": value.decode()}})


def rewrite(site, revision, change, release="app", labels=None):
    """`change` edits the payload in place."""
    content = payload(site, revision, release)
    change(content)
    labels = {"status": content["info"]["status"], **(labels or {})}
    store(site, revision, gzip.compress(json.dumps(content).encode()), release, labels)


def set_status(site, revision, status, release="app"):
    """As if Helm had left the revision like this long ago."""
    info = {"status": status, "last_deployed": LONG_AGO}
    rewrite(
        site,
        revision,
        lambda content: content["info"].update(info),
        release,
        {"modifiedAt": "1577836800", "createdAt": None},
    )


def truncate(site, revision, release="app"):
    data = packed(site, revision, release)
    store(site, revision, data[: len(data) // 2], release)


def kill_at_hook(site, *helm_args):
    process = site.start(*helm_args)
    processes.eventually(lambda: site.get("job/wait"))
    processes.kill_group(process)


def prove_healthy(site, chart, release="app", back_to=1):
    assert site.adopt_json("doctor", release)["blocked"] is False
    site.helm("upgrade", release, chart)
    site.helm("rollback", release, back_to, "--no-hooks")
    site.helm("uninstall", release)
    assert records(site, release) == {}


def payloads(site, release, namespace=None):
    """The decoded revisions, oldest first."""
    listing = site.api("GET", site.path("secrets", namespace), query={"labelSelector": f"owner=helm,name={release}"})
    packed = (base64.b64decode(base64.b64decode(each["data"]["release"])) for each in listing["items"])
    return sorted((json.loads(gzip.decompress(each)) for each in packed), key=lambda record: record["version"])


def delete_records(site, *revisions, release="app"):
    """These revisions of the release, or else every record in the namespace."""
    for revision in revisions:
        site.api("DELETE", site.path(record_reference(site, revision, release)))
    if not revisions:
        site.api("DELETE", site.path(site.env.get("HELM_DRIVER") or "secret"), query={"labelSelector": "owner=helm"})


def statuses(site, release="app"):
    """By revision, as `helm history` gives them."""
    return {each["revision"]: each["status"] for each in site.revisions(release)}
