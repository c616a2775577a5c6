from helm_adopt.forecast.answers import Attempt
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.kube.errors import Cause
from tests.rules.table import Row, by_ref, owned_by, set_by, table
from tests.support.objects import (
    bound,
    claim,
    config_map,
    deployment,
    from_secret,
    hook,
    job,
    manifest,
    mounting,
    secret,
    with_container,
)

EVENTS = "pre-install,pre-upgrade"
CONF, LOGIN, FILES = (hook(each, EVENTS) for each in (config_map("conf"), secret("login"), claim("files")))
SPACE, LEFT = hook(manifest("v1", "Namespace", "work"), EVENTS), hook(config_map("conf"), EVENTS, "hook-failed")
INVALID = {"configmap/conf": Attempt(rejections=(Cause("", "data", "wrong"),), is_invalid=True, is_creatable=False)}
DENIED = {"configmap/conf": Attempt(rejections=(Cause("", "", "denied"),))}
REPLACES = "hook-replaces-object"


def weighing(name, weight):
    return job(name, annotations={"helm.sh/hook": EVENTS, "helm.sh/hook-weight": str(weight)})


def cleaning_up(expect, says, body, *live):
    """An atomic upgrade of a release that has this object as a hook of its rollback."""
    own = hook(body, "pre-install,pre-rollback")
    hooks = {ref: Document(each) for ref, each in by_ref([own]).items()}
    return Row(expect, says, [own], [own], list(live), more={"clean_up_hooks": hooks})


def deleted_after(expect, body, *users):
    """An upgrade that adds hook-succeeded to a hook's policy."""
    later = hook(body, EVENTS, "before-hook-creation,hook-succeeded")
    return Row(expect, expect and "deployment/web still names it", [hook(body, EVENTS), *users], [later, *users])


READER = with_container(deployment("web"), env=[from_secret("login")])
ROWS = {
    "its policy deletes a Secret in use": deleted_after(f"blocker {REPLACES} secret/login", secret("login"), READER),
    "its policy deletes a ConfigMap in use": deleted_after(
        f"blocker {REPLACES} configmap/conf",
        config_map("conf"),
        mounting(deployment("web"), configMap={"name": "conf"}),
    ),
    "its policy deletes what only a hook uses": deleted_after(
        "", secret("login"), hook(with_container(job("a"), env=[from_secret("login")]), EVENTS)
    ),
    "its policy deletes a Secret before the first pod": Row(
        "blocker pod-cannot-start deployment/web",
        "hook-succeeded",
        [deployment("web")],
        [hook(secret("login"), EVENTS, "hook-succeeded"), READER],
        [manifest("v1", "Namespace", "prod")],
    ),
    "its Secret in use comes back": Row("", "", [LOGIN, READER], [LOGIN, READER]),
    "the clean-up replaces a bound claim": cleaning_up(
        f"blocker {REPLACES} persistentvolumeclaim/files; note atomic-deletes", "leave out the atomic", bound("files")
    ),
    "the clean-up replaces the owner of a claim": cleaning_up(
        "blocker data-loss secret/login; note atomic-deletes",
        "if the deploy fails and is cleaned up",
        secret("login"),
        owned_by(bound("files"), LOGIN),
    ),
    "the clean-up replaces what holds no data": cleaning_up(
        "note atomic-deletes",
        "delete secret/login, configmap/made",
        secret("login"),
        owned_by(config_map("made"), LOGIN),
    ),
    "it has a live object's name": Row(
        f"blocker {REPLACES} configmap/conf", "--no-hooks", chart=[CONF], live=[config_map("conf")]
    ),
    "it runs only later": Row(
        f"warning {REPLACES} configmap/conf",
        "pre-delete",
        chart=[hook(config_map("conf"), "pre-delete")],
        live=[config_map("conf")],
    ),
    "it ran only at the install": Row(
        "", "", chart=[hook(config_map("conf"), "pre-install")], live=[config_map("conf")]
    ),
    "it is left from its last run": Row("", "", [CONF, LOGIN], [CONF, LOGIN]),
    "its annotation is no proof for data": Row(
        f"blocker {REPLACES} secret/login; blocker {REPLACES} persistentvolumeclaim/files",
        chart=[hook(secret("login", {"password": "other"}), EVENTS), FILES],
        live=[LOGIN, FILES],
    ),
    "someone else has written its Secret": Row(
        f"blocker {REPLACES} secret/login",
        "",
        [LOGIN],
        [LOGIN],
        [set_by(hook(secret("login", {"password": "other"}), EVENTS), "operator", "data/password")],
    ),
    "its own claim is bound": Row(
        f"blocker {REPLACES} persistentvolumeclaim/files",
        "delete it and what it holds",
        [FILES],
        [FILES],
        [hook(bound("files"), EVENTS)],
    ),
    "its own claim is not bound": Row("", "", [FILES], [FILES]),
    "its own namespace": Row(f"blocker {REPLACES} namespace/work", "", [SPACE], [SPACE]),
    "an object becomes a hook": Row(
        f"blocker {REPLACES} deployment/web",
        "turn it off in the values\n",
        [deployment("web"), config_map("a")],
        [hook(deployment("web"), EVENTS), config_map("a")],
    ),
    "a Secret in use becomes a hook": Row(
        f"warning data-spared secret/login; blocker {REPLACES} secret/login",
        "is replaced when the hook of that name runs",
        [secret("login"), READER],
        [LOGIN, READER],
    ),
    "it is not deleted first": Row(
        "blocker invalid-merge configmap/conf", "kubectl delete configmap/conf", [LEFT], [LEFT]
    ),
    "it is applied over its last run": Row("", "", [LEFT], [LEFT], method=Method.SERVER_SIDE),
    "it is refused": Row("blocker invalid-merge configmap/conf", "--no-hooks", chart=[CONF], answers=INVALID),
    "it is refused, and runs last": Row(
        "warning invalid-merge configmap/conf",
        "after it has written",
        chart=[hook(config_map("conf"), "post-upgrade")],
        answers=INVALID,
    ),
    "an earlier hook may help": Row(
        "warning invalid-merge configmap/conf",
        "unless the hook job/a clears the way",
        chart=[CONF, hook(job("a"), EVENTS)],
        answers=DENIED,
    ),
    "a hook that is earlier by its weight may help": Row(
        "warning invalid-merge configmap/conf",
        "unless the hook job/z clears the way",
        chart=[CONF, weighing("z", -1)],
        answers=DENIED,
    ),
    "a hook that is later by its weight cannot": Row(
        "blocker invalid-merge configmap/conf", chart=[CONF, weighing("a", 1)], answers=DENIED
    ),
    "it is denied, and runs last": Row(
        "warning invalid-merge configmap/conf", chart=[hook(config_map("conf"), "post-upgrade")], answers=DENIED
    ),
    "a later hook cannot": Row(
        "blocker invalid-merge configmap/conf", chart=[CONF, hook(job("z"), EVENTS)], answers=DENIED
    ),
}
test_rows = table(ROWS)
