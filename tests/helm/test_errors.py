import dataclasses
import html
import json
import sys
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from helm_adopt.helm.errors.parse import looks_like_manifests, read_errors, release_hint
from helm_adopt.helm.hide_values import without_values
from tests.helm.error_samples import (
    BUILD,
    CONFLICT,
    EVERY,
    FULL,
    FULL_ERROR,
    MESSAGES,
    NAME,
    NAMESPACE,
    OPEN_ENDED,
)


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


def test_a_kind_that_is_cut_between_two_prefixed_lines_is_read_whole():
    message = next(each for each in MESSAGES if "install: ClusterRole" in each)
    log = PREFIXES["syslog"](in_log(message.replace("ClusterRole", "Cluster\nRole")))
    assert read_errors(log) == [MESSAGES[message]]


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
        (
            "json: cannot unmarshal number 123456 into Go struct",
            "json: cannot unmarshal number (hidden) into Go struct",
        ),
        ('a[1]: Duplicate value: {"name":"x"}', "a[1]: Duplicate value: (hidden)"),
        ('is immutable\n  storage.Spec{\n- \tA: "x",\n  }', "is immutable"),
        ("errors:\n  .a: not declared\n  .b: not declared", "errors: .a: not declared .b: not declared"),
        ("list:\n[map[value:x]]\n doesn't match", "list: (hidden) doesn't match"),
        ('is immutable\n@@ -6 +6 @@\n- "x"\n && next', "is immutable && next"),
        ('error found in #10 byte of ...|"pw":x|..., bigger context ...|x|...', "error found in #10 byte of (hidden)"),
    ],
)
def test_quoted_values_are_hidden(message, shown):
    assert without_values(message) == shown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Invalid value: 70000: must be between 1 and 65535", None),
        (".data.password: expected string, got &v.T{Value:5512}", ".data.password: expected string, got (hidden)"),
        ('.env[name="PW"].value: expected string, got &{5512}', '.env[name="PW"].value: expected string, got (hidden)'),
        (".data.port: expected string, got &v.T{Value:5512}", None),
        ('Unsupported value: "Sometimes": supported values: "Always", "Never"', None),
        (".a: expected string, got &value.valueUnstructured{Value:8080}", None),
        ('Invalid value: {"matchLabels":{"a":"b"}}: field is immutable', "field is immutable"),
        ('Invalid value: v1.T{B:[]v1.U(nil), C:"x"}: field is immutable', "field is immutable"),
        ('Invalid value: "map[a:b]": no', "no"),
        ('Invalid value: "a\\nb": no', "no"),
        (f'Invalid value: "{"x" * 101}": too long', "too long"),
        ('Invalid value: "pg://me:hunter2@db": no', 'Invalid value: "pg://me:(hidden)@db": no'),
    ],
)
def test_a_short_scalar_stays_when_that_is_asked_for(message, shown):
    assert without_values(message, keeps_scalars=True) == (shown or message)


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
