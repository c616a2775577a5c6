"""Our readers and writers of Helm's formats, held against Helm and kubectl themselves."""

import base64
import json
import random

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.errors.parse import looks_like_manifests, read_errors, release_hint
from helm_adopt.helm.errors.values import (
    FieldConflictError,
    OwnershipError,
    ReleaseError,
    StuckCause,
    UnreadableObjectError,
)
from helm_adopt.helm.manifests import read_manifest
from helm_adopt.helm.records.codec import decode_record, encode_record
from tests.go_yaml.test_go_yaml import SCALARS, TRICKY
from tests.helm.test_record_codec import UNREADABLE
from tests.support import every_helm, objects, only_helm

RECORD = "secret/sh.helm.release.v1.web.v1"


def errors(site, *args, **options):
    result = site.helm(*args, expect=1, **options)
    assert not looks_like_manifests(result.output)
    return read_errors(result.output)


def store(site, stored):
    site.api("PATCH", site.path(RECORD), {"data": {"release": stored}})


def test_yaml_means_the_same_to_kubectl(site):
    written = [*TRICKY, "a\n  b\n", "a\n\n", " a\nb", "\x1b\u2028🙂", 1e22, 1e-7, {"k" * 2000: "a\n\tb"}]
    text = "apiVersion: a/v1\nkind: A\nmetadata: {name: a}\nread:\n"
    text += "".join(f"  k{index}:\t{spelling}\n" for index, (spelling, _) in enumerate(SCALARS))
    text += dump_yaml({"written": written})
    theirs = site.kubectl("label", "--local", "-f", "-", "-o", "json", "a=b", input=text).json()
    assert theirs["read"] == load_documents(text)[0]["read"]
    assert theirs["written"] == written


@every_helm
def test_every_way_to_print_a_release(site):
    hook = objects.job("hook", annotations={"helm.sh/hook": "test"})
    listed = {"apiVersion": "v1", "kind": "List", "items": [objects.secret("a"), objects.secret("b")]}
    definitions = "".join(f"---\n{dump_yaml(objects.crd(f'{site.unique(name)}.io'))}" for name in "ab")
    chart = site.chart(hook, listed, files={"templates/NOTES.txt": "a: b: c\n---\nkind: x"})
    site.helm("install", "web", chart)
    for command in (
        ["template", chart],
        ["install", "other", chart, "--dry-run", "--debug", "-n", site.new_namespace()],
        ["get", "all", "web"],
        ["upgrade", "web", chart, "--dry-run", "-o", "json"],
    ):
        text = site.helm(*command).stdout
        assert looks_like_manifests(text)
        found = {(document.ref.name, document.source, *document.hook_events) for document in read_manifest(text)}
        source = "app/templates/object-{}.yaml".format
        assert found == {("hook", source(1), "test"), ("a", source(2)), ("b", source(2))}
    chart = site.chart(objects.secret("a"), files={"crds/both.yaml": definitions})
    documents = read_manifest(site.helm("template", chart, "--include-crds").stdout)
    assert [document.is_crd_file for document in documents] == [True, True, False]


@every_helm
def test_ownership_errors(site):
    site.create(objects.secret("a"))
    chart = site.chart(objects.secret("a"))
    result = site.helm("upgrade", "--install", "--debug", "web", chart, expect=1)
    log = result.output
    assert read_errors(log) == [OwnershipError("Secret", "a", site.namespace, None, "web", site.namespace, True)]
    assert release_hint(log) == ("web", None)

    role = objects.cluster_role(f"test:{site.unique('a')}")
    site.helm("install", "old", site.chart(role))
    assert errors(site, "install", "web", site.chart(role)) == [
        OwnershipError("ClusterRole", role["metadata"]["name"], "", None, "web", None, True)
    ]
    nobody = {"KUBECONFIG": site.kubeconfig_for("nobody")}
    assert errors(site, "template", "--validate", chart, env=nobody) == [
        UnreadableObjectError("Secret", "a", site.namespace)
    ]


