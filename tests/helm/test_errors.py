import dataclasses
import html
import json
import sys
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from helm_adopt.helm.errors.hide_values import without_values
from helm_adopt.helm.errors.parse import looks_like_manifests, read_errors, release_hint
from helm_adopt.helm.errors.values import (
    FieldConflictError,
    NotReadyError,
    OwnershipError,
    RefusalCause,
    RefusalError,
    ReleaseError,
    StuckCause,
    UnreadableObjectError,
)

LABEL = '; label validation error: missing key "app.kubernetes.io/managed-by": must be set to "Helm"'
NAME = '; annotation validation error: key "meta.helm.sh/release-name" must equal "my-app": current value is "old"'
NAMESPACE = '; annotation validation error: missing key "meta.helm.sh/release-namespace": must be set to "prod"'
OLD = "Error: rendered manifests contain a resource that already exists. Unable to continue with install: "
BUILD = "Error: UPGRADE FAILED: unable to build kubernetes objects from "
CONFLICT = "Error: UPGRADE FAILED: conflict occurred while applying object "


def refusal(subject, clauses, lead="Error: INSTALLATION FAILED: Unable to continue with install: "):
    return (
        f"{lead}{subject} exists and cannot be imported into the current release: invalid ownership metadata{clauses}"
    )


def no_match(kind, version):
    return (
        f'resource mapping not found for name: "a" namespace: "" from "": no matches for kind "{kind}" '
        f'in version "{version}"\nensure CRDs are installed first'
    )


FULL = refusal('ServiceAccount "app-credentials" in namespace "data"', LABEL + NAME + NAMESPACE)
FULL_ERROR = OwnershipError("ServiceAccount", "app-credentials", "data", None, "my-app", "prod", True)
MESSAGES = {
    FULL: FULL_ERROR,
    refusal('ClusterRole "system:a.b" in namespace ""', LABEL, OLD): OwnershipError(
        "ClusterRole", "system:a.b", "", names_clauses=True
    ),
    refusal('Secret "name" in namespace "n"', NAME, "Error: unable to continue with update: "): OwnershipError(
        "Secret", "name", "n", None, "my-app", None, True
    ),
    OLD + "existing resource conflict: namespace: , name: web, existing_kind: apps/v1, Kind=Deployment, "
    "new_kind: apps/v1, Kind=Deployment": OwnershipError("Deployment", "web", "", "apps"),
    OLD + 'could not get information about the resource Secret "a" in namespace "b": secrets "a" is forbidden': (
        UnreadableObjectError("Secret", "a", "b")
    ),
    "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress": ReleaseError(
        StuckCause.OPERATION_IN_PROGRESS
    ),
    "Error: release: not found": ReleaseError(StuckCause.RELEASE_NOT_FOUND),
    "Error: uninstall: Release not loaded: my-app: release: not found": ReleaseError(
        StuckCause.RELEASE_NOT_FOUND, "my-app"
    ),
    'Error: UPGRADE FAILED: "my-app" has no deployed releases': ReleaseError(StuckCause.NO_DEPLOYED_RELEASES, "my-app"),
    "Error: INSTALLATION FAILED: cannot re-use a name that is still in use": ReleaseError(StuckCause.NAME_IN_USE),
    "Error: release name check failed: cannot reuse a name that is still in use": ReleaseError(StuckCause.NAME_IN_USE),
    f"{BUILD}current release manifest: [{no_match('Ingress', 'extensions/v1beta1')}, "
    f"{no_match('CronJob', 'batch/v1beta1')}]": ReleaseError(
        StuckCause.REMOVED_API, apis=(("extensions/v1beta1", "Ingress"), ("batch/v1beta1", "CronJob"))
    ),
    "Error: UPGRADE FAILED: current release manifest contains removed kubernetes api(s) for this kubernetes version "
    "and it is therefore unable to build the kubernetes objects for performing the diff. error from kubernetes: "
    'unable to recognize "": no matches for kind "Deployment" in version "apps/v1beta2"': ReleaseError(
        StuckCause.REMOVED_API, apis=(("apps/v1beta2", "Deployment"),)
    ),
    f"{BUILD}new release manifest: {no_match('Widget', 'example.com/v1')}": ReleaseError(
        StuckCause.UNSERVED_API, apis=(("example.com/v1", "Widget"),)
    ),
    'Error: no Secret with the name "app-key" found': ReleaseError(
        StuckCause.ROLLBACK_MISSES_OBJECT, object_kind="Secret", object_name="app-key"
    ),
    'Error: original object Secret with the name "app-key" not found': ReleaseError(
        StuckCause.ROLLBACK_MISSES_OBJECT, object_kind="Secret", object_name="app-key"
    ),
    'Error: create: failed to create: Secret "sh.helm.release.v1.my.v2app.v12" is invalid: data: Too long: '
    "must have at most 1048576 bytes": ReleaseError(StuckCause.RECORD_TOO_LARGE, "my.v2app"),
    "Error: create: failed to create: Request entity too large: limit is 3145728": ReleaseError(
        StuckCause.RECORD_TOO_LARGE
    ),
    "Helm upgrade failed for release prod/my-app with chart app@1.0.0: another operation (install/upgrade/rollback) "
    "is in progress": ReleaseError(StuckCause.OPERATION_IN_PROGRESS, "my-app", "prod"),
}
# These end in a word without quotes, whose end a wrap in mid-word can hide.
OPEN_ENDED = {
    OLD + "existing resource conflict: kind: Service, namespace: prod, name: web": OwnershipError(
        "Service", "web", "prod"
    ),
    "Error: failed to delete release: my-app": ReleaseError(StuckCause.DELETE_FAILED, "my-app"),
    CONFLICT + 'prod/web /v1, Kind=Secret: Apply failed with 1 conflict: conflict with "kubectl-create" using v1: '
    ".data.password": FieldConflictError("Secret", "web", "prod", "", ("kubectl-create",), (".data.password",)),
    CONFLICT + 'prod/web apps/v1, Kind=Deployment: Apply failed with 3 conflicts: conflicts with "a" with subresource '
    '"scale" using apps/v1:\n- .spec.replicas\nconflicts with "b":\n'
    '- .spec.containers[name="app"].image\n- .spec.paused': (
        FieldConflictError(
            "Deployment",
            "web",
            "prod",
            "apps",
            ("a", "b"),
            (".spec.replicas", '.spec.containers[name="app"].image', ".spec.paused"),
        )
    ),
}

