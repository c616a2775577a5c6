import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.helm.manifests import Document, hooks_of, read_manifest, rewrite_manifest
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Ref


def body(name):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}


def text_of(name):
    return f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n"


def rendered(name, source=None):
    return f"---\n# Source: {source or f'app/templates/{name}.yaml'}\n{text_of(name)}"


def names(text):
    return [document.ref.name for document in read_manifest(text)]


def listed(*items, kind="List"):
    return {"apiVersion": "v1", "kind": kind, "items": list(items)}


AB = rendered("a") + rendered("b")
REPORT = (
    f"NAME: web\nSTATUS: pending-install\nUSER-SUPPLIED VALUES:\nkind: x\n\nHOOKS:\n{rendered('a')}"
    f"MANIFEST:\n{rendered('b')}\nNOTES:\nApply this:\n---\n{text_of('c')}"
)
FORMS = {
    "rendered": AB,
    "crlf": AB.replace("\n", "\r\n"),
    "empty documents": f"---\n---\n# a comment\n---\nnull\n{AB}--- # end",
    "glued separator": f"{text_of('a')}---{text_of('b')}",
    "end markers": f"%YAML 1.2\n---\n{text_of('a')}...\n---\n{text_of('b')}...\n",
    "registry noise": f"Pulled: example.com/app:1\nDigest: sha256:0\nWARNING: a: b: c\n{text_of('a')}{rendered('b')}",
    "any noise": f'Getting updates...\n...Successfully got an update from "x"\n{AB}',
    "pasted": f"```yaml\n{AB}```\n",
    "report": REPORT,
    "release": json.dumps({"info": {}, "hooks": [{"manifest": text_of("a")}], "manifest": rendered("b")}),
    "json stream": f"Pulled: x\n{json.dumps(body('a'), indent=1)}\n{json.dumps(body('b'))}",
    "json array": json.dumps([body("a"), body("b")]),
    "items under another kind": dump_yaml(
        listed(body("a"), body("b"), kind="ConfigMap") | {"metadata": {"name": "all"}}
    ),
    "nested lists": dump_yaml(listed(body("a"), listed(), listed(body("b")), listed() | {"items": None})),
    "typed list": json.dumps(listed({"metadata": {"name": "a"}}, body("b"), kind="SecretList")),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_objects(text):
    assert [document.ref for document in read_manifest(text)] == [Ref("", "Secret", "", name) for name in "ab"]


def test_a_bare_manifest_allows_no_noise():
    with pytest.raises(AdoptError, match="line 1"):
        read_manifest(FORMS["any noise"], bare=True)


def test_a_custom_kind_that_ends_in_list_is_an_object():
    assert names(dump_yaml(body("a") | {"kind": "AllowList"})) == ["a"]


def test_only_a_crd_files_source_is_inherited():
    text = f"---\n# Source: app/crds/x.yaml\n---\n{text_of('a')}---\n{text_of('b')}{rendered('c')}---\n{text_of('d')}"
    sources = [document.source for document in read_manifest(text)]
    assert sources == ["app/crds/x.yaml", "app/crds/x.yaml", "app/templates/c.yaml", ""]


def test_crd_files():
    for source in ("crds/x.yaml", "app/crds/templates.yaml", "app/charts/crds/crds/x.yaml"):
        assert Document(body("a"), source).is_crd_file
    for source in ("", "app/templates/crds/x.yaml", "crds/templates/x.yaml", "app/charts/crds/templates/x.yaml"):
        assert not Document(body("a"), source).is_crd_file


def test_hook_events():
    hook = body("a") | {"metadata": {"name": "a", "annotations": {"helm.sh/hook": "Pre-Install, test-success"}}}
    assert Document(hook, "").hook_events == {"pre-install", "test"}
    assert Document(body("a"), "").hook_events == frozenset()


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("hunter2", "line 9 .*not a mapping"),
        ("password: hunter2", "line 9 .*no apiVersion"),
        ("apiVersion: v1\nkind: [hunter2]", "line 9 .*no kind"),
        ("apiVersion: v1\nkind: Secret\nmetadata: hunter2", "line 9 .*no metadata.name"),
        (text_of("y"), "line 9 .*quotes"),
        ("kind: List\nitems: [hunter2]", "item 1 of the document at line 9"),
        ("a: 1\nb: hunter2: 2", "line 10"),
    ],
)
def test_what_is_no_object_is_named_by_its_line(document, cause):
    with pytest.raises(AdoptError, match=cause) as caught:
        read_manifest(f"{rendered('a')}---\n# Source: x\n{document}\n")
    assert "hunter2" not in caught.value.cause


def only(name, change):
    return lambda found: change(found) if found["metadata"]["name"] == name else found


def bump(found):
    return found | {"apiVersion": "v2"}


