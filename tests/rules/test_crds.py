import pytest

from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.crd_schemas import misfits
from helm_adopt.forecast.deploy import Role
from helm_adopt.forecast.predictor import with_new_schemas
from helm_adopt.helm.patches import Method
from helm_adopt.kube.errors import Cause
from helm_adopt.model.objects import merged
from helm_adopt.model.refs import Ref
from tests.rules.table import FORBIDDEN, Row, build, findings_of, set_by, table
from tests.support.objects import changed, crd, manifest

THE_CRD, THE_WIDGET = "customresourcedefinition/widgets.example.com", "widget.example.com/w"
LOSS, OUTDATED = f"blocker data-loss {THE_CRD}", f"crd-outdated {THE_CRD}"
TEXT, NUMBER, KEEPS = {"type": "string"}, {"type": "integer"}, {"x-kubernetes-preserve-unknown-fields": True}


def definition(*versions, spec=None, group="example.com", **fields):
    """A CRD whose spec has these fields. The first version is the stored one."""
    body = crd(group, versions=versions or ("v1",))
    for version in body["spec"]["versions"]:
        schema = {"type": "object", "properties": fields, **(spec or {})}
        version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}}
    return body


def widget(version="v1", namespace="prod", **spec):
    return manifest(f"example.com/{version}", "Widget", "w", {"namespace": namespace}, spec=spec)


def marked(body, version):
    return merged(body, {"metadata": {"annotations": {"operator.example.com/version": version}}})


def unserving(body, version):
    versions = [{**each, "served": each["name"] != version} for each in body["spec"]["versions"]]
    return merged(body, {"spec": {"versions": versions}})


def storing(body, *versions):
    return merged(body, {"status": {"storedVersions": list(versions)}})


def converting(body, **client):
    return merged(body, {"spec": {"conversion": {"strategy": "Webhook", "webhook": {"clientConfig": client}}}})


def changing(expect, says, old, new, value, **more):
    """The schema of spec.size changes, while an object in another namespace has this value there."""
    live = [widget(namespace="other", size=value)]
    return Row(expect, says, deployed=[definition(size=old)], chart=[definition(size=new)], live=live, **more)


def unlisted(expect, old, new):
    return changing(expect, "", old, new, None, unreadable={"Widget": FORBIDDEN})


SMALL, LARGE, OTHER = definition(size=TEXT), definition(size=TEXT, backup=TEXT), definition(size=TEXT, zone=TEXT)
BOTH, USED, UNVERIFIED = (
    definition("v2", "v1", size=TEXT),
    widget(size="1", backup="daily"),
    f"blocker unverified {THE_CRD}",
)
STORED = Attempt(rejections=(Cause("", "status.storedVersions[0]", "must appear in spec.versions"),), is_invalid=True)
UNKNOWN = Attempt(rejections=(Cause("", "", "field not declared in schema"),), is_invalid=True, is_creatable=False)
JOB = manifest("batch/v1", "Job", "upgrade-crds", {"annotations": {"helm.sh/hook": "pre-upgrade"}})