PATCH = 'Error: UPGRADE FAILED: cannot patch "web" with kind '
APPLY = "Error: server-side apply failed for object prod/web "
TYPED = "failed to create typed patch object (prod/web; "
HOOKS = "Error: UPGRADE FAILED: pre-upgrade hooks failed: "


def refused(cause, kind="", name="web", group=None, *fields, **more):
    return RefusalError(RefusalCause(cause), kind, name, group=group, fields=fields, **more)


IN_PROD = {"namespace": "prod", "is_server_side": True}
# As Helm 3.9, 3.19 and 4.2 print them, or as the source of the other versions has them.
FAILED_DEPLOYS = {
    PATCH + 'Deployment: Deployment.apps "web" is invalid: spec.selector: Invalid value: v1.LabelSelector{MatchLabels:'
    'map[string]string{"a":"b"}, MatchExpressions:[]v1.LabelSelectorRequirement(nil)}: field is immutable': refused(
        "immutable-field", "Deployment", "web", "apps", "spec.selector"
    ),
    APPLY + '/v1, Kind=Service: Service "web" is invalid: [spec.clusterIPs[0]: Invalid value: ["None"]: may not change '
    "once set, spec.ports: Required value]": refused(
        "immutable-field", "Service", "web", "", "spec.clusterIPs[0]", "spec.ports", **IN_PROD
    ),
    'Error: failed to replace object: Job.batch "web" is invalid: spec.template: Invalid value: {"labels":...': refused(
        "immutable-field", "Job", "web", "batch", "spec.template"
    ),
    'Error: UPGRADE FAILED: StatefulSet.apps "web" is invalid: spec: Forbidden: updates to statefulset spec for fields '
    "other than 'replicas' are forbidden": refused("statefulset-update", "StatefulSet", "web", "apps", "spec"),
    PATCH + 'PersistentVolumeClaim: persistentvolumeclaims "web" is forbidden: only dynamically provisioned pvc can be '
    "resized": refused("claim-update", "PersistentVolumeClaim"),
    PATCH + "Deployment: The order in patch list:\n[map[name:A value:4] map[name:B value:2]]\n doesn't match "
    "$setElementOrder list:\n[map[name:A] map[name:B] map[name:A]]": refused("patch-order", "Deployment", detail="A"),
    f'Error: {TYPED}apps/v1, Kind=Deployment): errors:\n  .spec.env: duplicate entries for key [name="A"]\n'
    '  .spec.ports: duplicate entries for key [port=1,protocol="TCP"]': refused(
        "duplicate-entry",
        "Deployment",
        "web",
        "apps",
        "spec.env",
        "spec.ports",
        detail="A, port=1,protocol=TCP",
        **IN_PROD,
    ),
    f"{APPLY}a.io/v1, Kind=Widget: {TYPED}a.io/v1, Kind=Widget): .spec.b: field not declared in schema": refused(
        "unknown-field", "Widget", "web", "a.io", "spec.b", **IN_PROD
    ),
    'Error: error validating data: ValidationError(Widget.spec): unknown field "b" in io.a.v1.Widget.spec': refused(
        "unknown-field", "Widget", "", None, "spec.b"
    ),
    'W1225 15:59:07.884519 22503 warnings.go:70] unknown field "spec.b"': refused(
        "dropped-field", "", "", None, "spec.b"
    ),
    PATCH + 'Secret:  "" is invalid: patch: Invalid value: "x": illegal base64 data': refused(
        "invalid-object", "Secret"
    ),
    APPLY + '/v1, Kind=ConfigMap: admission webhook "a.example.com" denied the request: no': refused(
        "webhook-denied", "ConfigMap", "web", "", detail="a.example.com", **IN_PROD
    ),
    PATCH + 'Ingress: Internal error occurred: failed calling webhook "a.io": Post: context deadline exceeded': refused(
        "webhook-failed", "Ingress", detail="a.io"
    ),
    "Error: configmaps \"web\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied": refused(
        "policy-denied", detail="p"
    ),
    'Error: list: deployments.apps is forbidden: User "a" cannot create resource "deployments" in API group "apps" in '
    'the namespace "prod"': refused("missing-right", name="", namespace="prod", detail="create deployments.apps"),
    HOOKS + "1 error occurred:\n\t* timed out waiting for the condition": NotReadyError("pre-upgrade"),
    HOOKS + "job failed: BackoffLimitExceeded": NotReadyError("pre-upgrade", "Job"),
    HOOKS + "pod check failed": NotReadyError("pre-upgrade", "Pod", "check"),
    "Error: failed post-install: 1 error occurred:\n\t* job seed failed: DeadlineExceeded": NotReadyError(
        "post-install", "Job", "seed"
    ),
    "Error: UPGRADE FAILED: client rate limiter Wait returned an error: context deadline exceeded": NotReadyError(),
    "Error: resource not ready, name: web, kind: Deployment, status: InProgress\ncontext deadline exceeded": (
        NotReadyError("", "Deployment", "web")
    ),
    HOOKS + "resource Job/prod/seed not ready. status: Failed, message: Job Failed. failed: 1/1": NotReadyError(
        "pre-upgrade", "Job", "seed", "prod"
    ),
    OLD + "existing resource conflict\nExisting resource conflict: kind: Secret, namespace: a, name: b": (
        OwnershipError("Secret", "b", "a")
    ),
}
EVERY = MESSAGES | OPEN_ENDED | FAILED_DEPLOYS


