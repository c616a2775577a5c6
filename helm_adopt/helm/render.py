"""A chart rendered by the user's Helm, as close to the real deploy as that Helm can."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from helm_adopt.files import read_file
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.binary import Helm, HelmOutput
from helm_adopt.helm.flags import (
    REPOSITORY_FLAGS,
    REPOSITORY_SWITCHES,
    REUSE_FLAGS,
    SET_FLAGS,
    VALUES_FLAGS,
    Flag,
    Flags,
)
from helm_adopt.helm.manifests import Document, hooks_of, read_manifest
from helm_adopt.helm.records.record import History
from helm_adopt.helm.versions import SERVER_DRY_RUN, SERVER_SIDE_APPLY, TAKE_OWNERSHIP, TEMPLATE_NEEDS_VALIDATE
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.config.addresses import without_userinfo
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json, Release
from helm_adopt.model.secrets import MASK, Redactor

# These shape no rendering, and some Helms lack them on `install` or `template`.
_ONLY_FOR_WRITES = {
    "--atomic",
    "--rollback-on-failure",
    "--force",
    "--force-replace",
    "--force-conflicts",
    "--server-side",
}
_OUR_CHOICE = frozenset({"--dry-run", "--output", "--hide-secret", "--take-ownership", "--install", *_ONLY_FOR_WRITES})
_UPGRADE_ONLY = REUSE_FLAGS | {"--history-max", "--cleanup-on-fail", "--recreate-pods"}
# The chart is fine, and the release or the cluster is in the way of a validating dry run.
_NOT_THE_CHARTS_FAULT = re.compile(
    r"another operation|has no deployed releases|no matches for kind|is forbidden|could not get information"
    r"|resource name may not be empty|cannot be imported|failed to query|^panic:",
    re.MULTILINE,
)


# A password that a template leaves unquoted is read as an alias, a tag or a map, and Helm's error repeats it.
_QUOTED_BY_YAML = re.compile(
    r"(?<=unknown anchor ').*(?=' referenced)|(?<=invalid map key: ).*|(?<= `).*(?=` (as|into) )"
)


@dataclass(frozen=True)
class Chart:
    reference: str  # a folder, an archive, a repository's chart or an OCI reference
    flags: Flags = field(default_factory=Flags)

    def __str__(self) -> str:
        return without_userinfo(self.reference) if "://" in self.reference else self.reference


@dataclass(frozen=True, repr=False)
class Rendering:
    documents: tuple[Document, ...]
    hooks: tuple[Document, ...] = ()
    crds: tuple[Document, ...] = ()  # from crds/; not asked for where Helm leaves existing ones alone
    payload: Json | None = None  # the whole release as Helm would store it, where the dry run gives it
    saw_cluster: bool = True  # False when `lookup` found nothing, whatever is there

    @classmethod
    def of_documents(cls, documents: list[Document]) -> Rendering:
        return cls(
            tuple(each for each in documents if not each.is_crd_file and not each.hook_events),
            tuple(each for each in documents if not each.is_crd_file and each.hook_events),
            tuple(each for each in documents if each.is_crd_file),
        )


def render(helm: Helm, cluster: Cluster, history: History, chart: Chart, *, installs: bool) -> Rendering:
    """Renders a chart for an install or an upgrade. Values from a pipe must be held first: `Helm.with_pipes_held`."""
    target, flags = _target(history.release, chart), _rendering_flags(chart, installs)
    if helm.version in TAKE_OWNERSHIP:
        answer = helm.ask(_dry_run(history.release, chart, installs))
        if answer.ok:
            rendering = _from_release_json(answer.stdout)
            applies_crds = installs and helm.version in SERVER_SIDE_APPLY and not flags.is_on("--skip-crds")
            return replace(rendering, crds=_crds(helm, flags, target)) if applies_crds else rendering
        if not _NOT_THE_CHARTS_FAULT.search(answer.stderr):
            raise _refusal(chart, answer)

    template = [
        "template",
        "--include-crds",
        *_stored_values(helm, history, flags),
        *flags.without(_UPGRADE_ONLY).words,
    ]
    for form, saw_cluster in _template_forms(helm, cluster, installs):
        answer = helm.ask([*template, *form, *target])
        if answer.ok:
            rendering = Rendering.of_documents(read_manifest(answer.stdout, "the rendered chart"))
            return replace(rendering, saw_cluster=saw_cluster)
        if helm.version in TAKE_OWNERSHIP and not _NOT_THE_CHARTS_FAULT.search(answer.stderr):
            break
    raise _refusal(chart, answer)


def render_again(helm: Helm, cluster: Cluster, history: History, chart: Chart, *, installs: bool) -> Rendering:
    """Renders a second time, without fetching the chart's dependencies anew."""
    return render(
        helm, cluster, history, replace(chart, flags=chart.flags.without({"--dependency-update"})), installs=installs
    )