ROWS = {
    "a field in use goes": Row(LOSS, f"drops spec.backup from {THE_WIDGET}", [LARGE], [SMALL], [USED]),
    "in an adoption": Row(LOSS, "spec.backup", chart=[SMALL], live=[LARGE, USED]),
    "in a rollback": Row(LOSS, "spec.backup", [LARGE], [SMALL], [USED], older=[[SMALL]], verb="rollback"),
    "an unused field goes": Row("", "", [LARGE], [SMALL], [widget(size="1")]),
    "a field goes that has its default": Row(
        "", "", [definition(size=TEXT, backup=TEXT | {"default": "daily"})], [SMALL], [USED]
    ),
    "the deploy takes the field from its object": Row("", "", [LARGE, USED], [SMALL, widget(size="1")]),
    "the deploy leaves the field in its object": Row(LOSS, "spec.backup", [LARGE, USED], [SMALL, USED]),
    "the deploy deletes the object": Row("", "", [LARGE, USED], [SMALL]),
    "the new stored version lacks a field": Row(
        LOSS,
        "spec.backup",
        [LARGE],
        [
            definition("v2", size=TEXT)
            | {
                "spec": {
                    **BOTH["spec"],
                    "versions": [BOTH["spec"]["versions"][0], LARGE["spec"]["versions"][0] | {"storage": False}],
                }
            }
        ],
        [USED],
    ),
    "type": changing(LOSS, "in namespace other (spec.size is not of type integer)", TEXT, NUMBER, "large"),
    "a wider type": changing("", "", NUMBER, {"x-kubernetes-int-or-string": True}, 3),
    "enum": changing(LOSS, "allowed values", TEXT, TEXT | {"enum": ["s"]}, "large"),
    "an enum that it is in": changing("", "", TEXT, TEXT | {"enum": ["large"]}, "large"),
    "maximum": changing(LOSS, "outside the maximum", NUMBER, NUMBER | {"maximum": 2}, 3),
    "on the maximum": changing("", "", NUMBER, NUMBER | {"maximum": 3}, 3),
    "on an exclusive minimum": changing(LOSS, "minimum", NUMBER, NUMBER | {"minimum": 0, "exclusiveMinimum": True}, 0),
    "length": changing(LOSS, "minLength", TEXT, TEXT | {"minLength": 9}, "large"),
    "pattern": changing(LOSS, "pattern", TEXT, TEXT | {"pattern": r"^\d+$"}, "large"),
    "a pattern that only Go reads": changing("", "", TEXT, TEXT | {"pattern": r"^\p{L}+$"}, "large"),
    "it did not fit before": changing("", "", NUMBER | {"maximum": 2}, NUMBER | {"maximum": 1}, 3),
    "required": Row(
        LOSS,
        "spec.backup is required",
        [SMALL],
        [definition(size=TEXT, backup=TEXT, spec={"required": ["backup"]})],
        [widget(size="1")],
    ),
    "required, with a default": Row(
        "",
        "",
        [SMALL],
        [definition(size=TEXT, backup=TEXT | {"default": "no"}, spec={"required": ["backup"]})],
        [widget(size="1")],
    ),
    "unlisted, and tighter": unlisted(UNVERIFIED, NUMBER | {"maximum": 2}, NUMBER | {"maximum": 1}),
    "unlisted, and no longer open": unlisted(UNVERIFIED, KEEPS, {"type": "object"}),
    "unlisted, and looser": unlisted("", NUMBER | {"maximum": 2, "enum": [1]}, NUMBER | {"maximum": 3, "enum": [1, 2]}),
    "unlisted, and described": unlisted("", TEXT, TEXT | {"description": "How large."}),
    "unlisted, and a new field": Row("", "", [SMALL], [LARGE], unreadable={"Widget": FORBIDDEN}),
    "a stored version is not served": Row(
        LOSS, "again as v2", [BOTH], [unserving(BOTH, "v1")], [storing(BOTH, "v1", "v2"), widget()]
    ),
    "a version that was only written": Row(
        f"warning data-loss {THE_CRD}",
        "something has written",
        [BOTH],
        [unserving(BOTH, "v1")],
        [set_by(widget("v2"), "old", "spec", apiVersion="example.com/v1")],
    ),
    "an unused version goes": Row("", "", [BOTH], [definition("v2", size=TEXT)], [widget("v2")]),
    "a stored version goes": Row(
        f"blocker invalid-merge {THE_CRD}",
        "helm-adopt/none- && kubectl patch",
        [BOTH],
        [definition("v2", size=TEXT)],
        [storing(BOTH, "v1", "v2")],
        answers={THE_CRD: STORED},
    ),
    "the stored version is replaced in one step": Row(
        f"blocker invalid-merge {THE_CRD}",
        "serves both v1 and v2, and stores v2",
        [SMALL],
        [definition("v2", size=TEXT)],
        [storing(SMALL, "v1")],
        answers={THE_CRD: STORED},
    ),
    # crds/ that the deploy passes over
    "crds/ has a new field": Row(f"warning {OUTDATED}", ": --upgrade-crds", crds=[LARGE], live=[SMALL]),
    "the new field is named": Row(f"warning {OUTDATED}", "and lacks spec.backup", crds=[LARGE], live=[SMALL]),
    "crds/ turns a status on": Row(
        f"warning {OUTDATED}",
        crds=[changed(SMALL, lambda body: body["spec"]["versions"][0].update(subresources={"status": {}}))],
        live=[SMALL],
    ),
    "crds/ has a new CRD": Row(f"warning {OUTDATED}", "not in the cluster", crds=[SMALL]),
    "only what the server and others do differs": Row(
        crds=[
            converting(
                definition(size=TEXT | {"nullable": False, "x-doc": "a", "description": "b"}),
                caBundle="Cg==",
                service={"name": "a"},
            )
        ],
        live=[
            merged(
                converting(marked(SMALL, "1.0"), caBundle="abcd", service={"name": "a", "port": 443}),
                {"spec": {"names": {"listKind": "WidgetList"}}},
            )
        ],
    ),
    "a file that is no valid CRD": Row(
        f"warning {OUTDATED}", crds=[definition(size=["x"], spec={"required": True, "properties": 1})]
    ),
    "an object needs a field": Row(f"blocker {OUTDATED}", "spec.backup", chart=[USED], crds=[LARGE], live=[SMALL]),
    "and the server says so too": Row(
        f"blocker {OUTDATED}",
        ": --upgrade-crds",
        chart=[USED],
        crds=[LARGE],
        live=[SMALL],
        answers={THE_WIDGET: UNKNOWN},
    ),
    "an object needs a version": Row(
        f"blocker {OUTDATED}",
        "v2 is not served",
        chart=[widget("v2")],
        crds=[BOTH],
        live=[SMALL],
        more={"unserved": (Ref.of_object(widget("v2")),)},
    ),
    "a field that neither has": Row(f"warning {OUTDATED}", chart=[widget(sise="1")], crds=[LARGE], live=[SMALL]),
    "a hook may apply it": Row(
        f"warning {OUTDATED}", "job/upgrade-crds", chart=[USED, JOB], crds=[LARGE], live=[SMALL]
    ),
    "the cluster's is newer": Row(f"note {OUTDATED}", "lacks spec.backup", crds=[SMALL], live=[LARGE]),
    "CRDs cannot be read": Row("note unverified", crds=[LARGE], live=[SMALL], unreadable={THE_CRD: FORBIDDEN}),
    # crds/ that it applies
    "an upgrade": Row(crds=[LARGE], live=[SMALL], verb="install"),
    "a field less": Row(
        f"blocker {OUTDATED}", "that one lacks spec.backup", crds=[SMALL], live=[LARGE], verb="install"
    ),
    "a later version less": Row(
        f"blocker {OUTDATED}", "version v2", crds=[SMALL], live=[definition("v1", "v2", size=TEXT)], verb="install"
    ),
    "an earlier version less": Row(crds=[definition("v2", size=TEXT)], live=[BOTH], verb="install"),
    "an earlier annotation": Row(
        f"blocker {OUTDATED}",
        "version 0.10.0",
        crds=[marked(SMALL, "v0.9.0")],
        live=[marked(SMALL, "v0.10.0")],
        verb="install",
    ),
    "a field less and a later annotation": Row(
        crds=[marked(SMALL, "2.0")], live=[marked(LARGE, "1.0")], verb="install"
    ),
    "the last revision needs the version that goes": Row(
        f"blocker removed-api {THE_CRD}",
        "the last revision lists",
        [widget()],
        [widget("v2")],
        [BOTH],
        crds=[definition("v2", size=TEXT)],
        verb="install",
    ),
}
test_rows = table(ROWS)