def prefixed(prefix):
    return lambda text: "\n".join(prefix.replace("{n}", f"{n:02}") + line for n, line in enumerate(text.split("\n")))


def at_spaces(width):
    def wrap(text):
        options = {"break_long_words": False, "break_on_hyphens": False}
        return "\n".join(textwrap.fill(line, width, **options) for line in text.split("\n"))

    return wrap


def at_column(width):
    return lambda text: "\n".join(
        line[start : start + width] for line in text.split("\n") for start in range(0, len(line), width)
    )


PREFIXES = {
    "none": prefixed(""),
    "github": prefixed("2025-01-02T03:04:{n}.1234567Z ##[error]"),
    "gh run view": prefixed("deploy\tRun helm\t2025-01-02T03:04:{n}.1234567Z "),
    "jenkins": prefixed("[2025-01-02T03:04:{n}.123Z] [prod] "),
    "terraform": prefixed("\x1b[31m│\x1b[0m \x1b[0m"),
    "local-exec": prefixed("null_resource.app (local-exec): "),
    "compose": prefixed("\x1b[36mdeploy-1  |\x1b[0m "),
    "buildkit": prefixed("#12 1.{n}3 "),
    "cloud build": prefixed('Step #2 - "deploy": '),
    "syslog": prefixed("Jan  2 03:04:{n} host deploy[77]: "),
    "cri": prefixed("2025-01-02T03:04:{n}.1Z stderr F "),
    "powershell": prefixed("     | "),
    "helmfile": prefixed("  "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
}
QUOTINGS = {
    "none": lambda text: text,
    "json": lambda text: json.dumps({"level": "error", "msg": text, "name": "x"}),
    "json twice": lambda text: json.dumps({"log": json.dumps({"msg": f"\x1b[31m{text}\x1b[0m\n"})}),
    "dotnet": lambda text: json.dumps(text).replace('\\"', "\\u0022").replace("/", "\\/"),
    "logfmt": lambda text: f"level=error err={json.dumps(text)} retry=1",
    "python": lambda text: repr({"stderr": f"can't: {text}"}),
    "web page": lambda text: text.replace(" ", "\xa0"),
    "html": lambda text: f"<pre>{html.escape(text)}</pre>",
    "go html": lambda text: text.replace('"', "&#34;"),
    "curly": lambda text: text.replace(' "', " “").replace('"', "”"),
    "yaml single": lambda text: yaml.dump({"message": text, "reason": "x"}, default_style="'", width=sys.maxsize),
}
FOLDED = {
    "yaml folded": lambda text: yaml.dump({"status": {"message": text, "reason": "x"}}, default_style="'"),
    "yaml double": lambda text: yaml.dump({"status": {"message": text, "reason": "x"}}, default_style='"'),
}


def in_log(text):
    return f"Fetching the chart\n{text}\ndone\n"


@pytest.mark.parametrize("disguise", [*(PREFIXES | QUOTINGS | FOLDED).values()], ids=[*(PREFIXES | QUOTINGS | FOLDED)])
def test_every_wording(disguise):
    for message, error in EVERY.items():
        assert read_errors(in_log(disguise(message))) == [error], disguise(message)


@settings(max_examples=400)
@given(
    st.sampled_from(list(MESSAGES)),
    st.sampled_from(list(QUOTINGS)),
    st.sampled_from([at_spaces, at_column]),
    st.integers(40, 160),
    st.sampled_from(list(PREFIXES)),
)
def test_quoted_then_wrapped_then_prefixed(message, quoting, wrap, width, prefix):
    log = PREFIXES[prefix](in_log(wrap(width)(QUOTINGS[quoting](message))))
    assert read_errors(log) == [MESSAGES[message]], log


@settings(max_examples=300)
@given(st.sampled_from(list(EVERY)), st.integers(40, 160), st.sampled_from(["none", "terraform"]))
def test_wrapped_then_prefixed_then_quoted(message, width, prefix):
    log = QUOTINGS["json"](PREFIXES[prefix](at_spaces(width)(message)))
    assert read_errors(log) == [EVERY[message]], log


def test_open_ended_messages_at_a_terminals_width():
    for message, error in OPEN_ENDED.items():
        for shift in range(80):
            log = in_log(at_column(80)("." * shift + " " + message))
            if 80 not in map(len, log.split("\n")[-3:-2]):  # else the next line could as well be its end
                assert read_errors(log) == [error], log


def test_a_message_cut_short_claims_no_more_than_it_says():
    clause_ends = {FULL.index(NAME), FULL.index(NAMESPACE)}  # there it looks whole
    for length in range(FULL.index(" into"), len(FULL)):
        for ending in ("...", '…\nrun "next"', *([] if length in clause_ends else ["", "\ndone"])):
            (error,) = read_errors(FULL[:length] + ending)
            assert error.name == "app-credentials"
            assert error.release_name in ("my-app", None)
            assert (error.release_namespace, error.names_clauses) == (None, False), FULL[:length] + ending


def test_a_masked_value_is_unknown():
    (error,) = read_errors(FULL.replace('"my-app"', '"***-app"'))
    assert (error.release_name, error.release_namespace, error.names_clauses) == (None, "prod", False)


def test_quotes_that_a_shell_ate():
    for message in list(MESSAGES)[:3]:
        assert read_errors(message.replace('"', "")) == [MESSAGES[message]]


def test_errors_come_once_and_in_order():
    other = "Error: release: not found"
    log = "\n".join([FULL[:200] + "...", other, "filler\n" * 3000, FULL, other, FULL[:300]])
    assert read_errors(log) == [FULL_ERROR, MESSAGES[other]]


def test_a_long_log_full_of_errors_loses_none():
    names = [f"object-{number}" for number in range(2500)]
    log = "\n".join(at_spaces(100)(FULL.replace("app-credentials", name)) for name in names)
    assert len(log) > 2**20
    assert read_errors(log) == [dataclasses.replace(FULL_ERROR, name=name) for name in names]


def test_joined_conflicts():
    first, second = list(OPEN_ENDED)[2:]
    joined = f"{second} && {first.removeprefix('Error: UPGRADE FAILED: ')}"
    assert read_errors(joined) == [OPEN_ENDED[second], OPEN_ENDED[first]]


@pytest.mark.parametrize(
    "text",
    [
        "",
        'The Deployment "a" is invalid: spec.selector: Invalid value: "b": field is immutable',
        'Error: Kubernetes cluster unreachable: Get "https://a/version": context deadline exceeded',
        'Error from server (NotFound): secrets "a" not found',
        f'{BUILD}release manifest: error validating "": error validating data: unknown field "a"',
        CONFLICT + 'a/b /v1, Kind=Secret: Operation cannot be fulfilled on secrets "b"',
    ],
)
def test_other_failures_are_none_of_ours(text):
    assert read_errors(text) == []


@given(st.lists(st.sampled_from([*FULL.split(), *"\n\r\\\"'[]&;", "\\u", "\x1b[", "helm upgrade ", "apiVersion: "])))
def test_any_text_is_read_without_a_crash(words):
    text = " ".join(words)
    assert all(error.name in text.replace("\\", "") for error in read_errors(text))
    assert len(release_hint(text)) == 2
    assert not looks_like_manifests(f"Error: {text}")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('a: Invalid value: "x: \\", y": too short', "a: Invalid value: (hidden): too short"),
        (
            '[a: Invalid value: {"b":["}: x"]}: no, c: Invalid value: 7]',
            "[a: Invalid value: (hidden): no, c: Invalid value: (hidden)]",
        ),
        ('a: Invalid value: v1.T{B:[]v1.U(nil), C:"x"}: no && b', "a: Invalid value: (hidden): no && b"),
        ('a: Invalid value: {"cut: x, y', "a: Invalid value: (hidden)"),
        (".a: expected string, got &value.valueUnstructured{Value:123456}", ".a: expected string, got (hidden)"),
        ("list:\n[map[value:x]]\n doesn't match", "list: (hidden) doesn't match"),
        ('is immutable\n@@ -6 +6 @@\n- "x"\n && next', "is immutable && next"),
        ('error found in #10 byte of ...|"pw":x|..., bigger context ...|x|...', "error found in #10 byte of (hidden)"),
    ],
)
def test_quoted_values_are_hidden(message, shown):
    assert without_values(message) == shown


