"""A chart's files as Helm loads them from a folder or an archive, and its subcharts and defaults."""

from __future__ import annotations

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from helm_adopt.files import TEMPORARY_FOLDER, decode_text, read_file, writing_to
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json

Files = dict[str, bytes]  # by path in the chart. A subchart's archive stands there as a folder

_SUBCHART_ARCHIVE = re.compile(r"(?:charts/[^/]+/)*charts/[^/]+\.tgz")


def read_chart(path: Path) -> Files:
    """Returns the files of a folder or an archive. What is no chart has none, and is left for Helm to refuse."""
    try:
        if path.is_dir():
            ignore = read_file(path / ".helmignore") if (path / ".helmignore").is_file() else ""
            lines = (line.strip() for line in ["templates/.?*", *ignore.splitlines()])
            rules = [line for line in lines if line and not line.startswith("#")]
            return dict(_with_subcharts(_in_folder(path, "", rules))) if (path / "Chart.yaml").is_file() else {}
        return dict(_with_subcharts(_in_archive(path.read_bytes(), ""))) if path.is_file() else {}
    except OSError as error:
        raise AdoptError(f"cannot read {error.filename}: {error.strerror}", "Check its permissions.") from None


def write_chart(files: Files, folder: Path) -> Path:
    with writing_to(TEMPORARY_FOLDER):
        for name, content in files.items():
            if name != ".helmignore":  # it has been applied, and does not hold inside a subchart's archive
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
    return folder


def _in_folder(folder: Path, prefix: str, rules: list[str]) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.iterdir()):
        name, is_folder = prefix + path.name, path.is_dir()
        if any(_ignores(rule, name, is_folder) for rule in rules):
            continue
        if is_folder:
            yield from _in_folder(path, f"{name}/", rules)
        elif path.is_file():
            yield name, path.read_bytes()


def _ignores(rule: str, name: str, is_folder: bool) -> bool:
    """Applies one line of .helmignore. Unlike in git, a line with "!" ignores everything that it does not match."""
    pattern = rule.removeprefix("!").removesuffix("/").replace("[^", "[!")
    wanted, parts = pattern.removeprefix("/").split("/"), name.split("/")[0 if "/" in pattern else -1 :]
    matches = len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))
    return (matches and (is_folder or not rule.endswith("/"))) != rule.startswith("!")


def _in_archive(content: bytes, prefix: str) -> Iterator[tuple[str, bytes]]:
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                parts = PurePosixPath(member.name.replace("\\", "/")).parts[1:]  # the first is the chart's name
                if member.isfile() and parts and ".." not in parts and (file := archive.extractfile(member)):
                    yield prefix + "/".join(parts), file.read()
    except (tarfile.TarError, EOFError, zlib.error):
        return


def _with_subcharts(files: Iterator[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, content in files:
        if _SUBCHART_ARCHIVE.fullmatch(name):
            yield from _with_subcharts(_in_archive(content, f"{name.removesuffix('.tgz')}/"))
        else:
            yield name, content


def overlaid(lower: Any, upper: Any) -> Any:
    """Merges maps as Helm merges two values files."""
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return upper
    return {**lower, **{key: overlaid(lower.get(key), value) for key, value in upper.items()}}


@dataclass(frozen=True, repr=False, eq=False)
class Part:
    """A chart, or one of its subcharts under one of its aliases."""

    all_files: Files
    folder: str = ""  # ends with a slash, for a subchart
    parent: Part | None = None
    declaration: Json | None = None  # its entry among the parent's dependencies

    @cached_property
    def metadata(self) -> Json:
        return self._mapping("Chart.yaml")

    @property
    def name(self) -> str:
        return str((self.declaration or {}).get("alias") or self.metadata.get("name") or "")

    @property
    def source(self) -> str:
        """Its folder as Helm names it after "# Source:"."""
        return f"{self.parent.source}/charts/{self.name}" if self.parent else self.name

    @property
    def prefix(self) -> tuple[str, ...]:
        """Where its values stand in those of the whole chart."""
        return (*self.parent.prefix, self.name) if self.parent else ()

    @property
    def conditions(self) -> list[tuple[str, ...]]:
        """The paths of the values that switch it on or off. The first that is true or false decides."""
        words = str((self.declaration or {}).get("condition") or "").strip().split(",")
        return [(*self.prefix[:-1], *word.split(".")) for word in words if word]

    @cached_property
    def dependencies(self) -> list[Json]:
        declared = self._mapping("requirements.yaml").get("dependencies") or self.metadata.get("dependencies")
        return [each for each in declared if isinstance(each, dict)] if isinstance(declared, list) else []

    @cached_property
    def subcharts(self) -> list[Part]:
        pattern = re.compile(rf"({re.escape(self.folder)}charts/[^/_.][^/]*/)Chart\.yaml")
        found = (Part(self.all_files, match[1], self) for match in map(pattern.fullmatch, self.all_files) if match)
        return [
            Part(self.all_files, part.folder, self, entry)
            for part in found
            for entry in [each for each in self.dependencies if each.get("name") == part.name] or [{}]
        ]

    @property
    def lacks_dependencies(self) -> bool:
        present = [part.metadata.get("name") for part in self.subcharts]
        return any(each.get("name") not in present for each in self.dependencies)

    @property
    def inherited(self) -> Json:
        """The defaults of its subcharts."""
        return {part.name: part.defaults for part in self.subcharts}

    @cached_property
    def defaults(self) -> Json:
        """Its values.yaml over those of its subcharts."""
        result: Json = overlaid(self.inherited, self._mapping("values.yaml"))
        return result

    def with_subcharts(self, values: Json | None = None) -> Iterator[Part]:
        """Yields itself and its subcharts at any depth. With the whole chart's values, only those that are enabled."""
        yield self
        for part in self.subcharts:
            if values is None or part._is_enabled(values):
                yield from part.with_subcharts(values)

    def files_in(self, folder: str) -> Files:
        """Returns the files below one of its own folders, by the path that Helm gives after "# Source:"."""
        names = (name for name in self.all_files if name.startswith(f"{self.folder}{folder}/"))
        return {f"{self.source}/{name.removeprefix(self.folder)}": self.all_files[name] for name in names}

    def _is_enabled(self, values: Json) -> bool:
        decided = [on for path in self.conditions if isinstance(on := value_at(values, path), bool)]
        tags = overlaid(self.parent and self.parent.defaults.get("tags"), values.get("tags") or {})
        named = (self.declaration or {}).get("tags") or ()
        tagged = [on for tag in named if isinstance(on := value_at(tags, (str(tag),)), bool)]
        return decided[0] if decided else any(tagged) or not tagged

    def _mapping(self, name: str) -> Json:
        documents = load_documents(decode_text(self.all_files.get(self.folder + name, b"")), self.folder + name)
        return documents[0] if documents and isinstance(documents[0], dict) else {}