@pytest.mark.parametrize("chart", [[], [USED]])
def test_a_crd_that_may_be_newer_is_upgraded_only_if_that_is_accepted(chart):
    (finding,) = findings_of(Row(chart=chart, crds=[LARGE], live=[OTHER]))
    assert finding.blocks == bool(chart) and "the newer one: --upgrade-crds --allow crd-outdated:" in str(finding)


def test_no_value_is_shown():
    (finding,) = findings_of(changing("", "", TEXT, TEXT | {"enum": ["s"]}, "hunter2"))
    assert "hunter2" not in str(finding)


def test_pruning_follows_items_open_maps_and_preserved_parts():
    item = {"properties": {"name": {}}}
    fields = {"list": {"items": item}, "map": {"additionalProperties": item}, "free": KEEPS}
    spec = {"list": [{"name": 1, "a": 1}], "map": {"k": {"b": 1}}, "free": {"c": 1}, "d": 1}
    found = misfits({"spec": spec, "status": {"e": 1}}, {"properties": {"spec": {"properties": fields}}})
    assert {each.field for each in found} == {"spec.list[].a", "spec.map.k.b", "spec.d"}


RULED = TEXT | {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
BY_RULE = Attempt(rejections=(Cause("", "spec.size", "failed rule"),), is_invalid=True)


@pytest.mark.parametrize(
    ("old", "new", "spec", "answer", "refused"),
    [
        (SMALL, LARGE, {"backup": "daily"}, UNKNOWN, []),
        (SMALL, LARGE, {"zone": "a"}, UNKNOWN, ["spec.zone"]),
        (SMALL, definition(size=NUMBER), {"size": "1"}, Attempt(widget(size="1")), ["spec.size"]),
        (definition(size=RULED), definition(size=RULED, backup=TEXT), {"size": "1"}, BY_RULE, ["spec.size"]),
        (definition(size=RULED), SMALL, {"size": "1"}, BY_RULE, []),
    ],
)
def test_the_new_schema_overrules_the_servers_answer(old, new, spec, answer, refused):
    row = Row(chart=[widget(**spec)], crds=[new], live=[old], method=Method.SERVER_SIDE, answers={THE_WIDGET: answer})
    deploy, _ = build(row)
    (change,) = with_new_schemas(deploy, deploy.having(Role.CRD_FILE).values()).objects.values()
    assert [each.field for each in change.answer.rejections] == refused