def render_ahead(helm: Helm, release: Release, chart: Chart, *, installs: bool) -> None:
    """Starts the dry run that `render` will ask for, so that it overlaps with reading the release's records."""
    if helm.version in TAKE_OWNERSHIP:
        helm.ask_ahead(_dry_run(release, chart, installs))


def _dry_run(release: Release, chart: Chart, installs: bool) -> list[str]:
    form = ["install" if installs else "upgrade", "--dry-run=server", "--take-ownership", "--output=json"]
    return [*form, *_rendering_flags(chart, installs).words, *_target(release, chart)]


def _rendering_flags(chart: Chart, installs: bool) -> Flags:
    return chart.flags.without(_OUR_CHOICE | (_UPGRADE_ONLY if installs else frozenset()))


def _target(release: Release, chart: Chart) -> list[str]:
    return ["--namespace", release.namespace, "--", release.name, chart.reference]


def render_record(helm: Helm, release: Release, chart: Chart) -> Json:
    """Returns the release that an install would store.

    Before Helm 3.17, its objects must carry its ownership metadata or be absent.
    """
    form = ["--dry-run=server" if helm.version in SERVER_DRY_RUN else "--dry-run", "--output=json"]
    form += ["--take-ownership"] if helm.version in TAKE_OWNERSHIP else []
    flags = chart.flags.without(_OUR_CHOICE | _UPGRADE_ONLY).words
    answer = helm.ask(["install", *form, *flags, "--namespace", release.namespace, "--", release.name, chart.reference])
    if not answer.ok:
        raise _refusal(chart, answer)
    return _from_release_json(answer.stdout).payload or {}


def check_flags(helm: Helm, verb: str, flags: Flags) -> None:
    """Has Helm parse all flags, those that a rendering leaves out too. It does so before it shows its help."""
    answer = helm.ask([verb, *flags.words, "--help"])
    if not answer.ok:
        reason = _reason(Chart("", flags), answer)
        raise AdoptError(f"Helm refuses the flags: {reason}", f"See `helm {verb} --help`. Nothing was changed.")


def _template_forms(helm: Helm, cluster: Cluster, installs: bool) -> Iterator[tuple[list[str], bool]]:
    """Yields flags for `helm template`, best first, and whether `lookup` works with them."""
    needs_validate = helm.version in TEMPLATE_NEEDS_VALIDATE
    on_server = ["--dry-run=server"] if helm.version in SERVER_DRY_RUN else []
    # Either flag turns the ownership check off; only the first leaves .Release.IsInstall true.
    unchecked = "--take-ownership" if installs and helm.version in TAKE_OWNERSHIP else "--is-upgrade"
    yield [*on_server, unchecked, *(["--validate"] if needs_validate else [])], bool(on_server)

    # Validation fails on a kind whose CRD the chart brings itself. Without it, Helm has to be told what is served.
    lookup = on_server if needs_validate else []
    yield [*lookup, *capability_flags(cluster), *([] if installs else ["--is-upgrade"])], bool(lookup)


