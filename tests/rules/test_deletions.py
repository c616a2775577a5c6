"""What goes with what a deploy deletes, and what is spared."""

import pytest

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.sequence import Context, unmatched_allowances
from helm_adopt.forecast.removal import removal_of
from helm_adopt.model.plan import Plan
from helm_adopt.model.policy import Policy
from tests.rules.table import FORBIDDEN, OUTAGE, Row, build, findings_of, owned_by, table
from tests.support.objects import (
    bound,
    changed,
    config_map,
    crd,
    database,
    deployment,
    from_secret,
    hook,
    manifest,
    mounting,
    pod,
    secret,
    service,
    volume,
    with_container,
    with_spec,
)

CONF, LOGIN, FILES = config_map("conf"), secret("login"), bound("files")
READER = with_container(deployment("web"), env=[from_secret("login")])
DEFINITION, WIDGET = crd("example.com"), manifest("example.com/v1", "Widget", "w", spec={})
DELETING = with_spec(database(), persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})
STORE = manifest("external-secrets.io/v1", "SecretStore", "vault", spec={})
MAKER = manifest(
    "external-secrets.io/v1",
    "ExternalSecret",
    "db",
    spec={"target": {"name": "login"}, "secretStoreRef": {"name": "vault"}},
)
SPACE, INSIDE = manifest("v1", "Namespace", "work"), bound("files", namespace="work")
WAITING = manifest("example.com/v1", "Widget", "w", {"finalizers": ["example.com/clean-up"]})
LINKED = [owned_by(WIDGET, service("web")), owned_by(FILES, WIDGET)]
DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
GOING = bound("data-db-0", **DELETED)
THE_WIDGET, THE_CRD = "widget.example.com/w", "customresourcedefinition/widgets.example.com"


def spared(*names):
    return "; ".join(f"warning data-spared {name}" for name in names)


def dropping(expect, says, *dropped, stays=(), **more):
    return Row(expect, says, [CONF, *stays, *dropped], [CONF, *stays], **more)


def add_exporter(body):
    pod(body)["containers"].append({"name": "metrics", "image": "exporter:1", "env": [from_secret("login")]})