LIST = """---
# Source: app/templates/list.yaml
kind: List
items:
  - kind: Secret  # é
    apiVersion: 'v1'
    metadata: {name: a}
    data: |
      text
  - {apiVersion: v1, kind: Secret, metadata: {name: b}}  # flow
  -   apiVersion: v1
      kind: Secret
      metadata:
        name: c
apiVersion: v1
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edits_touch_only_their_own_bytes(newline):
    lines = LIST.splitlines(keepends=True)
    replacement = "  - apiVersion: v1\n    kind: Secret\n    metadata:\n      name: z\n"
    for change, expected in (
        (only("a", bump), LIST.replace("'v1'", "'v2'")),
        (only("a", lambda _: None), "".join(lines[:4] + lines[9:])),
        (only("b", lambda _: None), "".join(lines[:9] + lines[10:])),
        (only("c", lambda _: None), "".join(lines[:10] + lines[14:])),
        (only("b", lambda _: body("z")), "".join([*lines[:9], replacement, *lines[10:]])),
        (lambda _: None, ""),
    ):
        assert rewrite_manifest(LIST.replace("\n", newline), change) == expected.replace("\n", newline)


def test_a_change_in_place_counts_and_keeps_the_source():
    def change(found):
        found["data"] = {"key": "n"}
        return found

    assert rewrite_manifest(AB, only("a", change)) == rendered("a") + 'data:\n  key: "n"\n' + rendered("b")


def test_an_anchor_in_a_dropped_item_is_not_lost():
    text = "kind: List\nitems:\n- {apiVersion: &v v1, kind: Secret, metadata: {name: a}}\n"
    text += "- {apiVersion: *v, kind: Secret, metadata: {name: b}}\n"
    assert [found.body for found in read_manifest(rewrite_manifest(text, only("a", lambda _: None)))] == [body("b")]
    assert [found.ref.version for found in read_manifest(rewrite_manifest(text, only("a", bump)))] == ["v2", "v1"]


CHANGES = [lambda found: found, lambda _: None, bump, lambda found: found | {"data": {"a": "x\n---\ny\n"}}]
LAYOUTS = [
    lambda bodies: "".join(f"--- \n# Source: t\n{dump_yaml(one)}# end\n\n" for one in bodies),
    lambda bodies: f"---\n{dump_yaml(listed(*bodies))}",
    lambda bodies: f"--- {json.dumps(listed(*bodies), indent=2)}\n",
    lambda bodies: "---\n" + "".join(json.dumps(one) + "\n" for one in bodies),
]
groups = st.tuples(st.sampled_from(LAYOUTS), st.lists(st.sampled_from(CHANGES), min_size=1, max_size=3))


@given(st.lists(groups, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_a_rewrite_reads_back_as_changed_and_keeps_the_rest(plan, newline):
    changes, texts, untouched = {}, [], []
    for number, (layout, its_changes) in enumerate(plan):
        named = {f"o{number}-{index}": change for index, change in enumerate(its_changes)}
        changes |= named
        texts.append(layout([body(name) for name in named]).replace("\n", newline))
        untouched += texts[-1:] if set(its_changes) == {CHANGES[0]} else []
    result = rewrite_manifest("".join(texts), lambda found: changes[found["metadata"]["name"]](found))
    expected = [new for name, change in changes.items() if (new := change(body(name)))]
    assert [document.body for document in read_manifest(result, bare=True)] == expected
    assert all(text in result for text in untouched)


@pytest.mark.parametrize(("of_list", "events"), [({}, set()), ({"helm.sh/hook": "post-upgrade"}, {"post-upgrade"})])
def test_helm_reads_the_annotations_of_a_list_and_not_of_its_items(of_list, events):
    item = body("a") | {"metadata": {"name": "a", "annotations": {"helm.sh/hook": "test", "helm.sh/hook-weight": "3"}}}
    listing = {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": of_list}, "items": [item]}
    (document,) = read_manifest(json.dumps(listing))
    assert (document.annotations, document.hook_events, document.hook_weight) == (of_list, events, 0)
    assert document.is_list_item


@pytest.mark.parametrize(
    ("stored", "weight", "policy"),
    [({}, 0, "before-hook-creation"), ({"weight": -2, "delete_policies": ["hook-failed"]}, -2, "hook-failed")],
)
def test_a_stored_hook_runs_as_its_record_says(stored, weight, policy):
    annotations = {"helm.sh/hook": "test", "helm.sh/hook-weight": "3", "helm.sh/hook-delete-policy": "hook-succeeded"}
    manifest = json.dumps(body("a") | {"metadata": {"name": "a", "annotations": annotations}})
    (hook,) = hooks_of({"hooks": [{"manifest": manifest, "events": ["pre-delete"], **stored}]})
    (found,) = hook.documents("a hook")
    assert (found.hook_events, found.hook_weight, found.hook_delete_policies) == ({"pre-delete"}, weight, {policy})
