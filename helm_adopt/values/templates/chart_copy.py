"""A private copy of the chart: fetched once, read for its defaults, and made tolerant of probes."""

from __future__ import annotations

import io
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from helm_adopt.files import decode_text
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.flags import REPOSITORY_FLAGS, REPOSITORY_SWITCHES
from helm_adopt.helm.render import Chart
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json
from helm_adopt.model.secrets import Redactor
from helm_adopt.values.compare import FIXED_SPEC
from helm_adopt.values.templates.conditions import Condition
from helm_adopt.values.templates.syntax import ACTION, Body, parse_template
from helm_adopt.values.templates.uses import Guards, TemplateReader, Uses
from helm_adopt.values.trees import ValuePath, assigned, overlaid

FETCHING_FLAGS = REPOSITORY_FLAGS | REPOSITORY_SWITCHES | {"--dependency-update"}
_NOT_FOR_PROBES = re.compile(r"[^/]+/(charts/[^/]+/)*(values\.schema\.json|templates/NOTES\.txt)")
# A CRD's schema has no values in it, and would take most of the time of every probe.
_LONG_FIXED_SPEC = re.compile(r"\nspec:\n(?:(?:  (?![^\n]*\{\{)[^\n]*)?\n){300,}(?=\{\{-? *end|---|\Z)")
_REFUSING = re.compile(r'("(?:\\.|[^"\\])*"|`[^`]*`)|(?<![\w.$])(fail\b|required\b(?: +"(?:\\.|[^"\\])*")?)')


@dataclass
class ChartCopy:
    archive: Path  # the chart as it is
    folder: Path  # without its schema, and with `required` and `fail` disarmed
    defaults: Json = field(default_factory=dict)  # those of subcharts too
    uses: Uses = field(default_factory=Uses)


def copy_chart(helm: Helm, chart: Chart, scratch: Path) -> ChartCopy:
    archive = _fetch(helm, chart, scratch)
    files = dict(_unpacked(archive.read_bytes(), PurePosixPath()))
    root = next((name.split("/")[0] for name in files if re.fullmatch(r"[^/]+/Chart\.yaml", name)), None)
    if root is None:
        raise AdoptError(f"{chart} is not a chart: it has no Chart.yaml", "Check the reference.")
    for name, content in files.items():
        if not _NOT_FOR_PROBES.fullmatch(name):
            target = scratch / "probed" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(_disarmed(content) if "/templates/" in name else content)
    copy = ChartCopy(archive, scratch / "probed" / root)
    definitions: dict[str, Body] = {}
    templates = []
    for part in _parts(files, root, str(_mapping(files, f"{root}/Chart.yaml").get("name")), (), ()):
        own = _mapping(files, f"{part.folder}/values.yaml")
        nested = assigned({"global": own["global"]} if own.get("global") else {}, {part.prefix: own})
        copy.defaults = overlaid(nested, copy.defaults)
        for name in (name for name in files if name.startswith(f"{part.folder}/templates/")):
            source = part.source + name.removeprefix(part.folder)
            defined: dict[str, Body] = {}
            body = parse_template(_shortened(decode_text(files[name])), source, defined)
            definitions = defined | definitions  # a parent's definition wins
            if not PurePosixPath(name).name.startswith("_") and not _NOT_FOR_PROBES.fullmatch(name):
                templates.append((part, source, body))
    for part, source, body in templates:
        TemplateReader(copy.uses, definitions, source, part.prefix).read(body, part.guards)
        for guard in part.guards:
            copy.uses.of[guard.path].roles.add("tested")
    return copy


def _fetch(helm: Helm, chart: Chart, scratch: Path) -> Path:
    local = Path(chart.reference)
    if local.is_file() and not chart.flags.value("--repo"):
        return local
    if local.is_dir() and not chart.flags.value("--repo"):  # packaging applies .helmignore
        words = ["package", *chart.flags.only({"--dependency-update"}).words]
    else:
        words = ["pull", *chart.flags.only(REPOSITORY_FLAGS | REPOSITORY_SWITCHES).words]
    if words[0] == "pull" and chart.reference.startswith((".", "/")):
        raise AdoptError(f"the chart {chart} does not exist", "Check the path.")
    answer = helm.ask([*words, f"--destination={scratch}", "--", chart.reference])
    archive = next(scratch.glob("*.tgz"), None)
    if not answer.ok or archive is None:
        said = answer.stderr.rpartition("Error: ")[2].strip().replace(chart.reference, str(chart))
        said = Redactor(flag.value for flag in chart.flags if flag.is_secret).redact(said)
        raise AdoptError(
            f"Helm cannot load {chart}: {said[:2000]}",
            "Check the chart's reference, its dependencies and `helm repo list`.",
        )
    return archive


def _unpacked(content: bytes, into: PurePosixPath) -> Iterator[tuple[str, bytes]]:
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                name = into / member.name
                if name.is_absolute() or ".." in name.parts or not member.isfile():
                    continue
                data = (archive.extractfile(member) or io.BytesIO()).read()
                if name.suffix == ".tgz" and name.parent.name == "charts":
                    yield from _unpacked(data, name.parent)
                else:
                    yield str(name), data
    except (tarfile.TarError, EOFError):
        return


def _shortened(template: str) -> str:
    return _LONG_FIXED_SPEC.sub(f"\nspec: {FIXED_SPEC}\n", template)


def _disarmed(template: bytes) -> bytes:
    """Lets a template render quickly, and while values that it insists on are still unknown."""

    def harmless(match: re.Match[str]) -> str:
        return match[1] or {"fail": "trunc 0", "required": "default"}.get(match[2], 'default ""')

    text = _shortened(template.decode(errors="surrogateescape"))
    return ACTION.sub(lambda action: _REFUSING.sub(harmless, action[0]), text).encode(errors="surrogateescape")


@dataclass(frozen=True)
class _Part:
    """The chart or one of its subcharts."""

    folder: str
    source: str  # as Helm names it, with any alias
    prefix: ValuePath
    guards: Guards


def _parts(files: dict[str, bytes], folder: str, source: str, prefix: ValuePath, guards: Guards) -> Iterator[_Part]:
    yield _Part(folder, source, prefix, guards)
    declared = [
        each
        for name in ("Chart.yaml", "requirements.yaml")
        for each in _mapping(files, f"{folder}/{name}").get("dependencies") or ()
        if isinstance(each, dict)
    ]
    for file in (name for name in files if re.fullmatch(rf"{re.escape(folder)}/charts/[^/]+/Chart\.yaml", name)):
        name = _mapping(files, file).get("name")
        for entry in [each for each in declared if each.get("name") == name] or [{}]:
            alias = str(entry.get("alias") or name)
            condition = str(entry.get("condition") or "").split(",")[0].strip()
            switch = (Condition("set", (*prefix, *condition.split("."))),) if condition else ()
            inner = file.removesuffix("/Chart.yaml")
            yield from _parts(files, inner, f"{source}/charts/{alias}", (*prefix, alias), (*guards, *switch))


def _mapping(files: dict[str, bytes], name: str) -> Json:
    documents = load_documents(decode_text(files.get(name, b"")), name)
    return documents[0] if documents and isinstance(documents[0], dict) else {}
