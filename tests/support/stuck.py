"""Breaking releases as real life does, and reading what doctor says about them."""

import base64
import gzip
import json
import re
import shlex

from tests.support import objects, processes

LONG_AGO = "2020-01-01T00:00:00Z"
_COMMAND = re.compile(r": ((?:HELM_DRIVER=\S+ )?(?:helm|kubectl|du) .*)$", re.MULTILINE)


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


def age(site, reference):
    """As if the object had last been written long ago."""
    entries = [entry | {"time": LONG_AGO} for entry in site.get(reference)["metadata"]["managedFields"]]
    # The server ignores a patch that changes nothing but these times.
    site.api("PATCH", site.path(reference), {"metadata": {"managedFields": entries, "labels": {"aged": "yes"}}})


def truncate(site, revision, release="app"):
    data = packed(site, revision, release)
    store(site, revision, data[: len(data) // 2], release)


def waiting_hook(events):
    """No controller runs it, so Helm waits for it until it is killed."""
    return objects.job("wait", annotations={"helm.sh/hook": events})


def kill_at_hook(site, *helm_args):
    process = site.start(*helm_args)
    processes.eventually(lambda: site.get("job/wait"))
    processes.kill_group(process)


def codes(document, severity=None):
    """Other tests leave API groups down on the shared server, which is `unverified` for a search of all kinds."""
    found = (each for each in document["findings"] if severity in {None, each["severity"]})
    return [each["code"] for each in found if not each["message"].startswith(("could not list", "could not look"))]


def finding(document, code):
    return next(each for each in document["findings"] if each["code"] == code)


def remedy(source, containing, **placeholders):
    """The one command with these words among the remedies of a finding, with CHART or FILE filled in."""
    [command] = [each for each in _COMMAND.findall(source["remedy"]) if containing in each]
    for name, value in placeholders.items():
        command = command.replace(name, shlex.quote(str(value)))
    return command


def prove_healthy(site, chart, release="app", back_to=1):
    assert site.adopt_json("doctor", release)["blocked"] is False
    site.helm("upgrade", release, chart)
    site.helm("rollback", release, back_to, "--no-hooks")
    site.helm("uninstall", release)
    assert records(site, release) == {}