ROWS = {
    "each claim that goes with it is allowed": dropping(
        "allowed data-loss statefulset/db",
        "",
        DELETING,
        live=[bound("data-db-0")],
        allow="data-loss:persistentvolumeclaim/data-db-0",
    ),
    "one of two claims that go with it is allowed": dropping(
        spared("statefulset/db"),
        "",
        DELETING,
        live=[bound("data-db-0"), bound("data-db-1")],
        allow="data-loss:persistentvolumeclaim/data-db-0",
    ),
    "a claim": dropping(spared("persistentvolumeclaim/files"), "--allow data-loss:persistentvolumeclaim/files", FILES),
    "one claim is allowed, the other spared": dropping(
        f"allowed data-loss persistentvolumeclaim/files; {spared('persistentvolumeclaim/logs')}",
        "Helm deletes it, although it holds data",
        FILES,
        bound("logs"),
        allow="data-loss:persistentvolumeclaim/files",
    ),
    "what nothing needs": dropping("", "", LOGIN, config_map("old"), service("web"), DEFINITION),
    "a Secret that the release reads": dropping(
        spared("secret/login"), "deployment/web still refers to it", LOGIN, stays=[READER]
    ),
    "a Secret that another reads": dropping(
        spared("secret/login"), "deployment/web still refers to it", LOGIN, live=[READER]
    ),
    "a Secret that goes with its reader": dropping("", "", LOGIN, READER),
    "a Secret whose readers cannot be listed": dropping(
        spared("secret/login"),
        "could not check whether anything uses secret/login",
        LOGIN,
        unreadable={"CronJob": FORBIDDEN},
    ),
    "a Deployment under a narrow Role": dropping(
        "", "", READER, unreadable=dict.fromkeys(("Pod", "PersistentVolumeClaim"), FORBIDDEN)
    ),
    "a Deployment while claims cannot be listed": dropping(
        "blocker unverified", "leader changed", READER, unreadable={"PersistentVolumeClaim": OUTAGE}
    ),
    "what cannot be read": dropping(
        spared("service/web"), "could not read it", service("web"), unreadable={"service/web": OUTAGE}
    ),
    "the password of data that stays": dropping(
        spared("secret/login"),
        "from this Secret, and the data in persistentvolumeclaim/files",
        LOGIN,
        mounting(READER, claim="files"),
        live=[FILES],
    ),
    "another release's": dropping(
        spared("configmap/moved"),
        "belongs to release other",
        config_map("moved"),
        live=[config_map("moved", annotations={"meta.helm.sh/release-name": "other"})],
    ),
    "the keep annotation": dropping(
        "note data-spared configmap/kept",
        "resource-policy",
        config_map("kept", annotations={"helm.sh/resource-policy": "keep"}),
    ),
    "another policy in an uninstall": Row(
        "note data-spared configmap/left",
        "stays",
        [config_map("left", annotations={"helm.sh/resource-policy": "delete"})],
        verb="delete",
    ),
    "a StatefulSet that takes its claims": dropping(
        spared("statefulset/db"), "would delete persistentvolumeclaim/data-db-0", DELETING, live=[bound("data-db-0")]
    ),
    "a StatefulSet whose claims cannot be listed": dropping(
        spared("statefulset/db"), "could not check", DELETING, unreadable={"PersistentVolumeClaim": FORBIDDEN}
    ),
    "a StatefulSet that leaves its claims": dropping("", "", database(), live=[bound("data-db-0")]),
    "an owner three steps above a claim": dropping(
        spared("service/web"),
        "would delete persistentvolumeclaim/data-db-0",
        service("web"),
        live=[owned_by(WIDGET, service("web")), owned_by(DELETING, WIDGET), bound("data-db-0")],
    ),
    "a link to a claim that can be read but not listed": dropping(
        spared("service/web"),
        "would delete persistentvolumeclaim/files",
        service("web"),
        live=LINKED,
        unreadable={"list Widget": FORBIDDEN},
    ),
    "a link to a claim whose kind is down": dropping(
        "blocker unverified", "leader changed", service("web"), live=LINKED, unreadable={"Widget": OUTAGE}
    ),
    "a custom kind that is down and owns nothing": dropping(
        "", "", service("web"), live=[WIDGET], unreadable={"Widget": OUTAGE}
    ),
    "a Secret in use while Secrets cannot be listed": dropping(
        "blocker unverified",
        "leader changed",
        service("web"),
        stays=[READER],
        live=[owned_by(LOGIN, service("web"))],
        unreadable={"list Secret": OUTAGE},
    ),
    "the owner of the release's claim, while claims may not be listed": dropping(
        spared("service/web"),
        "would delete persistentvolumeclaim/files",
        service("web"),
        stays=[FILES],
        live=[owned_by(FILES, service("web"))],
        unreadable={"list PersistentVolumeClaim": FORBIDDEN},
    ),
    "a claim with another owner that stays": dropping("", "", WIDGET, live=[owned_by(FILES, WIDGET, CONF)]),
    "a claim whose owners all go": dropping(
        spared("service/web"), "", WIDGET, service("web"), live=[owned_by(FILES, WIDGET, service("web"))]
    ),
    "an ephemeral volume": dropping(
        "", "", READER, live=[owned_by(manifest("v1", "Pod", "p"), READER), owned_by(FILES, manifest("v1", "Pod", "p"))]
    ),
    "a CRD with another's object": dropping(
        spared(THE_CRD), f"{THE_WIDGET} in namespace prod", DEFINITION, live=[WIDGET]
    ),
    "a CRD with its own object": dropping("", "", DEFINITION, WIDGET),
    "the CRD of a spared resource": dropping(
        spared(THE_CRD, THE_WIDGET), "", DEFINITION, WIDGET, live=[owned_by(FILES, WIDGET)]
    ),
    "the maker of a Secret in use, and its store": dropping(
        spared("externalsecret.external-secrets.io/db", "secretstore.external-secrets.io/vault"),
        "it creates secret/login",
        MAKER,
        STORE,
        stays=[READER],
        live=[LOGIN],
    ),
    "the owner of a Secret in use": dropping(
        spared(THE_WIDGET),
        "would delete secret/login with it, and deployment/web",
        WIDGET,
        stays=[READER],
        live=[owned_by(LOGIN, WIDGET)],
    ),
    "a claim in a namespace that may go": dropping(
        f"allowed data-loss namespace/work; {spared('persistentvolumeclaim/files')}; blocker data-loss "
        "persistentvolumeclaim/files",
        "cannot be kept, since Kubernetes deletes it together with namespace/work",
        SPACE,
        INSIDE,
        allow="data-loss:namespace/work",
    ),
    "a re-created owner of a claim": Row(
        f"blocker data-loss {THE_WIDGET}",
        "would delete persistentvolumeclaim/files",
        [WIDGET],
        [WIDGET],
        [owned_by(FILES, WIDGET)],
        recreated=(THE_WIDGET,),
    ),
    "a re-created StatefulSet": Row(
        "", "", [DELETING], [DELETING], [bound("data-db-0")], recreated=("statefulset/db",)
    ),
    "a hook that owns a claim": Row(
        "blocker data-loss configmap/conf",
        "",
        [hook(CONF, "pre-upgrade")],
        [hook(CONF, "pre-upgrade")],
        [owned_by(FILES, CONF)],
    ),
    "an operator beside a finalizer": Row(
        f"warning finalizer-waits {THE_WIDGET}",
        f"kubectl delete {THE_WIDGET}",
        [deployment("operator"), WAITING],
        verb="delete",
    ),
    "a finalizer whose operator stays": dropping("", "", WAITING, stays=[deployment("operator")]),
    "being deleted": Row(
        "warning terminating configmap/conf",
        "",
        [CONF],
        [CONF],
        [config_map("conf", deletionTimestamp="2026-01-01T00:00:00Z")],
    ),
    "a Secret that another's custom resource names": dropping(
        spared("secret/login"), THE_WIDGET, LOGIN, live=[with_spec(WIDGET, superuserSecret={"name": "login"})]
    ),
    "a Secret that a volume's driver needs": dropping(
        spared("secret/login"),
        "persistentvolume/v",
        LOGIN,
        live=[
            manifest(
                "v1",
                "PersistentVolume",
                "v",
                spec={"csi": {"nodeStageSecretRef": {"name": "login", "namespace": "prod"}}},
            )
        ],
    ),
    "the Secret of a database's sidecar": Row(
        "", "", [LOGIN, changed(database(), add_exporter)], [database()], [bound("data-db-0")]
    ),
    "new pods, while their claim is being deleted": Row(
        "blocker data-loss persistentvolumeclaim/data-db-0", "Retain", [database()], [database(image="db:2")], [GOING]
    ),
    "new pods, while a claim that they do not mount is being deleted": Row(
        "", "", [database()], [database(image="db:2")], [bound("data-db-3", **DELETED)]
    ),
    "new pods that return to a claim that is being deleted": Row(
        "blocker data-loss persistentvolumeclaim/files",
        "no new pod of deployment/web can mount it. It goes with its data",
        [deployment("web")],
        [mounting(deployment("web"), claim="files")],
        [bound("files", **DELETED)],
    ),
    "more pods that name a claim that is being deleted": Row(
        "blocker data-loss persistentvolumeclaim/files",
        "Its volume is retained\nstop the pods",
        [mounting(deployment("web"), claim="files")],
        [with_spec(mounting(deployment("web"), claim="files"), replicas=2)],
        [bound("files", **DELETED), volume("volume-of-files", "files", "prod", persistentVolumeReclaimPolicy="Retain")],
    ),
    "more pods, while one's claim is being deleted": Row("", "", [database()], [database(replicas=2)], [GOING]),
    "the API of a claim's owner is down": dropping(
        "blocker unverified", "example.com/v1", service("web"), live=LINKED[1:], down=("example.com/v1",)
    ),
    "the API of no owner is down": dropping("", "", service("web"), down=("example.com/v1",)),
}
test_rows = table(ROWS)