@only_helm("4.2")
def test_field_conflicts(site):
    def chart(value):
        return site.chart(
            objects.secret("a", {"key": value}), objects.deployment("b", image=value, replicas=len(value))
        )

    site.helm("install", "web", chart("a"))
    site.kubectl("patch", "secret/a", "-p", '{"stringData": {"key": "b"}}')
    site.kubectl("set", "image", "deployment/b", "app=b")
    site.kubectl("scale", "deployment/b", "--replicas=5")
    fields = (".spec.replicas", '.spec.template.spec.containers[name="app"].image')
    assert errors(site, "upgrade", "web", chart("cc")) == [
        FieldConflictError("Secret", "a", site.namespace, "", ("kubectl-patch",), (".data.key",)),
        FieldConflictError("Deployment", "b", site.namespace, "apps", ("kubectl", "kubectl-set"), fields),
    ]

    group = f"{site.unique('test')}.example.com"
    site.create(objects.crd(group))
    chart = site.chart(files={"crds/a.yaml": objects.crd(group, versions=("v1", "v2"))})
    assert errors(site, "install", "other", chart) == [
        FieldConflictError(
            "CustomResourceDefinition",
            f"widgets.{group}",
            "",
            "apiextensions.k8s.io",
            ("kubectl-create",),
            (".spec.versions",),
        )
    ]


@every_helm
def test_errors_of_a_stuck_release(site):
    chart = site.chart(objects.secret("a"))
    removed = objects.manifest("batch/v1beta1", "CronJob", "a")
    apis = (("batch/v1beta1", "CronJob"),)
    large = site.chart(files={"large": base64.b64encode(random.Random(1).randbytes(900_000)).decode()})
    assert errors(site, "status", "web") == [ReleaseError(StuckCause.RELEASE_NOT_FOUND)]
    assert errors(site, "uninstall", "web") == [ReleaseError(StuckCause.RELEASE_NOT_FOUND, "web")]
    assert errors(site, "upgrade", "web", chart) == [ReleaseError(StuckCause.NO_DEPLOYED_RELEASES, "web")]
    assert errors(site, "install", "web", large) == [ReleaseError(StuckCause.RECORD_TOO_LARGE, "web")]
    assert errors(site, "install", "web", site.chart(removed)) == [ReleaseError(StuckCause.UNSERVED_API, apis=apis)]

    site.helm("install", "web", chart)
    assert errors(site, "install", "web", chart) == [ReleaseError(StuckCause.NAME_IN_USE)]
    release = decode_record("Secret", site.get(RECORD)["data"]["release"])
    store(site, encode_record("Secret", release | {"info": release["info"] | {"status": "pending-upgrade"}}))
    assert errors(site, "upgrade", "web", chart) == [ReleaseError(StuckCause.OPERATION_IN_PROGRESS)]
    store(site, encode_record("Secret", release | {"manifest": dump_yaml(removed)}))
    assert errors(site, "upgrade", "web", chart) == [ReleaseError(StuckCause.REMOVED_API, apis=apis)]
    assert errors(site, "uninstall", "web") == [
        ReleaseError(StuckCause.REMOVED_API, apis=apis)
        if site.helm_version == "3.9"
        else ReleaseError(StuckCause.DELETE_FAILED, "web")
    ]


@only_helm("3.19")
def test_a_rollback_that_misses_a_kept_object(site):
    site.helm("install", "web", site.chart(objects.secret("a", annotations={"helm.sh/resource-policy": "keep"})))
    site.helm("upgrade", "web", site.chart(objects.secret("b")))
    assert errors(site, "rollback", "web", "1") == [
        ReleaseError(StuckCause.ROLLBACK_MISSES_OBJECT, object_kind="Secret", object_name="a")
    ]


@every_helm
def test_helm_reads_what_we_write_and_fails_on_what_we_refuse(site):
    site.helm("install", "web", site.chart(objects.secret("a")), "--set", "note=é<🙂>")
    release = decode_record("Secret", site.get(RECORD)["data"]["release"])
    store(site, encode_record("Secret", release | {"unknown": 1}))
    assert site.helm("get", "values", "web", "--all", "-o", "json").json() == {"note": "é<🙂>"}
    for flaw, fields in UNREADABLE.items():
        store(site, base64.b64encode(base64.b64encode(json.dumps(release | fields).encode())).decode())
        commands = (["get", "values", "web", "--all"], ["status", "web"])
        failed = any(site.helm(*command, expect=None).code for command in commands)
        assert failed or ("resources" in flaw and site.helm_version == "3.9"), flaw  # 3.9 has no such field
