"""What can be learnt from a chart's own files, without rendering it."""

from __future__ import annotations

import io
import re
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from helm_adopt.files import TEMPORARY_FOLDER, read_file, writing_to
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.flags import REPOSITORY_FLAGS, REPOSITORY_SWITCHES
from helm_adopt.helm.render import Chart
from helm_adopt.model.errors import AdoptError

_CRD_NAME = re.compile(r"""\bname["']?: *["']?([a-z0-9-]+(?:\.[a-z0-9-]+){2,})""")
_LOOKUP = re.compile(rb'\blookup\s+["$.(]')


def chart_name(helm: Helm, chart: Chart) -> str:
    file = Path(chart.reference, "Chart.yaml")
    if file.is_file():
        text = read_file(file)
    else:
        text = helm.ask(["show", "chart", *_where_from(chart), "--", chart.reference]).stdout
    names = (document.get("name") for document in load_documents(text, str(file)) if isinstance(document, dict))
    if name := next(filter(None, names), None):
        return str(name)
    raise AdoptError(f"cannot read the name of the chart {chart}", "Check the reference, or name the release.")


def templates_with_lookup(helm: Helm, chart: Chart) -> frozenset[str]:
    """Returns the file names of the templates that call `lookup`, those of subcharts too."""
    if Path(chart.reference).exists():
        return _with_lookup(Path(chart.reference))
    with writing_to(TEMPORARY_FOLDER), tempfile.TemporaryDirectory() as folder:
        helm.ask(["pull", f"--destination={folder}", *_where_from(chart), "--", chart.reference])
        return _with_lookup(Path(folder))


def crd_names(helm: Helm, chart: Chart) -> frozenset[str]:
    """Returns the names of the CRDs in the crds/ folders of the chart and its subcharts."""
    text = helm.ask(["show", "crds", *_where_from(chart), "--", chart.reference]).stdout
    # Helm 3 joins the files with no separator, so they cannot be read as YAML.
    return frozenset(_CRD_NAME.findall(text))


def _where_from(chart: Chart) -> list[str]:
    return chart.flags.only(REPOSITORY_FLAGS | REPOSITORY_SWITCHES).words


def _with_lookup(root: Path) -> frozenset[str]:
    paths = [root] if root.is_file() else [path for path in root.rglob("*") if path.is_file()]
    wanted = (path for path in paths if path == root or path.suffix == ".tgz" or "templates" in path.parts)
    files = (each for path in wanted for each in _unpacked(path.name, path.read_bytes()))
    return frozenset(PurePosixPath(name).name for name, content in files if _LOOKUP.search(content))


def _unpacked(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if not name.endswith((".tgz", ".tar.gz")):
        yield name, content
        return
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield from _unpacked(member.name, file.read())
    except (tarfile.TarError, EOFError):
        return