@pytest.mark.parametrize(
    ("log", "hint"),
    [
        ("+ helm upgrade --install -f a.yaml --wait web ./app --set 'a=b c' -n prod 2>&1 | tee -n x", ("web", "prod")),
        ("[command]/usr/bin/helm3 --namespace=prod upgrade --timeout 5m web repo/app", ("web", "prod")),
        ("12:00:00 \x1b[36;1mhelm install web \\\x1b[0m\n12:00:00   ./app \\\n12:00:00   -nprod", ("web", "prod")),
        ('{"cmd": "helm upgrade -i web ./app --namespace prod", "rc": 1}', ("web", "prod")),
        ("Command 'helm rollback web 3 -n prod' returned 1", ("web", "prod")),
        ('Release "web" does not exist. Installing it now.', ("web", None)),
        ('$ helm upgrade -i "$APP" . -n prod\nRelease "web" does not exist. Installing it now.', ("web", "prod")),
        ('helm upgrade db . -n data\nRelease "web" does not exist. Installing it now.', ("web", None)),
        ("Upgrading release=web, chart=./app, namespace=prod", ("web", "prod")),
        ("Helm install failed for release prod/web with chart app@1", ("web", "prod")),
        ("helm upgrade db . -n data\nhelm upgrade web .", ("web", None)),
        ("helm upgrade web . -n prod\nhelm upgrade ${{ env.APP }} .", (None, None)),
        ("helm install ./app --generate-name", (None, None)),
        ("helm upgrade failed with exit code 1\nhelm repo add a b", (None, None)),
    ],
)
def test_release_hint(log, hint):
    assert release_hint(log) == hint
    assert release_hint(f"{log}\n{FULL}\n" + "helm uninstall later -n other" * any(hint)) == hint


