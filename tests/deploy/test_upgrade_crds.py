"""--upgrade-crds through real Helm."""

import pytest

from tests.rules.test_crds import NUMBER, TEXT, definition
from tests.support import only_helm
from tests.support.objects import config_map, crd, deployment, manifest
from tests.support.pasting import paste


@pytest.fixture
def group(site):
    return site.unique("test") + ".example.com"


def chart(site, crds, *templates):
    return site.chart(config_map("conf"), *templates, files={f"crds/{n}.yaml": each for n, each in enumerate(crds)})


def widget(group, version="v1", **spec):
    return manifest(f"{group}/{version}", "Widget", "w", spec=spec)


@pytest.mark.plain_helm
@only_helm("3.9", "4.2")
def test_a_new_field_version_and_kind(site, group):
    site.helm("install", "app", chart(site, [definition(group=group, size=TEXT)], widget(group, size="1")))
    crds = [definition("v1", "v2", group=group, size=TEXT, copies=NUMBER), crd(group, "Gadget")]
    gadget = (
        f'{{{{ if .Capabilities.APIVersions.Has "{group}/v1/Gadget" }}}}\napiVersion: {group}/v1\nkind: '
        f"Gadget\nmetadata: {{name: g}}\n{{{{ end }}}}"
    )
    newer = chart(site, crds, widget(group, "v2", size="1", copies=2), gadget)
    assert ": --upgrade-crds" in site.adopt("upgrade", "app", newer, expect=3).stderr

    wrong = chart(site, crds, widget(group, size="1", copies="two"))
    assert (
        "spec.copies: is not of type integer" in site.adopt("upgrade", "app", wrong, "--upgrade-crds", expect=3).stderr
    )
    assert not site.get(f"customresourcedefinition/gadgets.{group}")

    assert "Helm will create 1, change 1 " in site.adopt("upgrade", "app", newer, "--upgrade-crds").stderr
    assert site.get(f"widgets.{group}/w")["spec"] == {"size": "1", "copies": 2}
    assert site.get(f"gadgets.{group}/g")
    assert "crd-outdated" not in site.adopt("upgrade", "app", newer).stderr


@only_helm("3.19")
def test_the_crds_outlast_a_failure_a_rollback_and_undo(site, group):
    site.apply(definition(group=group, size=TEXT))
    name, own = f"customresourcedefinition/widgets.{group}", widget(group, size="1", copies=2)
    crds = [definition(group=group, size=TEXT, copies=NUMBER), crd(group, "Gadget")]
    site.helm("install", "app", chart(site, [], own))
    assert site.get(f"widgets.{group}/w")["spec"] == {"size": "1"}

    site.adopt("upgrade", "app", chart(site, crds[:1], own), "--upgrade-crds")
    assert site.get(f"widgets.{group}/w")["spec"] == {"size": "1", "copies": 2}  # which Helm does not send again
    (run,) = (each["run"] for each in site.adopt_json("history")["runs"] if each["command"] == "upgrade")
    assert "[data-loss]" in site.adopt("undo", run, "--yes", expect=3).output

    crds[0] = definition(group=group, size=TEXT, copies=NUMBER, zone=TEXT)
    failing = chart(site, crds, own, deployment("never-ready"))
    assert (
        "Cleaned up"
        in site.adopt("upgrade", "app", failing, "--upgrade-crds", "--atomic", "--timeout=1s", expect=1).stderr
    )
    assert "--upgrade-crds" in site.adopt("rollback", "app", "2", "--upgrade-crds", expect=1).stderr
    site.adopt("rollback", "app", "2", env={"HELM_ADOPT_FLAGS": "--upgrade-crds"})
    assert "zone" in str(site.get(name)["spec"]) and site.get(f"customresourcedefinition/gadgets.{group}")


@only_helm("3.19")
def test_the_crd_of_another_owner_stays(site, group):
    site.helm("install", "owner", site.chart(definition(group=group, size=TEXT)))
    tracked = {"argocd.argoproj.io/tracking-id": f"base:apiextensions.k8s.io/CustomResourceDefinition:/gadgets.{group}"}
    site.apply(crd(group, "Gadget", annotations=tracked))
    newer = chart(
        site, [definition(group=group, size=TEXT, copies=NUMBER), crd(group, "Gadget", versions=("v1", "v2"))]
    )

    said = site.adopt("install", "app", newer, "--upgrade-crds", expect=3).stderr
    assert "[other-release]" in said and "[gitops-owner]" in said
    assert "customresourcedefinition" not in site.adopt("install", "app", newer, "--upgrade-crds", "--skip-crds").stderr


@only_helm("3.19")
@pytest.mark.parametrize("count", [0, 1])
def test_a_stored_version_goes_once_the_remedy_is_pasted(site, group, count):
    site.apply(crd(group))
    stored = [site.create(widget(group)) for _ in range(count)]
    site.adopt("install", "app", chart(site, [crd(group, versions=("v2", "v1"))]), "--upgrade-crds")
    last = chart(site, [crd(group, versions=("v2",))])

    paste(site, site.adopt("upgrade", "app", last, "--upgrade-crds", expect=3).stderr, "storedVersions")
    site.adopt("upgrade", "app", last, "--upgrade-crds")
    now = site.api("GET", f"/apis/{group}/v2/namespaces/{site.namespace}/widgets")["items"]
    for before, after in zip(stored, now, strict=True):
        assert before["metadata"]["resourceVersion"] != after["metadata"]["resourceVersion"]