def test_dependents_are_named_with_the_object_that_takes_them():
    pod = owned_by(manifest("v1", "Pod", "p"), READER)
    deploy, world = build(dropping("", "", WIDGET, live=[owned_by(READER, WIDGET), pod, owned_by(secret("made"), pod)]))
    assert {str(ref): str(root) for ref, root in removal_of(deploy, world).dependents.items()} == {
        "deployment/web": THE_WIDGET,
        "secret/made": THE_WIDGET,
    }


@pytest.mark.parametrize(
    ("allow", "is_noted"),
    [
        ("data-loss:statefulset/bd", True),
        ("data-loss:persistentvolumeclaim/data-db-0", False),
        ("data-format:statefulset/bd", False),
    ],
)
def test_an_allowance_that_names_nothing_is_noted_where_its_code_matters(allow, is_noted):
    row = dropping("", "", DELETING, live=[bound("data-db-0"), bound("data-db-1")], allow=allow)
    deploy, world = build(row)
    context = Context(None, world, None, AdoptionOptions(policy=Policy.parse([allow])))

    notes = [each.message for each in unmatched_allowances(Plan.of_findings(findings_of(row)), deploy, context)]

    assert notes == [f"--allow {allow} matched nothing: this deploy has no statefulset/bd"] * is_noted