def test_the_hint_is_never_a_release_that_did_not_fail():
    other = 'Error: release: not found\nRelease "db" does not exist. Installing it now.\nSTATUS: deployed\n'
    assert release_hint(other + FULL) == (None, None)
    assert release_hint(f"helm status db\n{other}helm upgrade web .\n{FULL}") == ("web", None)


MANIFEST = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
OBJECT = yaml.safe_load(MANIFEST)


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        f"Pulled: a\n---\n# Source: a\n{MANIFEST}",
        f"NAME: a\nHOOKS:\nMANIFEST:\n---\n{MANIFEST}",
        json.dumps([OBJECT]),
        f"{MANIFEST}data:\n  note: |\n    {FULL}\n",
        json.dumps(OBJECT | {"data": {"note": FULL}}),
        f"{MANIFEST}  broken: a: b\n",
        "kind: ConfigMap\nmetadata:\n  name: a\n",
        "---\n# Source: app/templates/empty.yaml\n",
    ],
)
def test_manifests(text):
    assert looks_like_manifests(text)


@pytest.mark.parametrize(
    "text",
    [
        FULL,
        next(iter(OPEN_ENDED)),
        f"$ cat a.yaml\n{MANIFEST}",
        f"{MANIFEST}{FULL}",
        f"{FULL}\n---\n# Source: a\n{MANIFEST}",
        f"NAME: a\nMANIFEST:\n---\n{MANIFEST}NOTES:\nnone\n{FULL}",
        json.dumps({"apiVersion": "v1", "kind": "Secret", "msg": FULL}),
        json.dumps({"level": "info", "apiVersion": "v1", "kind": "Secret", "msg": "applied"}),
        yaml.dump(OBJECT | {"kind": "HelmRelease", "status": {"conditions": [{"message": FULL}]}}),
    ],
)
def test_logs(text):
    assert not looks_like_manifests(text)
