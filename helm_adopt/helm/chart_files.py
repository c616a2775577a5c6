"""Fetches a chart once, and tells what its files say without rendering it."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from helm_adopt.files import decode_text
from helm_adopt.helm.binary import Helm, HelmOutput
from helm_adopt.helm.chart import Chart, helms_reason
from helm_adopt.helm.chart_contents import Part, overlaid, read_chart
from helm_adopt.helm.flags import REPOSITORY_FLAGS, REPOSITORY_SWITCHES, Flags
from helm_adopt.helm.given_values import given_values, reused_defaults
from helm_adopt.helm.manifests import Document, read_manifest
from helm_adopt.helm.records.record import History
from helm_adopt.helm.versions import PREFERS_LOCAL_CHART
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json

if TYPE_CHECKING:
    from helm_adopt.helm.render import Rendering

_WHERE_FROM = REPOSITORY_FLAGS | REPOSITORY_SWITCHES
_VERIFYING = frozenset({"--verify", "--keyring"})
_FOR_REPO_ADD = {"--username", "--password", "--ca-file", "--cert-file", "--key-file", "--insecure-skip-tls-verify"}
_CRD_FILE = re.compile(r"(?:charts/[^/]+/)*crds/.*")
_CRD_NAME = re.compile(r"""\bname["']?: *["']?([a-z0-9-]+(?:\.[a-z0-9-]+){2,})""")
_LOOKUP = re.compile(r'\blookup\s+["$.(`]')


def fetched(helm: Helm, chart: Chart) -> Chart:
    """Returns the chart as a local folder or archive that no later run of Helm fetches anything for.

    A remote chart is pulled once for each `helm`, and its archive lasts until `helm.close()`.
    """
    reference, flags = chart.reference, chart.flags
    if not _is_local(helm, chart):
        reference = str(_pull(helm, Chart(reference, flags.only(_WHERE_FROM))))
        flags = flags.without(_WHERE_FROM - _VERIFYING)  # the provenance file lies beside the archive
    if flags.is_on("--dependency-update"):
        _update_dependencies(helm, Chart(reference, flags, chart.as_given))
        flags = flags.without({"--dependency-update"})
    return chart if (reference, flags) == (chart.reference, chart.flags) else Chart(reference, flags, chart.as_given)


def _is_local(helm: Helm, chart: Chart) -> bool:
    if chart.flags.value("--repo") and helm.version not in PREFERS_LOCAL_CHART:
        return False
    return chart.reference.startswith((".", "/")) or Path(chart.reference).exists()


@cache
def _pull(helm: Helm, chart: Chart) -> Path:
    folder, flags = helm.scratch_folder(), chart.flags
    has_login = flags.value("--repo") and flags.value("--username") and flags.value("--password")
    if has_login and not flags.is_on("--pass-credentials"):
        answer = _pull_with_login(helm, chart, folder)
    else:
        answer = helm.ask(["pull", f"--destination={folder}", *flags.words, "--", chart.reference])
    archive = next((path for path in folder.iterdir() if path.suffix != ".prov"), None)
    if not answer.ok or archive is None:
        raise load_error(helm, chart, answer)
    return archive


def _pull_with_login(helm: Helm, chart: Chart, folder: Path) -> HelmOutput:
    """Pulls by way of a repository list of our own.

    `helm pull --repo` sends the password to whichever host the index names, which `helm install` does not.
    """
    private, flags = helm.scratch_folder(), chart.flags
    own = [f"--repository-config={private}/repositories.yaml", f"--repository-cache={private}"]
    try:
        added = helm.ask(["repo", "add", *own, *flags.only(_FOR_REPO_ADD).words, "--", "repo", flags.value("--repo")])
        words = ["pull", f"--destination={folder}", *own, *flags.without({"--repo"}).words]
        return helm.ask([*words, "--", f"repo/{chart.reference}"]) if added.ok else added
    finally:
        shutil.rmtree(private, ignore_errors=True)


def _update_dependencies(helm: Helm, chart: Chart) -> None:
    """Does what --dependency-update does, which unlike `helm dependency update` is nothing unless one is missing."""
    path = Path(chart.reference)
    if Part(read_chart(path)).lacks_dependencies:
        words = chart.flags.only(_WHERE_FROM | {"--dependency-update"}).words
        answer = helm.ask(["template", *words, "--", chart.reference])  # without its values, it may fail to render
        if not answer.ok and Part(read_chart(path)).lacks_dependencies:
            raise load_error(helm, chart, answer)


def load_error(helm: Helm, chart: Chart, answer: HelmOutput) -> AdoptError:
    reason, advice = helms_reason(helm, chart, answer), "Check the chart's reference, its dependencies and the flags."
    if re.fullmatch(r"repo \S+ not found", reason):
        advice = "Add the repository with `helm repo add`. If that was meant as KIND/NAME, leave out --all-conflicts."
    return AdoptError(f"Helm cannot load {chart}: {reason}", f"{advice} Nothing was changed.")


def contents(helm: Helm, chart: Chart) -> Part:
    """Returns the chart's files, after fetching it if that has not been done."""
    path = Path(fetched(helm, chart).reference)
    files = read_chart(path)
    if "Chart.yaml" not in files:
        cause = (
            f"{chart} is not a chart: it has no Chart.yaml" if path.exists() else f"the chart {chart} does not exist"
        )
        raise AdoptError(cause, "Check the path.")
    return Part(files)


def chart_name(helm: Helm, chart: Chart) -> str:
    if name := contents(helm, chart).name:
        return name
    raise AdoptError(f"cannot read the name of the chart {chart}", "Check the reference, or name the release.")


@dataclass(frozen=True)
class ChartFacts:
    name: str
    version: str
    given: Json = field(repr=False)  # the user's values, as Helm will store them in the record's `config`
    defaults: Json = field(repr=False)  # with its subcharts'. Under --reuse-values, all values of the last revision


def chart_facts(helm: Helm, history: History, chart: Chart, rendering: Rendering, *, installs: bool) -> ChartFacts:
    """Returns what the next record will say of the chart, and the defaults of its subcharts."""
    if rendering.payload is not None:
        stored = rendering.payload.get("chart") or {}
        metadata, given, defaults = stored.get("metadata") or {}, rendering.payload.get("config"), stored.get("values")
        if not metadata.get("dependencies"):  # then Helm does not store the defaults of those in charts/
            defaults = overlaid(contents(helm, chart).inherited, defaults or {})
    else:
        root, given = contents(helm, chart), given_values(helm, history, chart.flags, installs=installs)
        metadata, defaults = root.metadata, _defaults(root, history, chart.flags, installs)
    return ChartFacts(str(metadata.get("name") or ""), str(metadata.get("version") or ""), given or {}, defaults or {})


def _defaults(root: Part, history: History, flags: Flags, installs: bool) -> Json:
    earlier = None if installs else reused_defaults(history, flags)
    if earlier is None or history.base is None:
        return root.defaults
    result: Json = overlaid(root.inherited, overlaid(earlier, history.base.payload.get("config") or {}))
    return result


def template_texts(helm: Helm, chart: Chart) -> dict[str, str]:
    """Returns the templates of the chart and all its subcharts, by the path that `Document.source` has."""
    parts = contents(helm, chart).with_subcharts()
    return {path: decode_text(content) for part in parts for path, content in part.files_in("templates").items()}


def templates_with_lookup(helm: Helm, chart: Chart) -> frozenset[str]:
    """Returns the file names of the templates that call `lookup`, those of subcharts too."""
    texts = template_texts(helm, chart)
    return frozenset(PurePosixPath(path).name for path, text in texts.items() if _LOOKUP.search(text))


def crd_files(
    helm: Helm, history: History, chart: Chart, *, installs: bool, strict: bool = False
) -> tuple[Document, ...]:
    """Returns the objects in crds/ of the chart and its enabled subcharts. No post-renderer sees these.

    Helm runs only to read the flags' values, and only if a subchart has such files.
    """
    root = contents(helm, chart)
    parts = [root]
    if any(name.startswith("charts/") and _CRD_FILE.fullmatch(name) for name in root.all_files):
        given = given_values(helm, history, chart.flags, installs=installs)
        parts = list(root.with_subcharts(overlaid(_defaults(root, history, chart.flags, installs), given)))
    documents: list[Document] = []
    for path, content in (each for part in parts for each in part.files_in("crds").items()):
        if path.lower().endswith((".yaml", ".yml", ".json")):
            try:
                documents += (
                    replace(each, source=path) for each in read_manifest(decode_text(content), path, bare=True)
                )
            except AdoptError:
                if installs or strict:  # otherwise nobody reads the file
                    raise
    return tuple(documents)


def crd_names(helm: Helm, chart: Chart) -> frozenset[str]:
    """Returns the names of the CRDs in the crds/ folders of the chart and all its subcharts, without parsing them."""
    texts = (decode_text(text) for name, text in contents(helm, chart).all_files.items() if _CRD_FILE.fullmatch(name))
    return frozenset(name for text in texts for name in _CRD_NAME.findall(text))