def _stored_values(helm: Helm, history: History, flags: Flags) -> list[str]:
    """Returns what `helm upgrade` would take over from the release, which `helm template` knows nothing of."""
    if history.base is None or flags.is_on("--reset-values"):
        return []
    payload = history.base.payload
    if flags.is_on("--reuse-values"):
        layers = [(payload.get("chart") or {}).get("values"), payload.get("config")]
    elif flags.is_on("--reset-then-reuse-values") or not flags.only(VALUES_FLAGS).items:
        layers = [payload.get("config")]
    else:
        layers = []
    return [f"--values={helm.hold(json.dumps(layer, ensure_ascii=False).encode())}" for layer in layers if layer]


def _from_release_json(output: str) -> Rendering:
    start = re.search(r"^\{", output, re.MULTILINE)  # a registry client may have talked first
    try:
        payload: Json = json.JSONDecoder().raw_decode(output, start.start() if start else 0)[0]
    except ValueError:
        raise AdoptError("Helm's dry run did not print a release", "Check that HELM_BIN is Helm itself.") from None
    hooks = (document for hook in hooks_of(payload) for document in hook.documents("a hook of the chart"))
    return Rendering(
        tuple(read_manifest(payload.get("manifest") or "", "the rendered chart")), tuple(hooks), (), payload
    )


def _crds(helm: Helm, flags: Flags, target: list[str]) -> tuple[Document, ...]:
    answer = helm.ask(["template", "--include-crds", *flags.words, *target])
    if answer.ok:
        return Rendering.of_documents(read_manifest(answer.stdout, "the rendered chart")).crds
    # The chart cannot render without the cluster. This lists the CRDs of disabled subcharts too.
    answer = helm.ask(["show", "crds", *flags.only(REPOSITORY_FLAGS | REPOSITORY_SWITCHES).words, "--", target[-1]])
    return tuple(read_manifest(answer.stdout, "the chart's CRDs"))


def _reason(chart: Chart, answer: HelmOutput) -> str:
    _, found, message = answer.stderr.partition("Error: ")
    text = (message if found else answer.stderr).partition("\nUse --debug flag")[0].strip()
    text = Redactor(_given_values(chart)).redact(text.replace(chart.reference, str(chart)))
    return _QUOTED_BY_YAML.sub(MASK, text)[:2000]


def _refusal(chart: Chart, answer: HelmOutput) -> AdoptError:
    text, advice = _reason(chart, answer), "Fix the chart, the values or the flags."
    if re.fullmatch(r"repo \S+ not found", text):
        advice = "Add the repository with `helm repo add`. If that was meant as KIND/NAME, leave out --all-conflicts."
    return AdoptError(f"Helm cannot render {chart}: {text}", f"{advice} Nothing was changed.")


def _given_values(chart: Chart) -> Iterator[object]:
    """Yields the values that the user gave, since Helm quotes them in its errors and any may be a password."""
    for flag in chart.flags:
        yield from _values_of(flag)


def _values_of(flag: Flag) -> Iterator[object]:
    text = flag.value or ""
    if flag.name in SET_FLAGS:
        yield text.partition("=")[2]
        yield re.split(r'[,={}"\[\]]', text.partition("=")[2] or text)
    elif flag.is_secret:
        yield text
    elif flag.name in {"--values", "--set-file"}:
        for path in text.split(","):
            with suppress(AdoptError):
                content = read_file(path.rpartition("=")[2])
                yield content
                yield load_documents(content)


def capability_flags(cluster: Cluster) -> list[str]:
    """Returns the flags with which `helm template` sees the cluster's version and APIs without asking it."""
    resources = cluster.discovery.resources
    served = dict.fromkeys(name for each in resources for name in (each.api_version, f"{each.api_version}/{each.kind}"))
    server_version = cluster.transport.request("GET", "/version")["gitVersion"]
    return [f"--kube-version={server_version}", *(f"--api-versions={name}" for name in served)]
