"""Finds, reads and merges kubeconfig files by client-go's rules. They are never written."""

from __future__ import annotations

import base64
import codecs
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json

_TRUE = frozenset({"true", "yes", "y", "on"})
_DEEPEST = 200
_REPAIR = "Correct the file; `kubectl config view` must be able to read it."


@dataclass(frozen=True)
class ConfigEntry:
    """A cluster, user or context, or a part of one. Errors name a field and never quote its value."""

    label: str = ""
    folder: Path = Path()
    values: Json = field(default_factory=dict, repr=False)

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, dict | list):
            raise self.invalid(f"{key} must be text")
        return "" if value is None else str(value)

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in _TRUE

    def path(self, key: str) -> str:
        """A relative path starts at the file that holds the entry."""
        value = self.text(key)
        return os.path.normpath(self.folder / value) if value else ""

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple("" if item is None else str(item) for item in self._list(key))

    def part(self, key: str) -> ConfigEntry:
        return self._entry(key, self.values.get(key))

    def parts(self, key: str) -> list[ConfigEntry]:
        return [self._entry(key, item) for item in self._list(key)]

    def content(self, key: str, override: str = "") -> bytes:
        """The bytes of the file `override`, else of the file that KEY names or of KEY-data."""
        path, data = self.path(key), self.text(f"{key}-data")
        if path and data and not override:
            raise self.invalid(f"it has both {key} and {key}-data")
        if override or path:
            return read_bytes(override or path, key)
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            raise self.invalid(f"{key}-data is not base64") from None

    def invalid(self, problem: str) -> AdoptError:
        return AdoptError(f"{self.label} is not valid: {problem}", _REPAIR)

    def _list(self, key: str) -> list[Any]:
        value = self.values.get(key)
        if not isinstance(value, list | None):
            raise self.invalid(f"{key} must be a list")
        return value or []

    def _entry(self, key: str, value: object) -> ConfigEntry:
        if not isinstance(value, dict | None):
            raise self.invalid(f"{key} must hold keys and values")
        return ConfigEntry(self.label, self.folder, value or {})


@dataclass
class Kubeconfig:
    current_context: str = ""
    entries: dict[str, dict[str, ConfigEntry]] = field(
        default_factory=lambda: {"cluster": {}, "user": {}, "context": {}}
    )
    found: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def named(self, kind: str, name: str) -> ConfigEntry:
        if name in self.entries[kind]:
            return self.entries[kind][name]
        from difflib import get_close_matches

        names = sorted(self.entries[kind])
        if nearest := get_close_matches(name, names, n=1):
            next_step = f'Did you mean "{nearest[0]}"?'
        elif names:
            next_step = f"Use one of: {', '.join(names[:10])}{', ...' if names[10:] else ''}."
        else:
            next_step = "Point --kubeconfig or KUBECONFIG at the file that has it."
        raise AdoptError(f'{kind} "{name}" does not exist ({self.sources})', next_step)

    @property
    def sources(self) -> str:
        if self.found:
            return f"kubeconfig: {', '.join(self.found)}"
        return f"there is no kubeconfig at {', '.join(self.missing)}" if self.missing else "there is no kubeconfig"


def load_kubeconfig(explicit: str, environ: Mapping[str, str]) -> Kubeconfig:
    """The first file to name an entry, or a current context, wins. Missing files of a list are skipped."""
    config = Kubeconfig()
    for path in [str(explicit)] if explicit else _search_path(environ):
        if not explicit and not _exists(path):
            config.missing.append(path)
            continue
        config.found.append(path)
        folder = Path(path).absolute().parent
        document = ConfigEntry(f"the kubeconfig {path}", folder, _parse(read_bytes(path, "kubeconfig"), path))
        config.current_context = config.current_context or document.text("current-context")
        for kind, merged in config.entries.items():
            config.entries[kind] = _entries(document, kind, path) | merged
    return config


def read_bytes(path: str | Path, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        # Key material pasted where its path belongs must not be echoed.
        shown = "that is named" if len(str(path)) > 250 or "-----BEGIN" in str(path) else path
        reason = getattr(error, "strerror", None) or "not a path"
        raise AdoptError(f"cannot read the {what} file {shown}: {reason}", "Check the path and its rights.") from None


def decode_text(raw: bytes) -> str:
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return raw.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return True  # reading it says why not


def _search_path(environ: Mapping[str, str]) -> list[str]:
    if listed := environ.get("KUBECONFIG"):
        return [path for path in dict.fromkeys(listed.split(os.pathsep)) if path]
    home = environ.get("HOME") or environ.get("USERPROFILE")
    return [str(Path(home, ".kube", "config"))] if home else []


def _entries(document: ConfigEntry, kind: str, path: str) -> dict[str, ConfigEntry]:
    entries: dict[str, ConfigEntry] = {}
    for item in document.parts(f"{kind}s"):
        name = item.text("name")
        if name in entries:
            raise document.invalid(f'it has two {kind}s named "{name}"')
        entries[name] = ConfigEntry(f'{kind} "{name}" in {path}', document.folder, item.part(kind).values)
    return entries


def _parse(raw: bytes, path: str) -> Json:
    text = decode_text(raw)
    try:
        try:
            document = json.loads(text)
        except ValueError:
            document = _parse_yaml(text, path)
    except RecursionError:
        raise AdoptError(f"the kubeconfig {path} is nested too deeply", _REPAIR) from None
    if not isinstance(document, dict | None):
        raise AdoptError(f"{path} is not a kubeconfig", "Point --kubeconfig or KUBECONFIG at one.")
    return document or {}


def _parse_yaml(text: str, path: str) -> object:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

    try:
        depth = 0
        for event in YAML(typ="safe").parse(text):  # the C composer would overflow its stack instead
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > _DEEPEST:
                raise RecursionError
        root = next(YAML(typ="safe").compose_all(text), None)
    except YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise AdoptError(f"the kubeconfig {path} is not valid YAML{where}", _REPAIR) from None
    return None if root is None else _build(root, {}, typed=False)


def _build(node: Any, built: dict[int, object], *, typed: bool) -> object:
    """Scalars stay text, so that `123` and `on` are names. Only an extension, which plugins read, is typed."""
    if node.id == "scalar":
        kind = str(node.tag).rpartition(":")[2]
        if typed and kind in ("bool", "int", "float"):
            try:
                return json.loads(node.value.lower())
            except ValueError:
                pass
        return None if kind == "null" else node.value
    if id(node) not in built:
        if node.id == "sequence":
            built[id(node)] = [_build(item, built, typed=typed) for item in node.value]
        else:
            built[id(node)] = _build_mapping(node, built, typed=typed)
    return built[id(node)]


def _build_mapping(node: Any, built: dict[int, object], *, typed: bool) -> Json:
    mapping: Json = {}
    for key, value_node in node.value:
        name = key.value if key.id == "scalar" else ""
        value = _build(value_node, built, typed=typed or name == "extension")
        if name != "<<":
            mapping[name] = value
            continue
        for merged in reversed(value) if isinstance(value, list) else [value]:
            mapping.update(merged if isinstance(merged, dict) else {})
    return mapping
